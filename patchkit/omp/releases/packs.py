"""One package's files in one file, any of which can be read without unpacking the rest.

The layout is the contents end to end, a JSON index, and the index's offset in eight bytes. Of a native addon, which
can be 200 MB and cannot be patched, only the fingerprint is kept.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from patchkit.base.durable import replacing
from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import Fingerprint, fingerprint, fingerprint_of_stream, is_executable
from patchkit.base.tree import File

_TRAILER = 8
_NOT_KEPT = -1
_MOST_SEARCHES = 20
# A file's fingerprint, offset and size.
_Entry = tuple[Fingerprint, int, int]


def is_addon(path: str) -> bool:
    return path.endswith(".node")


class Pack(Mapping[str, File]):
    """Raises OSError or ValueError if the file is missing or cut short."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb", buffering=0) as stream:
            end = stream.seek(-_TRAILER, os.SEEK_END)
            start = stream.seek(min(int.from_bytes(stream.read(_TRAILER), "big"), end))
            self._listing = stream.read(end - start)
        if not (self._listing.startswith(b"{") and self._listing.endswith(b"}")):
            raise ValueError(f"{path} has no index.")
        self._searched: dict[str, _Entry | None] = {}

    @cached_property
    def _index(self) -> dict[str, _Entry]:
        index: dict[str, _Entry] = self._parse(self._listing)
        return index

    def _entry(self, path: str) -> _Entry | None:
        """Parsing the index takes as long as some twenty searches of its text, and most commands want a few files."""
        if path not in self._searched:
            if len(self._searched) >= _MOST_SEARCHES or "_index" in vars(self):
                return self._index.get(path)
            self._searched[path] = self._search(path)
        return self._searched[path]

    def _search(self, path: str) -> _Entry | None:
        key = json.dumps(path).encode() + b":"
        # Inside a name, a quotation mark has a backslash before it.
        start = 1 if self._listing.startswith(key, 1) else self._listing.find(b"," + key + b"[") + 1
        if not start:
            return None
        start += len(key)
        entry: _Entry = self._parse(self._listing[start : self._listing.find(b"]", start) + 1])
        return entry

    def _parse(self, text: bytes) -> Any:
        try:
            return json.loads(text)
        except ValueError:
            self._drop()

    def _drop(self) -> NoReturn:
        self.path.unlink(missing_ok=True)
        raise PatchkitError(f"The cached release {self.path} was damaged, and is dropped.", "Run this again.")

    def fingerprint(self, path: str) -> Fingerprint | None:
        entry = self._entry(path)
        return entry[0] if entry else None

    def __getitem__(self, path: str) -> File:
        if not (entry := self._entry(path)):
            raise KeyError(path)
        mark, offset, size = entry
        if size == _NOT_KEPT:
            raise PatchkitError(
                f"{path} is a native addon, which patchkit cannot change.", "Reinstall OMP to restore it."
            )
        with self.path.open("rb", buffering=0) as stream:
            stream.seek(offset)
            file = File(stream.read(size), is_executable(mark))
        if fingerprint(file) != mark:
            self._drop()
        return file

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and self._entry(path) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)


def write_pack(path: Path, files: Iterable[tuple[str, File | Fingerprint]]) -> Pack:
    with replacing(path, synced=False) as stream:
        index = {
            name: (fingerprint(file), stream.tell(), stream.write(file.data))
            if isinstance(file, File)
            else (file, 0, _NOT_KEPT)
            for name, file in files
        }
        offset = stream.tell()
        stream.write(json.dumps(index, separators=(",", ":")).encode() + offset.to_bytes(_TRAILER, "big"))
    return Pack(path)


def tarball_files(tarball: Path) -> Iterator[tuple[str, File | Fingerprint]]:
    """Yield what a package manager would unpack: the regular files, less their first folder."""
    import tarfile
    import zlib

    try:
        with tarfile.open(tarball, "r:*") as archive:
            for member in archive:
                name = member.name.removeprefix("./").partition("/")[2]
                if member.isfile() and ".." not in name.split("/") and (stream := archive.extractfile(member)):
                    executable = bool(member.mode & 0o100)
                    if is_addon(name):
                        yield name, fingerprint_of_stream(stream.read, executable)
                    else:
                        yield name, File(stream.read(), executable)
    except (tarfile.TarError, EOFError, zlib.error):
        raise PatchkitError(f"{tarball} is not a whole package tarball.", "`npm pack` makes one.") from None
