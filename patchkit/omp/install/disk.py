"""The files that stand on disk now."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import SCOPE, File, join_path, split_path
from patchkit.omp.install.packages import Install

# Where a change in progress keeps new and old files: inside the package, so that a rename reaches them.
STAGING = ".patchkit-staging"
_NOT_THE_PACKAGES = {"node_modules", ".git", STAGING}


def walk(folder: str | Path, prefix: str = "") -> Iterator[str]:
    """Yield the paths of a package's own files and links."""
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        if not prefix and (entry.name in _NOT_THE_PACKAGES or entry.name.startswith(".bun-tag")):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name


class DiskTree(Mapping[str, File]):
    """Package folders as a tree."""

    def __init__(
        self, packages: Callable[[], Mapping[str, Path]], folder_of: Callable[[str], Path | None] | None = None
    ) -> None:
        self._packages = packages
        self._folder_of = folder_of or (lambda package: packages().get(package))

    @classmethod
    def of_install(cls, install: Install) -> "DiskTree":
        """A further copy of a sibling can be read, but is not listed."""
        return cls(lambda: install.packages, install.folder_of)

    def _locate(self, path: str) -> str | None:
        package, inner = split_path(path)
        folder = self._folder_of(package)
        return location if folder and os.path.isfile(location := os.path.join(folder, inner)) else None

    def __getitem__(self, path: str) -> File:
        if not (location := self._locate(path)):
            raise KeyError(path)
        with open(location, "rb") as stream:
            return File(stream.read(), bool(os.fstat(stream.fileno()).st_mode & 0o100))

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and self._locate(path) is not None

    def __iter__(self) -> Iterator[str]:
        for package, folder in self._packages().items():
            for inner in walk(folder):
                if os.path.isfile(os.path.join(folder, inner)):
                    yield join_path(package, inner)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def require_inside(install: Install, path: str) -> None:
    """Refuse a path whose file would not be one of the package's own."""
    package, inner = split_path(path)
    if inner.partition("/")[0] in _NOT_THE_PACKAGES:
        raise PatchkitError(f"{path} is not a file of an {SCOPE} package, and only those can be patched.")
    if folder := install.folder_of(package):
        location = os.path.join(folder, *inner.split("/"))
        if os.path.normcase(real := os.path.realpath(location)) != os.path.normcase(location):
            raise PatchkitError(f"{path} leads through a symbolic link, to {real}.", "Patch the real file's path.")
