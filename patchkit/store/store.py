"""One install's folder in the store."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from patchkit import progress
from patchkit.durable import replace_file, sync
from patchkit.errors import PatchkitError
from patchkit.hashing import digest
from patchkit.store.records import Operation, damaged, seal, unseal


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state = folder.parents[1]
        self.head_file = folder / "state.jsonl"
        self.journal_file = folder / "journal.jsonl"
        self.log_folder = folder / "log"
        self.objects_folder = folder / "objects"
        self.scratch = folder / "scratch"

    @classmethod
    def of(cls, state: Path, root: Path) -> "Store":
        return cls(state / "installs" / digest(os.fsencode(root))[:16])

    def neighbours(self) -> list[tuple["Store", Operation]]:
        """The other installs' stores with their last operations, the latest first."""
        found = []
        for folder in self.folder.parent.glob("*"):
            with suppress(PatchkitError, OSError):  # Another install's damage is reported when that one is used.
                if folder != self.folder and (head := Store(folder).head()):
                    found.append((Store(folder), head))
        return sorted(found, key=lambda pair: pair[1].time, reverse=True)

    @contextmanager
    def locked(self, patience: float) -> Iterator[None]:
        import locket

        self.scratch.mkdir(parents=True, exist_ok=True)
        lock = locket.lock_file(str(self.folder / "lock"), timeout=min(patience, 1), retry_period=0.01)
        for waited in range(max(1, int(patience))):
            with suppress(locket.LockError):
                lock.acquire()
                break
            if not waited:
                progress.step("Waiting for another patchkit to finish")
        else:
            raise PatchkitError("Another patchkit is changing this install.", "Run this again when it has finished.")
        try:
            for leftover in self.scratch.iterdir():
                leftover.unlink()
            yield
        finally:
            lock.release()

    def head(self) -> Operation | None:
        """The last operation, whose `after` is the install's recorded state."""
        try:
            return Operation.from_json(unseal(self.head_file))
        except FileNotFoundError:
            if self.log_folder.exists():
                raise damaged(self.head_file, "missing") from None
            return None

    def archived(self) -> list[int]:
        """The numbers of the operations before the head, the latest first."""
        return sorted((int(file.stem) for file in self.log_folder.glob("[0-9]*.jsonl")), reverse=True)

    def log_file(self, number: int) -> Path:
        return self.log_folder / f"{number:06}.jsonl"

    def operation(self, number: int) -> Operation | None:
        if (head := self.head()) and head.number == number:
            return head
        return Operation.from_json(unseal(self.log_file(number))) if self.log_file(number).exists() else None

    def operations(self) -> Iterator[Operation]:
        """Yield the log, the latest first."""
        if head := self.head():
            yield head
            for number in self.archived():
                if number < head.number:
                    yield Operation.from_json(unseal(self.log_file(number)))

    def commit(self, operation: Operation) -> None:
        """Record an operation. Renaming the head into place is the moment at which it has happened."""
        if not self.head_file.exists():
            sync(self.folder.parents[:2])
        else:
            replace_file(self.log_file(operation.number - 1), self.head_file.read_bytes(), self.scratch)
        replace_file(self.head_file, seal(operation.to_json()), self.scratch)

    def has(self, content: str) -> bool:
        return os.path.exists(f"{self.objects_folder}/{content}")

    def read(self, content: str) -> bytes:
        path = self.objects_folder / content
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            raise damaged(path, "missing") from None
        if digest(data) != content:
            raise damaged(path)
        return data

    def keep(self, contents: Iterable[tuple[str, bytes]]) -> None:
        drafts = []
        for content, data in contents:
            drafts.append(self.scratch / content)
            drafts[-1].write_bytes(data)
        if drafts:
            self.objects_folder.mkdir(exist_ok=True)
            sync(drafts)
            for draft in drafts:
                draft.replace(self.objects_folder / draft.name)
            sync([self.objects_folder])
