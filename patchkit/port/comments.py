"""Changes that clash with upstream only in comments or line breaks. Upstream's comments stay."""

from bisect import bisect_left
from itertools import groupby

from patchkit.port.locate import Block
from patchkit.port.placement import (
    ALREADY_THERE,
    COMMENT,
    NEARBY,
    PARTLY_THERE,
    Change,
    Placement,
    already_there,
    reindented,
)
from patchkit.port.syntax import text


def code_of(change: Change) -> Change | None:
    """Return a change as it stands in the files without their comments, unless it comments code out or in."""
    old, new = change
    if not old.file.syntax or not new.file.syntax:
        return None
    if old.file.syntax.starts_in_comment(old.end) != new.file.syntax.starts_in_comment(new.end):
        return None
    if old.file.syntax.starts_in_comment(old.start) != new.file.syntax.starts_in_comment(new.start):
        return None
    return Change(_code_in(old), _code_in(new))


def _code_in(block: Block) -> Block:
    code = block.file.without_comments
    return Block.of(code, bisect_left(code.original_rows, block.start), bisect_left(code.original_rows, block.end))


def is_cosmetic(change: Change) -> bool:
    return not change.old.file.is_in_template(change.old.start) and _meaning(change.old) == _meaning(change.new)


def _meaning(block: Block) -> list[tuple[str, str]]:
    """Return the tokens and their roles, which a line break can change. A formatter may add a last comma."""
    meaning: list[tuple[str, str]] = []
    for token in block.file.syntax.tokens(block.start, block.end) if block.file.syntax else ():
        before, after = (token.prev_sibling, token.next_sibling) if token.type == "," else (None, None)
        if not (before and before.is_named and after and after.type in (")", "]", "}")):
            meaning.append((text(token), token.parent.type if token.parent else ""))
    return meaning


def with_comments(change: Change, code: Change, placement: Placement) -> Placement | None:
    """Turn the placement of a change's code into one in the real file."""
    base_rows, patched_rows, rows = (it.file.original_rows for it in (code.old, code.new, placement))
    patched, target, (first, last, _) = change.new.file, placement.file.original, placement.edit
    if placement.note == ALREADY_THERE:
        return already_there(target, rows[first], rows[first])
    if placement.note == PARTLY_THERE:
        return None
    # A comment belongs to the code below it: it comes with an insertion, goes with a deletion, and otherwise stays.
    new_start, new_end = patched_rows[code.new.start], patched_rows[code.new.end - 1] + 1
    start, end = rows[first], rows[last - 1] + 1
    if first == last:
        start = end
        if (above := patched_rows[code.new.start - 1] + 1) >= change.new.start:
            new_start = above
    elif not any(code.new.keys) and base_rows[code.old.start - 1] + 1 >= change.old.start:
        start = rows[first - 1] + 1
    new = Block.of(patched, min(new_start, new_end), new_end)
    pairs = list(zip(base_rows[code.old.start : code.old.end], rows[first:last], strict=True))
    if first == last and placement.edit.lines != code.new.lines:
        pairs = [(base_rows[code.old.file.filled(code.old.start - 1, -1)], rows[placement.file.filled(first - 1, -1)])]
    note = COMMENT if any(new.keys) and first < last else NEARBY
    if not (result := reindented(Change(change.old, new), target, start, end, pairs, note)):
        return None
    inside = [list(run) for is_comment, run in groupby(range(start, end), target.is_comment) if is_comment]
    changed = [run for run in inside if any(target.keys[row] not in change.old.file.where for row in run)]
    kept = [target.lines[row] for run in changed for row in run] if any(new.keys) else []
    return result._replace(edit=result.edit._replace(lines=kept + result.edit.lines))
