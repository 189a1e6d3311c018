"""Files as lists of lines, and edits to them. Any bytes survive the round trip."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

_EXCERPT_LINES = 40
_EXCERPT_WIDTH = 200


class Edit(NamedTuple):
    """Replace the lines from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]


def split_text(text: str) -> list[str]:
    """Split at line feeds alone, and keep them: `str.splitlines` also splits at form feeds and U+2028."""
    *whole, rest = text.split("\n")
    lines = [line + "\n" for line in whole]
    return [*lines, rest] if rest else lines


def split_lines(data: bytes) -> list[str]:
    return split_text(data.decode("utf-8", "surrogateescape"))


def join_lines(lines: Iterable[str]) -> bytes:
    return "".join(lines).encode("utf-8", "surrogateescape")


def with_ending(line: str, ending: str = "\n") -> str:
    """Return a line with another line ending. A last line that has none stays so."""
    return line[:-1].removesuffix("\r") + ending if line.endswith("\n") else line


def ending_of(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else "\n"


def splice(lines: Sequence[str], edits: Iterable[Edit]) -> list[str]:
    """Carry out edits that are in order and do not overlap."""
    result: list[str] = []
    done = 0
    for edit in edits:
        result += lines[done : edit.start]
        result += edit.lines
        done = edit.end
    result += lines[done:]
    return result


def blob_id(data: bytes) -> str:
    """Return the name that git gives to this content, as on a diff's `index` line."""
    import hashlib

    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def excerpt(lines: Sequence[str], first_number: int | None = None) -> str:
    """Quote lines in a message, cut to a readable size and safe for a terminal."""
    rows = []
    for offset, line in enumerate(lines[:_EXCERPT_LINES]):
        text = "".join(c if c == "\t" or c.isprintable() else "?" for c in line.rstrip("\r\n")[:_EXCERPT_WIDTH])
        rows.append(f"    {text}" if first_number is None else f"  {first_number + offset:>5} | {text}")
    if len(lines) > _EXCERPT_LINES:
        rows.append(f"    ... and {len(lines) - _EXCERPT_LINES} more lines")
    return "\n".join(rows) or "    (nothing)"


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def without_spaces(line: str) -> str:
    return "".join(line.split())
