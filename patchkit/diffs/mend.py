"""Undo what happens to a hunk on its way through terminals, editors and models, with the file as the witness.

This is not fuzz: each line must be just what one known kind of damage makes of the file's line.
"""

from itertools import islice
from typing import NamedTuple

from patchkit.diffs.lines import indent_of, with_ending, without_spaces
from patchkit.diffs.model import Hunk
from patchkit.diffs.search import Finder

_MOST_PLACES = 64


class _Tabs(NamedTuple):
    """One way of turning tabs into spaces. No two give the same indentation."""

    width: int
    shift: int  # 1 on a terminal, where the column of `+` and `-` counts towards the first tab stop

    def spellings(self, line: str) -> tuple[str, str]:
        at_stops = (" " * self.shift + line).expandtabs(self.width)[self.shift :]
        return at_stops, at_stops if self.shift else line.replace("\t", " " * self.width)

    def restored(self, line: str) -> str:
        indent = indent_of(line)
        tabs, spaces = divmod(len(indent) + self.shift, self.width)
        return "\t" * tabs + " " * spaces + line[len(indent) :] if tabs and "\t" not in indent else line


_TABS = (_Tabs(4, 0), _Tabs(2, 0), _Tabs(8, 0), _Tabs(8, 1), _Tabs(4, 1))


class _Reading(NamedTuple):
    hunk: Hunk
    tabs: _Tabs | None


def mend_hunks(hunks: list[Hunk], file: Finder) -> list[Hunk]:
    """Return each hunk in the one reading that fits the file, or as it is."""
    mender = _Mender(file)
    readings = [mender.reading(hunk) for hunk in hunks]
    if len(ways := {tabs for _, tabs in readings if tabs}) != 1:
        return [hunk for hunk, _ in readings]
    # A hunk with no indented context shows no damage, but has come the same way as the others.
    (way,) = ways
    return [hunk if tabs or _shows_indentation(hunk) else _with_tabs(hunk, way) for hunk, tabs in readings]


def likeliest_tabs(hunk: Hunk, file: set[str]) -> Hunk:
    """For a hunk that fits nowhere: give it back its tabs, if more of its lines then stand in the file."""
    if any("\t" in line for line in hunk.lines):
        return hunk
    forms = (hunk._replace(lines=[line[0] + tabs.restored(line[1:]) for line in hunk.lines]) for tabs in _TABS)
    return max([hunk, *forms], key=lambda form: sum(line.rstrip() in file for line in form.old))


def why_no_match(hunk: Hunk, file: Finder) -> str:
    """Complete "the hunk ..." for one that fits nowhere."""
    if places := _Mender(file).places(hunk.without_padding()):
        if len(places) > 1:
            return f"differs from the file in white space, and is then ambiguous: it matches at {_lines(places)}"
        return f"differs from {_lines(places)} on in white space only, but not in a way that can be undone for certain"
    if hunk.is_recounted and hunk.old_start >= 0:
        return "does not match, and its header's counts are wrong: lines may have been lost or added"
    return "does not match"


def _lines(places: list[int]) -> str:
    return f"line{'s' * (len(places) > 1)} {', '.join(str(at + 1) for at in places[:5])}"


def _shows_indentation(hunk: Hunk) -> bool:
    return any("\t" in line for line in hunk.lines) or any(line.startswith("  ") for line in hunk.old)


def _with_tabs(hunk: Hunk, tabs: _Tabs) -> Hunk:
    return hunk._replace(lines=[f"+{tabs.restored(line[1:])}" if line[0] == "+" else line for line in hunk.lines])


class _Mender:
    def __init__(self, file: Finder) -> None:
        self._file = file
        self._loose: Finder | None = None

    def places(self, hunk: Hunk) -> list[int]:
        """Where the hunk matches if white space is ignored."""
        self._loose = self._loose or Finder([without_spaces(line) for line in self._file.lines])
        return list(islice(self._loose.find([without_spaces(line) for line in hunk.old]), _MOST_PLACES))

    def reading(self, hunk: Hunk) -> _Reading:
        for form in (hunk, hunk.without_padding())[: 1 + bool(hunk.padding)]:
            old = [with_ending(line) for line in form.old]
            if self._file.stands_at(old, form.old_start):
                return _Reading(form, None)
            # Where white space is all that a hunk changes, damage cannot be told from the change.
            can_mend = list(map(without_spaces, old)) != list(map(without_spaces, form.new))
            if can_mend and (stated := self._at(form, form.old_start)):
                return stated
            if next(self._file.find(old), None) is not None:
                return _Reading(form, None)
            found = [reading for at in self.places(form) if can_mend and (reading := self._at(form, at))]
            if found:
                return found[0] if found.count(found[0]) == len(found) else _Reading(form, None)
        return _Reading(hunk, None)

    def _at(self, hunk: Hunk, at: int) -> _Reading | None:
        old = [with_ending(line) for line in hunk.old]
        actual = self._file.lines[at : at + len(old)]
        if at < 0 or len(actual) < len(old) or (old and not old[-1].endswith("\n") and actual[-1].endswith("\n")):
            return None
        for tabs in (None, *_TABS):
            if all(_may_become(line, seen, tabs) for line, seen in zip(actual, old, strict=True)):
                return _Reading(_rewritten(_with_tabs(hunk, tabs) if tabs else hunk, actual), tabs)
        return None


def _may_become(line: str, seen: str, tabs: _Tabs | None) -> bool:
    """Besides the tabs, the line may have lost the white space at its end, or its `\\ No newline`."""
    spellings = tabs.spellings(line) if tabs else (line,)
    return any(seen.removesuffix("\n") in (text.removesuffix("\n"), text.rstrip()) for text in spellings)


def _rewritten(hunk: Hunk, actual: list[str]) -> Hunk:
    """Return the hunk with the file's own lines on its old side."""
    own = iter(actual)
    lines = [line if line[0] == "+" else line[0] + next(own) for line in hunk.lines]
    if actual and not actual[-1].endswith("\n") and hunk.old[-1].endswith("\n") and lines[-1][0] == "+":
        # The diff has no markers at all, so the file goes on ending as it does.
        lines[-1] = lines[-1].removesuffix("\n")
        last = max(at for at, line in enumerate(lines) if line[0] != "+")
        if lines[last][0] == " ":
            lines[last : last + 1] = [f"-{actual[-1]}", f"+{actual[-1]}\n"]
    return hunk._replace(lines=lines)
