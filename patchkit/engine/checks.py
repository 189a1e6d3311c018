"""The checks that new code must pass, from the cheapest to the dearest."""

from pathlib import Path

from patchkit.base import progress
from patchkit.base.errors import CheckFailed
from patchkit.omp.checks import check_starts, check_syntax
from patchkit.omp.install.packages import Install
from patchkit.omp.outcome import Outcome
from patchkit.omp.user_check import run_check
from patchkit.oracle.run import check_behaviour
from patchkit.store.records import Record


def check_sources(install: Install, record: Record) -> list[str]:
    progress.step("Parsing the patched files")
    check_syntax(install, [path for path, change in record.sources.items() if change.new])
    return ["parses"]


def check_running(install: Install, record: Record) -> list[str]:
    """Return the names of the checks that passed. A bare tarball cannot be run, so it has none."""
    if install.bare:
        return []
    progress.step("Starting omp")
    check_starts(install)
    passed = ["starts"]
    patches = [applied.patch for applied in record.patches]
    if suites := list(dict.fromkeys(suite for patch in patches for suite in patch.verify)):
        for outcome in check_behaviour(install, suites, quick=True):
            _require(outcome)
        passed += [f"oracle:{suite}" for suite in suites]
    for patch in patches:
        if patch.check:
            progress.step(f"Running the check of {patch.id}")
            _require(run_check(install, patch.check.run, patch.check.timeout, Path(patch.check.folder)))
            passed.append(f"check:{patch.id}")
    return passed


def _require(outcome: Outcome) -> None:
    if not outcome.passed:
        raise CheckFailed("\n  ".join([f"{outcome.suite}: {outcome.scenario}", *outcome.differences()]))
