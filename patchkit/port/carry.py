"""What becomes of one change in the target: it lands somewhere, upstream has it already, or it is a conflict."""

from patchkit.diffs.lines import Edit
from patchkit.port.entries import entry_names, is_import
from patchkit.port.gaps import Gap
from patchkit.port.landing import BESIDE, LAYOUT, Change, Landing, fitted, taken
from patchkit.port.locate import Block, Locator, Match
from patchkit.port.moves import Moves
from patchkit.port.outline import Outline
from patchkit.port.script import is_script, unwrapped


class Carrier:
    """Carries the changes of one file. `home` is that file in the target; it is empty if there is none."""

    def __init__(self, base: Outline, patched: Outline, home: Outline, moves: Moves) -> None:
        self.base, self.patched, self.home, self._moves = base, patched, home, moves
        self.from_base = Locator(base, home)
        self._from_patched = Locator(patched, home, earlier=[base])

    def carry(self, change: Change) -> Landing | None:
        # No lines, or only blank ones, are found by the lines around them.
        old = change.old if any(change.old.keys) else _with_neighbours(change.old)
        # Lines that the patch moves, and that have left their place upstream too, must not be chased and deleted.
        if self._moves.is_moved_by_patch(change.old) and (hole := self.hole(change)):
            return hole
        before = self.from_base.find(old)
        after = self._from_patched.find(change.new) if any(change.new.keys) else None
        if after and self._is_taken(change, before, after):
            return taken(self.home, after.copy.start, after.copy.end)
        if before and not (change.is_insertion and Gap(change, self.from_base).is_contested()):
            return _land(change, old, before)
        gap = Gap(change, self.from_base)
        if not any(change.old.keys):
            if (landing := gap.finish()) or gap.is_echoed():
                return landing
            if change.is_insertion and (landing := gap.insert()):
                return landing
            if not change.is_insertion and (landing := self._by_itself(change)):
                return landing
        # Imports that turn up in another file were written anew there.
        if not is_import(self.base, old.lead) and (moved := self._moves.follow(old, self.home)):
            return _land(change, old, moved)
        return gap.finish() or gap.join() or self._as_layout(change)

    def _as_layout(self, change: Change) -> Landing | None:
        """A change that only wraps lines anew has nothing to say about the code that replaced them."""
        old, new = (unwrapped(block.keys) for block in change)
        is_text = any(block.file.is_in_template(block.start) for block in change)
        if not old or old != new or is_text or not is_script(self.base.path):
            return None
        at = self.from_base.aligned[self.from_base.around(change.old.start, change.old.end)[0]] + 1
        return Landing(self.home, Edit(at, at, []), LAYOUT)

    def hole(self, change: Change) -> Landing | None:
        """Tell whether the lines of a deletion are missing between their neighbours, wherever else they may be."""
        if any(change.new.keys) or not any(change.old.keys):
            return None
        match = self._from_patched.find(_with_neighbours(change.new))
        return match and taken(self.home, match.copy.start, match.copy.start)

    def _by_itself(self, change: Change) -> Landing | None:
        """Blank lines are also known by one neighbour, if they still stand at its side."""
        match = self.from_base.find(change.old)
        return _land(change, change.old, match) if match and match.above + match.below else None

    def _is_taken(self, change: Change, before: Match | None, after: Match) -> bool:
        new = change.new
        if new.keys == change.old.keys:
            return False
        is_entry = change.is_insertion and after.same_blocks and entry_names(self.patched, new.start, new.end)
        # The same entry in the same file, class or list is the same thing, wherever it stands.
        if is_entry and not (before and self.patched.blocks(new.lead)):
            return True
        if before:
            return min(after.above, after.below) > 0 and after.rank > before.rank
        return after.above + after.below > 0 and not Gap(change, self.from_base).keeps_removed_line()


def _with_neighbours(gap: Block) -> Block:
    below = gap.file.filled(gap.end, 1)
    return Block(gap.file, gap.file.filled(gap.start - 1, -1), below + 1, below)


def _land(change: Change, old: Block, match: Match) -> Landing | None:
    file, shift = match.copy.file, match.copy.start - old.start
    start, end = change.old.start + shift, change.old.end + shift
    if not change.is_insertion and file.lines[start:end] == change.new.lines:
        return taken(file, start, end)
    rows = list(range(old.start, old.end))
    if not any(old.keys):
        rows += [old.start - 1] * bool(match.above) + [old.end] * bool(match.below)
    is_beside = old is change.old and not min(match.above, match.below)
    return fitted(change, file, start, end, [(row, row + shift) for row in rows], BESIDE if is_beside else "")
