"""Make up the base of a diff from its own context, for when the release that it was made on is not to be had."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from patchkit.base.errors import Conflict
from patchkit.base.tree import Changes, File, Overlay, Tree
from patchkit.diffs.align import matching_lines
from patchkit.diffs.hunks import Target, has_blob_id
from patchkit.diffs.lines import join_lines, split_lines, without_spaces
from patchkit.diffs.mend import likeliest_tabs
from patchkit.diffs.model import Diff, FileDiff, Hunk

# Stands in the base wherever a change's place is a guess. No release has this line, so a merge stops there.
_GUESSED = "(the diff does not show for certain that its change belongs here)\n"
_CANDIDATES = 8
_MOST_COPIES = 64  # a line that stands in more places than this says nothing about where a hunk belongs
_SLACK = 12  # lines that upstream may have added within a hunk, beyond the hunk's own length


def base_from_context(diff: Diff, target: Tree) -> tuple[Tree, Changes]:
    """Return a tree that the diff fits, and the diff's changes to it.

    The tree is the target, with each hunk's old side in place of the region that is most like it. Porting the changes
    from there to the target takes what fits, and conflicts where the rest belongs.
    """
    base = Overlay(target, {})
    now = Overlay(target, {})
    histories: dict[str, _History] = {}
    for file in (file for commit in diff.commits for file in commit):
        history = _source(file, histories, now)
        history.patch(file)
        if file.old_path is not None and not file.is_copy:
            now.changes[file.old_path] = None
            histories.pop(file.old_path, None)
            if history.origin:
                base.changes[history.origin] = history.before()
        if file.new_path is not None:
            if file.new_path not in now.changes:
                base.changes[file.new_path] = None
            histories[file.new_path] = history
            now.changes[file.new_path] = history.after()
    return base, {path: file for path, file in now.changes.items() if file != base.get(path)}


def _source(file: FileDiff, histories: dict[str, "_History"], now: Tree) -> "_History":
    if file.old_path is None:
        return _History(None, File(b""))
    if file.old_path in histories and not file.is_copy:
        return histories[file.old_path]
    # Upstream may have made the same rename.
    found = now.get(file.old_path) or now.get(file.new_path or file.old_path)
    is_new = not found and file.hunks and not any(hunk.old for hunk in file.hunks)
    return _History(None if file.is_copy or is_new else file.old_path, found or File(b""))


class _History:
    """One file through a diff's commits, as lines tagged like a hunk's: in the base, in the result, or in both."""

    def __init__(self, origin: str | None, file: File) -> None:
        self.origin = origin  # its path in the base
        self._lines = [f" {line}" for line in split_lines(file.data)]
        self._was_executable = self._is_executable = file.executable

    def before(self) -> File:
        return File(_joined(self._lines, "+"), self._was_executable)

    def after(self) -> File:
        return File(_joined(self._lines, "-"), self._is_executable)

    def patch(self, file: FileDiff) -> None:
        if file.executable is not None:
            self._is_executable = file.executable
        data = self.after().data
        target = Target(file.old_path or "", data, file.old_blob, is_base=False)
        hunks = target.mended(file.hunks)
        rows = [at for at, line in enumerate(self._lines) if line[0] != "-"]
        if file.new_path is not None:
            regions = _regions(target, split_lines(data), hunks)
        elif hunks:
            regions = [_Region(0, len(rows), [line for hunk in hunks for line in hunk.lines])]
        else:
            regions = [_Region(0, 0, [f"-{_GUESSED}"])] * bool(data and not has_blob_id(data, file.old_blob))
        rows.append(len(self._lines))
        for start, end, lines in reversed(regions):
            span = slice(rows[start], rows[end])
            self._lines[span] = _woven(self._lines[span], lines)


def _joined(lines: list[str], without: str) -> bytes:
    """A line that ended a file without a newline may not be the last here."""
    kept = [line[1:] for line in lines if line[0] != without]
    return join_lines([*(line if line.endswith("\n") else f"{line}\n" for line in kept[:-1]), *kept[-1:]])


def _woven(region: list[str], hunk: list[str]) -> list[str]:
    """Put a hunk in place of a region, and keep what earlier commits did there."""
    if all(line[0] == " " for line in region):
        return hunk
    rows = [at for at, line in enumerate(region) if line[0] != "-"]
    old = [at for at, line in enumerate(hunk) if line[0] != "+"]
    same = {old[j]: rows[i] for i, j in matching_lines([region[at][1:] for at in rows], [hunk[at][1:] for at in old])}
    woven: list[str] = []
    done = 0
    for at, line in enumerate(hunk):
        if at in same:
            woven += (earlier for earlier in region[done : same[at]] if earlier[0] != " ")
            done = same[at] + 1
            if region[same[at]][0] == "+":
                woven += [region[same[at]]] * (line[0] == " ")
                continue
        woven.append(line)
    return woven + [earlier for earlier in region[done:] if earlier[0] != " "]


class _Region(NamedTuple):
    start: int
    end: int
    lines: list[str]  # the hunk's, which take its place


def _regions(target: Target, lines: list[str], hunks: list[Hunk]) -> list[_Region]:
    """Return a region for each hunk, in the file's order and apart from each other."""
    regions: list[_Region] = []
    misfits = []
    for hunk in hunks:
        try:
            at = target.place(hunk)
            regions.append(_Region(at, at + len(hunk.old), target.as_written_here(hunk, at)))
        except Conflict:
            misfits.append(hunk.without_padding())
    if misfits:
        likeness = _Likeness(target, lines)
        present = {line.rstrip() for line in lines}
        for hunk in misfits:
            regions.append(likeness.region(likeliest_tabs(hunk, present), regions))
    apart: list[_Region] = []
    for start, end, body in sorted(regions, key=lambda region: region[:2]):
        if apart and (shared := apart[-1].end - start) > 0:
            # Hunks may share context. Changes that claim the same lines are for the user to sort out.
            is_context = all(line[0] == " " for line in body[:shared])
            start, end, body = apart[-1].end, max(end, apart[-1].end), body[shared:] if is_context else _guessed(body)
        apart.append(_Region(start, end, body))
    return apart


