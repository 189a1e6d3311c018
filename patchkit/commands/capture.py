"""`capture`: turns the edits in an install into a patch."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import CheckFailed, Conflict, Finding, PatchkitError, UncapturedEdits
from patchkit.base.hashing import content_of
from patchkit.base.tree import Changes, Overlay
from patchkit.commands.apply import adding
from patchkit.commands.authoring.capturable import capturable_edits, known_paths
from patchkit.commands.authoring.links import linked_edits, separate_from_cache
from patchkit.commands.authoring.variant import assume_saved, catalog_to_extend, make_variant
from patchkit.commands.suites import QUICK_SUITES
from patchkit.engine.change import Result, apply_dropping_failures
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Flags, Plan, make_plan
from patchkit.engine.snapshot import Snapshot, take_snapshot
from patchkit.engine.stack import Stack
from patchkit.manifest.edit import Saved, Variant, editable_manifest, require_id, save_variant
from patchkit.omp.install.disk import DiskTree
from patchkit.store.records import Change, Record


class Captured(NamedTuple):
    variant: Variant
    paths: list[str]
    left_out: dict[str, str]  # Each with the reason.
    unlinked: list[str]  # The files whose edit had reached the package manager's cache.
    other_edits: list[str]  # Edits that keep a bundled omp from switching to its sources, until they are captured too.
    result: Result
    saved: Saved | None = None  # None in a dry run.


def capture(
    managed: ManagedInstall,
    manifest: Path | None,
    patch_id: str,
    named: Sequence[str],
    summary: str | None,
    flags: Flags,
) -> Captured:
    """Everything is planned before the diff is saved, so that only a failed check can come after that."""
    require_id(patch_id)

    def prepare() -> Captured:
        snapshot = take_snapshot(managed, catalog_to_extend(manifest))
        return _prepare(snapshot, editable_manifest(manifest), patch_id, named, summary, flags)

    if flags.dry_run:
        return managed.read_consistent(prepare)
    with managed.locked():
        captured = prepare()
        saved = save_variant(manifest, patch_id, captured.variant, summary)
        said = f"Your edits are saved as {saved.diff}, and still stand in the install's files."
        managed.standing = said + f" The diff that they replace is kept as {saved.replaced}." * bool(saved.replaced)
        snapshot, plan, *_ = captured.result
        separate_from_cache(snapshot, captured.unlinked)
        if captured.other_edits:
            return captured._replace(saved=saved, result=Result(take_snapshot(managed, snapshot.catalog), plan))
        selection, command = adding(snapshot, [patch_id]), f"capture {patch_id}"
        try:
            result = apply_dropping_failures(managed, snapshot, selection, plan, command, flags, QUICK_SUITES)
        except CheckFailed as error:
            hint = f"Mend the files, and run `patchkit capture {patch_id}` again."
            if error.culprit != patch_id:
                raise Finding(error.message, error.hint) from None
            # The first line would say that the install is as it was, which holds the very edits that fail.
            raise Finding("\n".join([f"{patch_id} failed a check.", *error.message.split("\n")[1:]]), hint) from None
    return captured._replace(saved=saved, result=result)


def _prepare(
    snapshot: Snapshot, manifest: Path, patch_id: str, named: Sequence[str], summary: str | None, flags: Flags
) -> Captured:
    if not snapshot.published.confirmed():
        raise PatchkitError(
            f"The published files of OMP {snapshot.install.version} cannot be had, so your edits cannot be told "
            "from them.",
            "Run this again when the registry can be reached.",
        )
    snapshot = snapshot._replace(record=_without_wiped(snapshot, patch_id))
    edits, left_out = capturable_edits(snapshot, patch_id, known_paths(snapshot, named))
    if not edits and patch_id not in snapshot.record.ids:
        reasons = "".join(f"\n  {path}: {reason}" for path, reason in left_out.items())
        raise Finding(f"There is no edit to capture.{reasons}", f"Edit the files in {snapshot.install.root} first.")
    if not flags.force:
        _require_own(snapshot, patch_id, manifest)
    below, changes = _own_changes(snapshot, patch_id, edits)
    if not flags.force:
        _require_nothing_dropped(snapshot, below, patch_id, set(edits))
    if not changes:
        raise Finding(f"Your edits undo all of {patch_id}.", f"`patchkit revert {patch_id}` takes it out.")
    listed = snapshot.manifest.get(patch_id)
    variant = make_variant(below, patch_id, changes, listed.recipe.anchors if listed and listed.recipe else None)
    assume_saved(snapshot.catalog, manifest, patch_id, variant, summary)
    paths, unlinked = sorted(changes), linked_edits(snapshot, edits)
    del edits, changes  # The plan makes the same files again, and they may be thousands.
    other_edits: list[str] = []
    try:
        plan = make_plan(snapshot, adding(snapshot, [patch_id]), flags, QUICK_SUITES)
    except UncapturedEdits as refusal:
        if not named or snapshot.runs_sources or snapshot.install.entry in refusal.paths:
            raise
        plan, other_edits = Plan(snapshot.record, snapshot.record, {}, {}, []), refusal.paths
    return Captured(variant, paths, left_out, unlinked, other_edits, Result(snapshot, plan))


def _require_own(snapshot: Snapshot, patch_id: str, manifest: Path) -> None:
    """On a later release an included patch's own variant would be chosen, and the edits silently gone."""
    source = snapshot.manifest.sources.get(patch_id)
    if source and patch_id in snapshot.record.ids and Path(source.manifest) != manifest:
        raise Finding(
            f"{patch_id} comes from {source.manifest}, whose variants for other releases would replace your edits.",
            f"`patchkit capture my-{patch_id}` keeps them as a patch of your own, which follows upgrades; "
            "--force saves them as a variant all the same.",
        )


