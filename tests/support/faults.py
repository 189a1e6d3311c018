"""Runs the command line in a forked child, and breaks it at a chosen write. The product has no hooks for this."""

import errno
import os
import pickle
import shutil
import signal
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from patchkit.base.folders import state_dir
from tests.support.toy import Run, Toy, run_patchkit

_EVENTS = {"os.rename": 2, "os.link": 2, "os.remove": 1, "os.rmdir": 1, "os.mkdir": 1, "os.chmod": 1, "os.truncate": 1}
_TAKING_SPACE = {"write", "mkdir", "link"}
KILLED = Run(-signal.SIGKILL, "", "")


class Write(NamedTuple):
    kind: str
    paths: tuple[str, ...]


Watcher = Callable[[int, Write], None]


def start(work: Callable[[], object]) -> Callable[[], object]:
    """Start `work` in a child. Return a function that waits for its result, which is KILLED if it was."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            with open(writer, "wb") as pipe:
                pickle.dump(work(), pipe)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)

    def wait() -> object:
        with open(reader, "rb") as pipe:
            sent = pipe.read()
        killed = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == KILLED.status
        return KILLED if killed else pickle.loads(sent)

    return wait


def _fills_a_file(path: str | int, flags: int) -> bool:
    return bool(flags & os.O_CREAT) and not isinstance(path, int) and os.path.basename(path) != "lock"


def _watch(watcher: Watcher) -> list[Write]:
    """Call `watcher` before each write. A new file is two: opening it, and filling it once it stands empty."""
    writes: list[Write] = []
    opened = {}
    busy = False

    def note(kind: str, *paths: object) -> None:
        writes.append(Write(kind, tuple(map(str, paths))))
        watcher(len(writes) - 1, writes[-1])

    def audit(event: str, arguments: tuple) -> None:
        nonlocal busy
        if busy:
            return
        busy = True
        try:
            if event in _EVENTS:
                note(event.removeprefix("os."), *arguments[: _EVENTS[event]])
            elif event == "open" and _fills_a_file(path := arguments[0], flags := arguments[2]):
                note("open", path)
                if not flags & os.O_EXCL:
                    os.close(os.open(path, flags, 0o666))
                note("write", path)
        finally:
            busy = False

    def remembering(path, *arguments, real=os.open, **options):
        opened[descriptor := real(path, *arguments, **options)] = path
        return descriptor

    sys.dont_write_bytecode = True
    os.open = remembering
    # A killed process loses nothing that is unsynced, so the syncs are only counted.
    os.fsync = lambda descriptor: note("sync", opened[descriptor])
    sys.addaudithook(audit)
    return writes


def watched(toy: Toy, command: Iterable[object], watcher: Watcher) -> Run:
    def work() -> Run:
        _watch(watcher)
        return run_patchkit(*toy.arguments(*command))

    return start(work)()


def writes_of(toy: Toy, command: Iterable[object], status: int = 0) -> list[Write]:
    """Run a command to its end, and list its writes."""

    def work() -> tuple[list[Write], Run]:
        return _watch(lambda number, write: None), run_patchkit(*toy.arguments(*command))

    writes, done = start(work)()
    assert done.status == status, done
    return writes


def signal_at(step: int, which: signal.Signals = signal.SIGKILL) -> Watcher:
    def watcher(number: int, write: Write) -> None:
        if number == step:
            signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
            signal.raise_signal(which)

    return watcher


def full_from(step: int) -> Watcher:
    """The disk fills up at a step, and stays full."""

    def watcher(number: int, write: Write) -> None:
        if number == step or (number > step and write.kind in _TAKING_SPACE):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), write.paths[-1])

    return watcher


def commit_step(writes: list[Write]) -> int:
    """The rename by which an operation has happened."""
    return next(
        n for n, write in enumerate(writes) if write.kind == "rename" and write.paths[1].endswith("state.jsonl")
    )


def checkpoint(toy: Toy, name: str) -> Callable[[], None]:
    """Save the install, the store and the patches. Return a function that puts them back."""
    saved = toy.manifest.parents[1] / name
    state_dir().mkdir(parents=True, exist_ok=True)
    pairs = [(toy.root, saved / "install"), (state_dir(), saved / "state"), (toy.manifest.parent, saved / "patches")]

    def copy(source: Path, target: Path) -> None:
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, copy_function=shutil.copy)

    for live, kept in pairs:
        copy(live, kept)

    def reset() -> None:
        for live, kept in pairs:
            copy(kept, live)

    return reset
