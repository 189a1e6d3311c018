"""Fingerprints: a file's content hash and whether it is executable, as one string. None stands for no file."""

import os
import stat
from collections.abc import Callable

from blake3 import blake3

from patchkit.base.tree import File

Fingerprint = str
_EXECUTABLE = "+x"
_CHUNK = 1 << 18
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


def digest(data: bytes) -> str:
    return blake3(data).hexdigest(20)


def fingerprint(file: File | None) -> Fingerprint | None:
    return None if file is None else with_mode(digest(file.data), file.executable)


def fingerprint_on_disk(location: str) -> Fingerprint | None:
    try:
        descriptor = os.open(location, _READ)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            return None
        executable = bool(found.st_mode & stat.S_IXUSR)
        # Most files are small, and one read of the right size costs half as much as reading until the end.
        if found.st_size < _CHUNK:
            if len(data := os.read(descriptor, found.st_size + 1)) == found.st_size:
                return with_mode(digest(data), executable)
            os.lseek(descriptor, 0, os.SEEK_SET)
        return fingerprint_of_stream(lambda size: os.read(descriptor, size), executable)
    finally:
        os.close(descriptor)


def fingerprint_of_stream(read: Callable[[int], bytes], executable: bool) -> Fingerprint:
    hasher = blake3()
    while chunk := read(_CHUNK):
        hasher.update(chunk)
    return with_mode(hasher.hexdigest(20), executable)


def with_mode(content: str, executable: bool) -> Fingerprint:
    return content + _EXECUTABLE if executable else content


def content_of(mark: Fingerprint | None) -> str | None:
    return mark and mark.removesuffix(_EXECUTABLE)


def is_executable(mark: Fingerprint) -> bool:
    return mark.endswith(_EXECUTABLE)


def overlook_mode(found: Fingerprint | None, *known: Fingerprint | None) -> Fingerprint | None:
    """Overlook the mode on disk unless a patch changes it: package managers set modes as they please."""
    modes = {is_executable(mark) for mark in known if mark}
    return with_mode(found.removesuffix(_EXECUTABLE), modes.pop()) if found and len(modes) == 1 else found
