"""The one runner of checks, for `apply`, `verify` and `try` alike. It runs them side by side."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from patchkit.base import progress
from patchkit.base.errors import CheckFailed, Unavailable
from patchkit.engine.checks import ORACLE, OWN, PARSES, SOURCES, STARTS, TYPES, Check, Suites
from patchkit.engine.snapshot import Snapshot
from patchkit.engine.type_check import check_types
from patchkit.manifest.model import Patch
from patchkit.omp.bun import find_bun
from patchkit.omp.checks import check_starts, check_syntax
from patchkit.omp.install.packages import Install
from patchkit.omp.outcome import Outcome
from patchkit.omp.proof import prove_release
from patchkit.omp.sandbox import side_by_side
from patchkit.omp.user_check import run_check
from patchkit.store.records import Record


class Verdict(NamedTuple):
    """Of a check that did not fail."""

    check: Check
    notes: Sequence[str] = ()
    passed: bool = True  # False if it could not be had.


def run_checks(snapshot: Snapshot, record: Record, checks: Sequence[Check], suites: Suites) -> list[Verdict]:
    """Check the install, which now holds `record`. Raise the first failure in the order of `checks`."""
    install = snapshot.install
    progress.step(f"Checking: {', '.join(dict.fromkeys(check.kind for check in checks))}")
    find_bun()  # Once, before the threads all ask for it.

    def run_one(check: Check) -> list[Verdict]:
        notes: list[str] = []
        try:
            if check.kind == PARSES:
                check_syntax(install, [path for path, change in record.sources.items() if change.new])
            elif check.kind == STARTS:
                check_starts(install)
            elif check.kind == SOURCES:
                notes = prove_release(install, snapshot.published)
            elif check.kind == TYPES:
                try:
                    notes = check_types(snapshot, record)
                except Unavailable as error:
                    return [Verdict(check, [f"Types were not checked. {error.message}"], passed=False)]
        except CheckFailed as failure:
            failure.check = check.name
            raise
        return [Verdict(check, notes)]

    def run_behaviour(due: list[Check]) -> list[Verdict]:
        names = [check.subject for check in due if check.kind == ORACLE]
        owners = [each.patch for each in record.patches if any(c.name == f"{OWN}:{each.patch.id}" for c in due)]
        outcomes = observe_behaviour(install, names, owners, suites)
        return [_judged(check, outcomes[check.name]) for check in due]

    jobs: list[Callable[[], list[Verdict]]] = [partial(run_one, check) for check in checks if not check.subject]
    if behaviour := [check for check in checks if check.subject]:
        jobs.append(partial(run_behaviour, behaviour))
    return [verdict for verdicts in side_by_side(jobs) for verdict in verdicts]


def observe_behaviour(
    install: Install, names: Sequence[str], owners: Sequence[Patch], suites: Suites
) -> dict[str, list[Outcome]]:
    """Run suites, and the patches' own commands. Return the outcomes by the name of their check."""

    def run_suites() -> dict[str, list[Outcome]]:
        outcomes = suites.run(install, names) if names else []
        return {f"{ORACLE}:{name}": [outcome for outcome in outcomes if outcome.suite == name] for name in names}

    def run_commands() -> dict[str, list[Outcome]]:
        # One after another, since they may share a folder or a port.
        commands = {patch.id: patch.check for patch in owners if patch.check}
        return {f"{OWN}:{name}": [run_check(install, c.run, c.timeout, Path(c.folder))] for name, c in commands.items()}

    by_suite, by_command = side_by_side([run_suites, run_commands])
    return by_suite | by_command


def behaviour_of(install: Install, patches: Sequence[Patch], suites: Suites) -> dict[str, list[Outcome]]:
    """Return each patch's outcomes, whether or not it is applied."""
    names = list(dict.fromkeys(suite for patch in patches for suite in patch.verify))
    outcomes = observe_behaviour(install, names, patches, suites)
    return {
        patch.id: [each for suite in patch.verify for each in outcomes[f"{ORACLE}:{suite}"]]
        + outcomes.get(f"{OWN}:{patch.id}", [])
        for patch in patches
    }


def _judged(check: Check, outcomes: list[Outcome]) -> Verdict:
    for outcome in outcomes:
        if outcome.failed:
            failure = CheckFailed("\n  ".join([f"{outcome.suite}: {outcome.scenario}", *outcome.differences()]))
            failure.check = check.name
            raise failure
    if unknown := sum(outcome.unknown for outcome in outcomes):
        note = f"{check.subject}: on this release, the right result of {unknown} of its scenarios is unknown."
        return Verdict(check, [note])
    return Verdict(check)
