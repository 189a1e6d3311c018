"""What becomes of one change in the target: it has a place, upstream has it already, or it is a conflict."""

from functools import cached_property

from patchkit.port.comments import code_of, is_cosmetic, with_comments
from patchkit.port.gaps import Gap
from patchkit.port.imports import is_import
from patchkit.port.locate import Block, Locator, Match
from patchkit.port.moves import Moves
from patchkit.port.outline import Outline
from patchkit.port.placement import COSMETIC, NEARBY, UNWRITTEN, Change, Placement, already_there, reindented


class Placer:
    """Places the changes of one file. `target` is that file in the target; it is empty if there is none."""

    def __init__(self, base: Outline, patched: Outline, target: Outline, moves: Moves) -> None:
        self.base, self.patched, self.target, self.moves = base, patched, target, moves
        self._from_base = Locator(base, target)
        self._from_patched = Locator(patched, target, earlier=[base])

    def place(self, change: Change) -> Placement | None:
        # No lines, or only blank ones, are found by the lines around them.
        old = change.old if any(change.old.keys) else _with_neighbours(change.old)
        # Lines that the patch moves, and that have left their place upstream too, must not be chased and deleted.
        if self.moves.is_moved_by_patch(change.old) and (deleted := self.already_deleted(change)):
            return deleted
        before = self._from_base.find(old)
        after = self._from_patched.find(change.new) if any(change.new.keys) else None
        if after and self._is_already_there(change, before, after):
            return already_there(self.target, after.copy.start, after.copy.end)
        if before and not (change.is_insertion and Gap(change, self._from_base).is_contested()):
            return _placed(change, old, before)
        gap = Gap(change, self._from_base)
        if not any(change.old.keys):
            if (placement := gap.finish()) or gap.has_own_version():
                return placement
            if change.is_insertion and (placement := gap.insert()):
                return placement
        # Imports that turn up in another file were written anew there.
        if not is_import(self.base, old.lead) and (moved := self.moves.follow(old, self.target)):
            return _placed(change, old, moved)
        return gap.finish() or gap.join()

    def place_code_alone(self, change: Change) -> Placement | None:
        """Place a change that does not fit as it is, if only comments or line breaks stand in its way."""
        if not (code := code_of(change)):
            return None
        if is_cosmetic(change):
            return Placement(self.target, UNWRITTEN, COSMETIC)
        placement = self._without_comments.place(code)
        return placement and with_comments(change, code, placement)

    @cached_property
    def _without_comments(self) -> "Placer":
        base, patched, target = (file.without_comments for file in (self.base, self.patched, self.target))
        return Placer(base, patched, target, self.moves)

    def already_deleted(self, change: Change) -> Placement | None:
        """Tell whether the lines of a deletion are missing between their neighbours, wherever else they may be."""
        if any(change.new.keys) or not any(change.old.keys):
            return None
        match = self._from_patched.find(_with_neighbours(change.new))
        return match and already_there(self.target, match.copy.start, match.copy.start)

    def _is_already_there(self, change: Change, before: Match | None, after: Match) -> bool:
        new = change.new
        if new.keys == change.old.keys:
            return False
        is_entry = change.is_insertion and after.same_blocks and new.entry_names
        # The same entry in the same file, class or list is the same thing, wherever it stands.
        if is_entry and not (before and self.patched.blocks(new.lead)):
            return True
        if before:
            return min(after.above, after.below) > 0 and after.rank > before.rank
        return after.above + after.below > 0 and not Gap(change, self._from_base).keeps_removed_line()


def _with_neighbours(gap: Block) -> Block:
    below = gap.file.filled(gap.end, 1)
    return Block(gap.file, gap.file.filled(gap.start - 1, -1), below + 1, below)


def _placed(change: Change, old: Block, match: Match) -> Placement | None:
    file, shift = match.copy.file, match.copy.start - old.start
    start, end = change.old.start + shift, change.old.end + shift
    if not change.is_insertion and file.lines[start:end] == change.new.lines:
        return already_there(file, start, end)
    note = NEARBY if old is change.old and not min(match.above, match.below) else ""
    return reindented(change, file, start, end, [(row, row + shift) for row in range(old.start, old.end)], note)
