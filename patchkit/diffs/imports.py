"""Merge imports name by name, for when the patch and upstream both changed the same statement."""

import re
from collections import defaultdict
from typing import NamedTuple

from patchkit.diffs.entries import is_import
from patchkit.diffs.lines import Edit, ending_of
from patchkit.diffs.outline import Outline
from patchkit.diffs.script import imported_names

_NAMED = re.compile(r"import (type )?\{([\w$\s,]*)\} from (\"[^\"]+\"|'[^']+');")
_LINE_WIDTH = 120  # where upstream's formatter wraps


class _Item(NamedTuple):
    module: str  # empty for a statement that is not a plain list of names
    text: str  # "x", "type X", "x as y", or that whole statement

    @property
    def names(self) -> list[str]:
        return self.text.split()[-1:] if self.module else imported_names(self.text)


class _Statement(NamedTuple):
    start: int
    end: int
    items: list[_Item]


def _statements(file: Outline) -> list[_Statement]:
    statements = []
    for start in range(1, len(file.lines) - 1):
        if not file.parents[start] and is_import(file, start):
            end = start + 1
            while file.parents[end] >= start and is_import(file, start + 1):
                end += 1
            text = "".join(file.lines[start:end]).strip()
            items = [_Item("", text)]
            if named := _NAMED.fullmatch(text):
                parts = (" ".join(part.split()) for part in named[2].split(","))
                items = [_Item(named[3], (named[1] or "") + part) for part in parts if part]
            statements.append(_Statement(start, end, items))
    return statements


def merge_imports(base: Outline, patched: Outline, target: Outline) -> list[Edit] | None:
    """Return the edits that add and remove in the target what the patch adds and removes, or None if they disagree."""
    statements = _statements(target)
    old, new = ({item: None for each in _statements(file) for item in each.items} for file in (base, patched))
    theirs = {item for each in statements for item in each.items}
    removed = old.keys() - new.keys()
    added = [item for item in new if item not in old and item not in theirs]
    changed_upstream = {name for item in theirs - old.keys() - new.keys() for name in item.names}
    # A statement without names is there for its effect, so its place matters.
    if not statements or any(
        not item.names or changed_upstream.intersection(item.names) for item in (*removed, *added)
    ):
        return None
    additions = defaultdict(list)
    for item in added:
        additions[item.module].append(item)
    ending = ending_of(target.lines[statements[0].start])
    edits = []
    for start, end, items in statements:
        kept = [item for item in items if item not in removed]
        if items and items[0].module:
            kept += additions.pop(items[0].module, [])
        if kept != items:
            edits.append(Edit(start, end, _written(kept, ending)))
    groups = [*([item] for item in additions.pop("", [])), *additions.values()]
    if lines := [line for items in groups for line in _written(items, ending)]:
        edits.append(Edit(statements[-1].end, statements[-1].end, lines))
    return edits


def _written(items: list[_Item], ending: str) -> list[str]:
    if not items or not items[0].module:
        return [line + ending for item in items for line in item.text.splitlines()]
    names = sorted((item.text for item in items), key=lambda text: text.removeprefix("type ").lower())
    start, end = "import {", f"}} from {items[0].module};"
    if all(name.startswith("type ") for name in names):
        start, names = "import type {", [name.removeprefix("type ") for name in names]
    line = f"{start} {', '.join(names)} {end}"
    lines = [line] if len(line) <= _LINE_WIDTH else [start, *(f"\t{name}," for name in names), end]
    return [line + ending for line in lines]
