"""Carry changes from the release that they were made on to another. docs/porting.md gives the rules."""

from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

from patchkit.base.errors import Conflict
from patchkit.base.tree import Changes, File, Overlay, Tree
from patchkit.diffs.lines import Edit, excerpt, join_lines, splice, split_lines
from patchkit.port.carry import Carrier
from patchkit.port.imports import mend_imports
from patchkit.port.landing import TAKEN
from patchkit.port.merge import markers, merge_file
from patchkit.port.moves import Moves, telling_lines
from patchkit.port.outline import Outline
from patchkit.port.references import Flaw, Imports, broken_names

_CONFLICTS_SHOWN = 3


class Ported(NamedTuple):
    changes: Changes  # on the target; empty if upstream has it all
    notes: list[str]  # what needed more than another line number, and where it went
    moved: dict[str, set[str]]  # base path -> the target paths that its hunks went to


def port_changes(changes: Changes, base: Tree, target: Tree) -> Ported:
    """Return the changes as they must be on the target, or raise Conflict."""
    port = _Port(changes, base, target)
    if messages := [message for _, message in port.conflicts]:
        more = [f"... and {len(messages) - _CONFLICTS_SHOWN} more"] * (len(messages) > _CONFLICTS_SHOWN)
        raise Conflict("\n".join(messages[:_CONFLICTS_SHOWN] + more))
    return Ported(port.changes(), port.notes, dict(port.moved))


def port_with_markers(changes: Changes, base: Tree, target: Tree) -> tuple[Changes, list[str]]:
    """Return all that ports, with conflict markers for the rest, and the paths that hold markers."""
    port = _Port(changes, base, target)
    return port.changes(), sorted({path for path, _ in port.conflicts})


class _Arrival(NamedTuple):
    edit: Edit
    source: str  # the patched file that it comes from


