"""The third-party packages that each of OMP's packages can import."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from patchkit.base import progress
from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, SCOPE
from patchkit.omp.bun import find_bun
from patchkit.omp.install.fresh import LEAN
from patchkit.omp.install.packages import read_package_json
from patchkit.omp.releases.clients import ask_registry, empty_project, isolating_options
from patchkit.omp.releases.packs import Pack
from patchkit.omp.releases.registry import settings_for_bun

# For each of OMP's packages, the folders of the third-party ones by name.
Dependencies = dict[str, dict[str, str]]
_READ_FOR_TYPES = (".ts", ".mts", ".cts", ".tsx", ".json")


def visible_from(folders: Mapping[str, Path]) -> Dependencies:
    """Return what Bun would find from each folder. A sibling lists only what differs from the main package's."""
    packages_in = cache(_packages_in)

    def visible(folder: Path) -> dict[str, str]:
        outermost_first = reversed([folder, *folder.parents])
        return {name: found for above in outermost_first for name, found in packages_in(above / "node_modules").items()}

    shared = visible(folders[MAIN])
    return {package: dict(visible(folder).items() - shared.items()) for package, folder in folders.items()} | {
        MAIN: shared
    }


def _packages_in(folder: Path) -> dict[str, str]:
    names = [name for name in _listing(folder) if name != SCOPE]
    scoped = [f"{scope}/{name}" for scope in names if scope[0] == "@" for name in _listing(folder / scope)]
    return {name: f"{folder}/{name}" for name in [*(name for name in names if name[0] != "@"), *scoped]}


def _listing(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name[0] != "."]
    except OSError:
        return []


def versions_of(dependencies: Dependencies) -> list[tuple[str, str, str]]:
    """Return what identifies these packages, wherever they lie."""
    versions = []
    for package, found in dependencies.items():
        for name, folder in found.items():
            with suppress(PatchkitError):  # Not everything in node_modules is a package.
                versions.append((package, name, read_package_json(Path(folder))["version"]))
    return sorted(versions)


def fetched(packs: Mapping[str, Pack], folder: Path) -> Dependencies:
    """Install what a release depends on into a folder, unless it is there. Only the types are kept."""
    if not folder.exists():
        wanted: dict[str, str] = {}
        for pack in packs.values():
            wanted = json.loads(pack["package.json"].data).get("dependencies", {}) | wanted
        _install({name: version for name, version in wanted.items() if not name.startswith(f"{SCOPE}/")}, folder)
    return {MAIN: _packages_in(folder / "node_modules")}


def _install(wanted: dict[str, str], folder: Path) -> None:
    if not wanted:
        return
    progress.step("Fetching the types of the release's dependencies")
    with empty_project(folder.parent) as project:
        (project / "package.json").write_text(json.dumps({"dependencies": wanted}))
        command = [str(find_bun()), "install", *isolating_options(project), *LEAN]
        ask_registry(command, project, "install the release's dependencies", settings_for_bun())
        shutil.rmtree(project / "cache", ignore_errors=True)
        # Emptied and not removed: a module without types must still be found.
        for above, _, names in os.walk(project):
            for file in (Path(above, name) for name in names if not name.endswith(_READ_FOR_TYPES)):
                file.unlink()
                file.touch()
        project.rename(folder)
