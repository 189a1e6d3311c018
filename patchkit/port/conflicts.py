"""Show a change that has no place: as a message, and as markers in the function that it edits."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from patchkit.diffs.align import matching_lines
from patchkit.diffs.lines import Edit, excerpt, splice
from patchkit.diffs.write import tagged_lines
from patchkit.port.merge import FileMerge
from patchkit.port.outline import Outline
from patchkit.port.placement import Change
from patchkit.port.syntax import Scope

_CONTEXT = 3


class Labels(NamedTuple):
    """What the markers call the three sides."""

    patch: str = "patch"
    base: str = "base"
    target: str = "upstream"

    def around(self, target: list[str], base: list[str], patch: list[str], reason: str = "") -> list[str]:
        end = f">>>>>>> {self.patch}{reason and ': '}{reason}\n"
        return [f"<<<<<<< {self.target}\n", *target, f"||||||| {self.base}\n", *base, "=======\n", *patch, end]


def reason_for(merge: FileMerge, change: Change) -> str:
    if reason := merge.failed[change]:
        return reason
    if not merge.target.data:
        return "the file is gone, and no single new file has the code that the patch edits"
    function = _function(merge.base, change.old.start, change.old.end)
    return f"upstream changed the code that the patch edits{' in ' * bool(function)}{'.'.join(function)}"


def details(merge: FileMerge, change: Change) -> str:
    base, (start, end, _) = merge.base, change.edit
    shown = max(start - _CONTEXT, 1), min(end + _CONTEXT, len(base.lines) - 1)
    hunk = f"  The hunk:\n{excerpt(list(tagged_lines(base.lines, [change.edit], *shown)))}"
    target = destination(merge, change)
    if not target.data:
        return hunk
    _, rows = _Regions(base, target).around(start, end)
    start, end = max(rows.start - _CONTEXT, 1), min(rows.stop + _CONTEXT, len(target.lines) - 1)
    where = "" if target.path == base.path else f", in {target.path}"
    return f"{hunk}\n  What stands there now{where}:\n{excerpt(target.lines[start:end], start)}"


def destination(merge: FileMerge, change: Change) -> Outline:
    """Return the file of the target that has the code which a change edits, as far as that is known."""
    if placement := merge.withdrawn.get(change):
        return placement.file
    function = _function(merge.base, change.old.start, change.old.end)
    if function and function not in merge.target.spans:
        return merge.placer.moves.file_with(merge.base, function) or merge.target
    return merge.target


def markers(merge: FileMerge, changes: set[Change], merged: Outline, labels: Labels) -> Iterator[Edit]:
    """Mark some failed changes in a file that has the placed ones. So the base is shown with those too."""
    base, shift = merge.base_with_placed(), 0
    regions = _Regions(base, merged)
    groups: list[tuple[range, range, list[Edit], str]] = []
    for change in merge.changes:
        start, end, lines = change.edit
        if change in merge.placed:
            shift += len(lines) - (end - start)
        elif change in changes:
            edits, reason = [Edit(start + shift, end + shift, lines)], merge.failed[change]
            old, now = regions.around(start + shift, end + shift)
            while groups and old.start < groups[-1][0].stop:
                earlier_old, earlier_now, earlier, earlier_reason = groups.pop()
                old, now = _union(old, earlier_old), _union(now, earlier_now)
                edits, reason = earlier + edits, earlier_reason or reason
            groups.append((old, now, edits, reason))
    for old, now, edits, reason in groups:
        was = base.lines[old.start : old.stop]
        ours = splice(was, (Edit(start - old.start, end - old.start, lines) for start, end, lines in edits))
        yield Edit(now.start, now.stop, labels.around(merged.lines[now.start : now.stop], was, ours, reason))


def _union(one: range, other: range) -> range:
    return range(min(one.start, other.start), max(one.stop, other.stop))


def _function(file: Outline, start: int, end: int) -> Scope:
    """Return the innermost function that holds some lines, its first line included."""
    scope = max(file.scopes[start : start + 1 + (end > start)], key=len)
    while scope and end > file.spans[scope][1] + 1:
        scope = scope[:-1]
    return scope


class _Regions:
    """Widens lines of the base to the nearest lines that the target has too, and never into another function."""

    def __init__(self, base: Outline, target: Outline) -> None:
        self._base, self._target = base, target
        self._pairs: dict[Scope, list[tuple[int, int]]] = {}

    def around(self, start: int, end: int) -> tuple[range, range]:
        base, target = self._base, self._target
        scope = function = _function(base, start, end)
        while scope not in target.spans:
            scope = scope[:-1]
        pairs = self._pairs.get(scope) or self._pairs.setdefault(scope, self._aligned(scope))
        above = pairs[max(bisect_left(pairs, (start,)) - 1, 0)]
        below = pairs[bisect_left(pairs, (end,), hi=len(pairs) - 1)]
        own = {it[:depth] for it in (function, *base.scopes[start : end + 1]) for depth in range(len(it) + 1)}

        def is_elsewhere(file: Outline, row: int) -> bool:
            return file.scopes[row] not in own and file.scopes[row] in base.spans

        def up_to_next_function(file: Outline, first: int, stop: int) -> int:
            return next((row - 1 for row in range(first + 1, stop + 1) if is_elsewhere(file, row)), max(first, stop))

        first = next((row + 1 for row in range(start - 1, above[0], -1) if is_elsewhere(base, row)), above[0] + 1)
        new_first = next(row for row in count(above[1] + 1) if not is_elsewhere(target, row))
        old = range(min(first, start), up_to_next_function(base, end, below[0]))
        return old, range(new_first, up_to_next_function(target, new_first, below[1]))

    def _aligned(self, scope: Scope) -> list[tuple[int, int]]:
        base, target = self._base, self._target
        (first, last), (new_first, new_last) = (
            (file.spans[scope][0] - 1, file.spans[scope][1] + 1) if scope else (1, len(file.keys) - 1)
            for file in (base, target)
        )
        pairs = matching_lines(base.keys[first:last], target.keys[new_first:new_last])
        rows = ((first + i, new_first + j) for i, j in pairs)
        # A function that is new in the target may be one that is gone, under another name.
        same = [
            (i, j)
            for i, j in rows
            if base.scopes[i] == target.scopes[j]
            or (base.scopes[i] not in target.spans and target.scopes[j] not in base.spans)
        ]
        return [(first - 1, new_first - 1), *same, (last, new_last)]
