"""The pipeline of every command that writes: snapshot, plan, execute."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from patchkit.base.errors import CheckFailed
from patchkit.engine.checks import Check, Suites, checks_for, failure_key
from patchkit.engine.managed import WRITER_PATIENCE, ManagedInstall
from patchkit.engine.plan import Flags, Plan, is_idle, make_plan
from patchkit.engine.selection import PatchSelection, dependents
from patchkit.engine.snapshot import Snapshot
from patchkit.manifest.model import Patch
from patchkit.store.records import Failure, Operation


class Result(NamedTuple):
    snapshot: Snapshot  # The install afterwards.
    plan: Plan
    operation: Operation | None = None  # None for a dry run, and when there was nothing to do.
    notes: Sequence[str] = ()  # What the checks had to say.


def change_install(
    managed: ManagedInstall,
    observe: Callable[[], Snapshot],
    select: Callable[[Snapshot], PatchSelection],
    command: str,
    flags: Flags,
    suites: Suites,
) -> Result:
    """Take an install to the published release plus the selected patches. With nothing to do, no lock is taken."""

    def prepare() -> tuple[Snapshot, PatchSelection, Plan]:
        snapshot = observe()
        selection = select(snapshot)
        return snapshot, selection, make_plan(snapshot, selection, flags, suites)

    snapshot, selection, plan = managed.read_consistent(prepare, WRITER_PATIENCE)
    if flags.dry_run or is_idle(snapshot, plan):
        return Result(snapshot, plan)
    with managed.locked():
        if managed.store.head() != snapshot.head:  # Another run was quicker.
            snapshot, selection, plan = prepare()
        return apply_dropping_failures(managed, snapshot, selection, plan, command, flags, suites)


def apply_dropping_failures(
    managed: ManagedInstall,
    snapshot: Snapshot,
    selection: PatchSelection,
    plan: Plan,
    command: str,
    flags: Flags,
    suites: Suites,
) -> Result:
    """Hold the lock. With `keep_going`, a patch that fails a check is left out like one that conflicts."""
    from patchkit.engine.execute import execute_plan

    while True:
        try:
            operation, notes = execute_plan(managed, snapshot, plan, command, suites)
            return Result(snapshot.after(operation) if operation else snapshot, plan, operation, notes)
        except CheckFailed as failure:
            from patchkit.engine.blame import blame

            culprit, message = blame(managed, snapshot, plan, failure, suites)
            check = next(check for check in plan.checks if check.name == failure.check)
        if flags.keep_going or not _passes_where_it_stands(snapshot, plan, culprit, check, suites):
            failed = {failure_key(culprit, snapshot.install.version): Failure(check.kind, message)}
            managed.store.save_failures(managed.store.failures() | failed)
        if not flags.keep_going:
            raise _refusal(plan, culprit, message)
        selection = selection._replace(failed={**selection.failed, culprit.id: f"it failed a check: {message}"})
        plan = make_plan(snapshot, selection, flags, suites)


def _passes_where_it_stands(snapshot: Snapshot, plan: Plan, patch: Patch, failed: Check, suites: Suites) -> bool:
    """Whether a patch fails only for want of one that the plan takes out."""
    before = plan.before
    passed = {check.name for check in checks_for(snapshot.install, before, suites) if check.key in before.passed}
    return bool(plan.removed) and failed.name in passed and any(each.patch == patch for each in before.patches)


def _refusal(plan: Plan, culprit: Patch, message: str) -> CheckFailed:
    # Reverting the culprit alone would be refused if others require it, or would leave in what was to go.
    leaving = [culprit.id, *plan.removed]
    leaving = [*dependents(leaving, [applied.patch for applied in plan.before.patches]), *leaving]
    error = CheckFailed(
        f"{culprit.id} failed a check, so the install is as it was before.\n{message}",
        f"`patchkit revert {' '.join(leaving)}` switches {'them' if leaving[1:] else 'it'} off; "
        "`patchkit apply --keep-going` applies the rest.",
    )
    error.culprit = culprit.id
    return error
