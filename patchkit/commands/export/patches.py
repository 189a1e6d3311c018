"""Gather a patch and the ones that it requires."""

from typing import NamedTuple

from patchkit.base.errors import Conflict, Finding
from patchkit.base.tree import Overlay
from patchkit.commands.export.mail import write_mail
from patchkit.diffs.write import rewrite_diff, write_diff
from patchkit.engine.selection import require_known, with_required
from patchkit.engine.snapshot import Snapshot
from patchkit.manifest.exported import Exported, write_exported
from patchkit.manifest.model import Patch


class Export(NamedTuple):
    content: bytes
    ids: list[str]  # Of the patches in it, in order.
    notes: list[str]


def export_file(snapshot: Snapshot, patch_id: str) -> Export:
    """Each patch is in the variant that this release uses. A required built-in one is only named: everyone has it."""
    version = snapshot.install.version
    needed = _with_requirements(snapshot, patch_id)
    patches = [patch for patch in needed if patch.id == patch_id or not snapshot.catalog.is_builtin(patch.id, version)]
    exported = [_exported(snapshot, patch, {other.id for other in needed}) for patch in patches]
    return Export(write_exported(exported), [patch.id for patch in patches], [])


def export_mails(snapshot: Snapshot, patch_id: str) -> Export:
    """Each patch is as it stands on the installed release."""
    stack = snapshot.new_stack()
    mails, notes = {}, []
    for patch in _with_requirements(snapshot, patch_id):
        before = Overlay(stack.published, dict(stack.tree.changes))
        try:
            placed = stack.add(patch)
        except Conflict as conflict:
            message = f"{patch.id} does not fit OMP {stack.version}: {conflict.message}"
            raise Conflict(message, f"Resolve that with `patchkit rebase {patch.id}`.") from None
        if placed.changes:
            mails[patch.id] = write_mail(patch.summary or patch.id, stack.version, before, placed.changes)
        if placed.left_out:
            notes.append(f"{len(placed.left_out)} changes of {patch.id} do not fit, and are not in the mail.")
    if patch_id not in mails:
        raise _in_upstream(patch_id, stack.version)
    return Export(b"\n".join(mails.values()), list(mails), notes)


def _with_requirements(snapshot: Snapshot, patch_id: str) -> list[Patch]:
    """Without the ones that the release makes up for."""
    snapshot.catalog.manifest(snapshot.install.version)  # A broken one is reported.
    known = snapshot.known
    require_known([patch_id], [patch.id for patch in known])
    ids = with_required([patch_id], known)
    patches = [patch for patch in known if patch.id in ids and not patch.upstream]
    if all(patch.id != patch_id for patch in patches):
        raise _in_upstream(patch_id, snapshot.install.version)
    return patches


def _in_upstream(patch_id: str, version: str) -> Finding:
    return Finding(f"OMP {version} has the changes of {patch_id} already, so there is nothing to export.")


def _exported(snapshot: Snapshot, patch: Patch, needed: set[str]) -> Exported:
    if not (recipe := patch.recipe):
        raise Finding(f"{patch.id} has no variant for OMP {snapshot.install.version}.")
    diff = snapshot.patches.diff(patch, snapshot.published)
    fields = {
        "id": patch.id,
        "summary": patch.summary,
        "requires": [name for name in patch.requires if name in needed],
        "base": recipe.base,
        "partial": recipe.partial,
        "verify": patch.verify,
        "check": patch.check and {"run": patch.check.run},
        "anchors": recipe.anchors,
    }
    return Exported(fields, write_diff({}, snapshot.patches.new_files(recipe)) + (rewrite_diff(diff) if diff else b""))
