"""One change of a patch, and the edit that it becomes in the target."""

from typing import NamedTuple

from patchkit.diffs.lines import Edit, ending_of, indent_of, with_ending
from patchkit.port.locate import Block
from patchkit.port.outline import Outline

BESIDE = "beside upstream's changes"
REINDENTED = "re-indented"
BY_NAME = "merged into upstream's imports"
LAYOUT = "left out (only line breaks, in code that upstream changed)"
TAKEN = "already upstream"
PARTLY_TAKEN = "partly upstream"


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


class Landing(NamedTuple):
    file: Outline
    edit: Edit
    how: str = ""


def taken(file: Outline, start: int, end: int) -> Landing:
    """Upstream has made the change, and these lines are its result."""
    return Landing(file, Edit(start, end, file.lines[start:end]), TAKEN)


def fitted(
    change: Change, file: Outline, start: int, end: int, pairs: list[tuple[int, int]], how: str
) -> Landing | None:
    """Give the new lines the indentation and endings that upstream gave the base's lines in `pairs`."""
    base, patched, lines = change.old.file, change.new.file, change.new.lines
    pairs = [(i, j) for i, j in pairs if 0 < i < len(base.lines) - 1]
    if any(ending_of(base.lines[i]) != ending_of(file.lines[j]) for i, j in pairs[:1]):
        lines = [with_ending(line, ending_of(file.lines[pairs[0][1]])) for line in lines]
    pairs = [(i, j) for i, j in pairs if base.keys[i] and not base.is_in_template(i)]
    indents = [(indent_of(base.lines[i]), indent_of(file.lines[j])) for i, j in pairs]
    if not any(change.new.keys) or all(old == new for old, new in indents):
        return Landing(file, Edit(start, end, lines), how)
    old, new = min(indents, key=lambda pair: len(pair[0]))
    if any(new + was.removeprefix(old) != now for was, now in indents):
        return None  # upstream did more than shift the block
    while old and new and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
    for at, row in enumerate(range(change.new.start, change.new.end)):
        # Indentation inside a template literal is part of its value.
        if patched.keys[row] and not patched.is_in_template(row):
            if not lines[at].startswith(old):
                return None
            lines[at] = new + lines[at].removeprefix(old)
    return Landing(file, Edit(start, end, lines), REINDENTED)
