"""`show`: a patch as it stands on this release, or the edits that no patch explains."""

from itertools import takewhile
from typing import NamedTuple

from patchkit.base.hashing import content_of, is_executable
from patchkit.base.tree import File
from patchkit.commands.authoring.capturable import capturable_edits
from patchkit.commands.status import PatchStatus, report
from patchkit.diffs.write import write_diff
from patchkit.engine.edits import known_forms
from patchkit.engine.selection import require_known, switched_on, with_required
from patchkit.engine.snapshot import Snapshot


class ShownPatch(NamedTuple):
    status: PatchStatus
    diff: bytes
    conflict: str | None  # Why it does not fit. The diff is then the one that was saved.
    left_out: list[str]  # The changes that a partial patch goes without.


class ShownEdits(NamedTuple):
    paths: list[str]
    diff: bytes
    left_out: dict[str, str]  # What no diff can hold, each with the reason.


def show_patch(snapshot: Snapshot, patch_id: str) -> ShownPatch:
    snapshot.manifest  # noqa: B018  (A broken manifest is the error to show.)
    record = snapshot.record
    require_known([patch_id], [patch.id for patch in snapshot.known])
    standing = {applied.patch.id: applied.patch for applied in record.patches}
    known = [standing.get(patch.id, patch) for patch in snapshot.known]
    beside = set(standing) if patch_id in standing else switched_on(record.choice, known)
    beside |= with_required([patch_id], known)
    earlier = list(takewhile(lambda patch: patch.id != patch_id, known))
    patch, stack = known[len(earlier)], snapshot.new_stack()
    stack.add_fitting([each for each in earlier if each.id in beside])
    below = stack.tree.copy()
    [status] = report(snapshot, only=[patch_id]).patches
    if conflict := stack.add_fitting([patch]).get(patch_id):
        saved = snapshot.catalog.read(patch.recipe.diff) if patch.recipe and patch.recipe.diff else b""
        return ShownPatch(status, saved, conflict, [])
    placed = stack.placed[patch_id]
    left_out = [f"{path}:{line}: {reason}" for path, line, reason in placed.left_out]
    return ShownPatch(status, write_diff(below, placed.changes), None, left_out)


def show_edits(snapshot: Snapshot) -> ShownEdits:
    edits, left_out = capturable_edits(snapshot)
    marks = {path: known_forms(snapshot, path).new for path in edits}
    before = {
        p: File(snapshot.read(str(content_of(mark)), p), is_executable(mark)) for p, mark in marks.items() if mark
    }
    return ShownEdits(sorted(edits), write_diff(before, edits), left_out)
