"""Hands the oracle to the engine, as one kind of check."""

from collections.abc import Sequence
from functools import partial

from patchkit.engine.checks import Suites
from patchkit.omp.install.packages import Install
from patchkit.omp.outcome import Outcome
from patchkit.oracle.suites import affects_search


def _run(install: Install, names: Sequence[str], quick: bool) -> list[Outcome]:
    from patchkit.oracle.run import check_behaviour

    return check_behaviour(install, names, quick)


# The few scenarios of each suite that show whether its patch is live, and all of them.
QUICK_SUITES = Suites(affects_search, partial(_run, quick=True))
WHOLE_SUITES = Suites(affects_search, partial(_run, quick=False))
