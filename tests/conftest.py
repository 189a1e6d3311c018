"""Keeps every test away from the real home folder and the real `omp`."""

import os
import signal
from pathlib import Path

import pytest

pytest_plugins = [
    "tests.support.releases",
    "tests.support.toy",
    "tests.support.installs",
    "tests.support.mirror",
    "tests.support.web",
]
# A shell's background job ignores Ctrl-C, and so would every process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, monkeypatch) -> Path:
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("XDG_", "PI_", "OMP_", "BUN_INSTALL")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    if request.node.get_closest_marker("real"):
        from tests.support.releases import CACHE

        # Published files never change, so the tests on real releases fetch them once between them.
        monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE / "xdg"))
    return folder
