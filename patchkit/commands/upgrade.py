"""Replacing an install with another release, and bringing the user's patches back afterwards."""

import shlex
from pathlib import Path

from patchkit.base import progress
from patchkit.base.errors import PatchkitError, UncapturedEdits
from patchkit.commands.apply import apply, chosen_catalog, reapply
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import Result
from patchkit.engine.edits import Edit, rescue_edits, scan_edits
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import KEEP_EDITS, Flags
from patchkit.engine.snapshot import Snapshot, recorded_snapshot, take_snapshot
from patchkit.omp.install.managers import Manager
from patchkit.omp.releases.clients import run_client
from patchkit.store.records import NO_CHOICE


def bring_patches(managed: ManagedInstall, named: Path | None) -> Result:
    """Apply the user's choice of patches. Where none was made, or none from this manifest, apply the enabled ones."""
    choice = managed.read_consistent(lambda: recorded_snapshot(managed, Catalog(named))).record.choice
    if choice is NO_CHOICE or (named and str(named.resolve()) != choice.manifest and choice.only != []):
        return apply(managed, Catalog(named), (), Flags(keep_going=True))
    return reapply(managed, chosen_catalog(managed, named))


def hand_edits(snapshot: Snapshot, force: bool) -> list[Edit]:
    """Return the edits that only the install holds. Without `force`, any but a leftover is a refusal."""
    edits = [edit for edit in scan_edits(snapshot).values() if edit.found]
    if (blocking := [edit.path for edit in edits if not edit.is_leftover]) and not force:
        raise UncapturedEdits("An upgrade would wipe edits that patchkit did not make:", blocking, KEEP_EDITS)
    return edits


def replace_release(
    managed: ManagedInstall, catalog: Catalog, manager: Manager, force: bool
) -> tuple[dict[str, Path], str | None]:
    """Run the package manager. Return where each hand edit was saved, and the manager's complaint if it failed.

    That is no exception, since a manager may fail (in an install script, say) after it has replaced the release.
    """
    # With the lock held, a launcher that starts meanwhile does not patch a half-installed release.
    with managed.locked():
        snapshot = take_snapshot(managed, catalog)
        rescued = rescue_edits(snapshot, hand_edits(snapshot, force))
        progress.step(f"Running {shlex.join([Path(manager.argv[0]).stem, *manager.argv[1:]])}")
        managed.standing = "The upgrade may be half done."
        try:
            run_client(manager.argv, managed.store.folder, "finish the upgrade", manager.environment)
        except PatchkitError as error:
            return rescued, error.message
    return rescued, None
