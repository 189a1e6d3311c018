"""The one way to start OMP: in a throwaway home, with an empty environment, and cut off from the network.

This keeps an honest program away from the user's keys and the real services. It is no sandbox for hostile code.
"""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from patchkit.base.errors import CheckFailed, PatchkitError
from patchkit.omp.bun import QUIET_FLAGS, SCRIPTS, empty_environment, find_bun
from patchkit.omp.install.packages import Install

# Tells the stand-in where OMP meant a request to go.
ORIGINAL_URL_HEADER = "x-original-url"
_PRELOAD = SCRIPTS / "confine.js"
# Each takes a core and some 300 MB.
_MOST_AT_ONCE = 4
_running: "set[subprocess.Popen[Any]]" = set()
T = TypeVar("T")


class Confinement(NamedTuple):
    """A home, and how to start OMP in it. Successive runs see each other's files."""

    command: list[str]
    environment: dict[str, str]
    home: Path
    cwd: Path

    @contextmanager
    def start(self, args: Sequence[str], **streams: Any) -> Iterator["subprocess.Popen[Any]"]:
        """Start `omp ARGS`, with `Popen`'s stream options. It and its children end when the block does."""
        streams.setdefault("stdin", subprocess.DEVNULL)
        command = [*self.command, *args]
        with subprocess.Popen(command, cwd=self.cwd, env=self.environment, start_new_session=True, **streams) as omp:
            _running.add(omp)
            try:
                yield omp
            finally:
                _running.remove(omp)
                if hasattr(os, "killpg"):
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(omp.pid, signal.SIGKILL)
                omp.kill()

    def run(self, args: Sequence[str], timeout: float = 60) -> subprocess.CompletedProcess[str]:
        """Run `omp ARGS` to its end, whatever its exit status."""
        # Files, not pipes: a helper that outlives OMP would hold a pipe open.
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stdout,
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr,
            self.start(args, stdout=stdout, stderr=stderr) as omp,
        ):
            try:
                status = omp.wait(timeout)
            except subprocess.TimeoutExpired:
                raise CheckFailed(f"`omp {' '.join(args)}` did not finish within {timeout:g} s.") from None
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(omp.args, status, stdout.read(), stderr.read())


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
    with tempfile.TemporaryDirectory(prefix="patchkit-", ignore_cleanup_errors=True) as folder:
        home = Path(folder).resolve()
        # OMP leaves the home folder when started in it, and looks for project files up to a repository's root.
        cwd = home / "project"
        (cwd / ".git").mkdir(parents=True)
        for name, content in (files or {}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(content.encode() if isinstance(content, str) else content)
        environment = {
            **empty_environment(home),
            "NO_COLOR": "1",
            # Some search providers fall back on a browser, which no preload reaches.
            "PUPPETEER_EXECUTABLE_PATH": str(home / "no-browser"),
            **(variables or {}),
            "BUN_OPTIONS": bun_options(),
            "PATCHKIT_STAND_IN": (stand_in or "").rstrip("/"),
        }
        command = [str(find_bun()), "--preload", str(_PRELOAD), str(install.root / install.entry)]
        yield Confinement(command, environment, home, cwd)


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
    """Run jobs that start confined processes, a few at a time. However this ends, no process outlives it."""
    runs: list[Future[T]] = []
    with ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, _MOST_AT_ONCE)) as pool:
        try:
            runs.extend(pool.submit(job) for job in jobs)
            return [run.result() for run in runs]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            # Ctrl-C reaches neither the threads nor their processes, and a thread may be just about to start one.
            while not all(run.done() for run in runs):
                for process in _running.copy():
                    process.kill()
                time.sleep(0.02)
