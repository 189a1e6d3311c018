"""What no plan may do, even when forced, because it could not be undone."""

import json
import os
from collections.abc import Collection, Mapping
from contextlib import suppress

from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.tree import Changes, File, Tree, split_path
from patchkit.omp.install.disk import require_inside, walk
from patchkit.omp.install.packages import Install
from patchkit.store.records import Change


def _identity(package_json: File | None) -> object:
    with suppress(ValueError, AttributeError):
        return package_json and [*map(json.loads(package_json.data).get, ("name", "version", "bin"))]
    return None


def require_same_packages(published: Tree, patches: Mapping[str, Changes]) -> None:
    """A package is known by its package.json, in the recovery too, so no patch may make it another or none."""
    for patch_id, changes in patches.items():
        for path, file in changes.items():
            if split_path(path)[1] == "package.json" and _identity(file) != _identity(published.get(path)):
                raise PatchkitError(
                    f"{patch_id} breaks {path}, or changes its name, version or bin.",
                    f"Mend the patch, or switch it off with `patchkit revert {patch_id}`.",
                )


def require_clear(install: Install, writes: dict[str, Change], staying: Collection[str]) -> None:
    """Refuse to write through a link, or where something stands that is not a file of ours to delete."""

    def locate(path: str) -> str:
        return os.path.normpath(str(install.locate(path)))

    leaving = {locate(path) for path, change in writes.items() if not change.new}
    spellings = {path.casefold(): path for path in staying} if leaving else {}
    for path, change in writes.items():
        require_inside(install, path)
        if not change.old and (obstacles := _standing_in_place_of(locate(path)) - leaving):
            raise Finding(f"{min(obstacles)} stands in the way of {path}.", "Move it away, and run this again.")
        twin = None if change.new else spellings.get(path.casefold())
        if twin and os.path.isfile(locate(twin)) and os.path.samefile(locate(twin), locate(path)):
            message = f"On this file system, deleting {path} would delete {twin}."
            raise PatchkitError(message, "Let the patch use a name that differs by more than its case.")


def _standing_in_place_of(location: str) -> set[str]:
    """What has to go before a file can be made: a folder's contents, or a file where a folder is needed."""
    nearest = location
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest):
        return {nearest}
    return set(map(os.path.normpath, walk(location, f"{location}/"))) if nearest == location else set()
