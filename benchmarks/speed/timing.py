"""Running commands in turns, and printing the figures."""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PATCHKIT = str(Path(sysconfig.get_path("scripts"), "patchkit"))
# The kernel's own figure for a process counts its children, and so Bun.
_WITH_PEAK = """
import sys
from patchkit.cli.main import main
main(sys.argv[2:])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
open(sys.argv[1], "w").write(peak.split()[1])
"""


class Job(NamedTuple):
    """A command, with the untimed work that must come before each run."""

    command: Sequence[object]
    cwd: Path | None = None
    prepare: Callable[[], object] = lambda: None
    status: int = 0
    env: Mapping[str, str] | None = None


def patchkit(*arguments: object, **more) -> Job:
    return Job([PATCHKIT, *arguments], **more)


def run(job: Job) -> float:
    """Return the wall time in milliseconds."""
    job.prepare()
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, job.command)), cwd=job.cwd, env=job.env, stdin=subprocess.DEVNULL, capture_output=True
    )
    elapsed = (time.perf_counter() - start) * 1000
    if done.returncode != job.status:
        sys.exit(f"{job.command} ended with {done.returncode}:\n{(done.stdout + done.stderr).decode()[-2000:]}")
    return elapsed


def in_turns(jobs: Mapping[str, Job], rounds: int) -> dict[str, float]:
    """Return each job's median, after one round that warms the caches."""
    laps = [{name: run(job) for name, job in jobs.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(lap[name] for lap in laps) for name in jobs}


def peak_megabytes(job: Job) -> float:
    with tempfile.NamedTemporaryFile("r") as figure:
        run(job._replace(command=[sys.executable, "-c", _WITH_PEAK, figure.name, *job.command[1:]], status=0))
        return int(figure.read()) / 1024


def with_children(job: Job) -> tuple[float, float]:
    """Return the seconds, and the most memory that a command and the Bun processes below it held at one time."""

    def resident(process: str) -> int:
        with suppress(OSError):
            children = [
                child for file in Path(f"/proc/{process}/task").glob("*/children") for child in file.read_text().split()
            ]
            pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
            # A child that has not yet started its program shows its parent's memory, and npm serves the type check.
            counts = process == str(running.pid) or "bun" in Path(f"/proc/{process}/exe").readlink().name
            return pages * os.sysconf("SC_PAGE_SIZE") * counts + sum(map(resident, children))
        return 0

    start, peak = time.perf_counter(), 0
    with subprocess.Popen(list(map(str, job.command)), env=job.env, stdout=subprocess.DEVNULL) as running:
        while running.poll() is None:
            peak = max(peak, resident(str(running.pid)))
            time.sleep(0.01)
    if running.returncode != job.status:
        sys.exit(f"{job.command} ended with {running.returncode}.")
    return time.perf_counter() - start, peak / (1 << 20)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:,.{int(cell < 20)}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