def _guessed(lines: list[str]) -> list[str]:
    marked = []
    for is_context, group in groupby(lines, key=lambda line: line[0] == " "):
        first, *rest = group
        if is_context:
            marked += [first, *rest]
        elif all(line[0] == "-" for line in (first, *rest)):
            # A line of its own would count as one that both sides delete.
            marked += [f"-{first[1:].rstrip()} {_GUESSED}", *rest]
        else:
            marked += [f"-{_GUESSED}", first, *rest]
    return marked


def _weight(key: str) -> int:
    """Braces and blank lines stand everywhere."""
    return min(sum(map(str.isalnum, key)), 40)


class _Match(NamedTuple):
    fits_heading: bool
    score: int
    nearness: int
    start: int
    end: int
    spans_changes: bool  # each of the hunk's changes lies between lines that were found


class _Likeness:
    """Finds the lines of a file that are most like a hunk, on either of its sides: upstream may have its change."""

    def __init__(self, target: Target, lines: list[str]) -> None:
        self._target = target
        self._keys = [without_spaces(line) for line in lines]
        self._rows: dict[str, list[int]] = {}
        for at, key in enumerate(self._keys):
            self._rows.setdefault(key, []).append(at)

    def region(self, hunk: Hunk, taken: list[_Region]) -> _Region:
        keys = [without_spaces(line[1:]) for line in hunk.lines]
        matches = [
            match
            for match in (self._match(hunk, keys, at) for at in self._candidates(keys))
            if not any(other.start <= match.start and match.end <= other.end for other in taken)
        ]
        if not matches:
            at = min(max(hunk.old_start, 0), len(self._keys))
            at = next((other.end for other in taken if other.start < at < other.end), at)
            return _Region(at, at, _guessed(hunk.lines) if self._keys else hunk.lines)
        best = max(matches, key=lambda match: (match.fits_heading and 2 * match.score >= _whole(hunk), *match[1:]))
        rivals = [match for match in matches if match.end <= best.start or best.end <= match.start]
        is_certain = (
            best.fits_heading
            and best.spans_changes
            and 2 * best.score >= _whole(hunk)
            and not any(4 * rival.score >= 3 * best.score for rival in rivals)
        )
        lines = self._target.as_written_here(hunk, best.start)
        return _Region(best.start, best.end, lines if is_certain else _guessed(lines))

    def _candidates(self, keys: list[str]) -> list[int]:
        """Each line of the hunk votes for where the hunk would start."""
        votes: Counter[int] = Counter()
        for offset, key in enumerate(keys):
            if (weight := _weight(key)) and len(rows := self._rows.get(key, [])) <= _MOST_COPIES:
                for at in rows:
                    votes[at - offset] += weight
        return [at for at, _ in votes.most_common(_CANDIDATES)]

    def _match(self, hunk: Hunk, keys: list[str], at: int) -> _Match:
        reach = len(keys) + _SLACK
        low = max(at - reach, 0)
        window = self._keys[low : max(at + len(keys) + reach, 0)]
        # Outwards from a line that voted, so that a twin within reach does not draw the other lines away.
        pivot = max(
            (n for n, key in enumerate(keys) if 0 <= at + n < len(self._keys) and self._keys[at + n] == key),
            key=lambda offset: _weight(keys[offset]),
        )
        row = at + pivot - low
        above = _nearest_pairs(window[:row][::-1], keys[:pivot][::-1])
        below = _nearest_pairs(window[row + 1 :], keys[pivot + 1 :])
        offsets = [pivot, *(pivot - 1 - j for _, j in above), *(pivot + 1 + j for _, j in below)]
        start, end = low + row - _extent(above), low + row + 1 + _extent(below)
        score = sum(_weight(keys[offset]) for offset in offsets)
        ends = hunk.lines[: min(offsets)], hunk.lines[max(offsets) + 1 :]
        # An end that was not found, and that has a change, stands for whatever lines are there now.
        more = [sum(line[0] != "+" for line in part) * any(line[0] == "-" for line in part) for part in ends]
        start, end = max(start - more[0], 0), min(end + more[1], len(self._keys))
        spans_changes = all(line[0] == " " for part in ends for line in part)
        fits_heading = self._target.fits_heading(hunk, start)
        return _Match(fits_heading, score, -abs(start - hunk.old_start), start, end, spans_changes)


def _whole(hunk: Hunk) -> int:
    return sum(_weight(line) for line in hunk.old)


def _nearest_pairs(lines: list[str], hunk: list[str]) -> list[tuple[int, int]]:
    """Pair equal lines, but no brace or blank line that only turns up far beyond the last telling pair."""
    pairs = list(matching_lines(lines, hunk))
    while pairs and not _weight(hunk[pairs[-1][1]]):
        row, offset = pairs[-2] if len(pairs) > 1 else (-1, -1)
        if pairs[-1][0] - row <= pairs[-1][1] - offset + 2:
            break
        pairs.pop()
    return pairs


def _extent(pairs: list[tuple[int, int]]) -> int:
    return pairs[-1][0] + 1 if pairs else 0
