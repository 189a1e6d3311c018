"""Each patch's state, from what is on disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from patchkit.base.tree import split_path
from patchkit.engine import choice as choices
from patchkit.engine.observe import edited_by_hand, observe
from patchkit.engine.workspace import Workspace
from patchkit.manifest.locations import builtin_manifest
from patchkit.manifest.model import Patch
from patchkit.store.records import Applied, Record

_WELL = {"applied", "off", "upstream", "unlisted"}


class PatchStatus(NamedTuple):
    id: str
    state: str
    summary: str
    reason: str
    next: str | None
    untested: bool
    notes: list[str]


class Report(NamedTuple):
    patches: list[PatchStatus]
    confirmed: bool  # False while the files as first found stand in for the published ones.
    stale_bundle: bool  # The bundle still holds patches that are gone from the sources.

    @property
    def ok(self) -> bool:
        return all(patch.state in _WELL for patch in self.patches) and not self.stale_bundle


def report(workspace: Workspace, failures: Mapping[str, str] = {}, lenient: bool = False) -> Report:
    """`failures` are reasons already known for leaving patches out. `lenient` bears with a broken manifest."""
    return workspace.steadily(lambda: _report(workspace, failures, lenient))


def _report(workspace: Workspace, failures: Mapping[str, str], lenient: bool) -> Report:
    listed = {patch.id for patch in (workspace.listed() if lenient else workspace.manifest.patches)}
    record = observe(workspace)
    if workspace.install.version in workspace.catalog.broken:
        listed = set(record.ids)  # What it lists is not known.
    known = choices.known_patches(workspace.listed(), record)
    wanted = choices.switched_on(record.choice, known)
    standing = {applied.patch.id: applied for applied in record.patches}
    edited = edited_by_hand(workspace, record)
    absent = [patch for patch in known if patch.id in wanted and patch.id not in standing and not patch.upstream]
    conflicts = choices.blocked(wanted, record.choice, known)
    placed = {}
    if absent:
        stack = workspace.new_stack()
        conflicts |= stack.add_fitting([p for p in known if p.id in wanted and p.id not in conflicts])
        placed = stack.placed
    conflicts |= failures

    def status(patch: Patch) -> PatchStatus:
        notes: list[str] = []
        command: str | None
        if applied := standing.get(patch.id):
            state, reason, command = _standing(workspace, record, applied, patch, edited)
            if state == "applied" and patch.id not in listed:
                state, reason, command = "unlisted", "applied, and not in the manifest", f"revert {patch.id}"
            notes = applied.notes
        elif patch.upstream:
            state, reason, command = "upstream", "this release does it already", None
        elif patch.id not in wanted:
            reason = "switched off" if patch.id in record.choice.off else "available"
            state, command = "off", f"apply {patch.id}"
        elif patch.id in conflicts:
            state, reason, command = "conflict", conflicts[patch.id], f"rebase {patch.id}"
        elif not placed[patch.id].changes:
            state, reason, command = "upstream", "all its changes are there already", None
        else:
            state, reason, command, notes = "pending", _why_pending(record, patch), "apply", placed[patch.id].notes
        untested = patch.untested and state != "upstream"
        return PatchStatus(patch.id, state, patch.summary, reason, command and f"patchkit {command}", untested, notes)

    looked_up = {*record.files, workspace.install.entry} if record.unconfirmed or absent else set()
    confirmed = all(workspace.published.confirmed(split_path(path)[0]) for path in looked_up)
    return Report([status(patch) for patch in known], confirmed, bool(record.bundle and not record.sources))


def _why_pending(record: Record, patch: Patch) -> str:
    if any(patch.id == wiped.id for wiped in record.waiting):
        return "wiped by a reinstall or an upgrade"
    return "not applied"


def _capture_id(workspace: Workspace, patch: Patch) -> str:
    """An edit of a built-in patch needs an id of its own, or a newer built-in variant would replace it."""
    source = workspace.manifest.sources.get(patch.id) if workspace.listed() else None
    return f"my-{patch.id}" if source and Path(source.manifest) == builtin_manifest().resolve() else patch.id


def _standing(
    workspace: Workspace, record: Record, applied: Applied, patch: Patch, edited: set[str]
) -> tuple[str, str, str | None]:
    def changed(paths: list[str]) -> list[str]:
        return [path for path in paths if workspace.found(path, files[path]) != files[path].new]

    files = record.files
    if by_hand := [path for path in applied.paths if path in edited]:
        return "modified", f"{by_hand[0]} was edited by hand", f"capture {_capture_id(workspace, patch)}"
    if applied.paths and (by_hand := sorted(edited.intersection(record.bundle))):
        return "modified", f"{by_hand[0]} is not the bundle that patchkit built", "apply --force"
    if gone := changed(applied.paths):
        return "pending", f"{gone[0]} is the published file again", "apply"
    if applied.patch.recipe != patch.recipe:
        return "outdated", "the patch has changed since it was applied", "apply"
    if not applied.paths:
        return "upstream", "all its changes are there already", None
    if workspace.install.bare and not applied.live:
        return "not-live", "in src/ only: without its dependencies, the bundle cannot be rebuilt", None
    if not applied.live or changed(list(record.bundle)):
        return "not-live", "in src/, but omp runs a bundle that was not built from it", "apply"
    return "applied", "omp runs it" if not workspace.install.bare else "in place", None
