"""A compiled `omp`: it has no files to patch, but it knows its version."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.sandbox import bun_options


def binary_version(command: Path) -> str:
    """Ask a binary for its version, cut off from the user's files and the network like any OMP that we start."""
    with tempfile.TemporaryDirectory(prefix="patchkit-", ignore_cleanup_errors=True) as home:
        environment = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TMP", "TEMP"), home) | {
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
