"""Code whose order means nothing: imports, declarations, and the members of classes, types and objects."""

import re

from patchkit.diffs.search import declared_name
from patchkit.port.outline import Outline, member_name
from patchkit.port.script import imported_names, is_script, open_brackets


def entry_names(file: Outline, start: int, end: int) -> set[str] | None:
    """Return the names that some lines define, if they are whole entries whose order is free."""
    if not is_script(file.path):
        return None
    names: set[str] = set()
    depth = 0
    last = ";"
    for at in range(start, end):
        if code := file.code[at].strip():
            if depth == 0 and last in ";,}":
                if (name := _entry_name(file, at)) is None:
                    return None
                names.add(name)
            depth += open_brackets(code)
            last = code[-1]
            if depth < 0:
                return None
    names.update(imported_names("\n".join(file.code[start:end])))
    return names - {""} if depth == 0 and last in ";,}" else None


def _entry_name(file: Outline, at: int) -> str | None:
    key, parent = file.keys[at], file.parents[at]
    if not parent:
        # A bare `import "x"` is there for its effect, so its place matters.
        return "" if re.match(r"import [^\"']|export (?:type )?[{*]", key) else declared_name(key)
    if file.has_members(parent):
        return member_name(key)
    if file.code[parent].rstrip().endswith("{") and (
        entry := re.match(r"(?:readonly |type )?([\w$]+|\".*?\")(?:\??:|,$)", key)
    ):
        return None if entry[1] == "default" and key.endswith((":", "{")) else entry[1]
    return None


def defined_twice(file: Outline) -> dict[int, str]:
    """Return the lines that define a name which their block has defined before."""
    seen: set[tuple[int, str]] = set()
    again = {}
    for at, code in enumerate(file.code):
        if not code.strip() or file.is_in_template(at):
            continue
        block, names = file.parents[at], [declared_name(file.keys[at]) or _entry_name(file, at)]
        if is_import(file, at):
            block, names = 0, [*(code.rstrip(", ").split()[-1:] if code.endswith(",") else imported_names(code))]
        for name in filter(None, names):
            if (block, name) in seen:
                again[at] = name
            seen.add((block, name))
    return again


def is_import(file: Outline, at: int) -> bool:
    """Tell whether a line is an import statement, or a part of one that is still open."""
    first = file.parents[at] or at
    if not is_script(file.path) or file.parents[first] or not file.code[first].startswith("import "):
        return False
    return first == at or file.code[first].rstrip().endswith("{")


def similar(one: str, other: str) -> bool:
    """Tell whether one line may be an edit of another."""
    ours, theirs = set(re.findall(r"\w+", one)), set(re.findall(r"\w+", other))
    return 4 * len(ours & theirs) >= len(ours) + len(theirs) > 0
