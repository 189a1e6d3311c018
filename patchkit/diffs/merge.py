"""Merge the changes of one patched file into the target."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from patchkit.diffs.align import edits_between
from patchkit.diffs.carry import BESIDE, TAKEN, Carrier, Change, Landing
from patchkit.diffs.lines import Edit, excerpt
from patchkit.diffs.locate import Block
from patchkit.diffs.outline import Outline, weight
from patchkit.diffs.script import is_script, open_brackets
from patchkit.diffs.write import tagged_lines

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
        return [Landing(carrier.home, _edit(change)) for change in changes], []
    landings = [carrier.carry(change) for change in changes]
    if any(landing and landing.how == TAKEN for landing in landings):
        # Upstream has this patch's work, so lines that it merely took elsewhere are its answer to a deletion.
        landings = [
            landing if landing and not landing.how else carrier.hole(change) or landing
            for change, landing in zip(changes, landings, strict=True)
        ]
    for group in _entangled(changes, landings):
        landings[group] = [None] * len(landings[group])
    at_home = sorted(
        (landing.edit[:2], at) for at, landing in enumerate(landings) if landing and _writes(landing, carrier)
    )
    for (one, first), (other, second) in pairwise(at_home):
        if other[0] < one[1]:
            landings[first] = landings[second] = None
    clashes = _clashes(carrier, changes, landings)
    return [landing for landing in landings if landing], clashes


def _writes(landing: Landing, carrier: Carrier) -> bool:
    return landing.file is carrier.home and landing.how != TAKEN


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
            edits = [_edit(changes[at]) for at in members]
            ours = [line[1:] for line in tagged_lines(carrier.base.lines, edits, above + 1, below) if line[0] != "-"]
            edit = Edit(locator.aligned[above] + 1, locator.aligned[below], ours)
            clashes.append(Clash(edit, _describe(carrier, failed[0], edit)))
            for at in members:
                if (landing := landings[at]) and landing.file is carrier.home:
                    landings[at] = None
    return clashes


def _edit(change: Change) -> Edit:
    return Edit(change.old.start, change.old.end, change.new.file.lines[change.new.start : change.new.end])


def _describe(carrier: Carrier, change: Change, place: Edit) -> str:
    base, home, old = carrier.base, carrier.home, change.old
    shown = max(old.start - _CONTEXT, 1), min(old.end + _CONTEXT, len(base.lines) - 1)
    hunk = f"  The hunk:\n{excerpt(list(tagged_lines(base.lines, [_edit(change)], *shown)))}"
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
