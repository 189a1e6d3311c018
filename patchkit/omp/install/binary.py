"""A compiled `omp`: it has no files to patch, but it knows its version, and it holds a Bun."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from patchkit.base.durable import replace_file
from patchkit.base.errors import PatchkitError
from patchkit.base.folders import cache_dir
from patchkit.base.hashing import digest
from patchkit.omp.install.on_path import identify, real_command
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.sandbox import bun_options


def binary_version(command: Path) -> str:
    """Ask a binary for its version, cut off from the user's files and the network like any OMP that we start."""
    with tempfile.TemporaryDirectory(prefix="patchkit-", ignore_cleanup_errors=True) as home:
        environment = dict.fromkeys(("HOME", "USERPROFILE"), home) | {
            "PATH": os.defpath,
            "SYSTEMROOT": os.environ.get("SYSTEMROOT", ""),
            "BUN_OPTIONS": bun_options(),
        }
        try:
            said = subprocess.run(
                [command, "--version"],
                cwd=home,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=30,
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            said = b""
    if match := re.search(rb"(?m)^omp/(\d+\.\d+\.\d+[\w.+-]*)", said):
        return match[1].decode()
    raise PatchkitError(
        f"The omp on PATH, {command}, does not answer --version as OMP does.",
        f"If it is a version manager's shim, put the real omp ahead of it on PATH, or name {PACKAGE} with --root.",
    )


def binary_as_bun() -> Path | None:
    """If the user's `omp` is a binary, return a `bun` command that runs the Bun inside it."""
    command = real_command()
    if os.name == "nt" or not command or identify(command).install:
        return None
    binary_version(command)
    script = f'#!/bin/sh\nBUN_BE_BUN=1 exec {shlex.quote(str(command))} "$@"\n'
    bun = cache_dir() / "omp-as-bun" / digest(os.fsencode(command))[:16] / "bun"
    if not os.access(bun, os.X_OK):
        replace_file(bun, os.fsencode(script))
        bun.chmod(0o755)
    return bun
