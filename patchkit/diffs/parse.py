"""Read a patch file, in any of the forms that docs/porting.md lists."""

import json

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, Tree
from patchkit.diffs.lines import split_text
from patchkit.diffs.model import Diff, FileDiff, Hunk
from patchkit.diffs.names import Names, read_names
from patchkit.diffs.paths import Paths
from patchkit.diffs.sections import Section, read_sections

__all__ = ["MAX_DIFF_BYTES", "Diff", "parse_diff"]

MAX_DIFF_BYTES = 64 * 2**20
_SPECIAL_MODES = {"120000": "a symbolic link", "160000": "a submodule"}


def parse_diff(raw: bytes, tree: Tree, package: str = MAIN) -> Diff:
    """Parse a diff. `tree` only settles ambiguous prefixes; `package` owns the paths that name no package."""
    named = [(section, read_names(section.fields)) for section in _sections(raw)]
    # `bun patch` lets its own empty marker file slip into the diff.
    named = [(section, names) for section, names in named if not names.new.rpartition("/")[2].startswith(".bun-tag-")]
    if not named:
        raise PatchkitError("the diff has no hunks", "Give a unified diff, as `git diff` or `diff -ruN` writes it.")
    paths = Paths([names for _, names in named], tree, package)
    commits: dict[int, list[FileDiff]] = {}
    skipped: dict[str, None] = {}
    for section, names in named:
        old, new, is_published = paths.resolve(names, is_quilt="Index:" in section.fields)
        if is_published:
            commits.setdefault(section.mail, []).append(_file_diff(section, names, old, new))
        else:
            skipped[new] = None
    return Diff(list(commits.values()), list(skipped))


def _sections(raw: bytes) -> list[Section]:
    if len(raw) > MAX_DIFF_BYTES:
        raise PatchkitError(
            f"the diff is over the limit of {MAX_DIFF_BYTES >> 20} MiB", "Split it into several patches."
        )
    try:
        text = raw.decode(json.detect_encoding(raw), "surrogateescape")
    except UnicodeError:
        raise PatchkitError("the diff is not text", "Give a unified diff, as `git diff` writes it.") from None
    if not text or text.isspace():
        raise PatchkitError("the diff is empty", "Check the command that made it.")
    if text[:1000].lstrip().lower().startswith(("<!doctype", "<html", "<head", "<body", "<pre", "<div")):
        raise PatchkitError(
            "this is an HTML page, not a diff", "Download the raw file; on GitHub, add `.diff` to its URL."
        )
    lines = split_text(text)
    if "\x1b[" in text and any(line.startswith("\x1b[") and "@@ -" in line for line in lines):
        raise PatchkitError("the diff is coloured with terminal codes", "Make it again with `--color=never`.")
    if not lines[-1].endswith("\n"):
        lines[-1] += "\n"
    # Headers never end in CR of their own, so the whole file was converted. Otherwise a CR belongs to the patched file.
    if next((line for line in lines if line.startswith(("diff --git ", "@@ -"))), "").endswith("\r\n"):
        lines = [line[:-2] + "\n" if line.endswith("\r\n") else line for line in lines]
    return list(read_sections(lines))


def _file_diff(section: Section, names: Names, old: str, new: str) -> FileDiff:
    fields = section.fields
    if "binary" in fields:
        raise PatchkitError(f"the diff has a binary change to {new!r}", "Take that file out of the diff.")
    blobs, _, same_mode = fields.get("index", "").partition(" ")
    mode = fields.get("new mode") or fields.get("new file mode")
    for named_mode in (mode, same_mode, fields.get("old mode"), fields.get("deleted file mode")):
        if kind := _SPECIAL_MODES.get((named_mode or "").strip()):
            raise PatchkitError(
                f"the diff treats {new!r} as {kind}", "Only ordinary files can be patched: take it out."
            )
    hunks = _hunks(section.body, new)
    # Some tarballs date every file to 1970, so the hunks must agree that a side is missing.
    is_new = names.is_new and not any(hunk.old for hunk in hunks)
    is_deleted = names.is_deleted and not any(hunk.new for hunk in hunks)
    if is_new and is_deleted:
        raise PatchkitError(f"the diff both creates and deletes {new!r}", "Make the diff again.")
    old_blob, _, new_blob = blobs.partition("..")
    executable = mode.strip()[-3:-2] in ("1", "3", "5", "7") if mode else None
    return FileDiff(
        None if is_new else old, None if is_deleted else new, hunks, executable, "copy to" in fields, old_blob, new_blob
    )


def _hunks(body: list[str], path: str) -> list[Hunk]:
    if not body:
        return []
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    try:
        (parsed,) = PatchSet(["--- a/file\n", "+++ b/file\n", *body])
    except UnidiffParseError as error:
        raise PatchkitError(
            f"a hunk of {path!r} is malformed: {str(error).strip()!r}", "Make the diff again."
        ) from None
    hunks = []
    for hunk in parsed:
        lines: list[str] = []
        for line in hunk:
            if line.line_type != "\\":
                lines.append(line.line_type + line.value)
            elif lines:
                lines[-1] = lines[-1].removesuffix("\n")
        # A side without lines is numbered by the line before it.
        old_start, new_start = (
            hunk.source_start - bool(hunk.source_length),
            hunk.target_start - bool(hunk.target_length),
        )
        if any(line[0] != " " for line in lines):
            hunks.append(Hunk(max(old_start, 0), max(new_start, 0), hunk.section_header.rstrip(), lines))
    return hunks
