"""Where a block of one file's lines stands in another version of it, if that can be shown."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import eq
from typing import NamedTuple

from patchkit.diffs.align import matching_lines
from patchkit.port.outline import DISTINCTIVE, END, START, Outline, weight

LOST = -1
_REACH = 24  # how far equal neighbours are followed
_MOST_COPIES = 12  # of a line that repeats more often, only the nearest copies are compared
_OTHER_FUNCTION, _LIKE_FUNCTION, _SAME_FUNCTION = range(3)


class Block(NamedTuple):
    file: Outline
    start: int
    end: int
    lead: int  # the line whose function counts as the block's

    @classmethod
    def of(cls, file: Outline, start: int, end: int) -> "Block":
        return cls(file, start, end, min(file.filled(start, 1), max(start, end - 1)))

    @property
    def entry_names(self) -> set[str] | None:
        return self.file.syntax.entry_names(self.start, self.end) if self.file.syntax else None

    @property
    def keys(self) -> list[str]:
        return self.file.keys[self.start : self.end]

    @property
    def lines(self) -> list[str]:
        return self.file.lines[self.start : self.end]

    def at(self, file: Outline, start: int) -> "Block":
        return Block(file, start, start + self.end - self.start, start + self.lead - self.start)


class Match(NamedTuple):
    """A copy of a block, and what else the two have in common."""

    copy: Block
    function: int
    above: int  # equal lines
    below: int
    context: int  # their weight, and that of equal enclosing blocks
    same_blocks: bool

    @property
    def rank(self) -> tuple[int, int]:
        return self.function, self.context


def compare(block: Block, copy: Block) -> Match:
    ours, theirs = block.file, copy.file
    above = _equal_run(ours.keys, theirs.keys, block.start - 1, copy.start - 1, -1)
    below = _equal_run(ours.keys, theirs.keys, block.end, copy.end, 1)
    our_blocks, their_blocks = ours.blocks(block.lead), theirs.blocks(copy.lead)
    shared_blocks = [header for header in our_blocks if header in their_blocks]
    shared = above + below + shared_blocks
    context = sum(map(weight, shared)) + len(shared)
    our_scope, their_scope = ours.scopes[block.lead], theirs.scopes[copy.lead]
    if our_scope == their_scope:
        function = _SAME_FUNCTION
    elif our_scope[-1:] == their_scope[-1:] and our_scope not in theirs.spans:
        function = _LIKE_FUNCTION
    else:
        function = _OTHER_FUNCTION
    return Match(copy, function, len(above), len(below), context, our_blocks == their_blocks)


def _equal_run(ours: list[str], theirs: list[str], i: int, j: int, step: int) -> list[str]:
    if step > 0:
        run, other = ours[i : i + _REACH], theirs[j : j + _REACH]
    else:
        run, other = ours[max(i + 1 - _REACH, 0) : i + 1][::-1], theirs[max(j + 1 - _REACH, 0) : j + 1][::-1]
    if run == other:
        return run
    return run[: [*map(eq, run, other), False].index(False)]


def copies(block: Block, file: Outline, near: int, like: Block | None = None) -> list[Block]:
    """Return the likeliest copies of a block: in the function of `like`, and wherever its rarest neighbour is."""
    like = like or block
    first, last = file.spans.get(like.file.scopes[like.lead], (near, near))
    leads = _nearest(file.where.get(like.file.keys[like.lead], []), min(max(near, first), last))
    starts = {at - (block.lead - block.start) for at in leads}
    rows = range(max(like.start - 3, 0), min(like.end + 3, len(like.file.keys)))
    for part in (range(like.start, like.end), rows):
        present = [row for row in part if like.file.keys[row] in file.where]
        for row in sorted(present, key=lambda row: len(file.where[like.file.keys[row]]))[:2]:
            starts.update(at - (row - like.start) for at in _nearest(file.where[like.file.keys[row]], near))
    keys = block.keys
    return [block.at(file, at) for at in sorted(starts) if at >= 0 and file.keys[at : at + len(keys)] == keys]


def _nearest(rows: list[int], near: int) -> list[int]:
    first = max(0, min(bisect_left(rows, near) - _MOST_COPIES // 2, len(rows) - _MOST_COPIES))
    return rows[first : first + _MOST_COPIES]


class Locator:
    """Follows blocks from a file to its next version."""

    def __init__(self, source: Outline, target: Outline, earlier: Sequence[Outline] = ()) -> None:
        """`earlier` are other files whose copies of a block may be what the target holds."""
        self.source, self.target, self._earlier = source, target, earlier

    @cached_property
    def aligned(self) -> Sequence[int]:
        """For each line, its row in the target, or LOST."""
        rows = array("i", [0, *[LOST] * (len(self.source.keys) - 2), len(self.target.keys) - 1])
        for ours, theirs in matching_lines(self.source.keys[1:-1], self.target.keys[1:-1]):
            rows[ours + 1] = theirs + 1
        return rows

    @cached_property
    def _aligned_rows(self) -> Sequence[int]:
        return array("i", (row for row, new_row in enumerate(self.aligned) if new_row != LOST))

    def around(self, start: int, end: int) -> tuple[int, int]:
        """Return the nearest lines before and after a range that the alignment finds in the target."""
        rows = self._aligned_rows
        return rows[max(bisect_left(rows, start) - 1, 0)], rows[min(bisect_left(rows, end), len(rows) - 1)]

    def find(self, block: Block) -> Match | None:
        if any(key not in self.target.where for key in block.keys):
            return None
        found = copies(block, self.target, self.aligned[self.around(block.start, block.end)[0]])
        in_line = self._in_line(block)
        if in_line and in_line not in found:
            found.append(in_line)
        matches = sorted((compare(block, copy) for copy in found), key=lambda m: (m.rank, m.copy == in_line))
        own = (match for match in reversed(matches) if not self._belongs_to_twin(block, match, in_line))
        best, second = next(own, None), next(own, None)
        if best is None or not self._is_convincing(block, best, best.copy == in_line):
            return None
        if (
            second
            and second.function == best.function
            and best.copy != in_line
            and best.context < 2 * second.context + 1
        ):
            return None
        return best

    def _in_line(self, block: Block) -> Block | None:
        """Return the copy that the alignment of the whole files points to."""
        for row in (block.lead, block.start, block.end - 1):
            if self.aligned[row] != LOST and (start := self.aligned[row] - (row - block.start)) >= 0:
                copy = block.at(self.target, start)
                if copy.keys == block.keys:
                    return copy
        return None

    def _belongs_to_twin(self, block: Block, match: Match, in_line: Block | None) -> bool:
        """A copy is a decoy if it is the better continuation of another block that the base had."""
        for twin in copies(block, self.source, block.start, like=match.copy):
            if twin.start != block.start and (rank := compare(twin, match.copy).rank) >= match.rank:
                twins_copy = self._in_line(twin)
                # Among equals, order decides, but only if none of them was lost.
                if match.copy != in_line or twins_copy in (None, in_line) or rank[0] > match.function:
                    return True
                if twins_copy and compare(twin, twins_copy).rank < rank and rank > match.rank:
                    return True
        return has_rival(block, match, self._earlier)

    def _is_convincing(self, block: Block, match: Match, is_in_line: bool) -> bool:
        if match.function == _OTHER_FUNCTION:
            return has_moved(block, match, self.target, is_in_line)
        keys = block.keys
        is_unique = any(
            (weight(key) >= DISTINCTIVE or f"{key}\n" in (START, END))
            and len(self.source.where[key]) == len(self.target.where[key]) == 1
            for key in keys
        )
        neighbours = self.source.keys[block.start - min(match.above, 2) : block.start]
        neighbours += self.source.keys[block.end : block.end + min(match.below, 2)]
        is_enclosed = match.above > 0 and match.below > 0
        signs = (
            is_unique,
            match.same_blocks,
            any(map(weight, neighbours)),
            is_in_line and (is_enclosed or len(keys) > 1),
            is_in_line and match.same_blocks and bool(self.source.parents[block.lead]),
            is_enclosed and match.context >= 4 * DISTINCTIVE,
            sum(map(weight, keys)) >= 4 * DISTINCTIVE,
        )
        return sum(signs) >= 2


def has_rival(block: Block, match: Match, files: Iterable[Outline]) -> bool:
    """Tell whether one of some files has a block that a copy resembles at least as much."""
    twins = (twin for file in files for twin in copies(block, file, block.start, like=match.copy))
    return any(compare(twin, match.copy).rank >= match.rank for twin in twins)


def has_moved(block: Block, match: Match, home: Outline | None, is_in_line: bool = False) -> bool:
    """Tell whether a copy in another function or file is the block itself: its surroundings went with it."""
    source, copy = block.file, match.copy
    scope, new_scope = source.scopes[block.lead], copy.file.scopes[copy.lead]
    rows = range(block.start - match.above, block.end + match.below)
    carried = {source.keys[row] for row in rows if source.scopes[row][: len(scope)] == scope}
    stayed = home.bodies.get(scope, set()) if home else set()
    gone, left = sum(map(weight, carried - stayed)), sum(map(weight, carried & stayed))
    body = source.bodies[scope]
    is_whole = 3 * sum(map(weight, body & copy.file.bodies[new_scope])) >= 2 * sum(map(weight, body))
    # The old name may live on as a wrapper around the new one.
    is_renamed = bool(scope) and is_whole and 3 * sum(map(weight, body & stayed)) < sum(map(weight, body))
    is_hinted = match.same_blocks or match.above + match.below > 0
    if is_in_line and is_renamed and is_hinted and new_scope not in source.spans:
        return True
    if gone < DISTINCTIVE or gone <= left:
        return False
    if match.function != _OTHER_FUNCTION or is_in_line:
        is_in_place = is_renamed and match.same_blocks and match.above + match.below > 0
        return min(match.above, match.below) > 0 or is_in_place or gone >= 4 * DISTINCTIVE
    return min(match.above, match.below) >= (1 if is_whole else 2) and gone >= (1 if is_whole else 4) * DISTINCTIVE
