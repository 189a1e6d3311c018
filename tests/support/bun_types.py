"""The type check needs Bun's types from npm, which a toy release, being offline, cannot fetch."""

import os
from functools import cache
from pathlib import Path
from unittest import mock

from patchkit.base.folders import cache_dir
from patchkit.omp.typecheck.checker import find_checker
from tests.support.releases import CACHE

MACHINE = dict(os.environ)


@cache
def _fetched() -> Path:
    shared = {"XDG_CACHE_HOME": str(CACHE / "xdg"), "PATH": os.environ["PATH"]}
    with mock.patch.dict(os.environ, MACHINE | shared, clear=True):
        return find_checker().types.parents[2]


def lend_bun_types() -> None:
    """Put them in this test's cache, so that types are checked."""
    (cache_dir() / "tools").mkdir(parents=True, exist_ok=True)
    (cache_dir() / "tools" / _fetched().name).symlink_to(_fetched())
