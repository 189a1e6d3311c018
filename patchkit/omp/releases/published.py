"""The published files of a release, fetched once per package and cached."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from patchkit.base import progress
from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.folders import cache_dir
from patchkit.base.hashing import Fingerprint, digest, fingerprint_on_disk
from patchkit.base.tree import MAIN, Changes, File, Overlay, join_path, split_path
from patchkit.omp.install.disk import DiskTree
from patchkit.omp.install.packages import Install, sibling_versions
from patchkit.omp.releases.packs import Pack, is_addon, tarball_files, write_pack

KEPT_RELEASES = 16


class Published(Mapping[str, File]):
    """A lazy tree: a sibling is fetched when one of its files is first asked for."""

    def __init__(self, open_pack: Callable[[str], Pack | None], packages: Callable[[], list[str]]) -> None:
        self._open_pack = open_pack
        self._packs: dict[str, Pack | None] = {}
        self.packages = packages

    def pack(self, package: str) -> Pack | None:
        if package not in self._packs:
            self._packs[package] = self._open_pack(package)
        return self._packs[package]

    def confirmed(self, package: str = MAIN) -> bool:
        """Whether a package's files come from the registry, and not from the install as first found."""
        pack = self.pack(package)
        return pack is not None and pack.path.suffix == ".pack"

    def fingerprint(self, path: str) -> Fingerprint | None:
        package, inner = split_path(path)
        pack = self.pack(package)
        return None if pack is None else pack.fingerprint(inner)

    def __getitem__(self, path: str) -> File:
        package, inner = split_path(path)
        if (pack := self.pack(package)) is None:
            raise KeyError(path)
        return pack[inner]

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and self.fingerprint(path) is not None

    def __iter__(self) -> Iterator[str]:
        for package in self.packages():
            yield from (join_path(package, inner) for inner in self.pack(package) or ())

    def __len__(self) -> int:
        return sum(1 for _ in self)


def release_folder(version: str) -> Path:
    if not version or version[0] == "." or not all(letter.isalnum() or letter in ".+-" for letter in version):
        raise Unavailable(f"{version!r} is not a version.", "Name a release such as 18.2.3.")
    return cache_dir() / "releases" / version


def _cached(path: Path) -> Pack | None:
    try:
        pack = Pack(path)
    except (OSError, ValueError):
        return None
    with suppress(OSError):
        os.utime(path.parent)  # The releases used last are the ones kept.
    return pack


def registry_pack(package: str, version: str) -> Pack:
    path = release_folder(version) / f"{package}.pack"
    if (pack := _cached(path)) is not None:
        return pack
    import tempfile

    from patchkit.omp.releases.registry import download_tarball, require_version

    require_version(version)
    progress.step(f"Fetching the published files of {package} {version}")
    with tempfile.TemporaryDirectory(prefix="patchkit-") as scratch:
        pack = write_pack(path, tarball_files(download_tarball(package, version, Path(scratch))))
    _drop_old_releases()
    return pack


def _drop_old_releases() -> None:
    import shutil

    with suppress(FileNotFoundError):  # Another run is dropping them too.
        releases = sorted((cache_dir() / "releases").iterdir(), key=os.path.getmtime)
        for folder in releases[:-KEPT_RELEASES]:
            shutil.rmtree(folder, ignore_errors=True)


def installed_tree(install: Install, originals: Callable[[], Changes] = dict) -> Published:
    """The published files of what is installed. Where the registry fails, the files as first found stand in.

    `originals` gives what the files that we have patched held before, in case they are first found now.
    """

    def open_pack(package: str) -> Pack | None:
        folder, version = install.folder_of(package), install.version_of(package)
        if not folder or not version:
            return None
        with suppress(Unavailable):
            return registry_pack(package, version)
        # A reinstall makes a new folder, whose files are found afresh.
        identity = digest(os.fsencode(folder) + b"%d" % folder.stat().st_ino)
        path = release_folder(version) / f"{package}.{identity}.found"
        if (pack := _cached(path)) is not None:
            return pack
        found = Overlay(DiskTree(lambda: {package: folder}), originals())
        own = {inner: name for name in found for owner, inner in [split_path(name)] if owner == package}
        addons = {inner: str(fingerprint_on_disk(f"{folder}/{inner}")) for inner in own if is_addon(inner)}
        pack = write_pack(path, ((inner, addons.get(inner) or found[name]) for inner, name in own.items()))
        _drop_old_releases()
        return pack

    return Published(open_pack, lambda: list(install.packages))


def _any_pack(package: str, version: str) -> Pack:
    try:
        return registry_pack(package, version)
    except Unavailable:
        for path in sorted(release_folder(version).glob(f"{package}.*.found"), key=os.path.getmtime):
            if (pack := _cached(path)) is not None:
                return pack
        raise


def tree_around(main: Pack) -> Published:
    """A main package with the siblings that it asks for. One that cannot be had is left out."""
    try:
        wanted = sibling_versions(json.loads(main["package.json"].data))
    except (KeyError, ValueError):
        raise PatchkitError("That tarball has no readable package.json.") from None

    def open_pack(package: str) -> Pack | None:
        if package == MAIN:
            return main
        with suppress(Unavailable):
            return _any_pack(package, wanted[package].lstrip("^~=")) if package in wanted else None
        return None

    return Published(open_pack, lambda: [MAIN, *wanted])


def release_tree(version: str) -> Published:
    """The published files of any release. Raises Unavailable."""
    return tree_around(_any_pack(MAIN, version))
