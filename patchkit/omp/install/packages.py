"""One installed OMP: its version, its entry point, and where each of its packages lies."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, SCOPE, split_path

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
        """Whether `omp` runs a bundle, so that editing the sources alone does nothing."""
        return self.entry.startswith("dist/")

    @cached_property
    def bare(self) -> bool:
        """Whether this is a tarball without its dependencies, which can be neither run nor rebuilt."""
        siblings = sibling_versions(self._package_json)
        return bool(siblings) and not any(_resolve(self.root, name) for name in siblings)

    @property
    def packages(self) -> dict[str, Path]:
        """The folder of the main package and of each installed sibling, by name without the scope."""
        return {name: folder for name, folder in self._dependencies.items() if folder}

    @property
    def absent_siblings(self) -> list[str]:
        return [name for name, folder in self._dependencies.items() if not folder]

    @cached_property
    def _dependencies(self) -> dict[str, Path | None]:
        found: dict[str, Path | None] = {MAIN: self.root}
        queue = [self.root]
        for folder in queue:
            for name in sibling_versions(read_package_json(folder)):
                if not found.get(name):
                    found[name] = sibling = _resolve(folder, name)
                    queue += [sibling] if sibling else []
        return found

    def folder_of(self, package: str) -> Path | None:
        return self.root if package == MAIN else self._dependencies.get(package)

    def version_of(self, package: str) -> str | None:
        folder = self.folder_of(package)
        return read_package_json(folder)["version"] if folder else None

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


def _resolve(start: Path, package: str) -> Path | None:
    """Find a sibling as Bun's resolver would: nested (npm), beside (Bun) or linked (pnpm)."""
    folder, inner = str(start), None
    while folder != inner:
        candidate = f"{folder}/node_modules/{SCOPE}/{package}"
        if os.path.isfile(f"{candidate}/package.json"):
            return Path(os.path.realpath(candidate))
        folder, inner = os.path.dirname(folder), folder
    return None
