"""Replacing an install with another release, and bringing the user's patches back afterwards."""

import shlex
from pathlib import Path

from patchkit.base import progress
from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.folders import state_dir
from patchkit.base.hashing import content_of
from patchkit.engine import pipeline
from patchkit.engine.observe import observe
from patchkit.engine.plan import Flags
from patchkit.engine.workspace import Workspace
from patchkit.omp.install.managers import Manager
from patchkit.omp.releases.clients import run_client
from patchkit.omp.scan import differences
from patchkit.store.records import NO_CHOICE
from patchkit.store.rescue import rescue

_EDITS_SHOWN = 20


def bring_patches(workspace: Workspace) -> pipeline.Result:
    """Apply the user's choice of patches. Where none was made, or none from this manifest, apply the enabled ones."""
    choice, named = workspace.record.choice, workspace.catalog.path
    if choice is NO_CHOICE or (named and str(named.resolve()) != choice.manifest and choice.only != []):
        return pipeline.apply(workspace, (), Flags(keep_going=True))
    return pipeline.reapply(workspace)


def hand_edits(workspace: Workspace, force: bool) -> list[str]:
    """Return the edited and added files that only the install holds. Without `force`, any of them is a refusal."""
    ours = observe(workspace).files
    edits = [
        path
        for package in workspace.install.packages
        for path, mark in differences(workspace.install, workspace.published, package).items()
        if mark
        and content_of(mark) not in map(content_of, (workspace.published.fingerprint(path), *ours.get(path, ())))
    ]
    if edits and not force:
        more = [f"and {len(edits) - _EDITS_SHOWN} more"] * (len(edits) > _EDITS_SHOWN)
        headline = "Nothing was changed: an upgrade would wipe edits that patchkit did not make:"
        raise Finding(
            "\n  ".join([headline, *edits[:_EDITS_SHOWN], *more]),
            "`patchkit capture ID` keeps them as a patch; --force saves a copy of each and goes on.",
        )
    return edits


def replace_release(workspace: Workspace, manager: Manager, force: bool) -> tuple[dict[str, Path], str | None]:
    """Run the package manager. Return where each hand edit was saved, and the manager's complaint if it failed.

    That is no exception, since a manager may fail (in an install script, say) after it has replaced the release.
    """
    # With the lock held, a launcher that starts meanwhile does not patch a half-installed release.
    with workspace.locked():
        rescued = {
            path: rescue(state_dir(), path, Path(str(workspace.install.locate(path))).read_bytes())
            for path in hand_edits(workspace, force)
        }
        progress.step(f"Running {shlex.join([Path(manager.argv[0]).stem, *manager.argv[1:]])}")
        workspace.verdict = "The upgrade may be half done."
        try:
            run_client(manager.argv, workspace.store.folder, "finish the upgrade", manager.environment)
        except PatchkitError as error:
            return rescued, error.message
    return rescued, None
