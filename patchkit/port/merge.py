"""Find a place for each change of one patched file, and keep together the changes that need each other."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from patchkit.diffs.lines import join_lines, splice
from patchkit.port.imports import is_import
from patchkit.port.outline import Outline, weight
from patchkit.port.placement import (
    ALREADY_THERE,
    IMPORTS,
    NEARBY,
    UNWRITTEN,
    Change,
    Placement,
    already_there,
    changes_between,
)
from patchkit.port.placer import Placer

Found = dict[Change, Placement | None]
_BRACKETS = {"(": 1, "[": 1, "{": 1, "${": 1, ")": -1, "]": -1, "}": -1}


class FileMerge:
    """Each change is either in `placed` or, with the reason if there is a special one, in `failed`."""

    def __init__(self, placer: Placer) -> None:
        self.placer = placer
        self.base, self.patched, self.target = placer.base, placer.patched, placer.target
        changes = list(changes_between(self.base, self.patched))
        is_untouched = self.target.data == self.base.data
        if is_untouched:
            found: Found = {change: Placement(self.target, change.edit) for change in changes}
        elif self.target.data == self.patched.data:
            found = {change: already_there(self.target, *change.new[1:3]) for change in changes}
        else:
            found = self._place(changes)
        self.changes = list(found)
        self.placed = {change: placement for change, placement in found.items() if placement}
        self.failed = {change: "" for change, placement in found.items() if not placement}
        self.withdrawn: dict[Change, Placement] = {}
        if not is_untouched:
            self.fail(dict.fromkeys(self._split_rewrites(), ""))

    def fail(self, reasons: dict[Change, str]) -> None:
        """Withdraw some changes, and those that cannot stand without them."""
        for change, reason in reasons.items():
            self.withdrawn[change] = self.placed.pop(change)
            self.failed[change] = reason
        for group in self._bracket_groups:
            if not all(_are_in_step(*map(self.placed.get, pair)) for pair in pairwise(group)):
                self.failed |= {change: "" for change in group if self.placed.pop(change, None)}

    def base_with_placed(self) -> Outline:
        if not self.failed:
            return self.patched
        edits = (change.edit for change in self.changes if change in self.placed)
        return Outline(self.patched.path, join_lines(splice(self.base.lines, edits)[1:-1]))

    def _place(self, changes: list[Change]) -> Found:
        placer = self.placer
        if not all(file.syntax for file in (self.base, self.patched, self.target)):
            self.base.syntax = self.patched.syntax = self.target.syntax = None
        found: Found = {}
        for change in changes:
            found |= self._place_whole_or_in_pieces(change)
        if any(placement and placement.note == ALREADY_THERE for placement in found.values()):
            # Upstream has this patch's work, so lines that it merely took elsewhere are its answer to a deletion.
            unsure = (change for change, placement in found.items() if not placement or placement.note)
            found |= {change: placer.already_deleted(change) or found[change] for change in unsure}
        self._part_overlaps(found)
        imports = [change for change in found if _is_only_imports(change)]
        if self.target.data and not all(map(found.get, imports)):
            # `merge_imports` makes these by name, once the code around them is merged.
            found |= dict.fromkeys(imports, Placement(self.target, UNWRITTEN, IMPORTS))
        return found

    def _place_whole_or_in_pieces(self, change: Change) -> Found:
        if placement := self.placer.place(change):
            return {change: placement}
        placement = self.placer.place_code_alone(change)
        if placement or _is_only_imports(change) or len(pieces := change.pieces()) == 1:
            return {change: placement}
        return {piece: self.placer.place(piece) or self.placer.place_code_alone(piece) for piece in pieces}

    def _part_overlaps(self, found: Found) -> None:
        here = [(change, it) for change, it in found.items() if it and it.file is self.target]
        for (first, one), (second, other) in pairwise(sorted(here, key=lambda pair: pair[1].edit[:2])):
            writers = [change for change, it in ((first, one), (second, other)) if it.note != ALREADY_THERE]
            if other.edit.start >= one.edit.end or not writers:
                continue
            if len(writers) == 1 and not writers[0].new.keys:
                # The patch moves these lines, and they already stand where it puts them.
                found[writers[0]] = already_there(self.target, one.edit.start, one.edit.start)
            else:
                found[first] = found[second] = None

    @cached_property
    def _bracket_groups(self) -> list[list[Change]]:
        """The runs of changes in which one opens a bracket and a later one closes it."""
        groups: list[list[Change]] = []
        depth = 0
        for change in self.changes:
            if not depth:
                groups.append([])
            groups[-1].append(change)
            for sign, block in zip((-1, 1), change, strict=True):
                tokens = block.file.syntax.tokens(block.start, block.end) if block.file.syntax else []
                depth += sign * sum(_BRACKETS.get(token.type, 0) for token in tokens)
        return groups

    def _split_rewrites(self) -> Iterator[Change]:
        """Changes with only braces and blank lines between them are one rewrite, which upstream must not add to."""
        for first, second in pairwise(self.changes):
            one, other = self.placed.get(first), self.placed.get(second)
            if not one or not other or first.is_insertion or second.is_insertion:
                continue
            between, notes = self.base.keys[first.old.end : second.old.start], (one.note, other.note)
            is_rewrite = between and not any(map(weight, between)) and NEARBY in notes and ALREADY_THERE not in notes
            if is_rewrite and other.edit.start - one.edit.end != len(between):
                yield from (first, second)


def _are_in_step(first: Placement | None, second: Placement | None) -> bool:
    if not first or not second:
        return False
    if UNWRITTEN in (first.edit, second.edit):
        return True
    is_in_order = first.file.path == second.file.path and first.edit.start <= second.edit.start
    return is_in_order and (first.note == ALREADY_THERE) == (second.note == ALREADY_THERE)


def _is_only_imports(change: Change) -> bool:
    rows = [(block.file, row) for block in change for row in range(block.start, block.end) if block.file.keys[row]]
    return bool(rows) and all(is_import(file, row) for file, row in rows)
