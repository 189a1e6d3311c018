"""What becomes of one edit in the target: it lands somewhere, upstream has it already, or it is a conflict."""

from typing import NamedTuple

from patchkit.diffs.entries import entry_names, is_import, similar
from patchkit.diffs.lines import Edit, ending_of, indent_of, with_ending
from patchkit.diffs.locate import Block, Locator, Match
from patchkit.diffs.moves import Moves
from patchkit.diffs.outline import DISTINCTIVE, Outline, weight

BESIDE, REINDENTED, TAKEN, PARTLY_TAKEN = (
    "beside upstream's changes",
    "re-indented",
    "already upstream",
    "partly upstream",
)
_WIDEST_GAP = 400  # lines that upstream may have put where an edit belongs


class Change(NamedTuple):
    """One run of changed lines, as it stands in the base and in the patched file."""

    old: Block
    new: Block

    @property
    def is_insertion(self) -> bool:
        return self.old.start == self.old.end


class Landing(NamedTuple):
    file: Outline
    edit: Edit  # changes nothing if upstream has taken it
    how: str = ""


class Carrier:
    """Carries the changes of one file. `home` is that file in the target, if it still has one."""

    def __init__(self, base: Outline, patched: Outline, home: Outline, moves: Moves) -> None:
        self.base, self.patched, self.home, self._moves = base, patched, home, moves
        self.from_base = Locator(base, home)
        self._from_patched = Locator(patched, home, earlier=[base])

    def carry(self, change: Change) -> Landing | None:
        old = self._with_neighbours(change.old) if change.is_insertion else change.old
        # Lines that the patch moves, and that have left their place upstream too, must not be chased and deleted.
        if self._moves.is_moved_by_patch(change.old) and (hole := self.hole(change)):
            return hole
        before = self.from_base.find(old)
        after = self._result(change)
        if after and self._is_taken(change, before, after):
            return Landing(self.home, Edit(after.copy.start, after.copy.start, []), TAKEN)
        if before:
            return self._land(change, old, before)
        if change.is_insertion and (landing := self._insert(change)):
            return landing
        # Imports that turn up in another file were written anew there.
        if not is_import(self.base, old.lead) and (moved := self._moves.follow(old, self.home)):
            return self._land(change, old, moved)
        return None if change.is_insertion else self._finish(change)

    def hole(self, change: Change) -> Landing | None:
        """Tell whether the lines of a deletion are missing between their neighbours, wherever else they may be."""
        if any(change.new.keys) or not any(change.old.keys):
            return None
        match = self._from_patched.find(self._with_neighbours(change.new))
        return match and Landing(self.home, Edit(match.copy.start, match.copy.start, []), TAKEN)

    @staticmethod
    def _with_neighbours(gap: Block) -> Block:
        below = gap.file.filled(gap.end, 1)
        return Block(gap.file, gap.file.filled(gap.start - 1, -1), below + 1, below)

    def _result(self, change: Change) -> Match | None:
        new = change.new
        if not any(new.keys) or any(key not in self.home.where for key in new.keys):
            return None
        return self._from_patched.find(new)

    def _is_taken(self, change: Change, before: Match | None, after: Match) -> bool:
        new = change.new
        if new.keys == change.old.keys:
            return False
        if change.is_insertion and entry_names(self.patched, new.start, new.end) and after.same_blocks:
            if not self.patched.parents[new.lead] or self.patched.blocks(new.lead) == [] or not before:
                return True
        if before:
            return min(after.above, after.below) > 0 and after.rank > before.rank
        return after.above + after.below > 0

    def _land(self, change: Change, old: Block, match: Match) -> Landing | None:
        copy = match.copy
        start = copy.start + change.old.start - old.start
        end = start + change.old.end - change.old.start
        if (
            not change.is_insertion
            and copy.file.lines[start:end] == self.patched.lines[change.new.start : change.new.end]
        ):
            return Landing(copy.file, Edit(start, start, []), TAKEN)
        pairs = [(row, row + copy.start - old.start) for row in range(old.start, old.end)]
        if not any(old.keys):
            pairs += [(old.start - 1, copy.start - 1)] * bool(match.above) + [(old.end, copy.end)] * bool(match.below)
        is_beside = not change.is_insertion and not min(match.above, match.below)
        return self._fitted(change, copy.file, start, end, pairs, BESIDE if is_beside else "")

    def _fitted(
        self, change: Change, file: Outline, start: int, end: int, pairs: list[tuple[int, int]], how: str
    ) -> Landing | None:
        """Give the new lines the indentation and the line endings that upstream gave the old ones."""
        rows = range(change.new.start, change.new.end)
        lines = [self.patched.lines[row] for row in rows]
        pairs = [(i, j) for i, j in pairs if 0 < i < len(self.base.lines) - 1]
        if any(ending_of(self.base.lines[i]) != ending_of(file.lines[j]) for i, j in pairs[:1]):
            lines = [with_ending(line, ending_of(file.lines[pairs[0][1]])) for line in lines]
        pairs = [(i, j) for i, j in pairs if self.base.keys[i] and not self.base.is_in_template(i)]
        indents = [(indent_of(self.base.lines[i]), indent_of(file.lines[j])) for i, j in pairs]
        if not any(change.new.keys) or all(old == new for old, new in indents):
            return Landing(file, Edit(start, end, lines), how)
        old, new = min(indents, key=lambda pair: len(pair[0]))
        if any(new + was.removeprefix(old) != now for was, now in indents):
            return None
        while old and new and old[-1] == new[-1]:
            old, new = old[:-1], new[:-1]
        for at, row in enumerate(rows):
            if self.patched.keys[row] and not self.patched.is_in_template(row):
                if not lines[at].startswith(old):
                    return None
                lines[at] = new + lines[at].removeprefix(old)
        return Landing(file, Edit(start, end, lines), REINDENTED)

    def _neighbours(self, old: Block) -> tuple[tuple[int, int | None], tuple[int, int | None]]:
        """Return the filled lines above and below a block, each with its line in the target."""
        rows = self.base.filled(old.start - 1, -1), self.base.filled(old.end, 1)
        above, below = (self.from_base.find(Block(self.base, row, row + 1, row)) for row in rows)
        return (rows[0], above.copy.start if above else None), (rows[1], below.copy.start if below else None)

    def _insert(self, change: Change) -> Landing | None:
        """Place an insertion whose two neighbours are no longer side by side."""
        base, home, new, gap = self.base, self.home, change.new, change.old.start
        (above, new_above), (below, new_below) = self._neighbours(change.old)
        first, last = self.from_base.around(gap, gap)
        low = self.from_base.aligned[self.from_base.around(above + 1, gap)[0]] if new_above is None else new_above
        high = self.from_base.aligned[self.from_base.around(gap, below)[1]] if new_below is None else new_below
        theirs = range(low + 1, high if low < high <= low + _WIDEST_GAP else low + 1)
        if new_above is not None and new_below is not None and (shared := self._shared(change, theirs)):
            return shared
        names = entry_names(self.patched, new.start, new.end)
        if self._is_echoed(change, theirs, names):
            return None
        sides = [(above, new_above, 1), (below, new_below, -1)]
        if gap - above > below - gap + 1:
            sides.reverse()  # a blank line parts the insertion from the line above
        for row, new_row, step in sides:
            if new_row is None:
                continue
            at = new_row + gap - row
            if not 0 < at < len(home.keys) or any(home.keys[min(at, new_row + 1) : max(at, new_row)]):
                continue
            other, new_other = (below, new_below) if step == 1 else (above, new_above)
            beyond = at if step == 1 else at - 1
            is_parted = not base.keys[beyond - at + gap] and not home.keys[beyond] and abs(gap - row) <= (step == 1)
            is_adjacent = (first, last) == (gap - 1, gap) and [self.from_base.aligned[r] for r in (first, last)] == [
                at - 1,
                at,
            ]
            if names is not None:
                fits = self._is_between_entries(new, at, theirs)
            else:
                fits = is_adjacent or (is_parted and any(new.keys[:1]) and any(new.keys[-1:]))
                fits = fits or (new_other is None and self._is_successor(other, home.filled(beyond, step), step))
            if fits:
                return self._fitted(change, home, at, at, [(row, new_row)], BESIDE)
        if names and is_import(self.patched, new.lead) and not self.patched.parents[new.lead]:
            ends = [at for at, code in enumerate(home.code) if is_import(home, at) and code.rstrip().endswith(";")]
            if ends:
                at = next((at for at in reversed(ends) if at <= low), ends[0]) + 1
                return self._fitted(change, home, at, at, [], BESIDE)
        return None

    def _is_between_entries(self, new: Block, at: int, theirs: range) -> bool:
        """An entry may go anywhere among its like, but not between a comment and what it describes."""
        above = self.home.filled(at - 1, -1)
        code = self.home.code[above].rstrip()
        was_code = self.patched.code[self.patched.filled(new.start - 1, -1)].strip()
        if any(self.home.keys[row].startswith("...") for row in theirs):
            return False
        return above == 0 or code.endswith((";", ",", "{", "}")) or (not code and not was_code)

    def _is_successor(self, row: int, new_row: int, step: int) -> bool:
        """Tell whether upstream edited a line in place, or only deleted it."""
        key = self.home.keys[new_row]
        if similar(self.base.keys[row], key) and key not in self.base.where:
            return step == 1 or key[-1] == self.base.keys[row][-1]
        further = (row + step * distance for distance in range(1, 8))
        return weight(key) > 0 and any(0 <= at < len(self.base.keys) and self.base.keys[at] == key for at in further)

    def _is_echoed(self, change: Change, theirs: range, names: set[str] | None) -> bool:
        """Tell whether upstream's new lines look like its own version of an insertion."""
        fresh = [row for row in theirs if self.home.keys[row] not in self.base.where]
        if names:
            return any(names & (entry_names(self.home, row, row + 1) or set()) for row in fresh)
        ours = {key for key in change.new.keys if weight(key) >= DISTINCTIVE}
        return any(self.home.keys[row] in ours for row in fresh)

    def _finish(self, change: Change) -> Landing | None:
        """Complete an edit whose old lines are gone, if upstream made all or part of the same edit."""
        (_, above), (_, below) = self._neighbours(change.old)
        if above is None or below is None or not above < below <= above + _WIDEST_GAP + len(change.old.keys):
            return None
        return self._shared(change, range(above + 1, below))

    def _shared(self, change: Change, rows: range) -> Landing | None:
        """Compare what stands between an edit's neighbours in all three versions."""
        old, new = (
            block.file.lines[block.start - (change.old.start - self.base.filled(change.old.start - 1, -1) - 1) :
                             block.end + (self.base.filled(change.old.end, 1) - change.old.end)]
            for block in change
        )  # fmt: skip
        now = self.home.lines[rows.start : rows.stop]
        old_code, new_code, code = ([line for line in lines if line.strip()] for lines in (old, new, now))
        taken = Landing(self.home, Edit(rows.start, rows.start, []), TAKEN)
        completed = Landing(self.home, Edit(rows.start, rows.stop, new), PARTLY_TAKEN)
        if not new_code:
            # Lines that upstream moved within the file are not deleted.
            missing = {line.strip() for line in set(old_code) - set(code) if weight(line) >= DISTINCTIVE}
            if any(len(self.home.where.get(key, [])) >= len(self.base.where[key]) for key in missing):
                return None
            return (
                taken if now == new or (old_code and not code) else completed if code and _within(code, old) else None
            )
        if code == new_code or (_within(new_code, now) and not old_code and any(map(weight, change.new.keys))):
            return taken
        if not old_code:
            return completed if any(weight(line.strip()) for line in code) and _within(code, new) else None
        if len(old) == len(new) == len(now) and now != old:
            return completed if all(line in pair for line, *pair in zip(now, old, new, strict=True)) else None
        return None


def _within(part: list[str], whole: list[str]) -> bool:
    remaining = iter(whole)
    return all(line in remaining for line in part)
