"""Writes that are whole or absent, whenever the process or the machine stops."""

import os
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_SYNCS_AT_ONCE = 32


def sync(locations: Collection[str | Path]) -> None:
    """Flush files and folders to the disk. Syncing a batch after writing it all lets the disk merge the work."""
    if len(locations) <= _SYNCS_AT_ONCE:
        for location in locations:
            _sync(location)
        return
    from concurrent.futures import ThreadPoolExecutor

    # Syncs that wait side by side share one flush of the disk.
    listed = list(locations)
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
        shares = (listed[first::_SYNCS_AT_ONCE] for first in range(_SYNCS_AT_ONCE))
        list(pool.map(lambda share: list(map(_sync, share)), shares))


def _sync(location: str | Path) -> None:
    if os.name == "nt" and os.path.isdir(location):
        return
    descriptor = os.open(location, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def flush_drive(location: str | Path) -> None:
    """On macOS, fsync leaves its data in the drive's own cache. This empties that cache, of every earlier sync too."""
    if sys.platform == "darwin":
        import fcntl

        descriptor = os.open(location, os.O_RDONLY)
        try:
            with suppress(OSError):  # Network file systems have no such call.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(
    path: Path, scratch: Path | None = None, synced: bool = True, mode: int | None = None
) -> Iterator[BinaryIO]:
    """Write a new file, in `scratch` or beside `path`, and rename it into place if the block ends well."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = (scratch or path.parent) / f".{path.name}.{os.getpid()}.{threading.get_ident():x}"
    try:
        with draft.open("wb") as stream:
            yield stream
        if mode is not None:
            draft.chmod(mode)
        if synced:
            _sync(draft)
            flush_drive(draft)
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    if synced:
        _sync(path.parent)
        flush_drive(path.parent)


def replace_file(
    path: Path, data: bytes, scratch: Path | None = None, synced: bool = True, mode: int | None = None
) -> None:
    with replacing(path, scratch, synced, mode) as stream:
        stream.write(data)


def link_folder(target: str | Path, link: str | Path) -> None:
    if sys.platform == "win32":  # A symbolic link would need a privilege there.
        import _winapi

        _winapi.CreateJunction(str(target), str(link))
    else:
        os.symlink(target, link)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Give a file a second name, which needs neither space nor a sync of its bytes."""
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links, and none are allowed to another user's file.
        import shutil

        shutil.copy2(source, draft := f"{target}.part")
        sync([draft])
        os.replace(draft, target)
