"""The records from which the launcher sees, without Python, that nothing has changed. omp.sh reads them.

A record's lines: whose it is, the stamp, each field of an `Outcome`, then the stamped files.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.base.durable import replace_file
from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import digest
from patchkit.omp.install.on_path import launcher_link


class Outcome(NamedTuple):
    """How things stood with one real `omp`. Each field is one line, which may be empty."""

    # What to run in its place. The launcher of patchkit 0.1 reads these two as well, and ignores the rest.
    bun: str = ""
    entry: str = ""
    warning: str = ""  # To be said at every start.
    retry: str = ""  # Not empty if what went wrong may pass by itself.
    store: str = ""  # The name of the store that knows which patches it should have.


class Record(NamedTuple):
    key: str
    stamp: str
    outcome: Outcome
    files: list[str]

    @property
    def is_settled(self) -> bool:
        return not self.outcome.retry and _stamp(self.files) == self.stamp


def records_folder() -> Path:
    return launcher_link().parent / "records"


def stat_command() -> list[str]:
    """Return the command that prints the inode and the ctime of files, to the nanosecond."""
    if not (stat := shutil.which("stat", path=os.defpath) or shutil.which("stat")):
        raise PatchkitError("The launcher needs the `stat` command, which is not on PATH.")
    return [stat, "-c", "%i %z"] if sys.platform == "linux" else [stat, "-f", "%i %Fc"]


def _stamp(files: Sequence[str]) -> str:
    printed = subprocess.run([*stat_command(), *files], env={"TZ": "UTC0", "LC_ALL": "C"}, capture_output=True).stdout
    return " ".join(printed.decode().split())


def _record_file(key: str) -> Path:
    return records_folder() / digest(os.fsencode(key))[:16]


def _read(file: Path) -> Record | None:
    with suppress(OSError, ValueError):
        key, stamp, bun, entry, warning, retry, store, *files = os.fsdecode(file.read_bytes()).split("\n")[:-1]
        if _record_file(key) == file:
            return Record(key, stamp, Outcome(bun, entry, warning, retry, store), files)
    return None


def read_record(*keys: str) -> Record | None:
    return next(filter(None, (_read(_record_file(key)) for key in keys)), None)


def write_record(key: str, files: Sequence[Path], outcome: Outcome, replacing: Sequence[str]) -> None:
    """Stamp the files as they are now. One that is missing counts too: its coming is a change."""
    for file in records_folder().glob("[0-9a-f]*"):
        record = _read(file)
        if not record or not os.path.exists(record.key) or (record.key != key and record.key in replacing):
            file.unlink()
    names = [str(file) for file in dict.fromkeys(files) if "\n" not in str(file)]
    lines = [key, _stamp(names), *outcome, *names]
    replace_file(_record_file(key), os.fsencode("".join(f"{line}\n" for line in lines)), synced=False)


def link_chain(command: Path) -> Iterator[Path]:
    """Yield a command and each link's target, unresolved: an upgrade may only re-aim a folder's link on the way."""
    yield command
    while command.is_symlink() and command.exists():
        yield (command := command.parent / command.readlink())
