"""What no plan may do, even when forced, because it could not be undone."""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.tree import File, split_path
from patchkit.engine.workspace import Workspace
from patchkit.omp.install.disk import walk
from patchkit.store.records import Change

if TYPE_CHECKING:
    from patchkit.engine.stack import Stack


def _identity(package_json: File | None) -> object:
    with suppress(ValueError, AttributeError):
        return package_json and [*map(json.loads(package_json.data).get, ("name", "version", "bin"))]
    return None


def require_same_packages(stack: "Stack") -> None:
    """A package is known by its package.json, in the recovery too, so no patch may make it another or none."""
    for patch, changes, _ in stack.placed.values():
        for path, file in changes.items():
            if split_path(path)[1] == "package.json" and _identity(file) != _identity(stack.published.get(path)):
                raise PatchkitError(
                    f"{patch.id} breaks {path}, or changes its name, version or bin. Nothing was changed.",
                    f"Mend the patch, or switch it off with `patchkit revert {patch.id}`.",
                )


def require_clear(workspace: Workspace, writes: dict[str, Change], staying: Collection[str]) -> None:
    """Refuse to write through a link, or where something stands that is not a file of ours to delete."""

    def locate(path: str) -> str:
        return os.path.normpath(str(workspace.install.locate(path)))

    leaving = {locate(path) for path, change in writes.items() if not change.new}
    spellings = {path.casefold(): path for path in staying} if leaving else {}
    for path, change in writes.items():
        workspace.require_inside(path)
        if not change.old and (obstacles := _standing_in_place_of(locate(path)) - leaving):
            message = f"Nothing was changed: {min(obstacles)} stands in the way of {path}."
            raise Finding(message, "Move it away, and run this again.")
        twin = None if change.new else spellings.get(path.casefold())
        if twin and workspace.found(twin) and os.path.samefile(locate(twin), locate(path)):
            message = f"Nothing was changed: on this file system, deleting {path} would delete {twin}."
            raise PatchkitError(message, "Let the patch use a name that differs by more than its case.")


def _standing_in_place_of(location: str) -> set[str]:
    """What has to go before a file can be made: a folder's contents, or a file where a folder is needed."""
    nearest = location
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest):
        return {nearest}
    return set(map(os.path.normpath, walk(location, f"{location}/"))) if nearest == location else set()
