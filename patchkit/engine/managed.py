"""An install with its store: the lock, the recovery, and reading while another run may write."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from patchkit.base import progress
from patchkit.base.durable import sync
from patchkit.base.errors import NOTHING_CHANGED, PatchkitError
from patchkit.base.folders import state_dir
from patchkit.engine.continuity import former_store
from patchkit.omp.install.packages import Install
from patchkit.store.store import Store

T = TypeVar("T")
WRITER_PATIENCE = 600
_READER_PATIENCE = 30


class ManagedInstall:
    def __init__(self, install: Install, on_path: bool = False, state: Path | None = None) -> None:
        self.install = install
        self.on_path = on_path  # It is the `omp` that the user types.
        self.store = Store.of(state or state_dir(), install.root)
        self.standing = NOTHING_CHANGED  # What this command has done to the install, in the words that end an error.
        if not self.store.folder.exists() and (former := former_store(self.store, install)):
            with suppress(OSError):  # Another run has just done so.
                former.folder.rename(self.store.folder)
                self.store.claim(install.root)

    @contextmanager
    def locked(self, patience: float = WRITER_PATIENCE) -> Iterator[None]:
        with self.store.locked(patience):
            # The wait for the lock may have outlasted an upgrade.
            if (version := Install(self.install.root).version) != self.install.version:
                raise PatchkitError(f"OMP became {version} while patchkit was waiting.", "Run this again.")
            if self.recover_journal():
                progress.step("Undid a change that was cut short")
            self.store.claim(self.install.root)
            yield

    def recover_journal(self) -> bool:
        """Hold the lock. End any journalled change: undo it unless it was committed. Return whether it was undone."""
        if not self.store.journal_file.exists():
            return False
        from patchkit.store.journal import Journal

        journal = Journal.load(self.store, self.install.root)
        if journal.committed:
            sync([self.store.folder])  # The commit may have been cut short before its own sync.
            journal.finish()
            return False
        earlier = self.standing
        self.standing = "The install may be half changed; the next patchkit command restores it."
        journal.restore()
        self.standing = earlier
        return True

    def read_consistent(self, read: Callable[[], T], patience: float | None = None) -> T:
        """Read without the lock, after any change in progress, and again if another has begun meanwhile."""

        def undisturbed() -> bool:
            return not self.store.journal_file.exists() and self.store.stamp() == stamp

        while True:
            if self.store.journal_file.exists():
                with self.locked(patience or _READER_PATIENCE):
                    pass
            stamp = self.store.stamp()
            try:
                result = read()
            except PatchkitError:
                if undisturbed():
                    raise
                continue  # Half of somebody's change may have looked like a hand edit.
            if undisturbed():
                return result
