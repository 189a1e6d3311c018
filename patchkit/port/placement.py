"""One change of a patch, and the edit that it becomes in the target."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from patchkit.diffs.align import edits_between, matching_lines
from patchkit.diffs.lines import Edit, ending_of, indent_of, with_ending
from patchkit.port.locate import Block
from patchkit.port.outline import Outline
from patchkit.port.syntax import is_script

NEARBY = "upstream changed nearby lines"
REINDENTED = "upstream re-indented the code"
IMPORTS = "the imports were merged with upstream's"
COMMENT = "upstream changed a comment too, and its wording stays"
COSMETIC = "a change to comments or line breaks alone was left out, because upstream changed those lines"
ALREADY_THERE = "upstream has made this change already"
PARTLY_THERE = "upstream has made a part of this change already"

UNWRITTEN = Edit(0, 0, [])  # the edit of a change that is not made as lines


class Change(NamedTuple):
    """One run of changed lines, as it stands in the base and in the patched file."""

    old: Block
    new: Block

    @property
    def is_insertion(self) -> bool:
        return self.old.start == self.old.end

    @property
    def edit(self) -> Edit:
        return Edit(self.old.start, self.old.end, self.new.lines)

    def pieces(self) -> list["Change"]:
        """Split off each line that only has another text now, as in a translation. Such a line stands alone."""
        old, new = self
        if len(old.keys) < 2 and len(new.keys) < 2:
            return [self]
        if is_script(old.file.path) or len(old.keys) != len(new.keys):
            pairs = list(matching_lines(*([_shape(line) for line in block.lines] for block in self)))
        else:
            pairs = [(at, at) for at in range(len(old.keys))]
        cuts = sorted({(0, 0), (len(old.keys), len(new.keys)), *pairs, *((i + 1, j + 1) for i, j in pairs)})
        return [
            Change(Block.of(old.file, old.start + i, old.start + k), Block.of(new.file, new.start + j, new.start + m))
            for (i, j), (k, m) in pairwise(cuts)
        ]


def _shape(line: str) -> str:
    """Return what a line with a quoted text keeps when that text changes: its start and its end."""
    start = re.match(r"\s*[\w$.#]*(?=.*([\"'`]).*\1)", line)
    return f"{start[0]}\0{line.rstrip()[-1]}" if start and not line.lstrip().startswith(("/", "*")) else line


def changes_between(base: Outline, patched: Outline) -> Iterator[Change]:
    shift = 1
    for start, end, lines in edits_between(base.lines[1:-1], patched.lines[1:-1]):
        yield Change(Block.of(base, start + 1, end + 1), Block.of(patched, start + shift, start + shift + len(lines)))
        shift += len(lines) - (end - start)


class Placement(NamedTuple):
    file: Outline
    edit: Edit
    note: str = ""


def reindented(
    change: Change, file: Outline, start: int, end: int, pairs: list[tuple[int, int]], note: str
) -> Placement | None:
    """Give the new lines the indentation and endings that upstream gave the base's lines in `pairs`."""
    base, patched, lines = change.old.file, change.new.file, change.new.lines
    pairs = [(i, j) for i, j in pairs if 0 < i < len(base.lines) - 1]
    if any(ending_of(base.lines[i]) != ending_of(file.lines[j]) for i, j in pairs[:1]):
        lines = [with_ending(line, ending_of(file.lines[pairs[0][1]])) for line in lines]
    pairs = [(i, j) for i, j in pairs if base.keys[i] and not base.is_in_template(i)]
    indents = [(indent_of(base.lines[i]), indent_of(file.lines[j])) for i, j in pairs]
    if not any(change.new.keys) or all(old == new for old, new in indents):
        return Placement(file, Edit(start, end, lines), note)
    old, new = min(indents, key=lambda pair: len(pair[0]))
    if any(new + was.removeprefix(old) != now for was, now in indents):
        return None  # upstream did more than shift the block
    if is_script(patched.path) and not patched.syntax:
        return None  # there is no telling which lines are inside a template literal
    while old and new and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    for at, row in enumerate(range(change.new.start, change.new.end)):
        # Indentation inside a template literal is part of its value.
        if patched.keys[row] and not patched.is_in_template(row):
            if not lines[at].startswith(old):
                return None
            lines[at] = new + lines[at].removeprefix(old)
    return Placement(file, Edit(start, end, lines), note if note == COMMENT else REINDENTED)


def already_there(file: Outline, start: int, end: int) -> Placement:
    """Upstream has made the change, and these lines are its result."""
    return Placement(file, Edit(start, end, file.lines[start:end]), ALREADY_THERE)
