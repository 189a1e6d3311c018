"""Hand edits to a cloned install, whose files are hardlinks that must not be written in place."""

from pathlib import Path

from patchkit.omp.install.packages import Install


def read(install: Install, path: str) -> bytes:
    return Path(str(install.locate(path))).read_bytes()


def put(install: Install, path: str, data: bytes, mode: int = 0o644) -> None:
    file = Path(str(install.locate(path)))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(data)
    file.chmod(mode)


def append(install: Install, path: str, text: str) -> None:
    put(install, path, read(install, path) + text.encode(), Path(str(install.locate(path))).stat().st_mode)
