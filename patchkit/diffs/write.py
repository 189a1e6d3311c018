"""Write changes as a diff in git's format."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import islice

from patchkit.base.tree import Changes, File, Tree
from patchkit.diffs.align import edits_between
from patchkit.diffs.lines import Edit, blob_id, join_lines, split_lines
from patchkit.diffs.model import MAIL_DATE, Diff, FileDiff
from patchkit.diffs.names import quote
from patchkit.diffs.search import Finder

# Context grows through these sizes until a hunk matches in one place only.
_CONTEXTS = (3, 5, 8, 12, 20, 32)
_HEADING_WIDTH = 80
_BLOB_ID_WIDTH = 12


def write_diff(before: Tree, changes: Changes) -> bytes:
    out = BytesIO()
    # Deletions go first: a folder may take the place of a file.
    for path in sorted(changes, key=lambda path: (changes[path] is not None, path)):
        if (old := before.get(path)) != changes[path]:
            out.write(join_lines(_file_lines(path, old, changes[path])))
    return out.getvalue()


def rewrite_diff(diff: Diff) -> bytes:
    """Write a parsed diff again, with tree paths and without what it skips: for one that fits no tree at hand."""
    out = BytesIO()
    for commit in diff.commits:
        if len(diff.commits) > 1:
            out.write(f"From {'0' * 40} {MAIL_DATE}\n\n".encode())
        for file in commit:
            if file.hunks or file.old_path != file.new_path or file.executable is not None:
                out.write(join_lines(_parsed_file_lines(file)))
    return out.getvalue()


def _parsed_file_lines(file: FileDiff) -> Iterator[str]:
    old, new = file.old_path or file.new_path or "", file.new_path or file.old_path or ""
    mode = _mode(File(b"", bool(file.executable)))
    yield f"diff --git {quote(f'a/{old}')} {quote(f'b/{new}')}\n"
    if not file.old_path or not file.new_path:
        yield f"{'deleted' if file.old_path else 'new'} file mode {mode}\n"
    elif file.executable is not None:
        yield f"old mode {_mode(File(b'', not file.executable))}\nnew mode {mode}\n"
    if old != new:
        verb = "copy" if file.is_copy else "rename"
        yield f"{verb} from {quote(old)}\n{verb} to {quote(new)}\n"
    if file.old_blob:
        yield f"index {file.old_blob}..{file.new_blob}\n"
    if file.hunks:
        yield from _name_lines(file.old_path, file.new_path)
    for hunk in file.hunks:
        # Numbers that were not to be trusted must not come to look as if they were.
        ranges = f"-{_range(hunk.old_start, len(hunk.old))} +{_range(hunk.new_start, len(hunk.new))}"
        yield f"@@ {'...' if hunk.is_recounted else ranges} @@ {hunk.heading}".rstrip() + "\n"
        yield from _with_markers(hunk.without_padding().lines)


def _name_lines(old: str | None, new: str | None) -> Iterator[str]:
    for sign, side, path in (("---", "a", old), ("+++", "b", new)):
        end = "\t\n" if path and " " in path else "\n"  # so that GNU patch knows where the name ends
        yield f"{sign} {quote(f'{side}/{path}') if path else '/dev/null'}{end}"


def _with_markers(lines: Iterable[str]) -> Iterator[str]:
    return (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _mode(file: File) -> str:
    return "100755" if file.executable else "100644"


def _file_lines(path: str, old: File | None, new: File | None) -> Iterator[str]:
    old_name, new_name = quote(f"a/{path}"), quote(f"b/{path}")
    yield f"diff --git {old_name} {new_name}\n"
    same_mode = ""
    if old and new and old.executable == new.executable:
        same_mode = f" {_mode(old)}"
    elif old and new:
        yield f"old mode {_mode(old)}\nnew mode {_mode(new)}\n"
        if old.data == new.data:
            return
    elif file := old or new:
        yield f"{'deleted' if old else 'new'} file mode {_mode(file)}\n"
    old_id, new_id = (blob_id(side.data)[:_BLOB_ID_WIDTH] if side else "0" * _BLOB_ID_WIDTH for side in (old, new))
    yield f"index {old_id}..{new_id}{same_mode}\n"
    old_lines, new_lines = (split_lines(side.data) if side else [] for side in (old, new))
    if old_lines != new_lines:
        yield from _name_lines(old and path, new and path)
        yield from _hunk_lines(Finder(old_lines), edits_between(old_lines, new_lines))


def _hunk_lines(old: Finder, edits: list[Edit]) -> Iterator[str]:
    shift = 0
    for start, end, group in _hunks(old, edits):
        growth = sum(len(edit.lines) - (edit.end - edit.start) for edit in group)
        heading = old.heading(start)[:_HEADING_WIDTH]
        yield (
            f"@@ -{_range(start, end - start)} +{_range(start + shift, end - start + growth)} @@ {heading}".rstrip()
            + "\n"
        )
        yield from _with_markers(tagged_lines(old.lines, group, start, end))
        shift += growth


def tagged_lines(old: list[str], edits: list[Edit], start: int, end: int) -> Iterator[str]:
    """Yield the body of the hunk that shows some edits within a range of lines."""
    for edit in edits:
        yield from (f" {line}" for line in old[start : edit.start])
        yield from (f"-{line}" for line in old[edit.start : edit.end])
        yield from (f"+{line}" for line in edit.lines)
        start = edit.end
    yield from (f" {line}" for line in old[start:end])


def _range(start: int, size: int) -> str:
    return f"{start + 1}" if size == 1 else f"{start + bool(size)},{size}"


def _hunks(old: Finder, edits: list[Edit]) -> list[tuple[int, int, list[Edit]]]:
    hunks: list[tuple[int, int, list[Edit]]] = []
    for edit in edits:
        start, end = _telling_range(old, edit)
        group = [edit]
        while hunks and start <= hunks[-1][1]:
            earlier_start, earlier_end, earlier = hunks.pop()
            earlier += group
            start, end, group = min(start, earlier_start), max(end, earlier_end), earlier
        hunks.append((start, end, group))
    return hunks


def _telling_range(old: Finder, edit: Edit) -> tuple[int, int]:
    """Return an edit's lines with the least context that makes them unique. Failing that, the `index` line must do."""
    ranges = [(max(edit.start - context, 0), min(edit.end + context, len(old.lines))) for context in _CONTEXTS]
    unique = (span for span in ranges if len(list(islice(old.find(old.lines[span[0] : span[1]]), 2))) < 2)
    return next(unique, ranges[0])
