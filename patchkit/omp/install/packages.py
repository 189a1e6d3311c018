"""One installed OMP: its version, its entry point, and where each of its packages lies."""

import json
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, SCOPE, copy_name, published_name, split_path

PACKAGE = f"{SCOPE}/{MAIN}"


def read_package_json(folder: Path) -> dict[str, Any]:
    path = folder / "package.json"
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise PatchkitError(f"Cannot read {path}: {error}", f"Name the folder of {PACKAGE}, or reinstall it.") from None
    if not isinstance(content, dict) or not isinstance(content.get("version"), str):
        raise PatchkitError(f"{path} names no version.", f"Name the folder of {PACKAGE}, or reinstall it.")
    return content


class Package(NamedTuple):
    folder: Path
    version: str
    wanted: str  # The version that its loader asks for.

    @property
    def misfit(self) -> bool:
        """Whether another release is installed than the one asked for. A range is the package manager's business."""
        return self.wanted[:1].isdigit() and self.wanted != self.version


class Install:
    """The main package in `root`. It may be a bare unpacked tarball."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._package_json = read_package_json(self.root)
        if self._package_json.get("name") != PACKAGE:
            raise PatchkitError(f"{self.root} is not OMP.", f"Name the folder of {PACKAGE}.")
        self.version: str = self._package_json["version"]
        commands = self._package_json.get("bin", {})
        command = commands if isinstance(commands, str) else commands.get("omp", "src/cli.ts")
        self.entry: str = command.removeprefix("./")

    @property
    def bundled(self) -> bool:
        """Whether the published `omp` runs a bundle, so that editing the sources alone does nothing."""
        return not self.entry.startswith("src/")

    @cached_property
    def bare(self) -> bool:
        """Whether this is a tarball without its dependencies, which cannot be run."""
        siblings = sibling_versions(self._package_json)
        return bool(siblings) and not any(_resolve(self.root, name) for name in siblings)

    @property
    def packages(self) -> dict[str, Path]:
        """The folder of the main package and of each installed sibling, by name without the scope."""
        return {name: each.folder for name, each in self.loaded.items() if name == published_name(name)}

    @property
    def loaded(self) -> dict[str, Package]:
        """Every package folder that `omp` can load, with the further copies of a sibling that Bun may nest."""
        return self._dependencies[0]

    @property
    def absent_siblings(self) -> list[str]:
        return self._dependencies[1]

    def copies_of(self, package: str) -> dict[str, Package]:
        """The further copies of a sibling, of whichever release."""
        loaded = {} if package == MAIN else self.loaded
        return {name: each for name, each in loaded.items() if name != package == published_name(name)}

    @cached_property
    def _dependencies(self) -> tuple[dict[str, Package], list[str]]:
        found = {MAIN: Package(self.root, self.version, self.version)}
        queue, seen, absent = [(MAIN, str(self.root), self._package_json)], {str(self.root)}, []
        real_paths: dict[str, str] = {}
        for loader, start, description in queue:
            for name, wanted in sibling_versions(description).items():
                if not (spelled := _resolve(start, name)):
                    absent.append(name)
                    continue
                if spelled not in real_paths:
                    real_paths[spelled] = os.path.realpath(spelled)
                if (folder := real_paths[spelled]) in seen:
                    continue
                seen.add(folder)
                own = read_package_json(Path(folder))
                key = copy_name(loader, name) if name in found else name
                found[key] = Package(Path(folder), own["version"], wanted)
                queue.append((key, folder, own))
        return found, [name for name in dict.fromkeys(absent) if name not in found]

    def folder_of(self, package: str) -> Path | None:
        if package == MAIN:
            return self.root
        return self.loaded[package].folder if package in self.loaded else None

    def version_of(self, package: str) -> str | None:
        if package == MAIN:
            return self.version
        return self.loaded[package].version if package in self.loaded else None

    def versions_of(self, paths: Iterable[str]) -> dict[str, str]:
        """The version of the main package, and of each other one that holds one of these paths."""
        packages = sorted({MAIN, *(split_path(path)[0] for path in paths)})
        return {package: str(self.version_of(package)) for package in packages}

    def locate(self, path: str) -> str | None:
        """Return where a tree path lies on disk, or None if its package is not installed."""
        package, inner = split_path(path)
        folder = self.folder_of(package)
        return os.path.join(folder, inner) if folder else None


def sibling_versions(package_json: dict[str, Any]) -> dict[str, str]:
    """Return the version that a package asks of each sibling."""
    prefix = f"{SCOPE}/"
    wanted = package_json.get("dependencies", {})
    return {name.removeprefix(prefix): version for name, version in wanted.items() if name.startswith(prefix)}


def _resolve(start: str | Path, package: str) -> str | None:
    """Find a sibling as Bun's resolver would: nested (npm), beside (Bun) or linked (pnpm)."""
    folder, inner = str(start), None
    while folder != inner:
        candidate = f"{folder}/node_modules/{SCOPE}/{package}"
        if os.path.isfile(f"{candidate}/package.json"):
            return candidate
        folder, inner = os.path.dirname(folder), folder
    return None
