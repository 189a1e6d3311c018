"""Text outside a patch file's hunks is commentary, unless it stands for a change that would then be left out."""

import re

from patchkit.base.errors import PatchkitError
from patchkit.diffs.lines import excerpt

_REMAKE = "Make the diff again with `git diff` or `diff -ruN`."
_TAKE_OUT = "Take that file out of the diff."
_DISGUISED = r"[ \t>]+(?:diff --git |@@ -\d|@@$|\+\+\+ \S)"
# What tools write, or people put, directly after a hunk.
_LANDMARK = (
    r"\s*$|@@|diff |Index: |-- ?$|---|===|\*\*\* |```|~~~|(?:\.\.\.|…)$|From |commit \w{7}|# HG |base-commit: "
    r"|Only in |Binary file|Files? .* (?:differ|while file)|Common subdirectories: |Property changes on: "
)
_CHANGES = (
    (r"diff --(?:cc|combined) |@@@ ", "this is a combined diff of a merge", "Diff the merge against one parent."),
    (r"@@(?: |$)", "a hunk has no `---` and `+++` lines that name its file", _REMAKE),
    (
        r"(?:Binary files?|Files|Symbolic links) .* (?:differ|has changed)$|Cannot display: |GIT binary patch",
        "a binary change cannot be applied",
        _TAKE_OUT,
    ),
    (
        r"Only in .*: |File .* while file |Index: .*\n=+\n(?!--- |diff |Cannot display|RCS file|Binary file)",
        "a new or deleted file is named, but its content is missing",
        "Make the diff again with `diff -ruN`, or delete this line if the file does not matter.",
    ),
    (r"Property changes on: ", "a change to svn's properties cannot be applied", "Run `svn diff --patch-compatible`."),
    (r"\*{15}|\*\*\* \d+(?:,\d+)? \*{4}", "this is a context diff, not a unified one", _REMAKE),
    (r"\d+(?:,\d+)?[acd]\d+(?:,\d+)?\n[<>]", "this is a diff without context, not a unified one", _REMAKE),
    (r"\*\*\* (?:Update|Add|Delete) File: |<{7} SEARCH", "this is a model's edit format, not a unified diff", _REMAKE),
    (_DISGUISED, "this diff is indented or quoted", "Take off what stands before each of its lines."),
    (
        r"(?:rename|copy) (?:from|to) \S+$|(?:old|new|new file|deleted file) mode \d{6}$|\+\+\+ \S",
        "this line belongs in a file's header, but stands apart from one",
        _REMAKE,
    ),
)
# Not a rule, a signature, an option or an item of a list.
_ADDED_OR_REMOVED = r"\+|-(?!-+ ?$|--|-\w| (?:[^\s*]|\*\*))"


def bad_line(lines: list[str], at: int, problem: str, hint: str = _REMAKE) -> PatchkitError:
    return PatchkitError(f"line {at + 1} of the diff: {problem}\n{excerpt(lines[at : at + 1])}", hint)


def starts_names(lines: list[str], at: int) -> bool:
    return lines[at].startswith("--- ") and at + 1 < len(lines) and lines[at + 1].startswith("+++ ")


def is_landmark(lines: list[str], at: int) -> bool:
    return lines[at].startswith(("@@", "diff ")) or bool(re.match(_LANDMARK, lines[at])) or is_disguised(lines[at])


def is_disguised(line: str) -> bool:
    return bool(re.match(_DISGUISED, line))


def refuse_lost_change(lines: list[str], at: int, follows_hunk: bool) -> None:
    if lines[at].isspace():
        return
    text = "".join(line[:1000] for line in lines[at : at + 3])
    for pattern, problem, hint in _CHANGES:
        if re.match(pattern, text, re.MULTILINE):
            raise bad_line(lines, at, problem, hint)
    is_after_context = lines[at].startswith("- ") and lines[at - 1][0] == " " and not lines[at - 1].isspace()
    if follows_hunk and (is_after_context or re.match(_ADDED_OR_REMOVED, lines[at])):
        hint = "If it is one, mend the hunk above it: a line may have been wrapped. If it is a remark, delete it."
        raise bad_line(lines, at, "this line looks like a change, but is part of no hunk", hint)
