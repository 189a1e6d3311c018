"""Turns the edits in an install into a patch."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import CheckFailed, Conflict, Finding, PatchkitError
from patchkit.base.hashing import content_of
from patchkit.base.tree import Changes, Overlay
from patchkit.commands.authoring.edits import find_edits, known_paths
from patchkit.commands.authoring.save import Saved, Variant, editable_manifest, require_id, save_variant
from patchkit.commands.authoring.variant import catalog_to_extend, make_variant
from patchkit.engine import choice as choices
from patchkit.engine import pipeline
from patchkit.engine.observe import observe
from patchkit.engine.plan import Flags
from patchkit.engine.stack import Stack
from patchkit.engine.workspace import Workspace
from patchkit.omp.install.disk import DiskTree
from patchkit.store.records import Change, Record


class Captured(NamedTuple):
    saved: Saved
    variant: Variant
    paths: list[str]
    left_out: dict[str, str]  # Each with the reason.
    result: pipeline.Result


def capture(workspace: Workspace, patch_id: str, named: Sequence[str], summary: str | None, flags: Flags) -> Captured:
    require_id(patch_id)
    manifest_path = workspace.catalog.path
    with workspace.locked():
        workspace.use_catalog(catalog_to_extend(manifest_path))
        if not workspace.published.confirmed():
            raise PatchkitError(
                f"The published files of OMP {workspace.install.version} cannot be had, so your edits cannot be told "
                "from them. Nothing was changed.",
                "Run this again when the registry can be reached.",
            )
        before = _without_wiped(workspace, observe(workspace), patch_id)
        edits, left_out = find_edits(workspace, before, patch_id, known_paths(workspace, before, named))
        if not edits and patch_id not in before.ids:
            reasons = "".join(f"\n  {path}: {reason}" for path, reason in left_out.items())
            raise Finding(
                f"There is no edit to capture.{reasons}", f"Edit the files in {workspace.install.root} first."
            )
        if not flags.force:
            _require_own(workspace, before, patch_id, editable_manifest(manifest_path))
        below, changes = _own_changes(workspace, before, patch_id, edits)
        if not flags.force:
            _require_nothing_dropped(workspace, below, before, patch_id, set(edits))
        if not changes:
            raise Finding(f"Your edits undo all of {patch_id}.", f"`patchkit revert {patch_id}` takes it out.")
        listed = workspace.manifest.get(patch_id)
        variant = make_variant(below, patch_id, changes, listed.recipe.anchors if listed and listed.recipe else None)
        saved = save_variant(manifest_path, patch_id, variant, summary)
        workspace.use_manifest(manifest_path)
        try:
            result = _make_live(workspace, before, patch_id, flags)
        except Finding as error:
            again = f"Mend the files, and run `patchkit capture {patch_id}` again."
            hint = again if isinstance(error, CheckFailed) else error.hint
            standing = f"Your edits are saved as {saved.diff}, and still stand in the install's files."
            raise Finding(f"{standing}\n{error.message}", hint) from None
    return Captured(saved, variant, sorted(changes), left_out, result)


def _require_own(workspace: Workspace, record: Record, patch_id: str, manifest: Path) -> None:
    """On a later release an included patch's own variant would be chosen, and the edits silently gone."""
    source = workspace.manifest.sources.get(patch_id)
    if source and patch_id in record.ids and Path(source.manifest) != manifest:
        raise Finding(
            f"{patch_id} comes from {source.manifest}, whose variants for other releases would replace your edits. "
            "Nothing was changed.",
            f"`patchkit capture my-{patch_id}` keeps them as a patch of your own, which follows upgrades; "
            "--force saves them as a variant all the same.",
        )


def _without_wiped(workspace: Workspace, record: Record, patch_id: str) -> Record:
    """After a reinstall, a file edited afresh looks like an edited patch. Its lines tell that the patch is gone."""
    if any(workspace.found(path, change) == change.new for path, change in record.files.items()):
        return record
    disk = DiskTree.of_install(workspace.install)

    def lines(content: str | None) -> set[bytes]:
        return set(workspace.catalog.read(content).split(b"\n")) if content else set()

    def is_published_again(path: str, change: Change) -> bool:
        old, new = lines(content_of(change.old)), lines(content_of(change.new))
        now = set(disk[path].data.split(b"\n")) if path in disk else set()
        return now.isdisjoint(new - old) and now >= old - new

    if record.ids != [patch_id] and all(is_published_again(*item) for item in record.sources.items()):
        waiting = [applied.patch for applied in record.patches] + record.waiting
        return record._replace(patches=[], sources={}, waiting=waiting, checks=[])
    return record


def _own_changes(workspace: Workspace, record: Record, patch_id: str, edits: Changes) -> tuple[Stack, Changes]:
    """Return the applied patches that come before this one, and its changes on top of them, the edits included."""
    order = [patch.id for patch in choices.known_patches(workspace.listed(), record)]
    position = order.index(patch_id) if patch_id in order else len(order)
    below, upto, whole = workspace.new_stack(), workspace.new_stack(), workspace.new_stack()
    for stack, end in ((below, position), (upto, position + 1), (whole, len(order))):
        stack.add_fitting([applied.patch for applied in record.patches if applied.patch.id in order[:end]])
    if any(upto.tree.get(path) != whole.tree.get(path) for path in edits):
        from patchkit.port.changes import port_changes

        try:
            edits = port_changes(edits, whole.tree, upto.tree).changes
        except Conflict as conflict:
            later = [
                name
                for name, placed in whole.placed.items()
                if name not in upto.placed and placed.changes.keys() & edits.keys()
            ]
            raise Conflict(
                f"Your edits touch lines of {later[-1]}, which is applied after {patch_id}.\n{conflict.message}",
                f"`patchkit capture {later[-1]}` makes them part of that patch.",
            ) from None
    result = Overlay(upto.tree, edits)
    paths = {*edits, *(upto.placed[patch_id].changes if patch_id in upto.placed else ())}
    return below, {path: result.get(path) for path in sorted(paths) if result.get(path) != below.tree.get(path)}


def _require_nothing_dropped(
    workspace: Workspace, below: Stack, record: Record, patch_id: str, paths: set[str]
) -> None:
    """Capturing under the name of a patch that is not applied would replace it with the new edits alone."""
    if not (listed := workspace.manifest.get(patch_id)) or patch_id in record.ids:
        return
    try:
        changed, first = list(below.place(listed).changes), "apply"
    except Conflict:  # It may be being redone by hand, and then in all of its files that are still there.
        diff = below.supplies.diff(listed, below.tree)
        changed, first = [path for path in (diff.paths if diff else ()) if path in below.tree], "rebase"
    if dropped := sorted(set(changed) - paths):
        raise Finding(
            f"{patch_id} is not applied, so capturing now would drop its changes to {dropped[0]}.",
            f"Run `patchkit {first} {patch_id}` first, capture under another id, or add --force to replace it.",
        )


def _make_live(workspace: Workspace, before: Record, patch_id: str, flags: Flags) -> pipeline.Result:
    target = pipeline.adding(workspace, before, [patch_id])
    return pipeline.reach(workspace, f"capture {patch_id}", target._replace(untried=True), flags)
