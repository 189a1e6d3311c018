"""A file as porting sees it: lines without their indentation, and the blocks and functions that hold them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from sys import intern

from patchkit.diffs.lines import indent_of, split_lines
from patchkit.diffs.search import declared_name
from patchkit.port.script import TEMPLATE_MARK, code_of, is_script

Scope = tuple[str, ...]

# Both ends of a file are lines too, so every edit has two neighbours and an index is a line number.
START, END = "\0<\n", "\0>\n"
DISTINCTIVE = 16  # the weight from which a line that is unique is no coincidence
_HEAVIEST = 40
_DEEPEST_SCOPE = 8
_PUNCTUATION = str.maketrans("", "", "\0 \t!\"#$%&'()*+,-./:;<=>?@[\\]^`{|}~")
_MEMBER = re.compile(
    r"(?:(?:static|async|override|private|protected|public|readonly|abstract|declare) )*\*?"
    r"((?:[gs]et )?#?[\w$]+|\"[^\"]*\")\?? ?[(<=:;]"
)
_HAS_MEMBERS = re.compile(r"(?:(?:export|default|abstract|declare) )*(?:class|interface) ")
_OBJECT = re.compile(r"(?:export )?const [^(]*\{$")
_LOCAL_FUNCTION = re.compile(r"(?:async )?function|const [\w$]+ = (?:async )?\((?:.*=> \{)?$")
_NEXT_BRANCH = re.compile(r"\} (?:else|catch|finally)\b")


@lru_cache(maxsize=4096)
def weight(key: str) -> int:
    """How much it says that two lines are equal: nothing for a brace, much for a long statement."""
    return min(len(key.translate(_PUNCTUATION)), _HEAVIEST)


def member_name(key: str) -> str | None:
    match = _MEMBER.match(key)
    return match[1] if match else None


class Rows(Mapping[str, list[int]]):
    """The rows at which each line stands. Most lines stand once, and a list for each would triple the memory."""

    def __init__(self, keys: list[str]) -> None:
        self._first: dict[str, int] = {}
        self._repeated: dict[str, list[int]] = {}
        for at, key in enumerate(keys):
            if (first := self._first.setdefault(key, at)) != at:
                self._repeated.setdefault(key, [first]).append(at)

    def __getitem__(self, key: str) -> list[int]:
        return self._repeated.get(key) or [self._first[key]]

    def __contains__(self, key: object) -> bool:
        return key in self._first

    def __iter__(self) -> Iterator[str]:
        return iter(self._first)

    def __len__(self) -> int:
        return len(self._first)


class Outline:
    """Relies on blocks being indented. Where they are not, all lines are simply in one scope."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        # The versions of a file share most lines: interned, they are held once and compared at a glance.
        self.lines = [START, *map(intern, split_lines(data)), END]
        self.keys = [intern(line.strip()) for line in self.lines]

    @cached_property
    def code(self) -> list[str]:
        """Each line without its comments and strings."""
        if not is_script(self.path):
            return self.lines
        return ["", *map(intern, code_of("".join(self.lines[1:-1])).split("\n")), ""][: len(self.lines)]

    @cached_property
    def where(self) -> Rows:
        return Rows(self.keys)

    @cached_property
    def spans(self) -> dict[Scope, tuple[int, int]]:
        """The first and the last line of each function."""
        first = dict(zip(reversed(self.scopes), reversed(range(len(self.scopes))), strict=True))
        last = {scope: at for at, scope in enumerate(self.scopes)}
        return {scope: (at, last[scope]) for scope, at in first.items()}

    @cached_property
    def parents(self) -> list[int]:
        """For each line, the line that opens its block; 0 at the top level. A closing line is inside its block."""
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
                closes = key[0] in ")]}>" and not _NEXT_BRANCH.match(key)
                while stack[-1][0] >= depth + closes:
                    stack.pop()
                parents[at] = stack[-1][1]
                while blanks:
                    parents[blanks.pop()] = parents[at]
                if not closes:
                    stack.append((depth, at))
        return parents

    @cached_property
    def scopes(self) -> list[Scope]:
        """For each line, the names of the classes and functions around it."""
        scopes: list[Scope] = []
        inside: dict[int, Scope] = {0: ()}
        for parent in self.parents:
            if parent not in inside:
                name = self._opened_name(parent) if len(scopes[parent]) < _DEEPEST_SCOPE else None
                inside[parent] = (*scopes[parent], name) if name else scopes[parent]
            scopes.append(inside[parent])
        return scopes

    @cached_property
    def bodies(self) -> dict[Scope, set[str]]:
        bodies = defaultdict(set)
        for scope, key in zip(self.scopes, self.keys, strict=True):
            bodies[scope].add(key)
        return dict(bodies)

    def _opened_name(self, at: int) -> str | None:
        key, parent = self.keys[at], self.parents[at]
        if not parent or _LOCAL_FUNCTION.match(key):
            return declared_name(key)
        is_in_object = not self.parents[parent] and _OBJECT.match(self.keys[parent])
        return member_name(key) if is_in_object or self.has_members(parent) else None

    def has_members(self, at: int) -> bool:
        return bool(_HAS_MEMBERS.match(self.keys[at]))

    def is_in_template(self, at: int) -> bool:
        return self.code[at].startswith(TEMPLATE_MARK)

    def blocks(self, at: int) -> list[str]:
        """Return the first lines of the blocks between a line and its function, innermost first."""
        headers: list[str] = []
        parent = self.parents[at]
        while parent and self.scopes[parent] == self.scopes[at] and len(headers) < _DEEPEST_SCOPE:
            headers.append(self.keys[parent])
            parent = self.parents[parent]
        return headers

    def filled(self, at: int, step: int) -> int:
        """Return the first line that is not blank, from `at` on in one direction."""
        while not self.keys[at]:
            at += step
        return at
