"""What a patch file says, once its paths are tree paths."""

from typing import NamedTuple

MAIL_DATE = "Mon Sep 17 00:00:00 2001"  # git's mark on the first line of each mail


class Hunk(NamedTuple):
    old_start: int  # counted from 0, and only a claim; -1 if the header has no numbers
    new_start: int
    heading: str
    lines: list[str]  # each behind its " ", "-" or "+"
    line: int = 0  # of its header in the patch file
    is_recounted: bool = False  # the header's counts were wrong or missing, so no tool wrote it as it stands
    padding: int = 0  # the last lines are blank context that the counts call for, but that the patch file lacks

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]

    def reversed(self) -> "Hunk":
        opposite = {" ": " ", "-": "+", "+": "-"}
        lines = [opposite[line[0]] + line[1:] for line in self.lines]
        return self._replace(old_start=self.new_start, new_start=self.old_start, lines=lines)

    def without_padding(self) -> "Hunk":
        """The other reading of a hunk that is shorter than its header says: the counts are too high."""
        return self._replace(lines=self.lines[: -self.padding], is_recounted=True, padding=0) if self.padding else self


class FileDiff(NamedTuple):
    old_path: str | None  # None: the file is new
    new_path: str | None  # None: the file is deleted
    hunks: list[Hunk]
    executable: bool | None = None  # None: the mode stays
    is_copy: bool = False
    old_blob: str = ""  # from the `index` line; may be abbreviated
    new_blob: str = ""


class Diff(NamedTuple):
    commits: list[list[FileDiff]]  # one for a plain diff, one for each mail of a series
    skipped: list[str]  # files of upstream's monorepo that no package publishes, and any that were to be left out

    @property
    def paths(self) -> list[str]:
        """Every path that the diff reads or writes."""
        sides = (path for commit in self.commits for file in commit for path in (file.old_path, file.new_path))
        return list(dict.fromkeys(path for path in sides if path is not None))

    def without_blobs(self) -> "Diff":
        """The same diff, with only its content to place it by."""
        commits = [[file._replace(old_blob="", new_blob="") for file in commit] for commit in self.commits]
        return self._replace(commits=commits)
