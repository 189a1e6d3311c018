"""The checks that a rebased patch gets before it is saved. The user's install is only read."""

from patchkit.base.errors import CheckFailed, Unavailable
from patchkit.base.tree import Changes
from patchkit.commands.suites import QUICK_SUITES
from patchkit.commands.throwaway import apply_on_throwaway
from patchkit.diffs.write import write_diff
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.stack import Stack
from patchkit.engine.type_check import check_resolution
from patchkit.manifest.model import Patch, Recipe
from patchkit.omp.install.copy import copy_of
from patchkit.omp.install.packages import Install
from patchkit.omp.machine import scratch_folder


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
        failures = apply_on_throwaway(ManagedInstall(copy, state=state), catalog, patches, QUICK_SUITES).failures
    if reason := failures.get(patch.id):
        raise CheckFailed(f"With these files, {reason}")
