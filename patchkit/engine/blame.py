"""Finds the patch at fault when a check fails with several applied."""

from bisect import bisect_left
from collections.abc import Callable

from patchkit.base import progress
from patchkit.base.errors import CheckFailed
from patchkit.engine.plan import Flags, Plan
from patchkit.engine.transaction import rehearse
from patchkit.engine.workspace import Workspace
from patchkit.manifest.model import Patch


def blame(
    workspace: Workspace, failed: Plan, failure: CheckFailed, flags: Flags, plan: Callable[[list[Patch], Flags], Plan]
) -> tuple[str, str]:
    """Return the first patch with which the stack fails, found by halving, and how it fails."""
    patches = [applied.patch for applied in failed.after.patches]
    failures = {len(patches): failure.message}
    # The install is restored after each try, so nothing is lost by overwriting.
    trial = flags._replace(keep_going=True, force=True)

    def fails(count: int) -> bool:
        progress.step(f"Looking for the patch at fault: trying {count} of {len(patches)}")
        try:
            rehearse(workspace, plan(patches[:count], trial)._replace(edits=[], check=flags.verify), trial)
        except CheckFailed as error:
            failures[count] = error.message
        return count in failures

    count = bisect_left(range(len(patches)), True, lo=1, key=fails)
    if count == 1 and fails(0):
        raise CheckFailed(
            f"This OMP fails a check even without patches, and is as it was before.\n{failures[0]}",
            "Reinstall OMP, or skip the checks with --no-verify.",
        )
    return patches[count - 1].id, failures[count]
