"""Which lines of two texts are the same lines: a patience diff, with Myers' algorithm between its anchors."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import compress, count
from operator import itemgetter, ne

from patchkit.diffs.lines import Edit, indent_of

Pair = tuple[int, int]
Run = tuple[int, int, int]  # equal lines: their first row in the old text and in the new, and their number

# After this many differences the search settles for its best path so far, which keeps the time linear.
_SEARCH_DEPTH = 128
_DEEPEST_GAP = 10
_SAMPLED_FROM, _SAMPLE_STEP = 512, 32  # lines
_SLIDE = 50


def matching_lines(old: list[str], new: list[str]) -> Iterator[Pair]:
    """Yield the pairs of equal lines, in order."""
    for old_at, new_at, size in _runs(old, new):
        yield from zip(range(old_at, old_at + size), range(new_at, new_at + size), strict=True)


def edits_between(old: list[str], new: list[str]) -> list[Edit]:
    edits = []
    old_done = new_done = 0
    for old_at, new_at, size in [*_runs(old, new), (len(old), len(new), 0)]:
        if old_at > old_done or new_at > new_done:
            edits.append(Edit(old_done, old_at, new[new_done:new_at]))
        old_done, new_done = old_at + size, new_at + size
    for at, edit in enumerate(edits):
        low = edits[at - 1].end + 1 if at else 0
        high = edits[at + 1].start - 1 if at + 1 < len(edits) else len(old)
        edits[at] = _slid(old, edit, low, high)
    return edits


def _runs(old: list[str], new: list[str]) -> Iterator[Run]:
    """Match the equal ends, then the lines that stand once in each text, then the gaps between those likewise."""

    def within(ours: list[str], theirs: list[str], x: int, y: int, depth: int) -> None:
        most = min(len(ours), len(theirs))
        head = next(compress(count(), map(ne, ours, theirs)), most)
        tail = next(compress(range(most - head), map(ne, reversed(ours), reversed(theirs))), most - head)
        runs.append((x, y, head))
        ours, theirs, x, y = ours[head : len(ours) - tail], theirs[head : len(theirs) - tail], x + head, y + head
        if len(ours) > _SAMPLED_FROM or not set(ours).isdisjoint(theirs):
            between(ours, theirs, x, y, depth)
        runs.append((x + len(ours), y + len(theirs), tail))

    def between(ours: list[str], theirs: list[str], x: int, y: int, depth: int) -> None:
        # In a long text, a sample of the lines finds the same anchors for a fraction of the work.
        anchors = _anchors(ours, theirs, _SAMPLE_STEP) if len(ours) > _SAMPLED_FROM else []
        if depth > _DEEPEST_GAP or not (anchors := anchors or _anchors(ours, theirs, 1)):
            return runs.extend((x + i, y + j, 1) for i, j in _common_lines(ours, theirs))
        i = j = 0
        for next_i, next_j in [*anchors, (len(ours), len(theirs))]:
            if (gap := ours[i:next_i]) == (other := theirs[j:next_j]):
                runs.append((x + i, y + j, len(gap)))
            else:
                within(gap, other, x + i, y + j, depth + 1)
            i, j = next_i, next_j
        return None

    runs: list[Run] = []
    within(old, new, 0, 0, 0)
    return filter(itemgetter(2), runs)


def _anchors(old: list[str], new: list[str], step: int) -> list[Pair]:
    """Return the most lines that stand once in each text, and in the same order."""
    sample = dict(zip(old[::step], count(0, step)))
    rows = list(compress(count(), map(sample.__contains__, new)))
    times = Counter(filter(sample.__contains__, old))
    times.update(map(new.__getitem__, rows))
    pairs = [(sample[new[row]], row) for row in rows if times[new[row]] == 2]
    order = [row for row, _ in pairs]
    return pairs if order == sorted(order) else [pairs[at] for at in _longest_increasing(order)]


def _longest_increasing(numbers: list[int]) -> list[int]:
    """Return the indices of a longest increasing subsequence, by patience sorting."""
    tops: list[int] = []
    piles = []
    for number in numbers:
        pile = bisect_left(tops, number)
        tops[pile : pile + 1] = [number]
        piles.append(pile)
    chosen: list[int] = []
    for at in reversed(range(len(numbers))):
        if piles[at] == len(tops) - len(chosen) - 1:
            chosen.append(at)
    return chosen[::-1]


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


def _common_lines(old: list[str], new: list[str]) -> Iterator[Pair]:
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


def _furthest_path(old: list[str], new: list[str], x: int, y: int) -> tuple[int, int, list[Run]]:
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
