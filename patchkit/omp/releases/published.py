"""The published files of a release, fetched once per package and cached."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.folders import cache_dir
from patchkit.base.hashing import Fingerprint, digest, fingerprint_on_disk
from patchkit.base.tree import MAIN, Changes, File, Overlay, join_path, published_name, split_path
from patchkit.omp.install.disk import DiskTree
from patchkit.omp.install.packages import Install, sibling_versions
from patchkit.omp.releases import limits
from patchkit.omp.releases.packs import Pack, is_addon, write_pack

KEPT_RELEASES = 16
_in_use: set[Path] = set()  # The folders of the releases that this run has opened, and may read again.


class Published(Mapping[str, File]):
    """A lazy tree: a sibling is fetched when one of its files is first asked for."""

    def __init__(
        self,
        open_pack: Callable[[str], Pack | None],
        packages: Callable[[], list[str]],
        version_of: Callable[[str], str | None] = lambda package: None,
    ) -> None:
        """`version_of` names the version in which the registry is asked for a package, if it is asked."""
        self._open_pack = open_pack
        self._version_of = version_of
        self._packs: dict[str, Pack | None] = {}
        self.packages = packages

    def pack(self, package: str) -> Pack | None:
        if package not in self._packs:
            self._packs[package] = self._open_pack(package)
        return self._packs[package]

    def prefetch(self, packages: Iterable[str]) -> None:
        """Fetch side by side what the cache lacks of these packages. One that cannot be had is no error here."""
        wanted = [(package, self._version_of(package)) for package in packages if package not in self._packs]
        _fetch_missing([(published_name(name), version) for name, version in wanted if version and _is_plain(version)])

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
        for package in filter(lambda package: package == published_name(package), self.packages()):
            yield from (join_path(package, inner) for inner in self.pack(package) or ())

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _is_plain(version: str) -> bool:
    return version[:1].isalnum() and all(letter.isalnum() or letter in ".+-" for letter in version)


def release_folder(version: str) -> Path:
    if not _is_plain(version):
        raise Unavailable(f"{version!r} is not a version.", "Name a release such as 18.2.3.")
    return cache_dir() / "releases" / version


def _cached(path: Path) -> Pack | None:
    try:
        pack = Pack(path)
    except (OSError, ValueError):
        return None
    _in_use.add(path.parent)
    with suppress(OSError):
        os.utime(path.parent)  # The releases used last are the ones kept.
    return pack


def _pack_path(package: str, version: str) -> Path:
    return release_folder(version) / f"{package}.pack"


def is_cached(package: str, version: str) -> bool:
    return _pack_path(package, version).exists()


def cached_versions() -> list[str]:
    return [path.parent.name for path in (cache_dir() / "releases").glob(f"*/{MAIN}.pack")]


def registry_pack(package: str, version: str) -> Pack:
    """Raises Unavailable."""
    package = published_name(package)
    if (pack := _cached(path := _pack_path(package, version))) is not None:
        return pack
    with suppress(OSError):
        path.unlink()
    _fetch_missing([(package, version)])
    if not path.exists() and (reason := limits.recent_failure(f"{package}@{version}")):
        raise Unavailable(reason, limits.CHECK_SETTINGS)
    _in_use.add(path.parent)
    return Pack(path)


def _fetch_missing(releases: list[tuple[str, str]]) -> None:
    """Fetch the packages that are neither cached nor known to fail. `limits` is told of each failure."""
    missing = [
        (package, version)
        for package, version in dict.fromkeys(releases)
        if not _pack_path(package, version).exists() and not limits.recent_failure(f"{package}@{version}")
    ]
    if missing:
        from patchkit.omp.releases.download import download_packs

        download_packs({release: _pack_path(*release) for release in missing})
        _drop_old_releases()


def keep_as_published(install: Install) -> None:
    """Cache the files of an install that has just come from the registry, which saves fetching them again."""
    for package, folder in install.packages.items():
        if not (path := _pack_path(package, str(install.version_of(package)))).exists():
            _pack_folder(path, package, folder, {})


def _pack_folder(path: Path, package: str, folder: Path, originals: Changes) -> Pack:
    found = Overlay(DiskTree(lambda: {package: folder}), originals)
    own = {inner: name for name in found for owner, inner in [split_path(name)] if owner == package}
    addons = {inner: str(fingerprint_on_disk(f"{folder}/{inner}")) for inner in own if is_addon(inner)}
    pack = write_pack(path, ((inner, addons.get(inner) or found[name]) for inner, name in own.items()))
    _drop_old_releases()
    return pack


def _drop_old_releases() -> None:
    import shutil

    with suppress(FileNotFoundError):  # Another run is dropping them too.
        releases = sorted((cache_dir() / "releases").iterdir(), key=os.path.getmtime)
        for folder in set(releases[:-KEPT_RELEASES]) - _in_use:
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
        path = release_folder(version) / f"{published_name(package)}.{identity}.found"
        pack = _cached(path)
        return _pack_folder(path, package, folder, originals()) if pack is None else pack

    return Published(open_pack, lambda: list(install.packages), install.version_of)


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

    def version_of(package: str) -> str | None:
        return wanted.get(published_name(package), "").lstrip("^~=") or None

    def open_pack(package: str) -> Pack | None:
        if package == MAIN:
            return main
        with suppress(Unavailable):
            return _any_pack(published_name(package), version) if (version := version_of(package)) else None
        return None

    return Published(open_pack, lambda: [MAIN, *wanted], version_of)


def release_tree(version: str) -> Published:
    """The published files of any release. Raises Unavailable."""
    return tree_around(_any_pack(MAIN, version))
