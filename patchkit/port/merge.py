"""Merge the changes of one patched file into the target."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from patchkit.diffs.align import edits_between
from patchkit.diffs.lines import Edit, excerpt
from patchkit.diffs.write import tagged_lines
from patchkit.port.carry import Carrier
from patchkit.port.entries import is_import
from patchkit.port.imports import merge_imports
from patchkit.port.landing import BESIDE, BY_NAME, TAKEN, Change, Landing, taken
from patchkit.port.locate import Block
from patchkit.port.outline import Outline, weight
from patchkit.port.script import is_script, open_brackets

_CONTEXT = 3


class Clash(NamedTuple):
    """Lines of the home file that stand where the patch wants others."""

    edit: Edit
    message: str


def markers(theirs: list[str], ours: list[str], reason: str = "") -> list[str]:
    return ["<<<<<<< upstream\n", *theirs, "=======\n", *ours, f">>>>>>> patch{reason and ': '}{reason}\n"]


def merge_file(carrier: Carrier) -> tuple[list[Landing], list[Clash]]:
    changes = list(_changes(carrier.base, carrier.patched))
    if carrier.home.lines == carrier.base.lines:
        return [Landing(carrier.home, change.edit) for change in changes], []
    if carrier.home.lines == carrier.patched.lines:
        return [taken(carrier.home, change.new.start, change.new.end) for change in changes], []
    landings = [carrier.carry(change) for change in changes]
    if any(landing and landing.how == TAKEN for landing in landings):
        # Upstream has this patch's work, so lines that it merely took elsewhere are its answer to a deletion.
        landings = [
            landing if landing and not landing.how else carrier.hole(change) or landing
            for change, landing in zip(changes, landings, strict=True)
        ]
    _part_overlaps(carrier.home, changes, landings)
    changes, landings, imports = _merge_imports(carrier, changes, landings)
    for group in _entangled(changes, landings):
        landings[group] = [None] * len(landings[group])
    clashes = _clashes(carrier, changes, landings)
    return [*imports, *(landing for landing in landings if landing)], clashes


def _part_overlaps(home: Outline, changes: list[Change], landings: list[Landing | None]) -> None:
    placed = sorted((one.edit[:2], one.how == TAKEN, at) for at, one in enumerate(landings) if one and one.file is home)
    for (one, is_taken, first), (other, is_also_taken, second) in pairwise(placed):
        if other[0] >= one[1] or (is_taken and is_also_taken):
            continue
        writer = second if is_taken else first
        if is_taken != is_also_taken and not changes[writer].new.keys:
            # The patch moves these lines, and they already stand where it puts them.
            landings[writer] = taken(home, one[0], one[0])
        else:
            landings[first] = landings[second] = None


def _merge_imports(
    carrier: Carrier, changes: list[Change], landings: list[Landing | None]
) -> tuple[list[Change], list[Landing | None], list[Landing]]:
    """If a change to the imports did not land, merge all of them by name. Return the other changes, and that merge."""
    flags = [
        [is_import(b.file, at) for b in change for at in range(b.start, b.end) if b.file.keys[at]] for change in changes
    ]
    is_needed = any(any(row) and not landing for row, landing in zip(flags, landings, strict=True))
    if not is_needed or any(any(row) != all(row) for row in flags if row):
        return changes, landings, []
    if (edits := merge_imports(carrier.base, carrier.patched, carrier.home)) is None:
        return changes, landings, []
    rest = [at for at, row in enumerate(flags) if not any(row)]
    merged = [Landing(carrier.home, edit, BY_NAME) for edit in edits] or [taken(carrier.home, 1, 1)]
    return [changes[at] for at in rest], [landings[at] for at in rest], merged


def _changes(base: Outline, patched: Outline) -> Iterator[Change]:
    shift = 1
    for start, end, lines in edits_between(base.lines[1:-1], patched.lines[1:-1]):
        old = Block(base, start + 1, end + 1, start + 1)
        new = Block(patched, start + shift, start + shift + len(lines), start + shift)
        shift += len(lines) - (end - start)
        yield Change(*(b._replace(lead=min(b.file.filled(b.start, 1), max(b.start, b.end - 1))) for b in (old, new)))


def _entangled(changes: list[Change], landings: list[Landing | None]) -> Iterator[slice]:
    """Yield the runs of changes that only make sense together, and that upstream has pulled apart."""
    first = depth = 0
    is_torn = False
    for at, (change, landing) in enumerate(zip(changes, landings, strict=True)):
        if depth:
            is_torn |= not _are_in_step(landings[at - 1], landing)
        else:
            first, is_torn = at, False
        if is_script(change.old.file.path):
            old, new = (open_brackets("".join(block.file.code[block.start : block.end])) for block in change)
            depth += new - old
        if is_torn and (not depth or at == len(changes) - 1):
            yield slice(first, at + 1)
        if at and _is_split(changes[at - 1], change, landings[at - 1], landing):
            yield slice(at - 1, at + 1)


def _are_in_step(first: Landing | None, second: Landing | None) -> bool:
    """A bracket that one change opens, a later one must close."""
    if not first or not second or first.file.path != second.file.path:
        return False
    return first.edit.start <= second.edit.start and (first.how == TAKEN) == (second.how == TAKEN)


def _is_split(first: Change, second: Change, one: Landing | None, other: Landing | None) -> bool:
    """Changes with only braces and blank lines between them are one rewrite, which upstream must not have added to."""
    if not one or not other or first.is_insertion or second.is_insertion or BESIDE not in (one.how, other.how):
        return False
    between = first.old.file.keys[first.old.end : second.old.start]
    return (
        TAKEN not in (one.how, other.how)
        and not any(map(weight, between))
        and other.edit.start - one.edit.end != len(between)
    )


def _clashes(carrier: Carrier, changes: list[Change], landings: list[Landing | None]) -> list[Clash]:
    """Widen each change that did not land to lines that both releases have. What landed inside that is withdrawn."""
    locator = carrier.from_base
    spans: list[tuple[int, int, list[int]]] = []
    for at, change in enumerate(changes):
        above, below = locator.around(change.old.start, change.old.end)
        members = [at]
        while spans and above < spans[-1][1]:
            earlier_above, earlier_below, earlier = spans.pop()
            earlier += members
            above, below, members = min(above, earlier_above), max(below, earlier_below), earlier
        spans.append((above, below, members))
    clashes = []
    for above, below, members in spans:
        if failed := [changes[at] for at in members if landings[at] is None]:
            edits = [changes[at].edit for at in members]
            ours = [line[1:] for line in tagged_lines(carrier.base.lines, edits, above + 1, below) if line[0] != "-"]
            edit = Edit(locator.aligned[above] + 1, locator.aligned[below], ours)
            clashes.append(Clash(edit, _describe(carrier, failed[0], edit)))
            for at in members:
                if (landing := landings[at]) and landing.file is carrier.home:
                    landings[at] = None
    return clashes


def _describe(carrier: Carrier, change: Change, place: Edit) -> str:
    base, home, old = carrier.base, carrier.home, change.old
    shown = max(old.start - _CONTEXT, 1), min(old.end + _CONTEXT, len(base.lines) - 1)
    hunk = f"  The hunk:\n{excerpt(list(tagged_lines(base.lines, [change.edit], *shown)))}"
    if len(home.lines) == 2:
        return (
            f"{base.path}: the file is gone or empty, and no single new file has the code at line {old.start}\n{hunk}"
        )
    function = f" (in {'.'.join(scope)})" if (scope := base.scopes[old.lead]) else ""
    start, end = max(place.start - _CONTEXT, 1), min(place.end + _CONTEXT, len(home.lines) - 1)
    where = "" if home.path == base.path else f", in {home.path}"
    return (
        f"{base.path}: upstream changed the code that the patch edits at line {old.start}{function}\n{hunk}\n"
        f"  What stands there now{where}:\n{excerpt(home.lines[start:end], start)}"
    )
