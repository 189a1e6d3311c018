"""One install with its store, its manifest and its published files: all that a command looks at."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from patchkit import progress
from patchkit.catalog import Catalog
from patchkit.errors import PatchkitError
from patchkit.folders import state_dir
from patchkit.hashing import Fingerprint, content_of, fingerprint_on_disk, is_executable, settle_mode
from patchkit.manifest.model import Manifest, Patch
from patchkit.runtime.install import Install
from patchkit.store.records import NO_CHOICE, Change, Choice, Operation, Record, published_record
from patchkit.store.store import Store
from patchkit.tree import MAIN, Changes, File, split_path

if TYPE_CHECKING:
    from patchkit.runtime.published import Published
    from patchkit.stack import Library, Stack

_WRITER_PATIENCE = 600
_READER_PATIENCE = 30


class Workspace:
    """Everything is read on first use, and read again once the lock is taken or the install is written."""

    def __init__(
        self, install: Install, manifest_path: Path | None = None, state: Path | None = None, on_path: bool = False
    ) -> None:
        self.install = install
        self.on_path = on_path
        self.store = Store.of(state or state_dir(), install.root)
        self._found: dict[str, Fingerprint | None] = {}
        self.use_manifest(manifest_path)
        if not self.store.folder.exists():
            self._follow_move()

    def _follow_move(self) -> None:
        """An install that was moved with its patches in place takes its store along."""
        for other, head in self.store.neighbours():
            files = head.after.files
            gone = not os.path.exists(head.root) and head.after.version == self.install.version
            if gone and files and all(self.found(path, change) == change.new for path, change in files.items()):
                with suppress(OSError):  # Another run has just done so.
                    other.folder.rename(self.store.folder)
                return

    def forget(self) -> None:
        for name in ("head", "record"):
            self.__dict__.pop(name, None)
        self._found.clear()

    @contextmanager
    def locked(self, patience: float = _WRITER_PATIENCE) -> Iterator[None]:
        from patchkit.store.journal import settle

        with self.store.locked(patience):
            if settle(self.store):
                progress.step("Restored the install after an interrupted change")
            # The wait for the lock may have outlasted an upgrade.
            if (install := Install(self.install.root)).version != self.install.version:
                raise PatchkitError(f"OMP became {install.version} while patchkit was waiting.", "Run this again.")
            self.forget()
            yield

    def recover(self) -> None:
        """Call before reading: waits for a change in progress, and undoes one that was cut short."""
        if self.store.journal_file.exists():
            with self.locked(_READER_PATIENCE):
                pass

    @property
    def manifest(self) -> Manifest:
        return self.catalog.manifest(self.install.version)

    def listed(self) -> list[Patch]:
        return self.catalog.listed(self.install.version)

    def has(self, content: str) -> bool:
        return content in self.catalog.contents or self.store.has(content)

    def use_manifest(self, path: Path | None) -> None:
        """Switch to another manifest, or read the same one again."""
        self.use_catalog(Catalog(path))

    def use_catalog(self, catalog: Catalog) -> None:
        catalog.stored = self.store.read
        self.catalog = catalog
        self.__dict__.pop("library", None)

    @cached_property
    def head(self) -> Operation | None:
        return self.store.head()

    def found(self, path: str, known: tuple[Fingerprint | None, ...] = ()) -> Fingerprint | None:
        """What stands at a path. The mode counts only if the `known` forms of the file differ in it."""
        if path not in self._found:
            location = self.install.locate(path)
            self._found[path] = fingerprint_on_disk(location) if location else None
        return settle_mode(self._found[path], *known)

    @cached_property
    def record(self) -> Record:
        """The last record, less what a reinstall or an upgrade has since wiped."""
        if not self.head:
            return self._inherited()
        last = self.head.after
        current = {name: version for name, version in last.versions.items() if self.install.version_of(name) == version}

        def standing(files: dict[str, Change]) -> dict[str, Change]:
            return {path: change for path, change in files.items() if split_path(path)[0] in current}

        sources, bundle = standing(last.sources), standing(last.bundle)
        altered = {path for path, change in sources.items() if self.found(path, change) != change.old}
        patches = [
            applied
            for applied in last.patches
            if altered.intersection(applied.paths) or (MAIN in current and self._leaves_no_trace(applied.paths, last))
        ]
        if len(patches) < len(last.patches) or len(current) < len(last.versions):
            kept = {applied.patch.id for applied in patches}
            # Any bundle was built with the wiped patches in it too.
            patches = [applied._replace(live=applied.live and not last.bundle) for applied in patches]
            # Their variants were chosen for the old release, so nobody vouches for them on this one.
            doubts = {} if MAIN in current else {"vouched": False, "untested": True}
            wiped = [applied.patch for applied in last.patches if applied.patch.id not in kept] + last.waiting
            needed = {path for applied in patches for path in applied.paths}
            return last._replace(
                versions=current | {MAIN: self.install.version},
                patches=patches,
                waiting=[patch._replace(**doubts) for patch in wiped],  # type: ignore[arg-type]
                sources={path: change for path, change in sources.items() if path in needed},
                bundle=bundle if any(self.found(path, change) != change.old for path, change in bundle.items()) else {},
                checks=[],
            )
        return last

    def _leaves_no_trace(self, paths: list[str], record: Record) -> bool:
        """Whether a patch changes no file: upstream has it, or a later patch undoes it."""
        return all(record.sources[path].old == record.sources[path].new for path in paths)

    def _inherited(self) -> Record:
        """The choice follows the user to a new folder, but a second install of the same release starts afresh."""
        choice: Choice = NO_CHOICE
        for _, head in self.store.neighbours():
            upgraded = self.on_path and head.on_path and head.after.version != self.install.version
            if upgraded or (head.on_path == self.on_path and not os.path.exists(head.root)):
                choice = head.after.choice
                break
        return published_record(self.install.version, choice)

    def versions_of(self, paths: Iterable[str]) -> dict[str, str]:
        packages = sorted({MAIN, *(split_path(path)[0] for path in paths)})
        return {package: str(self.install.version_of(package)) for package in packages}

    def _originals(self) -> Changes:
        return {
            path: File(self.store.read(str(content_of(change.old))), is_executable(change.old)) if change.old else None
            for path, change in self.record.files.items()
        }

    @cached_property
    def published(self) -> "Published":
        from patchkit.runtime.published import installed_tree

        return installed_tree(self.install, self._originals)

    @cached_property
    def library(self) -> "Library":
        from patchkit.stack import Library

        return Library(self.catalog, self._guard)

    def _guard(self, path: str) -> None:
        from patchkit.runtime.disk import require_inside

        require_inside(self.install, path)
        if self.install.bundled and path == self.install.entry:
            raise PatchkitError(
                f"{path} is the minified bundle, which is built from src/ and cannot be patched itself.",
                "Make the same edit in src/, and run `patchkit capture`.",
            )

    def new_stack(self) -> "Stack":
        from patchkit.stack import Stack

        return Stack(self.library, self.published, self.install.version)
