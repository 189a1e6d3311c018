"""Merge imports name by name, for when the patch and upstream both changed the same statement."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from patchkit.diffs.lines import Edit, ending_of
from patchkit.port.entries import is_import
from patchkit.port.outline import Outline
from patchkit.port.script import declared_names, imported_names, used_names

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
        if file.lines[start].startswith("import ") and not file.parents[start] and is_import(file, start):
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
    return _edited(target, statements, lambda _, item: item in removed, added)


def mend_imports(base: Outline, patched: Outline, target: Outline, merged: Outline) -> list[Edit]:
    """Return the edits that fit the imports of a merged file to its code, where each side alone had them right."""
    if not (statements := _statements(merged)):
        return []
    old, new, theirs = ([item for each in _statements(file) for item in each.items] for file in (base, patched, target))
    if set(old) == set(new) and set(old) <= set(theirs):
        return []
    present = Counter(item for each in statements for item in each.items)
    added = {item for item in set(new).difference(old) if item.module}
    # Upstream imports the name too, in a statement of its own.
    twice = {item for item in added.intersection(theirs) if present[item] == 2}
    # The code that the patch wrote for the name did not have to be added here.
    idle_names = _used(patched) - _used(merged) if added.difference(theirs) else set()
    idle = {item for item in added.difference(theirs) if idle_names.issuperset(item.names)}
    # One side stopped importing a type, and the other began to use it. Types are erased, so this runs nothing.
    lost = [item for item in old if item.text.startswith("type ") and item not in present]
    lost = [item for item in lost if (item in new) != (item in theirs)]
    undefined = _undeclared(merged) - _undeclared(patched) - _undeclared(target) if lost else set()
    upstreams = {tuple(each.items) for each in _statements(target)}
    own = {each.start for each in statements if tuple(each.items) not in upstreams}
    restored = [item for item in lost if undefined.issuperset(item.names)]
    owned = Counter(item for each in statements if each.start in own for item in each.items)
    surplus = idle | {item for item in twice if owned[item] == 1}
    return _edited(merged, statements, lambda start, item: start in own and item in surplus, restored)


def type_imports(file: Outline) -> set[str]:
    """Return the names that are imported as types alone, and so do not exist when the code runs."""
    items = (item for each in _statements(file) for item in each.items)
    return {item.names[0] for item in items if item.text.startswith("type ")}


def _used(file: Outline) -> set[str]:
    return used_names("\n".join(code for at, code in enumerate(file.code) if not is_import(file, at)))


def _undeclared(file: Outline) -> set[str]:
    return _used(file) - declared_names("\n".join(file.code))


def _edited(
    target: Outline, statements: list[_Statement], is_removed: Callable[[int, _Item], bool], added: list[_Item]
) -> list[Edit]:
    additions = defaultdict(list)
    for item in added:
        additions[item.module].append(item)
    ending = ending_of(target.lines[statements[0].start])
    edits = []
    for start, end, items in statements:
        kept = [item for item in items if not is_removed(start, item)]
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
