"""Finds what is at fault when a check fails: a patch, an edit that no patch holds, or OMP itself."""

from bisect import bisect_left

from patchkit.base import progress
from patchkit.base.errors import CheckFailed, UncapturedEdits
from patchkit.engine.checks import STARTS, Check, Suites, checks_for
from patchkit.engine.edits import edits_at, source_edits
from patchkit.engine.execute import temporarily
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Flags, Plan, make_plan, with_contents
from patchkit.engine.runner import run_checks
from patchkit.engine.selection import PatchSelection, with_required
from patchkit.engine.snapshot import Snapshot
from patchkit.manifest.model import Patch
from patchkit.store.records import Change

# The install is restored after each try, and a copy is kept of each edit that only the install holds.
TRIAL = Flags(verify=False, keep_going=True, force=True)


def blame(
    managed: ManagedInstall, snapshot: Snapshot, failed: Plan, failure: CheckFailed, suites: Suites
) -> tuple[Patch, str]:
    """Hold the lock. Return the first patch with which the check fails, found by halving, and how it fails."""
    patches = [applied.patch for applied in failed.after.patches]
    if named := next((patch for patch in patches if patch.id == failure.culprit), None):
        return named, failure.message
    # Every try is made without the edits. Some are no strays: the failed plan replaced them, or captured them.
    edits = source_edits(snapshot) | edits_at(snapshot, failed.spared)
    planned = {path: change.new for path, change in failed.after.files.items()}
    strays = {p: e for p, e in edits.items() if p not in failed.writes and e.found != planned.get(p, e.expected)}
    failures = {} if strays else {len(patches): failure.message}
    # The patches that were in place come first, so that of two that clash, the newcomer is at fault.
    in_place = with_required(snapshot.record.ids, patches)
    suspects = sorted(patches, key=lambda patch: patch.id not in in_place)

    def fails(count: int) -> bool:
        if count in failures:
            return True
        progress.step(f"Looking for the patch at fault: trying {count} of {len(patches)}")
        selection = PatchSelection([patch for patch in patches if patch in suspects[:count]], failed.after.choice)
        plan = make_plan(snapshot, selection, TRIAL, suites)
        undone = {path: Change(e.found, e.expected) for path, e in edits.items() if path not in plan.after.files}
        plan = with_contents(snapshot, plan._replace(writes=undone | plan.writes, edits=strays))
        checks = checks_for(snapshot.install, plan.after, suites) or [Check(STARTS, "", "")]
        if again := [check for check in checks if check.name == failure.check]:
            with temporarily(managed, snapshot, plan):
                try:
                    run_checks(snapshot, plan.after, again, suites)
                except CheckFailed as error:
                    failures[count] = error.message
        return count in failures

    if not fails(len(patches)):
        raise UncapturedEdits(
            f"{failure.message}\nThe patches pass that check alone. It fails with your edits that no patch holds:",
            strays,
            "`patchkit show` prints those edits. Mend or undo them, and run this again.",
        )
    count = bisect_left(range(len(patches)), True, lo=1, key=fails)
    if count == 1 and fails(0):
        raise CheckFailed(
            f"This OMP fails a check even without patches, and is as it was before.\n{failures[0]}",
            "Reinstall OMP, or skip the checks with --no-verify.",
        )
    return suspects[count - 1], failures[count]
