"""The records from which the launcher sees, without Python, that nothing has changed. omp.sh reads them.

A record's lines: whose it is, the stamp, the Bun and the entry point of a private install, then the stamped files.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from patchkit.base.durable import replace_file
from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import digest
from patchkit.omp.install.on_path import launcher_link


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


def _lines(record: Path) -> list[str]:
    return os.fsdecode(record.read_bytes()).split("\n")[:-1]


def is_settled(key: str) -> bool:
    try:
        _, stamp, _, _, *files = _lines(_record_file(key))
        return _stamp(files) == stamp
    except (OSError, ValueError):
        return False


def write_record(key: str, files: Sequence[Path], instead: tuple[Path, Path] | None) -> None:
    """Stamp the files as they are now. One that is missing counts too: its coming is a change."""
    for record in records_folder().glob("[0-9a-f]*"):
        if not any(map(os.path.exists, _lines(record)[:1])):
            record.unlink()
    names = [str(file) for file in dict.fromkeys(files) if "\n" not in str(file)]
    lines = [key, _stamp(names), *map(str, instead or ("", "")), *names]
    replace_file(_record_file(key), os.fsencode("".join(f"{line}\n" for line in lines)), synced=False)
