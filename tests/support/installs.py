import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest


@pytest.fixture
def binary_folder(tmp_path: Path) -> Iterator[Path]:
    """A compiled binary is large, and pytest keeps its folders."""
    yield tmp_path / "binary"
    (tmp_path / "binary/omp").unlink(missing_ok=True)


def _obey_permissions() -> None:
    import ctypes

    drop_from_bounding_set, override_permissions = 24, 1
    if os.getuid() == 0 and ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0):
        raise OSError("root cannot give up its power over permissions")


@pytest.fixture
def unprivileged() -> Callable[..., subprocess.CompletedProcess[str]]:
    """Run a command as any user but root would: unable to write in a read-only folder."""

    def run(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "patchkit"] if program == "patchkit" else [program]
        return subprocess.run([*command, *arguments], preexec_fn=_obey_permissions, capture_output=True, text=True)

    return run
