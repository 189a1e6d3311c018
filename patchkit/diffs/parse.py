"""Read a patch file, in any of the forms that docs/reference.md lists."""

import json
import re
from collections.abc import Callable

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, Tree
from patchkit.diffs.extent import HunkText
from patchkit.diffs.lines import split_text
from patchkit.diffs.model import Diff, FileDiff, Hunk
from patchkit.diffs.names import Names, read_names
from patchkit.diffs.paths import Paths
from patchkit.diffs.sections import Section, read_sections
from patchkit.diffs.stray import bad_line

__all__ = ["MAX_DIFF_BYTES", "Diff", "PatchFile", "decode", "parse_diff"]

MAX_DIFF_BYTES = 64 * 2**20
_SPECIAL_MODES = {"120000": "a symbolic link", "160000": "a submodule"}
_TAKE_OUT = "Take that file out of the diff, or leave it out with `patchkit import --exclude`."


def parse_diff(raw: bytes, tree: Tree, package: str = MAIN) -> Diff:
    """Parse a diff. `tree` only settles ambiguous prefixes; `package` owns the paths that name no package."""
    return PatchFile(raw, package).diff_for(tree)


class PatchFile:
    """A patch file that is read once, and can then be held against several releases."""

    def __init__(self, raw: bytes, package: str = MAIN) -> None:
        self._package = package
        named = ((section, read_names(section.fields)) for section in read_sections(_lines(raw)))
        self._files = [
            (section._replace(hunks=[]), names, _hunks(section.hunks))
            for section, names in named
            # `bun patch` lets its own empty marker file slip into the diff.
            if not names.new.rpartition("/")[2].startswith(".bun-tag-")
        ]
        if not self._files:
            raise PatchkitError("the diff has no hunks", "Give a unified diff, as `git diff` or `diff -ruN` writes it.")

    def diff_for(self, tree: Tree, leave_out: Callable[[str], bool] = lambda path: False) -> Diff:
        """The files that `leave_out` chooses join the unpublished ones in `Diff.skipped`."""
        paths = Paths([names for _, names, _ in self._files], tree, self._package, leave_out)
        commits: dict[int, list[FileDiff]] = {}
        skipped: dict[str, None] = {}
        for section, names, hunks in self._files:
            old, new, is_taken = paths.resolve(names, is_quilt="Index:" in section.fields)
            if is_taken:
                commits.setdefault(section.commit, []).append(_file_diff(section, names, hunks, old, new))
            else:
                skipped[new] = None
        return Diff(list(commits.values()), list(skipped))


def decode(raw: bytes) -> str:
    if len(raw) > MAX_DIFF_BYTES:
        raise PatchkitError(
            f"the diff is over the limit of {MAX_DIFF_BYTES >> 20} MiB", "Split it into several patches."
        )
    try:
        return raw.decode(json.detect_encoding(raw), "surrogateescape")
    except UnicodeError:
        raise PatchkitError("the diff is not text", "Give a unified diff, as `git diff` writes it.") from None


def _lines(raw: bytes) -> list[str]:
    text = decode(raw)
    if not text or text.isspace():
        raise PatchkitError("the diff is empty", "Check the command that made it.")
    if text[:1000].lstrip().lower().startswith(("<!doctype", "<html", "<head", "<body", "<pre", "<div")):
        raise PatchkitError(
            "this is an HTML page, not a diff", "Download the raw file; on GitHub, add `.diff` to its URL."
        )
    lines = split_text(text)
    _refuse_recoded(text, lines)
    if not lines[-1].endswith("\n"):
        lines[-1] += "\n"
    if not any(line.startswith(("diff --git ", "@@")) for line in lines):
        lines = _unquoted(lines)
    # Headers never end in CR of their own, so the whole file was converted. Otherwise a CR belongs to the patched file.
    if next((line for line in lines if line.startswith(("diff --git ", "@@"))), "").endswith("\r\n"):
        lines = [line[:-2] + "\n" if line.endswith("\r\n") else line for line in lines]
    # Likewise with spaces, with which a terminal may pad what is copied from it.
    if all(line.endswith(" \n") for line in lines[:-1]):
        lines = [line[:-1].rstrip(" ") + "\n" for line in lines]
    return lines


