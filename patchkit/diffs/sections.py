"""Cut a patch file into one section for each file, and refuse what unidiff would drop without a word."""

import re
from typing import NamedTuple

from patchkit.diffs.extent import HunkText, read_hunk
from patchkit.diffs.model import MAIL_DATE
from patchkit.diffs.stray import bad_line, refuse_lost_change, starts_names

_GIT_FIELDS = (
    "old mode ", "new mode ", "deleted file mode ", "new file mode ", "index ", "similarity index ",
    "dissimilarity index ", "rename from ", "rename to ", "copy from ", "copy to ",
)  # fmt: skip


class Section(NamedTuple):
    commit: int
    line: int
    fields: dict[str, str]  # header lines by their keyword: "diff --git", "---", "new mode", "binary", ...
    hunks: list[HunkText]


def read_sections(lines: list[str]) -> list[Section]:
    sections = []
    at = commit = 0
    last: Section | None = None  # the file that a hunk is for
    follows_hunk = False
    while at < len(lines):
        line = lines[at]
        if _starts_commit(line):
            commit, last, follows_hunk = commit + 1, None, False
            at = _skip_message(lines, at)
        elif line.startswith("diff --git ") or starts_names(lines, at):
            fields, end = _read_header(lines, at)
            section = Section(commit, at + 1, fields, [])
            has_hunks = end < len(lines) and lines[end].startswith("@@")
            if not has_hunks and "binary" not in fields and ("---" in fields or not _says_enough(fields)):
                raise bad_line(lines, end - 1, "a file's header has no hunks after it")
            sections.append(section)
            last, at = section if has_hunks else None, end
        elif last and line.startswith("@@") and not line.startswith("@@@"):
            hunk, at = read_hunk(lines, at, "diff --git" in last.fields)
            last.hunks.append(hunk)
            follows_hunk = True
        else:
            refuse_lost_change(lines, at, follows_hunk)
            # After "and in src/other.ts:", a hunk is not for the file above.
            if last and re.search(r"\w\.[a-z]{1,5}\b|\w/\w", line):
                last = None
            at += 1
    return sections


def _says_enough(fields: dict[str, str]) -> bool:
    return any(key in fields for key in ("new mode", "new file mode", "deleted file mode", "rename to", "copy to"))


def _starts_commit(line: str) -> bool:
    if line.startswith("commit "):
        return bool(re.match(r"commit [0-9a-f]{40}", line))
    return line.startswith("From ") and line.endswith(f" {MAIL_DATE}\n")


def _skip_message(lines: list[str], start: int) -> int:
    """Return where a commit's changes start. Its message may quote diffs."""
    end = next((at for at in range(start + 1, len(lines)) if _starts_commit(lines[at])), len(lines))
    body = next((at for at in range(start, end) if lines[at] == "\n"), start + 1)
    if lines[start].startswith("commit "):  # `git show` indents the message
        return next((at for at in range(body, end) if lines[at][0] not in " \n"), end)
    for at in range(start, body):
        if lines[at].lower().startswith("content-transfer-encoding:") and "bit" not in lines[at]:
            raise bad_line(lines, at, "this mail is encoded", "Decode it with `git mailinfo message patch < FILE`.")
    # The real diff follows the diffstat.
    stats = (at for at in range(start, end - 1) if lines[at] == "---\n" and re.match(r" \S.* \| +\w", lines[at + 1]))
    if (stat := next(stats, None)) is not None:
        return stat
    return next((at for at in range(body, end) if lines[at].startswith("diff --git ") or starts_names(lines, at)), body)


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
        if at < len(lines) and lines[at].startswith(("Binary file", "GIT binary patch")):
            fields["binary"] = ""
            at += 1
            # The content: each line is a letter for its length, and base 85.
            while at < len(lines) and re.match(r"(?:literal \d+|delta \d+|[A-Za-z]\S{5,}|)$", lines[at]):
                at += 1
            return fields, at
    if at < len(lines) and starts_names(lines, at):
        fields["---"], fields["+++"] = lines[at][4:-1], lines[at + 1][4:-1]
        at += 2
    return fields, at
