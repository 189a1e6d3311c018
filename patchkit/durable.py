"""Writes that are whole or absent, whenever the process or the machine stops."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def sync(locations: Iterable[str | Path]) -> None:
    """Flush files and folders to the disk. Syncing a batch after writing it all lets the disk merge the work."""
    for location in locations:
        if os.name == "nt" and os.path.isdir(location):
            continue
        descriptor = os.open(location, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, data: bytes, scratch: Path | None = None, synced: bool = True) -> None:
    """Write a new file, in `scratch` or beside `path`, and rename it into place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = (scratch or path.parent) / f".{path.name}.{os.getpid()}"
    try:
        draft.write_bytes(data)
        sync([draft] if synced else [])
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    sync([path.parent] if synced else [])
