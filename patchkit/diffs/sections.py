"""Cut a patch file into one section for each file, and refuse what unidiff would drop without a word."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.diffs.lines import excerpt

_GIT_FIELDS = (
    "old mode ", "new mode ", "deleted file mode ", "new file mode ", "index ", "similarity index ",
    "dissimilarity index ", "rename from ", "rename to ", "copy from ", "copy to ",
)  # fmt: skip
_HUNK_HEADER = re.compile(r"@@ -\d{1,12}(?:,(\d{1,12}))? \+\d{1,12}(?:,(\d{1,12}))? @@")
_MOST_TRIMMED = 3  # an editor can trim no more blank lines than a hunk has trailing context
_REMAKE = "Make the diff again with `git diff` or `diff -ruN`."


class Section(NamedTuple):
    mail: int
    fields: dict[str, str]  # header lines by their keyword: "diff --git", "---", "new mode", "binary", ...
    body: list[str]  # its hunks, each as long as its header says


def read_sections(lines: list[str]) -> Iterator[Section]:
    at = mail = 0
    while at < len(lines):
        line = lines[at]
        if _starts_mail(line):
            mail += 1
            at = _skip_message(lines, at + 1)
        elif line.startswith("diff --git ") or _starts_names(lines, at):
            fields, at = _read_header(lines, at)
            body: list[str] = []
            while at < len(lines) and lines[at].startswith("@@"):
                at = _read_hunk(lines, at, body)
            if not body and "binary" not in fields and ("---" in fields or not _says_enough(fields)):
                raise _bad(lines, at - 1, "a file's header has no hunks after it")
            yield Section(mail, fields, body)
        else:
            _refuse_lost_change(lines, at)
            at += 1


def _bad(lines: list[str], at: int, problem: str, hint: str = _REMAKE) -> PatchkitError:
    return PatchkitError(f"line {at + 1} of the diff: {problem}\n{excerpt(lines[at : at + 1])}", hint)


def _says_enough(fields: dict[str, str]) -> bool:
    return any(key in fields for key in ("new mode", "new file mode", "deleted file mode", "rename to", "copy to"))


def _starts_mail(line: str) -> bool:
    return line.startswith("From ") and line.endswith(" Mon Sep 17 00:00:00 2001\n")


def _starts_names(lines: list[str], at: int) -> bool:
    return lines[at].startswith("--- ") and at + 1 < len(lines) and lines[at + 1].startswith("+++ ")


def _skip_message(lines: list[str], start: int) -> int:
    """Return where a mail's changes start. Its message may quote diffs; the real one follows the diffstat."""
    end = next((at for at in range(start, len(lines)) if _starts_mail(lines[at])), len(lines))
    stats = (at for at in range(start, end - 1) if lines[at] == "---\n" and re.match(r" \S.* \| +\w", lines[at + 1]))
    after = next(stats, start)
    return next((at for at in range(after, end) if lines[at].startswith("diff --git ")), after)


def _refuse_lost_change(lines: list[str], at: int) -> None:
    """Text between files is commentary, unless it stands for a change that we would then leave out."""
    line = lines[at]
    if line.startswith(("diff --cc ", "diff --combined ")):
        raise _bad(lines, at, "this is a combined diff of a merge", "Diff the merge against one of its parents.")
    if line.startswith("@@ -"):
        raise _bad(lines, at, "a hunk has no `---` and `+++` lines that name its file")
    if line.startswith(("Binary files ", "Files ")) and line.endswith(" differ\n"):
        raise _bad(lines, at, "a binary change cannot be applied", "Take that file out of the diff.")
    if line.startswith("Only in ") and ": " in line:
        hint = "Make the diff again with `diff -ruN`, or delete this line if the file does not matter."
        raise _bad(lines, at, "a new or deleted file is named, but its content is missing", hint)


def _read_header(lines: list[str], at: int) -> tuple[dict[str, str], int]:
    fields = {}
    if at >= 2 and lines[at - 2].startswith("Index: "):
        fields["Index:"] = lines[at - 2][7:-1]
    if lines[at].startswith("diff --git "):
        fields["diff --git"] = lines[at][11:-1]
        at += 1
        while at < len(lines) and lines[at].startswith(_GIT_FIELDS):
            keyword = next(keyword for keyword in _GIT_FIELDS if lines[at].startswith(keyword))
            fields[keyword[:-1]] = lines[at][len(keyword) : -1]
            at += 1
        if at < len(lines) and lines[at].startswith(("Binary files ", "GIT binary patch")):
            fields["binary"] = ""
            return fields, at + 1
    if at < len(lines) and _starts_names(lines, at):
        fields["---"], fields["+++"] = lines[at][4:-1], lines[at + 1][4:-1]
        at += 2
    return fields, at


def _read_hunk(lines: list[str], start: int, body: list[str]) -> int:
    """Add one hunk to `body`, and return the next line that is not blank."""
    header = _HUNK_HEADER.match(lines[start])
    if not header:
        raise _bad(lines, start, "a hunk's header is not of the form `@@ -1,2 +1,3 @@`")
    old, new = (int(count or 1) for count in header.groups())
    at = start + 1
    while at < len(lines) and (tag := lines[at][0]) in " +-\\\r\n" and (old > 0 or new > 0 or tag == "\\"):
        if old == new and _starts_names(lines, at) and old > 1 and _is_hunk(lines, at + 2):
            break
        old -= tag not in "+\\"
        new -= tag not in "-\\"
        at += 1
    # The remark after a backslash is in the language of whoever made the diff.
    body += ("\\ No newline at end of file\n" if line[0] == "\\" else line for line in lines[start:at])
    if old < 0 or new < 0:
        raise _bad(lines, start, "a hunk is longer than its header says")
    if old != new or old > _MOST_TRIMMED:
        raise _bad(lines, start, "a hunk is shorter than its header says; the file may have been cut off")
    body += [" \n"] * old
    while at < len(lines) and lines[at].isspace():
        at += 1
    if at < len(lines) and lines[at][0] in " +-" and not _starts_names(lines, at) and not _is_signature(lines, at):
        raise _bad(lines, start, "a hunk is longer than its header says")
    return at


def _is_hunk(lines: list[str], at: int) -> bool:
    return at < len(lines) and lines[at].startswith("@@ -")


def _is_signature(lines: list[str], at: int) -> bool:
    return lines[at] in ("-- \n", "--\n") and at + 1 < len(lines) and lines[at + 1][0] not in " +-@"