class _Port:
    def __init__(self, changes: Changes, base: Tree, target: Tree) -> None:
        self._base, self._target = base, target
        self._changes = {path: file for path, file in changes.items() if file != base.get(path)}
        self._moves = Moves(base, target, self._changes)
        self._result = Overlay(target, {})
        self._arrivals: dict[str, list[_Arrival]] = defaultdict(list)
        self._added: dict[str, list[tuple[str, str]]] = defaultdict(list)  # path -> (line, the file it was written in)
        self._origins: dict[str, str] = {}  # patched path -> base path
        self.conflicts: list[tuple[str, str]] = []
        self.notes: list[str] = []
        self.moved: dict[str, set[str]] = defaultdict(set)
        self._run()

    def changes(self) -> Changes:
        return {path: file for path, file in self._result.changes.items() if file != self._target.get(path)}

    def _run(self) -> None:
        """Edits are collected first and written after: one file may take in edits from several."""
        renames = self._own_renames()
        self._origins = {new: old for old, new in renames.items()}
        for path, file in self._changes.items():
            if path in renames:
                continue
            if file is None:
                self._delete(path)
            elif path in self._base or path in self._origins:
                self._edit(self._origins.get(path, path), path, file)
            else:
                self._create(path, file)
        marked = {path for path, _ in self.conflicts}
        flaws = {path: self._assemble(path, arrivals, path in marked) for path, arrivals in self._arrivals.items()}
        for old, new in renames.items():
            self._result.changes |= {new: self._result[old], old: None}
            self._added[new] += self._added.pop(old, [])
            flaws[new] = flaws.pop(old, [])
            self.conflicts = [(new if path == old else path, message) for path, message in self.conflicts]
            self.moved[old] = {new if path == old else path for path in self.moved[old]}
        imports = Imports(Overlay(self._base, self._changes), self._result, cache(self._renamed))
        for path in dict.fromkeys([*flaws, *self._added]):
            self._report(path, flaws.get(path, []), imports)

    def _own_renames(self) -> dict[str, str]:
        """Pair the files that the patch deletes and upstream changed with the new files that continue them."""
        base, target = self._base, self._target
        deleted = [
            p for p, file in self._changes.items() if not file and p in target and target[p].data != base[p].data
        ]
        owners = {line: path for path in deleted for line in telling_lines(base[path].data)}
        renames: dict[str, str] = {}
        for path, file in self._changes.items() if owners else ():
            if file and path not in base and path not in target:
                lines = telling_lines(file.data)
                for old, shared in Counter(owners[line] for line in lines if line in owners).most_common(1):
                    if 2 * shared >= max(len(lines), len(telling_lines(base[old].data))):
                        renames.setdefault(old, path)
        return renames

    def _renamed(self, path: str) -> str | None:
        return Moves(self._base, self._target, {path: None}).renamed(path) if path in self._base else None

    def _home(self, path: str) -> str | None:
        return path if path in self._target else self._moves.renamed(path)

    def _refuse(self, path: str, theirs: File | None, ours: File | None, message: str) -> None:
        their_lines, our_lines = (split_lines(side.data) if side else [] for side in (theirs, ours))
        self._result.changes[path] = File(_joined(markers(their_lines, our_lines)))
        self.conflicts.append((path, f"{path}: {message}"))

    def _create(self, path: str, file: File) -> None:
        self.moved[path].add(path)
        if (theirs := self._target.get(path)) is None:
            self._result.changes[path] = file
            self._added[path] += ((line, path) for line in split_lines(file.data) if "." in line)
        elif theirs.data == file.data:
            self.notes.append(f"{path}: upstream has this new file already")
        else:
            self._refuse(path, theirs, file, "the patch creates this file, and upstream has another of that name")

    def _delete(self, path: str) -> None:
        if (home := self._home(path)) is None or (home != path and home in self._changes):
            self.notes.append(f"{path}: upstream has deleted it too")
        elif self._target[home].data != self._base[path].data:
            self._refuse(home, self._target[home], None, "the patch deletes this file, and upstream has changed it")
        else:
            self._result.changes[home] = None
            self.moved[path].add(home)
            self.notes += [f"{path}: deleted as {home}, its new name"] * (home != path)

    def _edit(self, old_path: str, path: str, file: File) -> None:
        old, home = self._base[old_path], self._home(old_path)
        theirs = self._target[home] if home else None
        if home and theirs and file.executable != old.executable:
            self._result.changes[home] = self._result.get(home, theirs)._replace(executable=file.executable)
        if not theirs and old.data == file.data:
            return self._refuse(path, None, file, "the patch changes the mode of this file, which is gone")
        if theirs and theirs.data not in (old.data, file.data) and old.data != file.data and b"\0" in old.data:
            return self._refuse(home or path, theirs, file, "both the patch and upstream changed this binary file")
        base, patched = Outline(old_path, old.data), Outline(path, file.data)
        carrier = Carrier(base, patched, Outline(home or old_path, theirs.data if theirs else b""), self._moves)
        landings, clashes = merge_file(carrier)
        for clash in clashes:
            start, end, ours = clash.edit
            edit = Edit(start, end, markers(carrier.home.lines[start:end], ours))
            self._arrivals[carrier.home.path].append(_Arrival(edit, path))
            self.conflicts.append((carrier.home.path, clash.message))
        self.moved[old_path].update([landing.file.path for landing in landings] or [carrier.home.path])
        for landing in landings:
            if landing.how != TAKEN:
                self._arrivals[landing.file.path].append(_Arrival(landing.edit, path))
                self._added[landing.file.path] += ((line, path) for line in landing.edit.lines)
        for (where, how), count in Counter((landing.file.path, landing.how) for landing in landings).items():
            remarks = [f"moved to {where}"] * (where != old_path) + [how] * bool(how)
            if remarks:
                self.notes.append(f"{old_path}: {count} of {len(landings)} changes {', '.join(remarks)}")
        return None

    def _assemble(self, path: str, arrivals: list[_Arrival], has_markers: bool) -> list[Flaw]:
        """Write all that lands in one file, and return the names that this breaks."""
        is_deleted = self._result.changes.get(path, File(b"")) is None
        theirs = self._target.get(path, File(b""))
        target = Outline(path, theirs.data)
        lines: list[str] = []
        done = 1
        for (start, end, new), _ in sorted(arrivals, key=lambda arrival: arrival.edit[:2]):
            if start < done or is_deleted:
                has_markers = True
                new = new if new[:1] == markers([], [])[:1] else markers([], new)
                self.conflicts.append((path, f"{path}: two changes of the patch meet at line {start}"))
            lines += target.lines[done:start] + new
            done = max(done, end)
        merged = Outline(path, _joined(lines + target.lines[done:-1]))
        sources = [
            (Outline(source, self._base[self._origins.get(source, source)].data), Outline(source, file.data))
            for source in dict.fromkeys(arrival.source for arrival in arrivals)
            if (file := self._changes[source])
        ]
        is_settled = has_markers or any(patched.lines == merged.lines for _, patched in sources)
        for base, patched in () if is_settled else sources:
            if base.path == patched.path == path and (edits := mend_imports(base, patched, target, merged)):
                merged = self._mended(merged, edits)
        self._result.changes[path] = (self._result.get(path) or theirs)._replace(data=join_lines(merged.lines[1:-1]))
        return [] if is_settled else list(broken_names(merged, target, sources))

    def _mended(self, merged: Outline, edits: list[Edit]) -> Outline:
        path = merged.path
        gone = {line for edit in edits for line in merged.lines[edit.start : edit.end]}
        self._added[path] = [added for added in self._added[path] if added[0] not in gone]
        self._added[path] += ((line, path) for edit in edits for line in edit.lines)
        self.notes.append(f"{path}: imports fitted to the merged code")
        return Outline(path, _joined(splice(merged.lines, edits)[1:-1]))

    def _report(self, path: str, flaws: list[Flaw], imports: Imports) -> None:
        """Turn broken references into conflicts, each marked at its line."""
        problems = {line: found for line, source in self._added[path] if (found := imports.problem(line, source, path))}
        if not flaws and not problems:
            return
        file = self._result[path]
        lines = split_lines(file.data)
        reasons = dict(flaws) | {at: problems[line] for at, line in enumerate(lines, 1) if line in problems}
        reasons = reasons or {len(lines): next(iter(problems.values()))}  # a last line may have gained its newline
        self.conflicts += (
            (path, f"{path}: {reasons[at]}\n{excerpt(lines[at - 1 : at], at)}") for at in sorted(reasons)
        )
        marked = (markers([], [line], reasons[at]) if at in reasons else [line] for at, line in enumerate(lines, 1))
        self._result.changes[path] = file._replace(data=_joined([line for part in marked for line in part]))


def _joined(lines: list[str]) -> bytes:
    """A line that ended its file without a newline may no longer be the last."""
    return join_lines([*(line if line.endswith("\n") else f"{line}\n" for line in lines[:-1]), *lines[-1:]])
