"""Apply a diff to a tree by content, and tell whether its result already stands there."""

from patchkit.base.errors import Conflict
from patchkit.base.tree import Changes, File, Overlay, Tree
from patchkit.diffs.hunks import Target, has_blob_id
from patchkit.diffs.lines import excerpt, join_lines, split_lines, with_ending
from patchkit.diffs.model import Diff, FileDiff, Hunk


def apply_diff(diff: Diff, tree: Tree, *, is_base: bool = False) -> Changes:
    """Return what a diff changes, or raise Conflict.

    `is_base` vouches that the diff was made on this tree: a hunk that matches at its stated line then belongs there,
    even if it matches elsewhere too.
    """
    now = Overlay(tree, {})
    for commit in diff.commits:
        # A copy is taken from the file as it was before the commit, wherever the commit lists it.
        originals = {file.old_path: now.get(file.old_path) for file in commit if file.is_copy and file.old_path}
        for file in commit:
            old = (
                None if file.old_path is None else originals[file.old_path] if file.is_copy else now.get(file.old_path)
            )
            _apply_file(file, old, now, is_base)
    return {path: file for path, file in now.changes.items() if file != tree.get(path)}


def _apply_file(file: FileDiff, old: File | None, now: Overlay, is_base: bool) -> None:
    path = file.old_path or file.new_path or ""
    if old is None:
        # Some tools write a new file as an insertion into an empty one.
        if file.old_path and (not file.hunks or any(hunk.old or hunk.old_start > 0 for hunk in file.hunks)):
            raise Conflict(f"{path}: the diff changes this file, but there is no such file")
        old = File(b"")
    if file.new_path is not None and file.new_path != file.old_path and file.new_path in now:
        raise Conflict(f"{file.new_path}: the diff creates this file, but it exists already")
    data = old.data
    if file.hunks:
        target = Target(path, data, file.old_blob, is_base)
        data = target.patched(target.mended(file.hunks))
        # `pnpm patch` drops the last `\ No newline` of a diff. After an added line, only the blob id shows that.
        if file.hunks[-1].lines[-1][0] == "+" and has_blob_id(data.removesuffix(b"\n"), file.new_blob):
            data = data.removesuffix(b"\n")
    if file.new_path is None and data and (file.hunks or not has_blob_id(data, file.old_blob)):
        # `pnpm patch` leaves out the lines of a deleted file; its blob id stands for them.
        left = excerpt(split_lines(data))
        raise Conflict(f"{path}: the diff deletes this file, but it holds lines that the diff does not know:\n{left}")
    if file.old_path is not None and not file.is_copy:
        now.changes[file.old_path] = None
    if file.new_path is not None:
        now.changes[file.new_path] = File(data, old.executable if file.executable is None else file.executable)


def is_present(diff: Diff, tree: Tree) -> bool:
    """Tell whether the whole result of a diff stands in a tree."""
    now = Overlay(tree, {})
    files = [file for commit in diff.commits for file in commit]
    try:
        return all(_take_back(file, now) for file in reversed(files))
    except Conflict:
        return False


def _take_back(file: FileDiff, now: Overlay) -> bool:
    """Undo one file's change in memory, so that the commits before it can be looked for too."""
    if file.old_path is not None and file.old_path != file.new_path and not file.is_copy and file.old_path in now:
        return False
    if file.new_path is None:
        now.changes[file.old_path or ""] = File(join_lines(line for hunk in file.hunks for line in hunk.old))
        return True
    new = now.get(file.new_path)
    # A mode that comes with hunks is often needless, and lost when a diff is applied by hand.
    if new is None or (not file.hunks and file.executable not in (None, new.executable)):
        return False
    if file.old_blob != file.new_blob and has_blob_id(new.data, file.old_blob):
        return False
    target = Target(file.new_path, new.data, file.new_blob, is_base=False)
    undoing = target.mended([hunk.reversed() for hunk in file.hunks])
    hunks = [undo.reversed() for undo in undoing]
    if not has_blob_id(new.data, file.new_blob):
        # Where none of the old blocks stands at its line any more, a new one that does is not ambiguous.
        if not any(target.stands_at(hunk.old, hunk.new_start) for hunk in hunks):
            target = Target(file.new_path, new.data, file.new_blob, is_base=True)
        if not all(_stands(hunk, undo, target) for hunk, undo in zip(hunks, undoing, strict=True)):
            return False
    old = File(target.patched(undoing), new.executable if file.executable is None else not file.executable)
    now.changes[file.new_path] = None
    if file.old_path is not None and not file.is_copy:
        now.changes[file.old_path] = old
    return file.old_path is not None or not old.data


def _stands(hunk: Hunk, undo: Hunk, target: Target) -> bool:
    at = target.place(undo)
    # All that shows a deletion at the edge of a file is that its context now stands at that edge.
    if target.edge(undo) not in (None, at) and not any(line[0] == "+" for line in hunk.lines):
        return False
    # Where a person or a model wrote the hunk, context on one side only does not stand for such an edge.
    tags = "".join(line[0] for line in hunk.lines)
    if hunk.is_recounted and "+" not in tags and "-" in (tags[0], tags[-1]):
        return False
    if [with_ending(line) for line in hunk.old] == [with_ending(line) for line in hunk.new]:
        return target.has_exactly(hunk.new, at)
    # The result may be a look-alike, while the block to patch still stands where the hunk says.
    others = (other for other in target.copies(hunk.old) if not at <= other <= at + len(hunk.new) - len(hunk.old))
    if hunk.new_start < 0:
        return next(others, None) is None
    return not any(abs(other - hunk.new_start) < abs(at - hunk.new_start) for other in others)
