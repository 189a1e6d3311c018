"""Just enough TypeScript: which text is code, and which names it declares and uses."""

import re

_SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_NAME = r"[A-Za-z_$][\w$]*"
_TEXT = re.compile(
    r"//[^\n]*|/\*.*?(?:\*/|\Z)"
    r"|\"(?:\\.|[^\"\\\n])*+\"|'(?:\\.|[^'\\\n])*+'"
    r"|(?:(?<=[(\[!\t])|(?<=[,=:&|?>] )|(?<=return ))/(?:\\.|\[(?:\\.|[^\]\\\n])*+\]|[^/\\\n\[])++/"
    r"|[`{}]",
    re.DOTALL,
)
_TEMPLATE_TEXT = re.compile(r"(?:\\.|[^`\\$]|\$(?!\{))*+(`|\$\{)?", re.DOTALL)
_IMPORT = re.compile(r"^import (?:type )?([\w$\s{},*]+?)\s+from\b", re.MULTILINE)
_DECLARED = re.compile(rf"\b(?:const|let|var|using|function\*?|class|interface|enum|(?<![{{,] )type) ({_NAME})")
# Parameters, members and destructuring. This errs towards "bound", which can only silence a check.
_BOUND = re.compile(
    rf"(?<![\w$.])({_NAME})\??:|(?<![\w$.])(?<!\): )({_NAME}) =>|(?<![\w$.])(?<!: )({_NAME}) = "
    r"|\b(?:const|let|var) [\[{]([^=;]{0,2000})[\]}]|\(([^()]{0,2000})\) =>|catch \((\w+)"
)
_USED = re.compile(r"(?<![\w$#])(?:(?<!\.)|(?<=\.\.\.))[A-Za-z_$][\w$]*")
TEMPLATE_MARK = "\1"


def is_script(path: str) -> bool:
    return path.endswith(_SUFFIXES)


def code_of(text: str) -> str:
    """Blank out comments, strings and regexes, line for line. A line that starts inside a template is marked."""
    parts = []
    templates: list[int] = []  # the depth of braces at each open `${`
    at = depth = 0
    while match := _TEXT.search(text, at):
        token = match.group()
        parts.append(text[at : match.start()])
        at = match.end()
        if token == "`" or (token == "}" and templates[-1:] == [depth]):
            if token == "}":
                templates.pop()
            literal = _TEMPLATE_TEXT.match(text, at)
            assert literal is not None  # it matches the empty text too
            parts.append('""' + f"\n{TEMPLATE_MARK}" * literal.group().count("\n"))
            at = literal.end()
            if literal[1] == "${":
                templates.append(depth)
        elif token in "{}":
            depth += 1 if token == "{" else -1
            parts.append(token)
        else:
            parts.append(("" if token.startswith(("//", "/*")) else '""') + "\n" * token.count("\n"))
    return "".join([*parts, text[at:]])


def imported_names(code: str) -> list[str]:
    parts = (part.split() for clause in _IMPORT.findall(code) for part in re.split(r"[{},]", clause))
    return [words[-1] for words in parts if words]


def declared_names(code: str) -> set[str]:
    return {*_DECLARED.findall(code), *imported_names(code)}


def used_names(code: str) -> set[str]:
    return set(_USED.findall(code))


def value_names(line: str) -> set[str]:
    """Return the names that a line surely needs when it runs: it constructs, tests for, extends or calls them."""
    pattern = rf"(?:\b(?:new|instanceof)|\bclass {_NAME} extends) ({_NAME})|(?<![\w$.#])({_NAME})(?:\.{_NAME})?\("
    return {first or second for first, second in re.findall(pattern, line)}


def free_names(code: str) -> set[str]:
    """Return the names that some code uses, and that nothing in it seems to bind."""
    bound = " ".join(group for groups in _BOUND.findall(code) for group in groups if group)
    return used_names(code) - declared_names(code) - used_names(bound)


def unwrapped(keys: list[str]) -> str | None:
    """Return stripped lines without the breaks that a formatter may add, if all their text stays within its line."""
    text = ""
    for key in filter(None, keys):
        if any(mark in key for mark in ("//", "/*", "*/")) or key.count("`") % 2 or key.endswith("\\"):
            return None
        if key[0] in ")]}" and not text.endswith(",,"):
            text = text.removesuffix(",")
        if text.endswith(("(", "[")) or key[0] in ")].":
            text += key
        else:
            is_continued = text.endswith((",", "{", "=", "=>", "&&", "||", "??")) or key[0] in "}?:|"
            text += (" " if is_continued else "\n") + key
    return text.strip()


def open_brackets(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
