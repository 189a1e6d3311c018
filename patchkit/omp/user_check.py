"""Runs the check command that a user's own patch names."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from patchkit.base import progress
from patchkit.omp.install.packages import Install
from patchkit.omp.outcome import Outcome
from patchkit.omp.sandbox import confine, wait_for

_SHOWN_BYTES = 2000


def run_check(install: Install, argv: Sequence[str], timeout: float, cwd: Path) -> Outcome:
    """Run `argv` in `cwd`, with a throwaway home and a confined `omp` first on its PATH. Status 0 passes."""
    name = shlex.join(argv)
    progress.step(f"Running {name}")
    with confine(install) as confinement, tempfile.TemporaryFile() as output:
        tools = confinement.home / ".check"
        write_omp(tools, confinement.command)
        environment = {
            **confinement.environment,
            # The user's PATH is no secret, and their check needs their tools.
            "PATH": os.pathsep.join([str(tools), os.environ.get("PATH", ""), confinement.environment["PATH"]]),
            "OMP_ROOT": str(install.root),
            "OMP_VERSION": install.version,
        }
        check = confinement._replace(command=[], environment=environment, cwd=cwd)
        try:
            with check.start(argv, stdout=output, stderr=output) as process:
                status = wait_for(process, timeout)
            ending = f"still running after {timeout:g} s" if status is None else f"exit status {status}"
        except OSError as error:
            ending = f"cannot start: {error}"
        output.seek(max(0, output.seek(0, os.SEEK_END) - _SHOWN_BYTES))
        said = output.read().decode(errors="replace").strip()
    expected = "exit status 0"
    passed = ending == expected
    return Outcome("check", name, passed, expected, ending if passed or not said else f"{ending}: {said}")


def write_omp(folder: Path, command: Sequence[str]) -> None:
    folder.mkdir()
    (folder / "omp.cmd").write_text(f"@{subprocess.list2cmdline(command)} %*\n")
    (folder / "omp").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    (folder / "omp").chmod(0o755)
