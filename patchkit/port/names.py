"""Lines can merge cleanly and still break. Each name must mean in the merge what it meant to the side that wrote it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from patchkit.port.outline import Outline
from patchkit.port.syntax import ancestors, defined_names, falls_through, rows_of, text

if TYPE_CHECKING:
    from tree_sitter import Node

_IDENTIFIERS = {
    "identifier",
    "type_identifier",
    "shorthand_property_identifier",
    "shorthand_property_identifier_pattern",
}
_IDENTIFIERS |= {"private_property_identifier"}
_BLOCKS = {"program", "statement_block", "switch_body", "for_statement", "for_in_statement", "catch_clause"}
_BLOCKS |= {"arrow_function", "function_expression", "class", "index_signature", "conditional_type", "class_body"}
_PATTERNS = {"object_pattern", "array_pattern", "rest_pattern", "pair_pattern"}
_ASSIGNMENTS = {"assignment_expression", "augmented_assignment_expression", "update_expression", "for_in_statement"}


class Flaw(NamedTuple):
    word: str  # the changes that hold it are to blame
    reason: str


class Declaration(NamedTuple):
    line: str  # empty at the top of a file, where a declaration may turn into an import
    kind: str  # "import", "const" or another


class Use(NamedTuple):
    node: Node
    is_assigned: bool
    declarations: list[Declaration]  # those in reach, innermost first

    @property
    def needs_value(self) -> bool:
        holder = self.node.parent or self.node
        is_in_type = holder.type in ("type_query", "nested_type_identifier", "export_specifier")
        return self.node.type != "type_identifier" and not is_in_type

    @property
    def assigns_constant(self) -> bool:
        return self.is_assigned and any(it.kind in ("const", "import") for it in self.declarations[:1])


def _role(node: Node) -> str:
    """Return "use", "assignment", the kind of declaration, or nothing for a name in another module."""
    holder = node.parent or node
    while holder.parent and (
        holder.type in _PATTERNS or (holder.type.endswith("assignment_pattern") and holder.children[0] == node)
    ):
        node, holder = holder, holder.parent
    outer = holder.parent or holder
    if holder.type in ("import_clause", "namespace_import", "import_specifier"):
        return "" if holder.child_by_field_name("alias") not in (None, node) else "import"
    if holder.type in ("export_specifier", "namespace_export", "nested_type_identifier"):
        is_foreign = holder.type == "namespace_export" or (outer.parent or outer).child_by_field_name("source")
        return "use" if holder.named_children[0] == node and not is_foreign else ""
    keyword = text(holder.child_by_field_name("kind") or outer.child_by_field_name("kind"))
    if holder.type in _ASSIGNMENTS and node in map(holder.child_by_field_name, ("left", "argument")):
        return "const" if holder.children[0].type == "using" else (holder.type[0] == "f" and keyword) or "assignment"
    is_named = node in map(holder.child_by_field_name, ("name", "pattern", "parameter")) or holder.type == "infer_type"
    if not is_named or holder.type == "generic_type" or holder.type.startswith("jsx"):
        return "use"
    return keyword if keyword and holder.type == "variable_declarator" else holder.type


def _scope(declared: Node) -> Node:
    outer = ancestors(declared)
    holder = next(it for it in outer if it.type in _BLOCKS or it.type.endswith("_parameters") or not it.parent)
    return holder if holder.type in _BLOCKS else next(outer, holder)


@lru_cache(maxsize=256)
def _uses(file: Outline, name: str) -> list[Use]:
    uses, reach = [], {}
    for node in file.syntax.words(name) if file.syntax else ():
        if node.type not in _IDENTIFIERS or not (role := _role(node)):
            continue
        if role in ("use", "assignment"):
            uses.append(Use(node, role == "assignment", []))
        else:
            scope = _scope(node)
            reach[scope.byte_range] = Declaration(file.keys[rows_of(node).start] if scope.parent else "", role)
    for (start, end), declaration in sorted(reach.items(), key=lambda item: item[0][1] - item[0][0]):
        for use in uses:
            if start <= use.node.start_byte < end:
                use.declarations.append(declaration)
    return uses


def outer_uses(file: Outline, name: str, or_top_level: bool = False) -> list[Use]:
    """Return the uses of a name that only an import can serve."""
    uses = _uses(file, name)
    return [
        use for use in uses if all(it.kind == "import" or (or_top_level and not it.line) for it in use.declarations)
    ]


def names_in(file: Outline, start: int, end: int) -> set[str]:
    tokens = file.syntax.tokens(start, end) if file.syntax else []
    return {text(token) for token in tokens if token.type in _IDENTIFIERS}


def changed_meanings(names: Iterable[str], merged: Outline, sides: list[Outline]) -> Iterator[Flaw]:
    """Hold each use of some names against the same line in the files that were merged."""
    for name in sorted(names):
        originals: dict[str, list[Use]] = {}
        for side in sides:
            for use in _uses(side, name):
                originals.setdefault(side.keys[rows_of(use.node).start], []).append(use)
        for use in _uses(merged, name):
            problems = (_problem(use, it) for it in originals.get(merged.keys[rows_of(use.node).start], []))
            if (problem := next(problems, None)) and all(problems):
                yield Flaw(name, f"`{name}` {problem}")
                break


def _problem(use: Use, original: Use) -> str | None:
    now, was = ([it.line for it in each.declarations] for each in (use, original))
    if was and not now:
        return "would be undefined"
    if was and was[0] != now[0] and (now[0] in was[1:] or was[0] in now[1:]):
        return "would mean another variable of that name"
    is_forbidden = use.assigns_constant and not original.assigns_constant
    return "would be a constant that is assigned to" if is_forbidden else None


def repeated_names(added: set[str], merged: Outline, sides: list[Outline]) -> Iterator[Flaw]:
    """Find the names that are defined twice at the top of a file, or in a list that the patch adds a line to."""
    repeats = _repeats(merged, added)
    known = [_repeats(side, added) for side in sides] if repeats else []
    for name, count in repeats.items():
        if all(count > side[name] for side in known):
            yield Flaw(name.split()[-1], f"`{name}` would be defined twice")


def _repeats(file: Outline, keys: set[str]) -> Counter[str]:
    repeats: Counter[str] = Counter()
    if syntax := file.syntax:
        entries = (syntax.entry_at(row) for key in keys - {""} for row in file.where.get(key, []))
        for holder in {syntax.root, *(entry.parent for entry in entries if entry and entry.parent)}:
            counts = Counter(name for entry in holder.named_children for name in defined_names(entry))
            repeats |= {name: count for name, count in counts.items() if count > 1}
    return repeats


def regrouped_case(patched: Outline, row: int, merged: Outline, merged_row: int) -> str | None:
    """Return a `case` that both files have, and that shares the code at a row in only one of them."""
    for ours, theirs in zip(_cases_around(patched, row), _cases_around(merged, merged_row), strict=False):
        was, now = _sharing(ours), _sharing(theirs)
        differing = was ^ now if was & now else set()
        for case in (ours, theirs) if differing else ():
            differing &= {name for it in (case.parent or case).named_children for name in defined_names(it)}
        if differing:
            return min(differing)
    return None


def _cases_around(file: Outline, row: int) -> list[Node]:
    first = file.syntax.tokens(row, row + 1)[:1] if file.syntax and b"switch" in file.data else []
    return [node for token in first for node in ancestors(token) if node.type in ("switch_case", "switch_default")]


def _sharing(case: Node) -> set[str]:
    """Return the labels that run the same code as a case, because one falls through to the next."""
    group: list[Node] = []
    for other in (case.parent or case).named_children:
        if other.type != "comment":
            group.append(other)
            if not falls_through(other):
                if case in group:
                    break
                group = []
    return {name for it in group for name in defined_names(it)}
