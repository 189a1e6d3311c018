"""A TypeScript file as tree-sitter reads it, asked about by rows. The first row is 1, as in an outline."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Scope = tuple[str, ...]  # the names of the classes and functions around a line

_SUFFIXES = (".ts", ".mts", ".cts", ".js", ".mjs", ".cjs", ".tsx", ".jsx")
_DEEPEST_SCOPE = 8
_SPACE = re.compile(rb"\s*")
_WRAPPERS = {"export_statement", "ambient_declaration"}
_VARIABLES = {"lexical_declaration", "variable_declaration"}
_HOISTED = {"function_declaration", "generator_function_declaration", "interface_declaration", "type_alias_declaration"}
_CONSTANTS = {"arrow_function", "number", "string", "true", "false", "null", "undefined", "regex"}
_MEMBER_LISTS = {"class_body", "interface_body", "object_type", "object", "object_pattern", "enum_body"}
_NAME_LISTS = {"named_imports", "export_clause"}
_LISTS = {"program", "statement_block", "switch_body", *_MEMBER_LISTS, *_NAME_LISTS}


def is_script(path: str) -> bool:
    return path.endswith(_SUFFIXES)


@cache
def _language(has_jsx: bool) -> Language:
    # Loaded late: a patch whose files upstream has left alone seldom needs it.
    import tree_sitter_typescript as grammar
    from tree_sitter import Language

    return Language(grammar.language_tsx() if has_jsx else grammar.language_typescript())


@lru_cache(maxsize=16)
def parse(data: bytes, has_jsx: bool) -> Syntax:
    from tree_sitter import Parser

    return Syntax(data, Parser(_language(has_jsx)).parse(data).root_node)


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="surrogateescape") if node else ""


def rows_of(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)


def defined_names(node: Node) -> list[str]:
    """Return the names that a statement, member or `case` defines in its list."""
    if node.type in _WRAPPERS | _VARIABLES | _NAME_LISTS | {"import_statement", "import_clause", "namespace_import"}:
        names = [name for child in node.named_children for name in defined_names(child)]
        return [f"export {name}" for name in names] if node.type == "export_clause" else names
    if node.type in ("switch_case", "switch_default"):
        return [f"case {text(node.child_by_field_name('value'))}"]
    name = next(filter(None, map(node.child_by_field_name, ("alias", "name", "key"))), None)
    if node.type.endswith(("identifier", "identifier_pattern")):
        name = node
    if name is None or name.type.endswith(("object_pattern", "array_pattern")):
        return []
    kinds = [child.type for child in node.children if child.type in ("static", "get", "set")]
    return [" ".join([*kinds, text(name).strip("\"'")])]


def falls_through(case: Node) -> bool:
    statements = case.children_by_field_name("body")
    while (code := [node for node in statements if node.type != "comment"]) and code[-1].type == "statement_block":
        statements = code[-1].named_children
    return not code or code[-1].type in ("expression_statement", *_VARIABLES)


def _has_free_order(entry: Node, within: str) -> bool:
    if within == "statement_block" and entry.type in _VARIABLES:
        values = (variable.child_by_field_name("value") for variable in entry.named_children)
        return all(value is None or value.type in _CONSTANTS for value in values)
    if within == "statement_block":
        return entry.type in _HOISTED
    if within == "switch_body":
        return not falls_through(entry)
    # `export * from` defines no name; `import "x"` and other nameless statements are there for their effect.
    return entry.type == "export_statement" or bool(defined_names(entry))


class Syntax:
    def __init__(self, data: bytes, root: Node) -> None:
        self.data, self.root = data, root
        self._offsets = [0, *accumulate((len(line) + 1 for line in data.split(b"\n")), initial=0)]

    @cached_property
    def errors(self) -> list[Node]:
        found, pending = [], [self.root]
        while pending:
            if (node := pending.pop()).is_error or node.is_missing:
                found.append(node)
            elif node.has_error:
                pending += node.children
        return found

    @property
    def is_readable(self) -> bool:
        """The grammar lacks a few forms, such as `export type *`. Those cost it one line, and the rest is right."""
        return all(len(rows_of(error)) == 1 for error in self.errors)

    @cached_property
    def _layout(self) -> tuple[list[Scope], dict[int, str]]:
        scopes: list[Scope] = [()] * len(self._offsets)
        continued: dict[int, str] = {}
        pending: list[tuple[Node, Scope]] = [(self.root, ())]
        while pending:
            parent, outer = pending.pop()
            for node in parent.named_children:
                if rows := rows_of(node)[1:]:
                    scope = outer
                    if node.type in ("comment", "string_fragment", "escape_sequence"):
                        continued |= dict.fromkeys(rows, node.type)
                    elif _opens_scope(node, parent, outer) and (names := defined_names(node)):
                        scope = (*outer, names[0])
                        scopes[rows.start : rows.stop] = [scope] * len(rows)
                    pending.append((node, scope))
        return scopes, continued

    @property
    def scopes(self) -> list[Scope]:
        """For each row, its scope. The first row of a function still belongs to the scope outside."""
        return self._layout[0]

    def starts_in_comment(self, row: int) -> bool:
        return self._layout[1].get(row) == "comment"

    def starts_in_template(self, row: int) -> bool:
        return self._layout[1].get(row, "comment") != "comment"

    def _leaves(self, start: int, end: int) -> Iterator[Node]:
        at, stop = (min(self._offsets[min(row, len(self._offsets) - 1)], len(self.data)) for row in (start, end))
        while at < stop and (node := self.root.descendant_for_byte_range(at, at + 1)):
            if not node.child_count and node.start_byte <= at < node.end_byte:
                yield node
                at = node.end_byte
            else:
                at = max(at + 1, space.end() if (space := _SPACE.match(self.data, at)) else 0)

    def tokens(self, start: int, end: int) -> list[Node]:
        """Return the code on some rows, without comments."""
        return [node for node in self._leaves(start, end) if node.type != "comment"]

    def is_comment(self, row: int) -> bool:
        """Tell whether a row holds a comment and nothing else."""
        kinds = (node.type for node in self._leaves(row, row + 1))
        return next(kinds, None) == "comment" and all(kind == "comment" for kind in kinds)

    def words(self, word: str) -> Iterator[Node]:
        """Yield the tokens that spell a word."""
        for match in re.finditer(re.escape(word.encode(errors="surrogateescape")) + rb"(?![\w$])", self.data):
            node = self.root.descendant_for_byte_range(*match.span())
            if node and node.byte_range == match.span():
                yield node

    def entry_at(self, row: int) -> Node | None:
        """Return the statement, member or `case` that starts a row."""
        node = next(self._leaves(row, row + 1), None)
        while node and (parent := node.parent) and node.type != "comment":
            if parent.type in _LISTS:
                return node if node.is_named else None
            node = parent if parent.start_byte == node.start_byte else None
        return None

    def entry_names(self, start: int, end: int) -> set[str] | None:
        """Return the names that some rows define, if they are whole entries whose order in their list is free."""
        names: set[str] = set()
        done = 0
        for token in self.tokens(start, end):
            if token.start_byte >= done and token.type not in (",", ";"):
                entry = self.entry_at(rows_of(token).start)
                if not entry or not entry.parent or entry.start_byte != token.start_byte or rows_of(entry).stop > end:
                    return None
                if not _has_free_order(entry, entry.parent.type):
                    return None
                names.update(defined_names(entry))
                done = entry.end_byte
        return None if self.starts_in_comment(start) or self.starts_in_comment(end) else names

    def is_between_entries(self, row: int) -> bool:
        """Tell whether an entry may be put before a row: no statement is open there, and no `case` falls into it."""
        at = min(self._offsets[row], len(self.data))
        around = self.root.descendant_for_byte_range(max(at - 1, 0), at + 1) or self.root
        before = [node for node in around.children if node.end_byte <= at and node.type != "comment"][-1:]
        if around.type == "switch_body":
            return not any(node.is_named and falls_through(node) for node in before)
        return around.type in _LISTS and all(text(node).endswith((";", ",", "{", "}")) for node in before)


def _opens_scope(node: Node, parent: Node, outer: Scope) -> bool:
    if parent.type in ("program", "class_body", "interface_body"):
        return len(outer) < _DEEPEST_SCOPE
    if parent.type == "object":
        holders = (it.type for it in ancestors(parent))
        return len(outer) == 1 and not {"statement_block", "arguments", "array"}.intersection(holders)
    if node.type in _VARIABLES:
        value = node.named_children[0].child_by_field_name("value")
        return value is not None and value.type == "arrow_function" and 0 < len(outer) < _DEEPEST_SCOPE
    return node.type.endswith("function_declaration") and parent.type == "statement_block"
