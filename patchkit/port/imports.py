"""Merge the imports of a file name by name, so that they fit its merged code."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from patchkit.diffs.lines import Edit, ending_of
from patchkit.port.modules import Modules
from patchkit.port.names import Flaw, outer_uses
from patchkit.port.outline import Outline
from patchkit.port.syntax import Syntax, rows_of, text

_LINE_WIDTH = 120  # where upstream's formatter wraps


class Import(NamedTuple):
    local: str
    exported: str  # a name, "default" or "*"
    module: str
    is_type: bool
    attributes: str  # such as `with { type: "text" }`

    @property
    def origin(self) -> tuple[str, str]:
        return self.module, self.exported


@lru_cache(maxsize=16)
def _statements(syntax: Syntax | None) -> dict[range, list[Import]]:
    """Return the statements that import names and have their rows to themselves."""
    statements = {}
    for node in syntax.root.named_children if syntax else ():
        parts = {part.type: part for part in node.children} if node.type == "import_statement" else {}
        if not syntax or "import_clause" not in parts or node.has_error:
            continue
        names = []
        for part in parts["import_clause"].named_children:
            for item in part.named_children if part.type == "named_imports" else [part]:
                words = text(item).split()
                exported = text(item.child_by_field_name("name")) or ("*" if words[0][0] == "*" else "default")
                names += [(words[-1], exported, len(words) % 2 == 0 and exported != "*")] * (item.type != "comment")
        tokens = syntax.tokens(rows_of(node).start, rows_of(node).stop)
        if (tokens[0].start_byte, tokens[-1].end_byte) == node.byte_range:
            module, attributes = text(parts["string"])[1:-1], text(parts.get("import_attribute"))
            statements[rows_of(node)] = [
                Import(local, exported, module, is_type or "type" in parts, attributes)
                for local, exported, is_type in names
            ]
    return statements


def is_import(file: Outline, row: int) -> bool:
    return any(row in rows for rows in _statements(file.syntax))


def _by_name(file: Outline) -> dict[str, Import]:
    return {item.local: item for items in _statements(file.syntax).values() for item in items}


class Source(NamedTuple):
    """A file whose changes came into the merged one."""

    base: Outline
    patched: Outline
    is_same_file: bool  # otherwise only some of its code has moved here
    keeps_unused: bool  # code that is still in conflict may need its imports


def merge_imports(
    merged: Outline, target: Outline, sources: list[Source], modules: Modules
) -> tuple[list[Edit], list[Flaw]]:
    """Return the edits to a merged file's imports, and what is wrong with them still."""
    theirs, wanted, flaws = _by_name(target), _by_name(merged), []
    for source in sources if merged.syntax else ():
        old, new = _by_name(source.base), _by_name(source.patched)
        for name in old | new if source.is_same_file else new:
            ours, other = new.get(name), theirs.get(name)
            was = old.get(name) if source.is_same_file else ours
            wanted.pop(name, None)
            if not (item := _chosen(name, was, ours, other, merged, target, source)):
                continue
            if not other or item.origin != other.origin:
                # Where upstream now gets the other names of that module, it may get this one too.
                hints = (theirs.get(it.local) for it in (item, *old.values()) if it.module == item.module)
                where = item.module, item.exported, source.patched.path, merged.path
                problem = modules.problem(*where)
                if problem and (module := modules.replacement(*where, [it.module for it in hints if it])):
                    item, problem = item._replace(module=module), None
                if other and other.origin not in (item.origin, was and was.origin):
                    problem = f"the patch and upstream import `{name}` from different places"
                flaws += [Flaw(name, problem)] if problem else []
            is_value = any(it and not it.is_type for it in (ours, other))
            if item.is_type and is_value and any(use.needs_value for use in outer_uses(merged, name)):
                item = item._replace(is_type=False)
            wanted[name] = item
    return _edits(merged, target, wanted), flaws


def _chosen(
    name: str,
    was: Import | None,
    ours: Import | None,
    other: Import | None,
    merged: Outline,
    target: Outline,
    source: Source,
) -> Import | None:
    """The side that changed an import decides, but a name that one side drops stays while the other side uses it."""
    if ours == other or (ours == was and other):
        return other
    if ours == was:
        return ours if outer_uses(merged, name) and not outer_uses(target, name) else None
    if ours is None:
        return other if outer_uses(merged, name) and not outer_uses(source.patched, name) else None
    if other is None:
        is_idle = outer_uses(source.patched, name) and not outer_uses(merged, name, or_top_level=True)
        return None if is_idle and not source.keeps_unused else ours
    return other._replace(is_type=ours.is_type) if was and ours.origin == was.origin else ours


def other_modules(file: Outline, start: int, end: int) -> Iterator[str]:
    """Yield the modules that some rows name outside such statements: in `import()`, `require` or `export from`."""
    for token in file.syntax.tokens(start, end) if file.syntax else ():
        if token.type == "string_fragment" and token.parent and (user := token.parent.parent):
            is_call = user.type == "arguments" and text(user.prev_sibling) in ("import", "require")
            is_source = user.child_by_field_name("source") == token.parent
            if is_call or (is_source and not is_import(file, rows_of(token).start)):
                yield text(token)


def _edits(merged: Outline, target: Outline, wanted: dict[str, Import]) -> list[Edit]:
    statements, upstreams = _statements(merged.syntax), list(_statements(target.syntax).values())
    kept: dict[range, list[Import]] = {}
    # A name that stands twice stays in upstream's statement.
    for rows in sorted(statements, key=lambda rows: statements[rows] not in upstreams):
        names = (it.local for it in statements[rows] if it.local in wanted and it.origin == wanted[it.local].origin)
        kept[rows] = [wanted.pop(name) for name in names]
    added = defaultdict(list)
    for item in wanted.values():
        added[item.module].append(item)
    ending = ending_of(merged.lines[1])
    edits = []
    for rows, items in statements.items():
        now = kept[rows] + (added.pop(items[0].module, []) if items else [])
        if now != items:
            edits.append(Edit(rows.start, rows.stop, _written(now, ending)))
    if lines := [line for items in added.values() for line in _written(items, ending)]:
        end = max((rows.stop for rows in statements), default=1 + merged.lines[1].startswith("#!"))
        edits.append(Edit(end, end, lines))
    return edits


def _written(items: list[Import], ending: str) -> list[str]:
    """Return the statements for some names of one module."""
    lines, named = [], []
    for item in sorted(items, key=lambda item: item.exported.lower()):
        keyword, end = "type " * item.is_type, f'from "{item.module}" {item.attributes}'.rstrip() + ";"
        if item.exported in ("default", "*"):
            lines.append(f"import {keyword}{'* as ' * (item.exported == '*')}{item.local} {end}")
        else:
            named.append(keyword + item.exported + f" as {item.local}" * (item.local != item.exported))
    if named:
        start = "import {"
        if all(name.startswith("type ") for name in named):
            start, named = "import type {", [name.removeprefix("type ") for name in named]
        line = f"{start} {', '.join(named)} }} {end}"
        lines += [line] if len(line) <= _LINE_WIDTH else [start, *(f"\t{name}," for name in named), f"}} {end}"]
    return [line + ending for line in lines]
