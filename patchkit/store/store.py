"""One install's folder in the store."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from patchkit.base import progress
from patchkit.base.durable import link_or_copy, replace_file, sync
from patchkit.base.errors import PatchkitError
from patchkit.base.folders import make_state_dir, state_dir
from patchkit.base.hashing import digest
from patchkit.store.records import Failure, Operation, seal, unseal

_KEPT_FAILURES = 200


def _key(root: str | Path) -> str:
    return digest(os.fsencode(root))[:16]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state = folder.parents[1]
        self.root_file = folder / "root"
        self.head_file = folder / "state.jsonl"
        self.journal_file = folder / "journal.jsonl"
        self.failures_file = folder / "failures.jsonl"
        self.lock_file = folder / "lock"
        self.log_folder = folder / "log"
        self.objects_folder = folder / "objects"
        self.scratch = folder / "scratch"

    @classmethod
    def of(cls, state: Path, root: Path) -> "Store":
        return cls(state / "installs" / _key(root))

    def neighbours(self) -> list["Store"]:
        """The other installs' stores."""
        return [Store(folder) for folder in sorted(self.folder.parent.glob("*")) if folder != self.folder]

    def _root(self) -> str | None:
        with suppress(OSError):
            root = os.fsdecode(self.root_file.read_bytes())
            return root if _key(root) == self.folder.name else None
        return None

    def claim(self, root: Path) -> None:
        """Note whose store this is, for its neighbours to see."""
        if not self._root():
            sync(self.folder.parents[:3])  # The folder is new, and a journal will depend on it.
            self.root_file.write_bytes(os.fsencode(root))

    @property
    def vanished(self) -> bool:
        """Whether the install is known to be gone from its place."""
        return (root := self._root()) is not None and not os.path.exists(root)

    def stamp(self) -> object:
        """Something that changes whenever a journal or a head comes or goes. It only ever prompts a second look."""
        marks = []
        with suppress(OSError):
            marks.append(self.folder.stat().st_mtime_ns)
            marks.append(self.head_file.stat().st_ino)
        return marks

    @contextmanager
    def locked(self, patience: float) -> Iterator[None]:
        import locket

        if not self.scratch.is_dir():
            if self.state == state_dir():  # A rehearsal's store lies elsewhere.
                make_state_dir()
            self.scratch.mkdir(parents=True, exist_ok=True)
        lock = locket.lock_file(str(self.lock_file), timeout=min(patience, 1), retry_period=0.01)
        for waited in range(max(1, int(patience))):
            with suppress(locket.LockError):
                lock.acquire()
                break
            if not waited:
                progress.step("Waiting for another patchkit to finish")
        else:
            raise PatchkitError("Another patchkit is changing this install.", "Run this again when it has finished.")
        try:
            self._clear_scratch()
            yield
        finally:
            with suppress(OSError):
                self._clear_scratch()  # On a full disk, drafts hold the room that is left.
            lock.release()

    def _clear_scratch(self) -> None:
        for leftover in self.scratch.iterdir():
            leftover.unlink()

    def head(self) -> Operation | None:
        """The last operation, whose `after` is the install's recorded state."""
        remedy = f"Restore it from a backup. Or move {self.folder} aside, reinstall OMP, and run `patchkit apply`."
        expected = self.log_folder.exists()
        try:
            return Operation.from_json(unseal(self.head_file, remedy))
        except FileNotFoundError:
            if expected:
                raise PatchkitError(f"The state file {self.head_file} is missing.", remedy) from None
            return None

    def archived(self) -> list[int]:
        """The numbers of the operations before the head, the latest first."""
        names = os.listdir(self.log_folder) if self.log_folder.is_dir() else []
        return sorted((int(stem) for name in names if (stem := name.removesuffix(".jsonl")).isdecimal()), reverse=True)

    def log_file(self, number: int) -> Path:
        return self.log_folder / f"{number:06}.jsonl"

    def _logged(self, number: int) -> Operation | None:
        remedy = "Delete it: only that one entry of the log is lost."
        with suppress(FileNotFoundError):
            return Operation.from_json(unseal(self.log_file(number), remedy))
        return None

    def operation(self, number: int) -> Operation | None:
        if not (head := self.head()) or number > head.number:
            return None
        return head if number == head.number else self._logged(number)

    def operations(self) -> Iterator[Operation]:
        """Yield the log, the latest first."""
        if head := self.head():
            yield head
            yield from filter(None, (self._logged(number) for number in self.archived() if number < head.number))

    def commit(self, operation: Operation) -> None:
        """Record an operation. Renaming the head into place is the moment at which it has happened."""
        first = not self.head_file.exists()
        if not first:
            if not self.log_folder.is_dir():
                self.log_folder.mkdir()
            link_or_copy(self.head_file, draft := self.scratch / "previous")
            draft.replace(self.log_file(operation.number - 1))
            sync([self.log_folder])
        replace_file(self.head_file, seal(operation.to_json()), self.scratch)
        if first:
            with suppress(OSError):
                self.log_folder.mkdir()  # From now on, a head that is missing is damage.

    def failures(self) -> dict[str, Failure]:
        """How patches have failed their checks, by a hash of the patch and the release."""
        with suppress(FileNotFoundError):
            saved = unseal(self.failures_file, "Delete it, and run `patchkit apply`.")
            return {key: Failure(*fields) for key, fields in saved.items()}
        return {}

    def save_failures(self, failures: dict[str, Failure]) -> None:
        if failures != self.failures():
            replace_file(self.failures_file, seal(dict(list(failures.items())[-_KEPT_FAILURES:])), self.scratch)

    def has(self, content: str) -> bool:
        return os.path.exists(f"{self.objects_folder}/{content}")

    def read(self, content: str) -> bytes:
        path = self.objects_folder / content
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            remedy = "`patchkit revert`, then `patchkit apply`, starts again from the published files."
            raise PatchkitError(f"The state file {path} is missing.", remedy) from None
        if digest(data) != content:
            remedy = "Delete it, and run this again: what the release or a patch file also holds is taken from there."
            raise PatchkitError(f"The state file {path} is damaged.", remedy)
        return data

    def keep(self, contents: Iterable[tuple[str, bytes]]) -> None:
        names = []
        for content, data in contents:
            names.append(content)
            with open(f"{self.scratch}/{content}", "wb") as stream:
                stream.write(data)
        if names:
            self.objects_folder.mkdir(exist_ok=True)
            sync([f"{self.scratch}/{name}" for name in names])
            for name in names:
                os.replace(f"{self.scratch}/{name}", f"{self.objects_folder}/{name}")
            sync([self.objects_folder])
