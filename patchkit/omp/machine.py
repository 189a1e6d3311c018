"""What a check needs of the machine, so that a lack is reported as that and never as a patch's fault."""

import errno
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from patchkit.base.errors import PatchkitError

# A session's databases and logs take a few megabytes.
_ROOM_NEEDED = 16 << 20
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_MAKE_ROOM = "Free some space, or name another folder in TMPDIR."


def require_loopback() -> None:
    try:
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname(), timeout=5).close()
    except OSError as error:
        raise PatchkitError(
            f"The checks need the loopback network (127.0.0.1), which does not work here: {error.strerror or error}.",
            "Bring it up (on Linux: `ip link set lo up`), or allow it in your firewall or sandbox.",
        ) from None


def require_room(folder: Path) -> None:
    """Fail if a scratch folder is about to be full. OMP would report that as anything else."""
    with reporting_full(folder.parent):
        if shutil.disk_usage(folder).free < _ROOM_NEEDED:
            raise OSError(errno.ENOSPC, "full")
        # Only a write shows a quota, or that no inode is left.
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(1 << 16))


def full_folder(folder: Path) -> PatchkitError:
    if folder.resolve() == Path(tempfile.gettempdir()).resolve():
        return PatchkitError(f"The temporary folder {folder} is full.", _MAKE_ROOM)
    return PatchkitError(f"The folder {folder} is full.", "Free some space there, and run this again.")


@contextmanager
def reporting_full(folder: Path) -> Iterator[None]:
    """Name the folder if it turns out to be full, which the system's own error does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise full_folder(folder) from None


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder with room in it, which does not outlive patchkit."""
    try:
        temporary = Path(tempfile.gettempdir()).resolve()
    except FileNotFoundError:
        raise PatchkitError("Every temporary folder is full or cannot be written.", _MAKE_ROOM) from None
    with (
        reporting_full(temporary),
        tempfile.TemporaryDirectory(prefix="patchkit-", dir=temporary, ignore_cleanup_errors=True) as folder,
        # The pause lets the processes in it be ended first.
        if_patchkit_dies('sleep 1; rm -rf -- "$target"') as aim_at,
    ):
        aim_at(folder)
        require_room(Path(folder))
        yield Path(folder)


@contextmanager
def if_patchkit_dies(command: str) -> Iterator[Callable[[object], object]]:
    """Have a shell command run if patchkit ends within the block, even by `kill -9`. Yield how to set its `$target`."""
    if os.name == "nt":
        yield lambda target: None
        return
    # The shell reads to the end of a pipe that only patchkit holds open.
    script = f'target=$(cat); [ -n "$target" ] && {{ {command}; }}'
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        env={"PATH": os.pathsep.join([os.defpath, os.environ.get("PATH", "")])},
        cwd="/",
        start_new_session=True,
    ) as watcher:
        assert watcher.stdin
        pipe = watcher.stdin.fileno()
        try:
            yield lambda target: os.write(pipe, os.fsencode(str(target)))
        finally:
            watcher.kill()
