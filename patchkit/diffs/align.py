"""Which lines of two texts are the same lines: a patience diff, with Myers' algorithm between its anchors."""

from collections.abc import Iterator
from itertools import chain

from patiencediff import PatienceSequenceMatcher

from patchkit.diffs.lines import Edit, indent_of

Pair = tuple[int, int]

# After this many differences the search settles for its best path so far, which keeps the time linear.
_SEARCH_DEPTH = 128
_SLIDE = 50


def matching_lines(old: list[str], new: list[str]) -> Iterator[Pair]:
    """Yield the pairs of equal lines, in order."""
    old_done = new_done = 0
    for old_at, new_at, size in PatienceSequenceMatcher(None, old, new).get_matching_blocks():
        if old_at > old_done and new_at > new_done:
            for i, j in common_lines(old[old_done:old_at], new[new_done:new_at]):
                yield old_done + i, new_done + j
        old_done, new_done = old_at + size, new_at + size
        yield from zip(range(old_at, old_done), range(new_at, new_done), strict=True)


def edits_between(old: list[str], new: list[str]) -> list[Edit]:
    edits = []
    old_done = new_done = 0
    for old_at, new_at in chain(matching_lines(old, new), [(len(old), len(new))]):
        if old_at > old_done or new_at > new_done:
            edits.append(Edit(old_done, old_at, new[new_done:new_at]))
        old_done, new_done = old_at + 1, new_at + 1
    for at, edit in enumerate(edits):
        low = edits[at - 1].end + 1 if at else 0
        high = edits[at + 1].start - 1 if at + 1 < len(edits) else len(old)
        edits[at] = _slid(old, edit, low, high)
    return edits


def _slid(old: list[str], edit: Edit, low: int, high: int) -> Edit:
    """A pure insertion or deletion often fits at several heights. Choose the one at which it is whole statements."""
    if edit.lines and edit.end > edit.start:
        return edit
    moving = edit.lines or old[edit.start : edit.end]
    above, below = old[max(low, edit.start - _SLIDE) : edit.start], old[edit.end : min(high, edit.end + _SLIDE)]
    text, size = above + moving + below, len(moving)
    first = last = len(above)
    while first > 0 and text[first - 1] == text[first - 1 + size]:
        first -= 1
    while last + size < len(text) and text[last] == text[last + size]:
        last += 1

    def awkwardness(at: int) -> tuple[bool, int, bool, int]:
        line = next((line for line in text[at : at + 3] if line.strip()), "")
        return line.lstrip().startswith(("}", ")", "]", "*")), len(indent_of(line)), not text[at].strip(), -at

    best = min(range(first, last + 1), key=awkwardness)
    shift = best - len(above)
    return Edit(edit.start + shift, edit.end + shift, text[best : best + len(edit.lines)])


def common_lines(old: list[str], new: list[str]) -> Iterator[Pair]:
    """Yield a longest common subsequence. Patience finds none among lines that all repeat."""
    shared = set(old) & set(new)
    old_rows = [at for at, line in enumerate(old) if line in shared]
    new_rows = [at for at, line in enumerate(new) if line in shared]
    old, new = [old[at] for at in old_rows], [new[at] for at in new_rows]
    x = y = 0
    while x < len(old) and y < len(new):
        x, y, runs = _furthest_path(old, new, x, y)
        for run_x, run_y, size in runs:
            yield from zip(old_rows[run_x : run_x + size], new_rows[run_y : run_y + size], strict=True)


class _Path:
    """A way through both texts that ends at (x, y), with `size` equal lines."""

    __slots__ = ("before", "size", "x", "y")

    def __init__(self, old: list[str], new: list[str], x: int, y: int, before: "_Path | None") -> None:
        start = x
        while x < len(old) and y < len(new) and old[x] == new[y]:
            x += 1
            y += 1
        self.x, self.y, self.size, self.before = x, y, x - start, before


def _furthest_path(old: list[str], new: list[str], x: int, y: int) -> tuple[int, int, list[tuple[int, int, int]]]:
    paths = [_Path(old, new, x, y, None)]
    for _ in range(_SEARCH_DEPTH):
        if any(path.x >= len(old) and path.y >= len(new) for path in paths):
            break
        longer = []
        for left, right in zip([None, *paths], [*paths, None], strict=True):
            if right and (not left or left.x < right.x):
                longer.append(_Path(old, new, right.x, right.y + 1, right))
            elif left:
                longer.append(_Path(old, new, left.x + 1, left.y, left))
        paths = longer
    best = max(paths, key=lambda path: min(path.x, len(old)) + min(path.y, len(new)))
    runs = []
    step: _Path | None = best
    while step:
        runs.append((step.x - step.size, step.y - step.size, step.size))
        step = step.before
    return best.x, best.y, runs[::-1]
