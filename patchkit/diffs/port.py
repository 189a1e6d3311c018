"""Carry changes from the release that they were made on to another."""

from typing import NamedTuple

from patchkit.diffs.parse import parse_diff
from patchkit.diffs.place import apply_diff, is_present
from patchkit.diffs.write import write_diff
from patchkit.errors import Conflict
from patchkit.tree import Changes, Tree


class Ported(NamedTuple):
    changes: Changes  # on the target; empty if upstream has it all
    notes: list[str]
    moved: dict[str, set[str]]  # base path -> the target paths that its hunks went to


def port_changes(changes: Changes, base: Tree, target: Tree) -> Ported:
    if not (raw := write_diff(base, changes)):
        return Ported({}, [], {})
    diff = parse_diff(raw, base)
    return Ported({} if is_present(diff, target) else apply_diff(diff, target), [], {path: {path} for path in changes})


def port_with_markers(changes: Changes, base: Tree, target: Tree) -> tuple[Changes, list[str]]:
    try:
        return port_changes(changes, base, target).changes, []
    except Conflict:
        return changes, list(changes)
