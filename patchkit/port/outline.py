"""A file as porting sees it: lines without their indentation, and the blocks and functions that hold them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from sys import intern

from patchkit.diffs.lines import indent_of, join_lines, split_lines
from patchkit.port.syntax import Scope, Syntax, is_script, parse

# Both ends of a file are lines too, so every edit has two neighbours and an index is a line number.
START, END = "\0<\n", "\0>\n"
DISTINCTIVE = 16  # the weight from which a line that is unique is no coincidence
_HEAVIEST = 40
_DEEPEST_BLOCK = 8
_PUNCTUATION = str.maketrans("", "", "\0 \t!\"#$%&'()*+,-./:;<=>?@[\\]^`{|}~")


@lru_cache(maxsize=4096)
def weight(key: str) -> int:
    """How much it says that two lines are equal: nothing for a brace, much for a long statement."""
    return min(len(key.translate(_PUNCTUATION)), _HEAVIEST)


def distinctive_lines(data: bytes) -> set[bytes]:
    lines = {line.strip() for line in data.split(b"\n")}
    return {line for line in lines if len(line) >= DISTINCTIVE and not line.startswith((b"import ", b"} from "))}


# A syntax tree takes up to a hundred times its file's size. OMP's largest source has under 1 MiB.
LARGEST_PARSED = 4 << 20


class Outline:
    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data = path, data
        # The versions of a file share most lines: interned, they are held once and compared at a glance.
        self.lines = [START, *map(intern, split_lines(data)), END]
        self.keys = [intern(line.strip()) for line in self.lines]
        # These two differ only in a file `without_comments`: the real file, and the row that each line has there.
        self.original = self
        self.original_rows: Sequence[int] = range(len(self.lines))

    @cached_property
    def parsed(self) -> Syntax | None:
        is_parsed = is_script(self.path) and len(self.data) <= LARGEST_PARSED
        return parse(self.data, self.path.endswith("x")) if is_parsed else None

    @cached_property
    def syntax(self) -> Syntax | None:
        """None for a file that is merged by lines alone."""
        return self.parsed if self.parsed and self.parsed.is_readable else None

    @cached_property
    def without_comments(self) -> "Outline":
        rows = [row for row in range(len(self.lines)) if not self.is_comment(row)]
        code = Outline(self.path, join_lines(self.lines[row] for row in rows[1:-1]))
        code.original, code.original_rows = self, rows
        return code

    @cached_property
    def where(self) -> dict[str, list[int]]:
        """The rows at which each line stands."""
        rows: dict[str, list[int]] = {}
        for row, key in enumerate(self.keys):
            rows.setdefault(key, []).append(row)
        return rows

    @cached_property
    def scopes(self) -> list[Scope]:
        return self.syntax.scopes[: len(self.lines)] if self.syntax else [()] * len(self.lines)

    @cached_property
    def spans(self) -> dict[Scope, tuple[int, int]]:
        """The first and the last line of each function's body."""
        first = dict(zip(reversed(self.scopes), reversed(range(len(self.scopes))), strict=True))
        last = {scope: at for at, scope in enumerate(self.scopes)}
        return {scope: (at, last[scope]) for scope, at in first.items()}

    @cached_property
    def bodies(self) -> dict[Scope, set[str]]:
        bodies = defaultdict(set)
        for scope, key in zip(self.scopes, self.keys, strict=True):
            bodies[scope].add(key)
        return dict(bodies)

    @cached_property
    def parents(self) -> list[int]:
        """For each line, the line under which it is indented; 0 at the top. A closing line is inside its block."""
        parents = [0] * len(self.lines)
        stack = [(-1, 0)]
        blanks = []
        for at in range(1, len(self.lines) - 1):
            key = self.keys[at]
            if self.is_in_template(at):
                parents[at] = stack[-1][1]
            elif not key:
                blanks.append(at)
            else:
                depth = len(indent_of(self.lines[at]))
                closes = key[0] in ")]}>" and not key.startswith(("} else", "} catch", "} finally"))
                while stack[-1][0] >= depth + closes:
                    stack.pop()
                parents[at] = stack[-1][1]
                while blanks:
                    parents[blanks.pop()] = parents[at]
                if not closes:
                    stack.append((depth, at))
        return parents

    def is_in_template(self, row: int) -> bool:
        return self.syntax is not None and self.syntax.starts_in_template(row)

    def is_comment(self, row: int) -> bool:
        if not self.syntax or not (self.keys[row].startswith("/") or self.syntax.starts_in_comment(row)):
            return False
        return self.syntax.is_comment(row)

    def blocks(self, at: int) -> list[str]:
        """Return the first lines of the blocks between a line and its function, innermost first."""
        headers: list[str] = []
        parent = self.parents[at]
        while parent and self.scopes[parent] == self.scopes[at] and len(headers) < _DEEPEST_BLOCK:
            headers.append(self.keys[parent])
            parent = self.parents[parent]
        return headers

    def filled(self, at: int, step: int) -> int:
        """Return the first line that is not blank, from `at` on in one direction."""
        while not self.keys[at]:
            at += step
        return at
