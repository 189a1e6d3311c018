"""The one way to start OMP: in a throwaway home, with an empty environment, and cut off from the network.

This keeps an honest program away from the user's keys and the real services. It is no sandbox for hostile code.
"""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit

from patchkit.base.errors import CheckFailed, Finding, PatchkitError
from patchkit.base.folders import cache_dir
from patchkit.omp.bun import QUIET_FLAGS, SCRIPTS, empty_environment, find_bun
from patchkit.omp.install.packages import Install
from patchkit.omp.machine import if_patchkit_dies, require_room, scratch_folder

# Tells the stand-in where OMP meant a request to go.
ORIGINAL_URL_HEADER = "x-original-url"
_PRELOAD = SCRIPTS / "confine.js"
# Each takes a core and some 300 MB.
_MOST_AT_ONCE = min((os.cpu_count() or 1) + 1, 4)
_slots = threading.Semaphore(_MOST_AT_ONCE)
# About 30 MB each.
_RELEASES_KEPT_TRANSPILED = 4
# One for each `side_by_side` that this thread works for, set once its results are no longer wanted.
_cancellations: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancellations", default=())
_running: "dict[subprocess.Popen[Any], tuple[threading.Event, ...]]" = {}
T = TypeVar("T")


class TimedOut(CheckFailed):
    """OMP hangs, or the machine is very busy."""


class Confinement(NamedTuple):
    """A home, and how to start OMP in it. Successive runs see each other's files."""

    command: list[str]
    environment: dict[str, str]
    home: Path
    cwd: Path

    @contextmanager
    def start(self, args: Sequence[str], **streams: Any) -> Iterator["subprocess.Popen[Any]"]:
        """Start `omp ARGS`, with `Popen`'s stream options. It and its children end when the block or patchkit does."""
        streams.setdefault("stdin", subprocess.DEVNULL)
        command = [*self.command, *args]
        with (
            if_patchkit_dies('kill -s KILL -- "-$target"') as aim_at,
            subprocess.Popen(command, cwd=self.cwd, env=self.environment, start_new_session=True, **streams) as omp,
        ):
            try:
                aim_at(omp.pid)
                _running[omp] = _cancellations.get()
                _stop_if_cancelled()
                yield omp
            finally:
                _running.pop(omp, None)
                _kill(omp)
        # Either way, how it ended says nothing about OMP.
        _stop_if_cancelled()
        require_room(self.home)

    def run(self, args: Sequence[str], timeout: float = 60) -> subprocess.CompletedProcess[str]:
        """Run `omp ARGS` to its end, whatever its exit status."""
        # Files, not pipes: a helper that outlives OMP would hold a pipe open.
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stdout,
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr,
        ):
            with _slots, self.start(args, stdout=stdout, stderr=stderr) as omp:
                status = wait_for(omp, timeout)
            if status is None:
                raise TimedOut(f"`omp {' '.join(args)}` did not finish within {timeout:g} s.")
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(omp.args, status, stdout.read(), stderr.read())


def wait_for(process: "subprocess.Popen[Any]", timeout: float) -> int | None:
    """Return the exit status, or None if the time is up."""
    # `Popen.wait` with a timeout polls, and would be up to 50 ms late.
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    waiter.join(min(timeout, threading.TIMEOUT_MAX))
    return process.returncode


def _kill(process: "subprocess.Popen[Any]") -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _stop_if_cancelled() -> None:
    if any(cancellation.is_set() for cancellation in _cancellations.get()):
        raise CancelledError


def bun_options() -> str:
    """The BUN_OPTIONS that confine the Bun processes which OMP starts, or a compiled `omp`."""
    # Bun honours backslashes here, and not quotes.
    return " ".join([*QUIET_FLAGS, "--preload", re.sub(r"""([\s'"\\])""", r"\\\1", _PRELOAD.as_posix())])


@contextmanager
def confine(
    install: Install,
    *,
    stand_in: str | None = None,
    variables: Mapping[str, str] | None = None,
    files: Mapping[str, str | bytes] | None = None,
) -> Iterator[Confinement]:
    """Set up a throwaway home, with `files` by their path in it.

    Requests are refused, unless `stand_in` (`http://127.0.0.1:PORT`) is there to take them all.
    """
    if stand_in and urlsplit(stand_in).hostname not in ("127.0.0.1", "::1"):
        raise PatchkitError(f"A stand-in must be on loopback, and {stand_in} is not.")
    with scratch_folder() as home:
        # OMP leaves the home folder when started in it, and looks for project files up to a repository's root.
        cwd = home / "project"
        (cwd / ".git").mkdir(parents=True)
        (in_use := home / ".in-use").touch()
        for name, content in (files or {}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(content.encode() if isinstance(content, str) else content)
        environment = {
            **empty_environment(home),
            "TMP": str(home),
            "BUN_RUNTIME_TRANSPILER_CACHE_PATH": _transpiler_cache(install.version),
            "NO_COLOR": "1",
            # Some search providers fall back on a browser, which no preload reaches.
            "PUPPETEER_EXECUTABLE_PATH": str(home / "no-browser"),
            **(variables or {}),
            "BUN_OPTIONS": bun_options(),
            "PATCHKIT_STAND_IN": (stand_in or "").rstrip("/"),
            "PATCHKIT_OWNER": str(os.getpid()),
            "PATCHKIT_IN_USE": str(in_use),
        }
        command = [str(find_bun()), "--preload", str(_PRELOAD), str(install.root / install.entry)]
        yield Confinement(command, environment, home, cwd)


def _transpiler_cache(version: str) -> str:
    """Where Bun keeps transpiled sources, by their content. That saves a third of each start."""
    folder = cache_dir() / "transpiled" / quote(f"omp-{version}", safe="")
    with suppress(OSError):  # Bun does without a cache that it cannot write.
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
        for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_RELEASES_KEPT_TRANSPILED]:
            shutil.rmtree(old)
    return str(folder)


def run_omp(
    install: Install,
    args: Sequence[str],
    *,
    stand_in: str | None = None,
    variables: Mapping[str, str] | None = None,
    files: Mapping[str, str | bytes] | None = None,
    timeout: float = 60,
) -> subprocess.CompletedProcess[str]:
    """Run `omp ARGS` once, in a home of its own."""
    with confine(install, stand_in=stand_in, variables=variables, files=files) as confinement:
        return confinement.run(args, timeout)


def side_by_side(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Run jobs a few at a time, and raise the first finding in their order, or any other error at once.

    A job may call this again. However it ends, the confined processes of its jobs end with it, and no others.
    """
    cancellation = threading.Event()
    inherited = (*_cancellations.get(), cancellation)
    with ThreadPoolExecutor(_MOST_AT_ONCE, initializer=_cancellations.set, initargs=(inherited,)) as pool:
        try:
            runs = [pool.submit(_run_unless_cancelled, job) for job in jobs]
            for run in as_completed(runs):
                if (error := run.exception()) and not isinstance(error, Finding):
                    raise error
                for earlier in takewhile(Future.done, runs):
                    earlier.result()
            return [run.result() for run in runs]
        finally:
            # Ctrl-C reaches neither the threads nor their processes.
            cancellation.set()
            for process, cancellations in _running.copy().items():
                if cancellation in cancellations:
                    _kill(process)


def _run_unless_cancelled(job: Callable[[], T]) -> T:
    _stop_if_cancelled()
    return job()
