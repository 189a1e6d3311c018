"""Where one hunk belongs in one file. There is no fuzz: every line must match, and the place must be the only one."""

from functools import cached_property
from itertools import islice

from patchkit.base.errors import Conflict
from patchkit.diffs.lines import Edit, blob_id, ending_of, excerpt, join_lines, splice, split_lines, with_ending
from patchkit.diffs.model import Hunk
from patchkit.diffs.search import Finder, declared_name

_MOST_PLACES = 64  # among more copies than this, no heading is asked to choose
_SHORTEST_BLOB_ID = 7


def has_blob_id(data: bytes, claimed: str) -> bool:
    return len(claimed) >= _SHORTEST_BLOB_ID and blob_id(data).startswith(claimed)


def _plain(lines: list[str]) -> list[str]:
    return [with_ending(line) if line.endswith("\r\n") else line for line in lines]


class Target:
    """A file that hunks are placed in. Lines match whatever their endings."""

    def __init__(self, path: str, data: bytes, blob: str, is_base: bool) -> None:
        self._path, self._data, self._blob, self._is_base = path, data, blob, is_base
        self._lines = split_lines(data)
        self._finder = Finder(_plain(self._lines) if b"\r" in data else self._lines)

    @cached_property
    def _is_original(self) -> bool:
        """Is this the very file that the diff was made on, so that its line numbers hold?"""
        return has_blob_id(self._data, self._blob)

    def mended(self, hunks: list[Hunk]) -> list[Hunk]:
        """Return the hunks as they were before someone passed them on, where this file shows that."""
        if all(self.stands_at(hunk.old, hunk.old_start) for hunk in hunks):
            return hunks
        from patchkit.diffs.mend import mend_hunks

        return mend_hunks(hunks, self._finder)

    def patched(self, hunks: list[Hunk]) -> bytes:
        edits: list[Edit] = []
        for at, hunk in sorted(((self.place(hunk), hunk) for hunk in hunks), key=lambda placed: placed[0]):
            own = self._edits(hunk, at)
            if own and edits and (own[0].start < edits[-1].end or own[0][:2] == edits[-1][:2]):
                raise self._conflict(hunk, "overlaps another hunk", at)
            edits += own
        return join_lines(splice(self._lines, edits))

    def place(self, hunk: Hunk) -> int:
        old, finder = _plain(hunk.old), self._finder
        is_as_stated = finder.stands_at(old, hunk.old_start) and self._may_end(hunk, hunk.old_start)
        if not self._lines and not old:
            return 0
        is_trusted = self._is_base and not hunk.is_recounted
        if is_as_stated and ((is_trusted and not self._repeats(hunk)) or self._is_original):
            return hunk.old_start
        if not old:
            raise self._conflict(hunk, "has no context lines, so nothing shows where it belongs", hunk.old_start)
        edge = self.edge(hunk)
        if edge is not None and finder.stands_at(old, edge) and self._may_end(hunk, edge):
            found = [edge]
        else:
            found = [at for at in islice(finder.find(old), _MOST_PLACES) if self._may_end(hunk, at)]
        if not found:
            from patchkit.diffs.mend import why_no_match

            raise self._conflict(hunk, why_no_match(hunk, self._finder), self._nearest(hunk))
        places = found if len(found) == _MOST_PLACES else [at for at in found if self.fits_heading(hunk, at)]
        if not places:
            where = declared_name(finder.heading(found[0])) or "other code"
            raise self._conflict(
                hunk, f"belongs in {declared_name(hunk.heading)}, but matches only in {where}", found[0]
            )
        if len(places) > 1:
            numbers = ", ".join(str(at + 1) for at in places[:5]) + (", ..." if len(places) > 5 else "")
            raise self._conflict(hunk, f"is ambiguous: it matches at lines {numbers}", places[0])
        if places[0] != edge and self._is_made(hunk, places[0]):
            raise self._conflict(hunk, "is already there", places[0])
        return places[0]

    def edge(self, hunk: Hunk) -> int | None:
        """A hunk with less context on one side than on the other was cut short by that end of its file."""
        if hunk.is_recounted:
            return None
        changed = [at for at, line in enumerate(hunk.lines) if line[0] != " "] or [0]
        before, after = changed[0], len(hunk.lines) - 1 - changed[-1]
        if before < after and hunk.old_start == 0:
            return 0
        return len(self._lines) - len(hunk.old) if after < before else None

    def stands_at(self, block: list[str], at: int) -> bool:
        return self._finder.stands_at(_plain(block), at)

    def has_exactly(self, block: list[str], at: int) -> bool:
        """Like `stands_at`, with the line endings too."""
        return self._lines[at : at + len(block)] == block

    def copies(self, block: list[str]) -> list[int]:
        return list(islice(self._finder.find(_plain(block)), _MOST_PLACES))

    def _may_end(self, hunk: Hunk, at: int) -> bool:
        """A hunk that leaves no final newline fits only at the end of the file."""
        new = hunk.new
        return not new or new[-1].endswith("\n") or at + len(hunk.old) == len(self._lines)

    def _repeats(self, hunk: Hunk) -> bool:
        """An insertion at the end still matches at its stated line after it is made."""
        return hunk.lines[-1][0] == "+" and hunk.lines[0][0] == " " and self._is_made(hunk, hunk.old_start)

    def _is_made(self, hunk: Hunk, at: int) -> bool:
        """Context on one side only still matches once the insertion is made."""
        new, grown = _plain(hunk.new), len(hunk.new) - len(hunk.old)
        return grown > 0 and (self._finder.stands_at(new, at) or self._finder.stands_at(new, at - grown))

    def fits_heading(self, hunk: Hunk, at: int) -> bool:
        # The heading is only the last declaration above the hunk. It encloses it if the hunk starts indented.
        for line in hunk.lines:
            if line[1:2].strip():
                return True
            if line[0] != " " and line[1:].strip():
                break
        if not hunk.heading or (heading := self._finder.heading(at)).startswith(hunk.heading):
            return True
        name = declared_name(hunk.heading)
        return name is None or name == declared_name(heading)

    def as_written_here(self, hunk: Hunk, at: int) -> list[str]:
        """Return a hunk's lines with the line endings that the file has at that place."""
        if self.has_exactly(hunk.old, at):
            return hunk.lines
        return [with_ending(line, ending_of(self._lines[min(at, len(self._lines) - 1)])) for line in hunk.lines]

    def _edits(self, hunk: Hunk, at: int) -> list[Edit]:
        old = hunk.old
        is_verbatim = self.has_exactly(old, at)
        edits: list[Edit] = []
        for line in hunk.lines:
            if line[0] != " ":
                if not edits or edits[-1].end != at:
                    edits.append(Edit(at, at, []))
                if line[0] == "-":
                    edits[-1] = edits[-1]._replace(end=at + 1)
                elif is_verbatim:
                    edits[-1].lines.append(line[1:])
                else:
                    edits[-1].lines.append(with_ending(line[1:], ending_of(self._lines[max(edits[-1].start - 1, 0)])))
            at += line[0] != "+"
        return edits

    def _nearest(self, hunk: Hunk) -> int:
        """Return the place where most of a hunk's lines stand, for the message."""
        votes: dict[int, int] = {}
        for offset, line in enumerate(hunk.old[:_MOST_PLACES]):
            for at in self.copies([line]):
                votes[at - offset] = votes.get(at - offset, 0) + len(line.strip())
        return max(votes, key=lambda at: (votes[at], -abs(at - hunk.old_start)), default=hunk.old_start)

    def _conflict(self, hunk: Hunk, problem: str, at: int) -> Conflict:
        size = max(len(hunk.old), 3)
        at = max(0, min(at, len(self._lines) - size))
        name = f"for line {hunk.old_start + 1}" if hunk.old_start >= 0 else f"at line {hunk.line} of the diff"
        return Conflict(
            f"{self._path}: the hunk {name} {problem}\n"
            f"  The hunk:\n{excerpt(hunk.lines)}\n"
            f"  What stands there now:\n{excerpt(self._lines[at : at + size], at + 1)}"
        )
