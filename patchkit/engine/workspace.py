"""One install with its store, its manifest and its published files: all that a command looks at."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from patchkit.base import progress
from patchkit.base.durable import sync
from patchkit.base.errors import CheckFailed, PatchkitError
from patchkit.base.folders import state_dir
from patchkit.base.hashing import Fingerprint, content_of, fingerprint_on_disk, is_executable, settle_mode
from patchkit.base.tree import MAIN, Changes, File, split_path
from patchkit.engine.catalog import Catalog
from patchkit.engine.continuity import former_store, inherited_choice, surviving
from patchkit.manifest.model import Manifest, Patch
from patchkit.omp.entry import is_dashboard_source
from patchkit.omp.install.disk import require_inside
from patchkit.omp.install.packages import Install
from patchkit.store.records import Operation, Record, published_record
from patchkit.store.store import Store

if TYPE_CHECKING:
    from patchkit.engine.stack import Stack, Supplies
    from patchkit.omp.releases.published import Published

T = TypeVar("T")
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
        self._inside: set[str] = set()
        # What this command has done to the install so far, in the words that end an error.
        self.verdict = "Nothing was changed."
        self.use_manifest(manifest_path)
        if not self.store.folder.exists() and (former := former_store(self.store, install, self.found)):
            with suppress(OSError):  # Another run has just done so.
                former.folder.rename(self.store.folder)
                self.store.claim(install.root)
        self._stamp = self.store.stamp()

    def forget(self) -> None:
        for name in ("head", "record"):
            self.__dict__.pop(name, None)
        self._found.clear()
        self._inside.clear()
        self._stamp = self.store.stamp()

    @contextmanager
    def accounting(self) -> Iterator[None]:
        """Make any error, and Ctrl-C, say whether the install was changed. A failed check is worded by its blame."""
        try:
            yield
        except BrokenPipeError:
            raise  # The reader of our output has left.
        except OSError as error:
            # A failed write does not name its file.
            where = error.filename2 or error.filename or f"a file in {self.install.root} or {self.store.state}"
            message = f"Cannot use {where}: {error.strerror or error}.\n{self.verdict}"
            raise PatchkitError(message, "Make room on the disk or mend the permissions, and run this again.") from None
        except PatchkitError as error:
            if not isinstance(error, CheckFailed) and self.verdict.rstrip(".") not in error.message:
                error.message += f"\n{self.verdict}"
            raise
        except KeyboardInterrupt as interrupt:
            interrupt.__notes__ = [self.verdict]
            raise

    @contextmanager
    def locked(self, patience: float = _WRITER_PATIENCE) -> Iterator[None]:
        with ExitStack() as stack:
            with self.accounting():
                stack.enter_context(self.store.locked(patience))
                # The wait for the lock may have outlasted an upgrade.
                if (version := Install(self.install.root).version) != self.install.version:
                    raise PatchkitError(f"OMP became {version} while patchkit was waiting.", "Run this again.")
                if self.settle():
                    progress.step("Undid a change that was cut short")
                self.store.claim(self.install.root)
            yield

    def settle(self) -> bool:
        """Hold the lock. End any journalled change: undo it unless it was committed. Return whether it was undone."""
        self.forget()
        if not self.store.journal_file.exists():
            return False
        from patchkit.store.journal import Journal

        journal = Journal.load(self.store, self.install.root)
        if journal.committed:
            sync([self.store.folder])  # The commit may have been cut short before its own sync.
            journal.finish()
            return False
        earlier, self.verdict = self.verdict, "The install may be half changed; the next patchkit command restores it."
        journal.restore()
        self.verdict = earlier
        return True

    def recover(self) -> None:
        """Call before reading: waits for a change in progress, and undoes one that was cut short."""
        if self.store.journal_file.exists():
            with self.locked(_READER_PATIENCE):
                pass

    def steadily(self, read: Callable[[], T]) -> T:
        """Read without the lock, and read again if another run has begun a change meanwhile."""
        while True:
            self.recover()
            result = read()
            if not self.store.journal_file.exists() and self.store.stamp() == self._stamp:
                return result
            self.forget()

    @property
    def manifest(self) -> Manifest:
        return self.catalog.manifest(self.install.version)

    def listed(self) -> list[Patch]:
        return self.catalog.listed(self.install.version)

    def _holds(self, content: str) -> bool:
        return content in self.catalog.contents or self.store.has(content)

    def _is_published(self, content: str, path: str | None) -> bool:
        return path is not None and content_of(self.published.fingerprint(path)) == content

    def can_read(self, content: str, path: str | None) -> bool:
        return self._holds(content) or self._is_published(content, path)

    def read(self, content: str, path: str | None) -> bytes:
        """Return some content from the manifest or the store, or else from the published file at `path`."""
        if not self._holds(content) and self._is_published(content, path):
            return self.published[str(path)].data
        return self.catalog.read(content)

    def use_manifest(self, path: Path | None) -> None:
        """Switch to another manifest, or read the same one again."""
        self.use_catalog(Catalog(path))

    def use_catalog(self, catalog: Catalog) -> None:
        catalog.stored = self.store.read
        self.catalog = catalog
        self.__dict__.pop("supplies", None)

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
        if self.head:
            return surviving(self.head.after, self.install, self.found)
        return published_record(self.install.version, inherited_choice(self.store, self.install, self.on_path))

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
        from patchkit.omp.releases.published import installed_tree

        return installed_tree(self.install, self._originals)

    @cached_property
    def supplies(self) -> "Supplies":
        from patchkit.engine.stack import Supplies

        return Supplies(self.catalog, self._guard)

    def require_inside(self, path: str) -> None:
        if path not in self._inside:
            require_inside(self.install, path)
            self._inside.add(path)

    def _guard(self, path: str) -> None:
        self.require_inside(path)
        if self.install.bundled and path == self.install.entry:
            raise PatchkitError(
                f"{path} is the minified bundle, which is built from src/ and cannot be patched itself.",
                "Make the same edit in src/, and run `patchkit capture`.",
            )
        if self.install.bundled and is_dashboard_source(path):
            raise PatchkitError(
                f"{path} is the dashboard's browser code, which this OMP ships ready-made: a patch would never run.",
                "Leave that file out of the patch.",
            )

    def new_stack(self) -> "Stack":
        from patchkit.engine.stack import Stack

        return Stack(self.supplies, self.published, self.install.version)
