"""Find blocks of lines in a file, and the function heading that git would give a place."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property

_DECLARATION = (
    r"(?:(?:export|default|declare|abstract|async) )*(?:function\*?|class|const|let|var|interface|type|enum|namespace)"
    r" ([\w$]+)"
)


class Finder:
    """Spells the file with one character a line, so that `str.find` does the searching, in linear time."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    @cached_property
    def _first(self) -> dict[str, int]:
        return dict(zip(reversed(self.lines), reversed(range(len(self.lines))), strict=True))

    @cached_property
    def _last(self) -> dict[str, int]:
        return {line: at for at, line in enumerate(self.lines)}

    @cached_property
    def _spelling(self) -> str:
        return self._spell(self.lines)

    def _spell(self, lines: Sequence[str]) -> str:
        return "".join([chr(self._first[line] % sys.maxunicode) for line in lines])

    def find(self, block: list[str]) -> Iterator[int]:
        """Yield each line at which a block starts."""
        if not block or any(line not in self._first for line in block):
            return
        at = max(self._first[line] - offset for offset, line in enumerate(block))
        end = min(self._last[line] - offset for offset, line in enumerate(block)) + len(block)
        word = self._spell(block)
        while (at := self._spelling.find(word, at, max(end, 0))) >= 0:
            if self.stands_at(block, at):
                yield at
            at += 1

    def stands_at(self, block: list[str], at: int) -> bool:
        return 0 <= at <= len(self.lines) and self.lines[at : at + len(block)] == block

    @cached_property
    def _headings(self) -> list[int]:
        return [at for at, line in enumerate(self.lines) if line[0].isalpha() or line[0] in "_$"]

    def heading(self, at: int) -> str:
        """Return the nearest line before `at` that starts with a name, as `git diff` and `diff -p` do."""
        before = bisect_left(self._headings, at)
        return self.lines[self._headings[before - 1]].rstrip() if before else ""


def declared_name(line: str) -> str | None:
    """Return the name that a line of TypeScript declares."""
    match = re.match(_DECLARATION, line)
    return match[1] if match else None
