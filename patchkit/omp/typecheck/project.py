"""A release's sources as a TypeScript project in the cache, on which changes are laid for the time of one check.

The project stays between checks, with Bun's record of the last one, so that Bun checks only what a change can affect.

    packages/NAME/      the published sources of each of OMP's packages
    node_modules/       links to those, and to the third-party packages
    fetched/            the third-party packages, if the release is not installed
"""

import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import locket

from patchkit.base import progress
from patchkit.base.durable import link_folder, replace_file
from patchkit.base.folders import cache_dir
from patchkit.base.hashing import content_of, digest, fingerprint_on_disk
from patchkit.base.tree import MAIN, SCOPE, Changes, Overlay, join_path, split_path
from patchkit.omp.install.disk import walk
from patchkit.omp.install.packages import sibling_versions
from patchkit.omp.releases.packs import Pack
from patchkit.omp.releases.published import Published, registry_pack
from patchkit.omp.typecheck.dependencies import Dependencies

CODE = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json")
# A project takes about 80 MB. A few are kept for long, and more while they are in use, as in a series of ports.
_ALWAYS_KEPT, _MOST_KEPT, _IN_USE_SECONDS = 2, 8, 24 * 3600


def path_at(place: str) -> str | None:
    """Return the tree path of a place in the project, if it is in one of OMP's packages."""
    parts = place.split("/", 2)
    return join_path(parts[1], parts[2]) if len(parts) == 3 and parts[0] == "packages" else None


class Project:
    """Raises Unavailable if a sibling cannot be had: all that it exports would go unchecked."""

    def __init__(self, published: Published) -> None:
        published.prefetch(published.packages())
        self.packs: dict[str, Pack] = {}
        queue = [(MAIN, "")]
        for package, version in queue:
            if package not in self.packs:
                self.packs[package] = pack = published.pack(package) or registry_pack(package, version.lstrip("^~="))
                queue += sibling_versions(json.loads(pack["package.json"].data)).items()
        self._sources = {package: _sources_in(pack) for package, pack in self.packs.items()}
        self.identity = digest(json.dumps(self._sources, sort_keys=True).encode())
        self.folder = cache_dir().resolve() / "type-projects" / self.identity

    def reads(self, path: str) -> bool:
        """Whether a change of this path can make a difference to the check."""
        package, inner = split_path(path)
        own = package in self.packs and ".." not in inner.split("/")
        return own and inner.endswith(CODE) and not inner.startswith(_unread(self.packs[package]))

    def text_of(self, path: str, changes: Changes) -> str:
        package, inner = split_path(path)
        return (changes.get(path) or self.packs[package][inner]).data.decode("utf-8-sig", "replace")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Have the project's folder to oneself."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with _lock(self.folder):
            if not self.folder.exists():
                progress.step("Checking types, which takes longer the first time on a release")
                _drop_unused(self.folder.parent)
                self.folder.mkdir()
            os.utime(self.folder)
            yield

    def lay_out(self, changes: Changes, dependencies: Dependencies, own_files: Mapping[str, str]) -> None:
        """Make the project the published sources with these changes, whatever the last check left."""
        links = {f"node_modules/{SCOPE}/{package}": f"{self.folder}/packages/{package}" for package in self.packs}
        shutil.rmtree(self.folder / "node_modules", ignore_errors=True)
        for package in self.packs:
            own = {
                inner: file for path, file in changes.items() for name, inner in [split_path(path)] if name == package
            }
            self._lay_out_package(package, own)
            above = "" if package == MAIN else f"packages/{package}/"
            links |= {f"{above}node_modules/{name}": to for name, to in dependencies.get(package, {}).items()}
        for place, target in links.items():
            (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
            link_folder(target, str(self.folder / place))
        for name, text in own_files.items():
            if fingerprint_on_disk(str(self.folder / name)) != digest(text.encode()):
                _write(self.folder / name, text.encode())

    def _lay_out_package(self, package: str, changes: Changes) -> None:
        folder, files = self.folder / "packages" / package, Overlay(self.packs[package], changes)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(folder / "node_modules", ignore_errors=True)
        wanted = self._sources[package] | {inner: file and digest(file.data) for inner, file in changes.items()}
        for inner in walk(folder):
            if not wanted.get(inner):
                (folder / inner).unlink()
        for inner, content in wanted.items():
            if content and fingerprint_on_disk(f"{folder}/{inner}") != content:
                _write(folder / inner, files[inner].data)


def _write(location: Path, data: bytes) -> None:
    if location.is_dir():
        shutil.rmtree(location)
    replace_file(location, data, synced=False)


def _unread(pack: Pack) -> tuple[str, ...]:
    # Without the declarations in `dist/`, an export's next condition leads to the source, where a patch shows.
    return ("node_modules/", "dist/") if b'"./src/' in pack["package.json"].data else ("node_modules/",)


def _sources_in(pack: Pack) -> dict[str, str | None]:
    unread = _unread(pack)
    read = (inner for inner in pack if inner.endswith(CODE) and not inner.startswith(unread))
    return {inner: content_of(pack.fingerprint(inner)) for inner in read}


@contextmanager
def _lock(folder: Path, timeout: float | None = None) -> Iterator[None]:
    # Projects share a few lock files, which can never safely be deleted.
    with locket.lock_file(folder.with_name(f"{folder.name[:2]}.lock"), timeout=timeout):
        yield


def _drop_unused(projects: Path) -> None:
    """Make room for one more."""
    with suppress(FileNotFoundError):  # Another run is dropping them too.
        newest_first = sorted(filter(Path.is_dir, projects.iterdir()), key=os.path.getmtime, reverse=True)
        for rank, folder in enumerate(newest_first, start=2):
            if rank > _MOST_KEPT or (rank > _ALWAYS_KEPT and time.time() - folder.stat().st_mtime > _IN_USE_SECONDS):
                with suppress(locket.LockError), _lock(folder, timeout=0):
                    shutil.rmtree(folder, ignore_errors=True)