def _refuse_recoded(text: str, lines: list[str]) -> None:
    if len(lines) == 1 and "\r@@" in text:
        raise PatchkitError("the diff's lines end in CR alone", "Save it with LF or CRLF line endings.")
    for sign, pattern, problem, hint in (
        ("\x1b[", r"\x1b\[", "it is coloured with terminal codes", "Make it again with `--color=never`."),
        ("\xa0", r"(?:@@|---|\+\+\+|diff|new|old|index|)\xa0", "it has no-break spaces", "Download the raw file."),
    ):
        for at, line in enumerate(lines) if sign in text else ():
            if re.match(pattern, line):
                raise bad_line(lines, at, problem, hint)


def _unquoted(lines: list[str]) -> list[str]:
    """Take off the indentation of a Markdown code block, or a reply's `> `."""
    margin = next((found[0] for line in lines if (found := re.match(r"[ \t>]+(?=@@|diff --git )", line))), "")
    return ["\n" if line.rstrip() == margin.rstrip() else line.removeprefix(margin) for line in lines]


def _file_diff(section: Section, names: Names, hunks: list[Hunk], old: str, new: str) -> FileDiff:
    fields = section.fields
    where = f"line {section.line} of the diff"
    if "binary" in fields:
        raise PatchkitError(f"{where}: a binary change to {new!r} cannot be applied", _TAKE_OUT)
    blobs, _, same_mode = fields.get("index", "").partition(" ")
    mode = fields.get("new mode") or fields.get("new file mode")
    for named_mode in (mode, same_mode, fields.get("old mode"), fields.get("deleted file mode")):
        if kind := _SPECIAL_MODES.get((named_mode or "").strip()):
            raise PatchkitError(f"{where}: {new!r} is {kind}, and only ordinary files can be patched", _TAKE_OUT)
    # Some tarballs date every file to 1970, so the hunks must agree that a side is missing.
    is_new = names.is_new and not any(hunk.old for hunk in hunks)
    is_deleted = names.is_deleted and not any(hunk.new for hunk in hunks)
    if is_new and is_deleted:
        raise PatchkitError(f"{where}: {new!r} is both created and deleted", "Make the diff again.")
    old_blob, _, new_blob = blobs.partition("..")
    executable = mode.strip()[-3:-2] in ("1", "3", "5", "7") if mode else None
    return FileDiff(
        None if is_new else old, None if is_deleted else new, hunks, executable, "copy to" in fields, old_blob, new_blob
    )


def _hunks(texts: list[HunkText]) -> list[Hunk]:
    if not texts:
        return []
    from unidiff.patch import PatchSet

    # Each header is right by now, so unidiff has nothing to refuse.
    (parsed,) = PatchSet(["--- a/file\n", "+++ b/file\n", *(line for hunk in texts for line in hunk.text)])
    hunks = []
    for hunk, text in zip(parsed, texts, strict=True):
        lines: list[str] = []
        for line in hunk:
            if line.line_type != "\\":
                lines.append(line.line_type + line.value)
            elif lines:
                lines[-1] = lines[-1].removesuffix("\n")
        # A side without lines is numbered by the line before it.
        sides = ((hunk.source_start, hunk.source_length), (hunk.target_start, hunk.target_length))
        old, new = (max(start - bool(length), 0) if text.is_numbered else -1 for start, length in sides)
        if any(line[0] != " " for line in lines):
            heading = hunk.section_header.rstrip()
            hunks.append(Hunk(old, new, heading, lines, text.line, text.is_recounted, text.padding))
    return hunks
