"""Write all the changes that have a place in one file of the target, and find what that breaks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from patchkit.diffs.lines import Edit, join_lines, splice
from patchkit.port.imports import Source, merge_imports, other_modules
from patchkit.port.merge import FileMerge
from patchkit.port.modules import Modules
from patchkit.port.names import Flaw, changed_meanings, names_in, regrouped_case, repeated_names
from patchkit.port.outline import Outline
from patchkit.port.placement import UNWRITTEN, Change

_IMPORT_MARKS = ("import", "require", 'from "', "from '")
_LONGEST_IMPORT = 300  # lines
_UNPARSABLE = "the merged code would not parse"


class Arrival(NamedTuple):
    merge: FileMerge
    change: Change

    @property
    def edit(self) -> Edit:
        return self.merge.placed[self.change].edit


def edited(file: Outline, path: str, edits: list[Edit]) -> Outline:
    lines = splice(file.lines, edits)[1:-1]
    # A line that ended its file without a newline may no longer be the last.
    return Outline(path, join_lines([*(it if it.endswith("\n") else f"{it}\n" for it in lines[:-1]), *lines[-1:]]))


class Assembly:
    """`merged` is the target's file with the changes; `broken` holds those that must be withdrawn, with the reason."""

    def __init__(self, target: Outline, path: str, arrivals: list[Arrival]) -> None:
        self._target, self._arrivals = target, arrivals
        self._merges = list(dict.fromkeys(arrival.merge for arrival in arrivals))
        self.broken: dict[Arrival, str] = {}
        self.imports_changed = False
        self._rows: dict[Arrival, int] = {}  # where each edit starts in the merged file
        done = shift = 0
        for arrival in sorted(arrivals, key=lambda arrival: arrival.edit[:2]):
            start, end, lines = arrival.edit
            if start < done:
                self.broken[arrival] = f"two changes of the patch meet at line {start} of {target.path}"
            elif arrival.edit != UNWRITTEN:
                self._rows[arrival], done, shift = start + shift, end, shift + len(lines) - (end - start)
        self.merged = edited(target, path, [arrival.edit for arrival in self._rows])

    def finish(self, modules: Modules, with_markers: bool) -> None:
        """Merge the imports, and check the result, unless a conflict makes it incomplete."""
        by_lines, target = self.merged, self._target
        is_patched = any(it.patched.data == by_lines.data and it.base.path == target.path for it in self._merges)
        if is_patched and not any(map(_may_import, self._arrivals)):
            return
        sides = [*(merge.patched for merge in self._merges), target]
        if not all(file.syntax for file in (by_lines, *sides)):
            # Merged by lines alone. That cannot merge imports by name, and must not break what parsed.
            is_broken = all(side.syntax for side in sides)
            lost = (it for it in self._arrivals if is_broken or it.edit == UNWRITTEN)
            self.broken |= dict.fromkeys(lost, _UNPARSABLE)
            return
        is_open = with_markers and any(merge.failed for merge in self._merges)
        sources = [
            Source(it.base, it.base_with_placed(), it.target.path == target.path, is_open) for it in self._merges
        ]
        edits, flaws = merge_imports(by_lines, target, sources, modules)
        if edits:
            self.merged, self.imports_changed = edited(by_lines, by_lines.path, edits), True
        flaws += self._lost_modules(modules)
        if not is_patched and not is_open:
            flaws += self._flaws(sides)
            self._check_cases(by_lines)
        for flaw in flaws:
            self.broken |= {it: flaw.reason for it in self._to_blame(flaw.word) if it not in self.broken}

    def _lost_modules(self, modules: Modules) -> Iterator[Flaw]:
        for _, (_, new) in self._arrivals:
            for module in other_modules(new.file, new.start, new.end):
                if problem := modules.problem(module, "*", new.file.path, self.merged.path):
                    yield Flaw(module, problem)

    def _flaws(self, sides: list[Outline]) -> Iterator[Flaw]:
        errors = [len(file.parsed.errors) for file in (self.merged, *sides) if file.parsed]
        if errors[0] > sum(errors[1:]):
            yield Flaw("", _UNPARSABLE)
            return
        blocks = [block for arrival in self._arrivals for block in arrival.change]
        yield from changed_meanings({name for it in blocks for name in names_in(*it[:3])}, self.merged, sides)
        added = {key for arrival in self._arrivals for key in arrival.change.new.keys}
        yield from repeated_names(added, self.merged, sides)

    def _check_cases(self, by_lines: Outline) -> None:
        for arrival, row in self._rows.items():
            new = arrival.change.new
            ends = [(new.lead, row), (new.end - 1, row + len(arrival.edit.lines) - 1)]
            for ours, theirs in ends if any(new.keys) else [(new.start - 1, row - 1), (new.end, row)]:
                if case := regrouped_case(new.file, ours, by_lines, by_lines.filled(theirs, 1)):
                    self.broken[arrival] = f"upstream changed whether `{case}` falls through to the patched code"

    def _to_blame(self, word: str) -> list[Arrival]:
        """Blame the changes that bring a word in or take it out; failing those, all that hold it, or else all."""
        counts = {it: [_count(word, block.lines) for block in it.change] for it in self._arrivals}
        changing = [it for it, (old, new) in counts.items() if old != new]
        return changing or [it for it in counts if any(counts[it])] or self._arrivals


def _count(word: str, lines: list[str]) -> int:
    return len(re.findall(rf"(?<![\w$]){re.escape(word)}(?![\w$])", "".join(lines))) if word else 0


def _may_import(arrival: Arrival) -> bool:
    """Tell without parsing whether a change may add an import: it has such a word, or stands inside `import {`."""
    new = arrival.change.new
    above = reversed(new.file.keys[max(new.start - _LONGEST_IMPORT, 0) : new.start])
    opener = next((key for key in above if key and not key.endswith(",") and not key.startswith("/")), "")
    return any(mark in key for key in (opener, *new.keys) for mark in _IMPORT_MARKS)
