"""One package's files in one file, any of which can be read without unpacking the rest.

The layout is the contents end to end, a JSON index, and the index's offset in eight bytes. Of a native addon, which
can be 200 MB and cannot be patched, only the fingerprint is kept.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import Fingerprint, fingerprint, fingerprint_of_stream, is_executable
from patchkit.base.tree import File

_TRAILER = 8
_NOT_KEPT = -1


def is_addon(path: str) -> bool:
    return path.endswith(".node")


class Pack(Mapping[str, File]):
    """Raises OSError or ValueError if the file is missing or cut short."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as stream:
            stream.seek(-_TRAILER, os.SEEK_END)
            stream.seek(int.from_bytes(stream.read(), "big"))
            self._index: dict[str, tuple[Fingerprint, int, int]] = json.loads(stream.read()[:-_TRAILER])

    def fingerprint(self, path: str) -> Fingerprint | None:
        return self._index[path][0] if path in self._index else None

    def __getitem__(self, path: str) -> File:
        mark, offset, size = self._index[path]
        if size == _NOT_KEPT:
            raise PatchkitError(
                f"{path} is a native addon, which patchkit cannot change.", "Reinstall OMP to restore it."
            )
        with self.path.open("rb", buffering=0) as stream:
            stream.seek(offset)
            file = File(stream.read(size), is_executable(mark))
        if fingerprint(file) != mark:
            self.path.unlink()
            raise PatchkitError(f"The cached release {self.path} was damaged, and is dropped.", "Run this again.")
        return file

    def __contains__(self, path: object) -> bool:
        return path in self._index

    def __iter__(self) -> Iterator[str]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)


def write_pack(path: Path, files: Iterable[tuple[str, File | Fingerprint]]) -> Pack:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}.{id(files)}")
    try:
        with draft.open("wb") as stream:
            index = {
                name: (fingerprint(file), stream.tell(), stream.write(file.data))
                if isinstance(file, File)
                else (file, 0, _NOT_KEPT)
                for name, file in files
            }
            offset = stream.tell()
            stream.write(json.dumps(index, separators=(",", ":")).encode() + offset.to_bytes(_TRAILER, "big"))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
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
