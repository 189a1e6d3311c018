"""A change whose lines, or whose two neighbours, upstream has touched too: what may still be done there."""

import re
from collections.abc import Iterable

from patchkit.diffs.lines import Edit
from patchkit.port.locate import LOST, Block, Locator
from patchkit.port.outline import DISTINCTIVE, weight
from patchkit.port.placement import NEARBY, PARTLY_THERE, Change, Placement, already_there, reindented

_WIDEST = 400  # lines that upstream may have put where a change belongs
_MOST_DELETED = 8  # lines that upstream may have deleted next to an insertion
_DOWN, _UP = 1, -1


class Gap:
    """What lies between the filled lines above and below a change, in the base and in the target."""

    def __init__(self, change: Change, locator: Locator) -> None:
        self._change, self._locator = change, locator
        self._base, self._target = locator.source, locator.target
        self._above = self._base.filled(change.old.start - 1, _UP)
        self._below = self._base.filled(change.old.end, _DOWN)
        self._new_above, self._new_below = self._follow(self._above), self._follow(self._below)
        self._new_above = self._own_end() or self._new_above
        low, high = (locator.aligned[row] for row in locator.around(self._above + 1, self._below))
        low = low if self._new_above is None else self._new_above
        high = high if self._new_below is None else self._new_below
        is_near = low < high <= low + _WIDEST + change.old.end - change.old.start
        self._rows = range(low + 1, high if is_near else low + 1)
        self._is_closed = is_near and None not in (self._new_above, self._new_below)
        # The gap ends as the block above it does, so the two neighbours seem to stand together still.
        last, closer = self._target.filled(self._rows.stop - 1, _UP), self._base.keys[self._above]
        self._is_widened = self._is_closed and last > low and self._target.keys[last] == closer and not weight(closer)

    def _follow(self, row: int) -> int | None:
        match = self._locator.find(Block(self._base, row, row + 1, row))
        return match.copy.start if match else None

    def _own_end(self) -> int | None:
        """All blocks end alike, so a closing line above is followed by way of the line that opens its block."""
        base, target = self._base, self._target
        found = self._new_above or self._locator.aligned[self._above]
        if found == LOST or not base.keys[self._above].startswith(("}", ")", "]")):
            return None
        opener, other = self._locator.aligned[base.parents[self._above]], target.parents[found]
        if 0 < opener == other:
            return found
        if not 0 < opener < other or target.parents[opener] != target.parents[other]:
            return None
        ends = (row for row in range(other, max(opener, other - _WIDEST), -1) if target.parents[row] == opener)
        end = next(ends, None)
        return end if end and target.keys[end] == base.keys[self._above] else None

    def is_contested(self) -> bool:
        """Tell whether an insertion's neighbours only seem to stand together, or upstream made its own version."""
        new = self._change.new
        is_crowded = self._is_widened and new.entry_names is None
        return is_crowded or self.has_own_version() or self._has_it_all()

    def keeps_removed_line(self) -> bool:
        """Tell whether a line that the patch removes outright seems to live on here, edited."""
        old, new = self._change
        keys = (self._target.keys[row] for row in self._rows)
        fresh = [key for key in keys if key not in self._base.where and key not in new.file.where]
        edited = (key for key in old.keys if weight(key) >= DISTINCTIVE and any(_similar(key, it) for it in fresh))
        return any(not any(_similar(key, ours) for ours in new.keys) for key in edited)

    def _has_it_all(self) -> bool:
        """Tell whether upstream's lines here are the patched ones, with nothing but additions."""
        (old, new), target, rows = self._change, self._target, self._rows
        if not any(weight(key) >= DISTINCTIVE and key not in self._base.where for key in new.keys):
            return False
        ours, theirs = (
            [line for line in lines if line.strip()] for lines in (new.lines, target.lines[rows.start : rows.stop])
        )
        # Without both neighbours, the gap may span unrelated code.
        if not (_within(ours, theirs) if self._is_closed else "".join(["\n", *ours]) in "".join(["\n", *theirs])):
            return False
        removed = set(old.keys).difference(new.keys, [""])
        additions = {line.strip() for line in theirs}.difference(new.keys)
        is_gone = all(
            len(target.where.get(key, [])) < len(self._base.where[key]) for key in removed if weight(key) >= DISTINCTIVE
        )
        return is_gone and len(removed) <= _WIDEST and not any(_similar(a, b) for a in removed for b in additions)

    def finish(self) -> Placement | None:
        """Complete the change, if upstream made all of it or a part of it and nothing else."""
        if self._has_it_all():
            return already_there(self._target, self._rows.start, self._rows.start)
        if not self._is_closed:
            return None
        (before, after), rows = self._change, self._rows
        lead, trail = before.start - self._above - 1, self._below - before.end
        old, new = (block.file.lines[block.start - lead : block.end + trail] for block in (before, after))
        now = self._target.lines[rows.start : rows.stop]
        old_code, new_code, code = ([line for line in lines if line.strip()] for lines in (old, new, now))
        if not new_code:
            # Lines that upstream moved within the file are not deleted.
            missing = {line.strip() for line in set(old_code) - set(code) if weight(line) >= DISTINCTIVE}
            if any(len(self._target.where.get(key, [])) >= len(self._base.where[key]) for key in missing):
                return None
            is_whole, is_part = now == new or (bool(old_code) and not code), bool(code) and _within(code, old)
        elif not old_code:
            is_whole = code == new_code or (_within(new_code, now) and any(map(weight, after.keys)))
            is_part = any(weight(line.strip()) for line in code) and _within(code, new)
            is_part = is_part and not self._is_elsewhere_in_function(present=code)
        else:
            is_whole = code == new_code != old_code
            is_part = len(old) == len(new) == len(now) and now != old
            is_part = is_part and all(line in pair for line, *pair in zip(now, old, new, strict=True))
        if is_whole:
            return already_there(self._target, rows.start, rows.start)
        return Placement(self._target, Edit(rows.start, rows.stop, new), PARTLY_THERE) if is_part else None

    def has_own_version(self) -> bool:
        """Tell whether upstream's lines here look like its own version of an insertion."""
        new = self._change.new
        if new.entry_names:
            return False  # for entries, the check for names that are defined twice is exact
        ours = {key for key in new.keys if weight(key) >= DISTINCTIVE}
        theirs = (self._target.keys[row] for row in self._rows)
        return any(key in ours and len(self._target.where[key]) > len(self._base.where.get(key, [])) for key in theirs)

    def insert(self) -> Placement | None:
        """Place an insertion by one of its neighbours, if its order among upstream's lines is not a guess."""
        new, target, gap = self._change.new, self._target, self._change.old.start
        names = new.entry_names
        if names is None and self._is_elsewhere_in_function():
            return None
        sides = [(self._above, self._new_above, _DOWN), (self._below, self._new_below, _UP)]
        if gap - self._above > self._below - gap + 1:
            sides.reverse()  # a blank line parts the insertion from the line above
        for row, new_row, step in sides:
            if new_row is None:
                continue
            at = new_row + gap - row
            if not 0 < at < len(target.keys) or any(target.keys[min(at, new_row + 1) : max(at, new_row)]):
                continue
            if self._is_in_order(row, at, step) if names is None else self._is_between_entries(at):
                return reindented(self._change, target, at, at, [(row, new_row)], NEARBY)
        return None

    def _is_elsewhere_in_function(self, present: Iterable[str] = ()) -> bool:
        """Tell whether upstream brought several of the inserted lines into this function, at another place."""
        new = self._change.new
        scope = new.file.scopes[new.lead]
        theirs = self._target.bodies.get(scope, set()).intersection(new.keys) - self._base.bodies.get(scope, set())
        theirs -= {line.strip() for line in present}
        return bool(scope) and sum(weight(key) >= DISTINCTIVE for key in theirs) > 1

    def join(self) -> Placement | None:
        """Put named members into their class or object, if upstream has neither of the members around them."""
        new, base, target = self._change.new, self._base, self._target
        if not self._change.is_insertion or self._new_above or self._new_below:
            return None
        parent = new.file.parents[new.lead]
        if not parent or not new.entry_names:
            return None
        header = new.file.keys[parent]
        if weight(header) < DISTINCTIVE or any(len(file.where.get(header, [])) != 1 for file in (base, target)):
            return None
        (owner,), (successor,) = base.where[header], target.where[header]
        above, below = (self._locator.aligned[row] for row in self._locator.around(*self._change.old[1:3]))
        members = (target.keys[row] for row in range(successor, below) if target.parents[row] == successor)
        if any(member.startswith("...") for member in members):
            return None
        for at in range(above + 1, min(below, above + _WIDEST) + 1):
            if target.keys[at] and target.parents[at] == successor and self._is_between_entries(at):
                return reindented(self._change, target, at, at, [(owner, successor)], NEARBY)
        return None

    def _is_in_order(self, row: int, at: int, step: int) -> bool:
        """Statements keep their order if upstream put no new ones into the same gap of the same paragraph."""
        new, gap, aligned = self._change.new, self._change.old.start, self._locator.aligned
        if (aligned[gap - 1], aligned[gap]) == (at - 1, at) and not self._is_widened:
            return True
        beyond = at if step == _DOWN else at - 1
        is_attached = row == (gap - 1 if step == _DOWN else gap) and new.keys[0] and new.keys[-1]
        if is_attached and not self._base.keys[beyond - at + gap] and not self._target.keys[beyond]:
            return True
        other, new_other = (self._below, self._new_below) if step == _DOWN else (self._above, self._new_above)
        return new_other is None and self._continues(other, self._target.filled(beyond, step), step)

    def _continues(self, row: int, new_row: int, step: int) -> bool:
        """Tell whether upstream edited a line in place, or only deleted it."""
        keys, key = self._base.keys, self._target.keys[new_row]
        if _similar(keys[row], key) and key not in self._base.where:
            return step == _DOWN or key[-1] == keys[row][-1]
        further = (row + step * distance for distance in range(1, _MOST_DELETED))
        return weight(key) > 0 and any(0 <= at < len(keys) and keys[at] == key for at in further)

    def _is_between_entries(self, at: int) -> bool:
        """An entry may go anywhere among its like, but not past a spread, nor between a comment and its subject."""
        target, new = self._target, self._change.new
        if any(target.keys[row].startswith("...") for row in self._rows):
            return False
        if target.is_comment(at - 1) and not new.file.is_comment(new.start - 1):
            return False
        return target.syntax is not None and target.syntax.is_between_entries(at)


def _similar(one: str, other: str) -> bool:
    """Tell whether one line may be an edit of another."""
    ours, theirs = set(re.findall(r"\w+", one)), set(re.findall(r"\w+", other))
    return 4 * len(ours & theirs) >= len(ours) + len(theirs) > 0


def _within(part: list[str], whole: list[str]) -> bool:
    remaining = iter(whole)
    return all(line in remaining for line in part)
