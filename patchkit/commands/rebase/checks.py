"""The checks that a rebased patch gets before it is saved. The user's install is only read."""

from patchkit.base.errors import CheckFailed, Unavailable
from patchkit.base.tree import Changes
from patchkit.commands.suites import QUICK_SUITES
from patchkit.diffs.write import write_diff
from patchkit.engine.change import change_install
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Flags
from patchkit.engine.selection import PatchSelection
from patchkit.engine.snapshot import recorded_snapshot
from patchkit.engine.stack import Stack
from patchkit.engine.type_check import check_resolution
from patchkit.manifest.model import Patch, Recipe
from patchkit.omp.install.copy import copy_of
from patchkit.omp.install.packages import Install
from patchkit.omp.machine import scratch_folder
from patchkit.store.records import NO_CHOICE


def check_port(install: Install | None, below: Stack, patch: Patch, changes: Changes) -> list[str]:
    """The changes may add no type error that the patch did not have on its base."""
    try:
        return check_resolution(install, below, patch, changes)
    except Unavailable as error:
        return [f"Types were not checked. {error.message}"]


def check_in_a_copy(install: Install, below: Stack, patch: Patch, changes: Changes) -> None:
    """Run a checked `apply` on a throwaway copy of the install."""
    catalog = below.cache.catalog
    recipe = Recipe(below.version, catalog.offer(write_diff(below.tree, changes)), {}, {})
    patches = [*(placed.patch for placed in below.placed.values()), patch._replace(recipe=recipe, in_tested_range=True)]
    with copy_of(install, below.published) as copy, scratch_folder() as state:
        managed = ManagedInstall(copy, state=state)
        plan = change_install(
            managed,
            lambda: recorded_snapshot(managed, catalog),
            lambda _: PatchSelection(patches, NO_CHOICE),
            "rebase",
            Flags(keep_going=True, scan=False),
            QUICK_SUITES,
        ).plan
    if reason := plan.conflicts.get(patch.id):
        raise CheckFailed(f"With these files, {reason}")
    if reason := plan.after.patches[-1].why_nothing_runs:
        raise CheckFailed(f"Nothing of it can run: {reason}")
