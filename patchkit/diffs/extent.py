"""Where a hunk ends in a patch file. Its header's counts are believed where they hold, and else made anew."""

import re
from typing import NamedTuple

from patchkit.diffs.stray import bad_line, is_disguised, is_landmark, starts_names

_HEADER = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@ ?(.*)")
_BARE_HEADER = r"@@(?:[^@\n]*@@| -\d.*)? ?(.*)"
_MOST_TRIMMED = 3  # an editor can trim no more blank lines than a hunk has trailing context
_TAGS = " +-\\\r\n\t"  # a line of context may have lost its space


class HunkText(NamedTuple):
    line: int  # of its header, counted from 1
    text: list[str]  # with a header that is right
    is_numbered: bool
    is_recounted: bool
    padding: int


def read_hunk(lines: list[str], start: int, is_git: bool) -> tuple[HunkText, int]:
    """Return the hunk whose header is at `start`, and the line after it. In git's format no file starts with `---`."""
    header = _HEADER.match(lines[start])
    stated = (int(header[2] or 1), int(header[4] or 1)) if header else None
    end = _end_by_counts(lines, start + 1, *stated, is_git) if stated else None
    if end is None or _goes_on(lines, end):
        end = _end_by_looks(lines, start, end or start + 1)
    # Empty lines at the end are context without its space, or only the gap after a hunk whose counts are too high.
    fewest = end - _MOST_TRIMMED
    while end > fewest and lines[end - 1] == "\n":
        end -= 1
    body = [_tagged(line) for line in lines[start + 1 : end]]
    tags = "".join([line[0] for line in body])
    old, new = tags.count(" ") + tags.count("-"), tags.count(" ") + tags.count("+")
    padding = 0
    if stated != (old, new):
        if not tags.strip(" \\"):
            raise bad_line(lines, start, "a hunk has no added or removed line; the file may have been cut off")
        has_context = header and "0" not in (header[1], header[3])  # else a file is created or deleted
        if stated and has_context and 0 < stated[0] - old == stated[1] - new <= _MOST_TRIMMED:
            padding = stated[0] - old
        elif stated and _is_cut_off(lines, end, tags, stated[0] - old, stated[1] - new):
            raise bad_line(lines, start, "a hunk is shorter than its header says; the file may have been cut off")
    is_short = bool(stated and (stated[0] > old or stated[1] > new))
    if end < len(lines) and (is_short or tags.endswith("+")) and not is_landmark(lines, end):
        hint = "If a long line was wrapped, join it again. If this is a remark, put an empty line before it."
        raise bad_line(lines, end, "this line follows a hunk directly, but has no `+`, `-` or space before it", hint)
    old, new = old + padding, new + padding
    old_start, new_start = (header[1], header[3]) if header else (0, 0)
    heading = header[5] if header else re.sub(_BARE_HEADER, r"\1", lines[start]).strip()
    text = [f"@@ -{old_start},{old} +{new_start},{new} @@ {heading}\n", *body, *[" \n"] * padding]
    return HunkText(start + 1, text, bool(header), stated != (old, new), padding), end


def _tagged(line: str) -> str:
    if line[0] in " +-":
        return line
    # The remark after a backslash is in the language of whoever made the diff.
    return "\\ No newline at end of file\n" if line[0] == "\\" else f" {line}"


def _end_by_counts(lines: list[str], at: int, old: int, new: int, is_git: bool) -> int | None:
    while at < len(lines) and (tag := lines[at][0]) in _TAGS and (old > 0 or new > 0 or tag == "\\"):
        if tag == "-" and (old, new) != (1, 1) and _starts_file(lines, at):
            return None
        old -= tag not in "+\\"
        new -= tag not in "-\\"
        at += 1
    if (old, new) != (0, 0):
        return None
    # Counts that are one too high would take in the next file's names, or a mail's signature.
    takes_names = not is_git and _starts_file(lines, at - 2) and _has_change(lines, at - 3)
    return None if takes_names or _is_signature(lines, at - 1) else at


def _has_change(lines: list[str], at: int) -> bool:
    """Whether the hunk that reaches to this line has a change so far."""
    while lines[at][0] not in "+-@":
        at -= 1
    return lines[at][0] != "@"


def _run_end(lines: list[str], at: int) -> int:
    """Return the end of the lines that could be a hunk's, less the blank ones at their end."""
    start = at
    while at < len(lines) and lines[at][0] in _TAGS and not (starts_names(lines, at) or _is_signature(lines, at)):
        at += 1
    while at > start and lines[at - 1] in ("\n", "\r\n"):
        at -= 1
    return at


def _goes_on(lines: list[str], end: int) -> bool:
    """Whether more of a hunk stands after the lines that its header counts."""
    rest = lines[end : _run_end(lines, end)]
    if not rest or any(is_disguised(line) for line in rest):
        return False
    return not rest[0].isspace() or any(line[0] in "+-" and line.strip("-\r\n") for line in rest)


def _end_by_looks(lines: list[str], start: int, counted: int) -> int:
    end = _run_end(lines, counted)
    # An empty line is either context that has lost its space, or the gap before a remark such as a list.
    gap = next((at for at in range(end - 1, start, -1) if lines[at] == "\n"), None)
    if (
        gap is not None
        and {line[0] for line in lines[gap + 1 : end]} in ({"+"}, {"-"})
        and any(line[0] in "+-" for line in lines[start + 1 : gap])
    ):
        hint = "If it is a change, put a space on the empty line before it. If it is a remark, delete it."
        raise bad_line(lines, gap + 1, "the hunk's header does not say whether this line is still part of it", hint)
    return end


def _is_cut_off(lines: list[str], end: int, tags: str, old_lacks: int, new_lacks: int) -> bool:
    """A cut would have taken the trailing context, from both sides. Any other shortfall is a miscount."""
    if max(old_lacks, new_lacks) <= 0 or min(old_lacks, new_lacks) < 0 or any(map(str.strip, lines[end : end + 50])):
        return False
    before, after = len(tags) - len(tags.lstrip(" ")), len(tags) - len(tags.rstrip(" "))
    return not after or after < before or min(old_lacks, new_lacks) >= _MOST_TRIMMED


def _starts_file(lines: list[str], at: int) -> bool:
    return starts_names(lines, at) and at + 2 < len(lines) and lines[at + 2].startswith("@@")


def _is_signature(lines: list[str], at: int) -> bool:
    """A mail ends with `-- `, and then git's version or a server's name."""
    if lines[at] not in ("-- \n", "--\n") or at + 1 == len(lines):
        return False
    return lines[at + 1][0] not in _TAGS and not is_landmark(lines, at + 1)
