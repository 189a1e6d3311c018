"""patchkit 0.1.0, from this repository's history, for the tests that open what it left behind."""

import subprocess
import sys
from pathlib import Path

import locket

from tests.support.releases import CACHE, MACHINE

COMMIT = "2893939"


def released_patchkit() -> Path:
    """Return its command, in a virtual environment of its own."""
    folder = CACHE / f"patchkit-{COMMIT}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with locket.lock_file(f"{folder}.lock"):
        if not (folder / "bin/patchkit").exists():
            archive = f"{folder}.tar.gz"
            for command in (
                ["git", "-C", Path(__file__).parents[2], "archive", "--prefix=patchkit/", "-o", archive, COMMIT],
                [sys.executable, "-m", "venv", "--clear", folder],
                [folder / "bin/pip", "install", "-q", archive],
            ):
                subprocess.run(command, env=MACHINE, check=True, capture_output=True)
    return folder / "bin/patchkit"