def _without_wiped(snapshot: Snapshot, patch_id: str) -> Record:
    """After a reinstall, a file edited afresh looks like an edited patch. Its lines tell that the patch is gone."""
    record = snapshot.record
    if any(snapshot.found(path, change) == change.new for path, change in record.files.items()):
        return record
    disk = DiskTree.of_install(snapshot.install)

    def lines(content: str | None) -> set[bytes]:
        return set(snapshot.catalog.read(content).split(b"\n")) if content else set()

    def is_published_again(path: str, change: Change) -> bool:
        old, new = lines(content_of(change.old)), lines(content_of(change.new))
        now = set(disk[path].data.split(b"\n")) if path in disk else set()
        return now.isdisjoint(new - old) and now >= old - new

    if record.ids != [patch_id] and all(is_published_again(*item) for item in record.sources.items()):
        return record._replace(patches=[], sources={}, wiped_patches=record.stored_patches, passed=[])
    return record


def _own_changes(snapshot: Snapshot, patch_id: str, edits: Changes) -> tuple[Stack, Changes]:
    """Return the applied patches that come before this one, and its changes on top of them, the edits included."""
    order = [patch.id for patch in snapshot.known]
    position = order.index(patch_id) if patch_id in order else len(order)
    below, upto, whole = snapshot.new_stack(), snapshot.new_stack(), snapshot.new_stack()
    for stack, end in ((below, position), (upto, position + 1), (whole, len(order))):
        stack.add_fitting([applied.patch for applied in snapshot.record.patches if applied.patch.id in order[:end]])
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


def _require_nothing_dropped(snapshot: Snapshot, below: Stack, patch_id: str, paths: set[str]) -> None:
    """Capturing under the name of a patch that is not applied would replace it with the new edits alone."""
    if not (listed := snapshot.manifest.get(patch_id)) or patch_id in snapshot.record.ids:
        return
    try:
        changed, first = list(below.place(listed).changes), "apply"
    except Conflict:  # It may be being redone by hand, and then in all of its files that are still there.
        diff = below.cache.diff(listed, below.tree)
        changed, first = [path for path in (diff.paths if diff else ()) if path in below.tree], "rebase"
    if dropped := sorted(set(changed) - paths):
        raise Finding(
            f"{patch_id} is not applied, so capturing now would drop its changes to {dropped[0]}.",
            f"Run `patchkit {first} {patch_id}` first, capture under another id, or add --force to replace it.",
        )
