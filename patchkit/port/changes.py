"""Carry changes from the release that they were made on to another. docs/contributing.md gives the rules."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from patchkit.base.errors import Conflict
from patchkit.base.tree import Changes, File, Overlay, Tree
from patchkit.diffs.lines import Edit, split_lines
from patchkit.port.assemble import Arrival, Assembly, edited
from patchkit.port.conflicts import Labels, destination, details, markers, reason_for
from patchkit.port.merge import FileMerge
from patchkit.port.modules import Modules
from patchkit.port.moves import Moves
from patchkit.port.outline import Outline, distinctive_lines
from patchkit.port.placement import ALREADY_THERE, COSMETIC, IMPORTS, PARTLY_THERE, Change
from patchkit.port.placer import Placer

__all__ = ["Labels", "LeftOut", "PortConflict", "Ported", "port_changes", "port_with_markers"]

_CONFLICTS_SHOWN = 3
_PLAIN_LABELS = Labels()


class LeftOut(NamedTuple):
    path: str  # in the base
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.reason}"


class Ported(NamedTuple):
    changes: Changes  # on the target; empty if upstream has it all
    notes: list[str]  # what needed more than another line number, and where it went
    moved: dict[str, set[str]]  # base path -> the target paths that its hunks went to
    total: int  # how many changes the patch has
    left_out: list[LeftOut]  # those that conflict, in a partial port


class PortConflict(Conflict):
    """`conflicting` of a patch's `total` changes do not fit. The message's first line stands alone."""

    def __init__(self, message: str, conflicting: int, total: int, paths: list[str]) -> None:
        super().__init__(message)
        self.conflicting, self.total, self.paths = conflicting, total, paths


def port_changes(changes: Changes, base: Tree, target: Tree, partial: bool = False) -> Ported:
    """Return the changes as they must be on the target. Those that conflict raise, or are left out if `partial`."""
    port = _Port(changes, base, target, with_markers=not partial)
    while port.assemble() and partial:
        pass  # what is left out may take other changes with it
    left_out = port.left_out()
    if left_out and not partial:
        shown = list(islice(port.messages(), _CONFLICTS_SHOWN + 1))
        shown[_CONFLICTS_SHOWN:] = [f"In all, {len(left_out):,} changes conflict."] * (len(shown) > _CONFLICTS_SHOWN)
        raise PortConflict("\n".join(shown), len(left_out), port.total, sorted({it.path for it in left_out}))
    return Ported(port.changes(), port.notes(), port.moved(), port.total, left_out)


def port_with_markers(
    changes: Changes, base: Tree, target: Tree, labels: Labels = _PLAIN_LABELS
) -> tuple[Changes, list[str]]:
    """Return all that ports, with conflict markers for the rest, and the paths that hold markers."""
    port = _Port(changes, base, target, with_markers=True)
    if port.assemble():
        port.assemble(withdraw=False)  # what depends on a marked change is right once that is resolved
    paths = port.mark(labels)
    return port.changes(), sorted(paths)


class _Refusal(NamedTuple):
    """A conflict about a whole file."""

    path: str
    target_path: str
    reason: str


class _Port:
    def __init__(self, changes: Changes, base: Tree, target: Tree, with_markers: bool) -> None:
        self._base, self._target, self._with_markers = base, target, with_markers
        self._changes = {path: file for path, file in changes.items() if file != base.get(path)}
        self._moves = Moves(base, target, self._changes)
        self._merges: list[FileMerge] = []
        self._whole_files: Changes = {}  # what is done to a file apart from its lines
        self._refusals: list[_Refusal] = []
        self._notes: list[str] = []
        self._moved: dict[str, set[str]] = defaultdict(set)
        self._result = Overlay(target, {})
        self._assemblies: dict[str, Assembly] = {}
        self._renames = self._own_renames()
        origins = {new: old for old, new in self._renames.items()}
        for path, file in self._changes.items():
            if file and (path in base or path in origins):
                self._edit(origins.get(path, path), path, file)
            elif file:
                self._create(path, file)
            elif path not in self._renames:
                self._delete(path)
        counts = [sum(len(change.pieces()) for change in merge.changes) or 1 for merge in self._merges]
        self.total = sum(counts) + len(self._changes) - len(self._renames) - len(counts)

    def _own_renames(self) -> dict[str, str]:
        """Pair the files that the patch deletes and upstream changed with the new files that continue them."""
        base, target = self._base, self._target
        deleted = [
            p for p, file in self._changes.items() if not file and p in target and target[p].data != base[p].data
        ]
        owners = {line: path for path in deleted for line in distinctive_lines(base[path].data)}
        renames: dict[str, str] = {}
        for path, file in self._changes.items() if owners else ():
            if file and path not in base and path not in target:
                lines = distinctive_lines(file.data)
                for old, shared in Counter(owners[line] for line in lines if line in owners).most_common(1):
                    if 2 * shared >= max(len(lines), len(distinctive_lines(base[old].data))):
                        renames.setdefault(old, path)
        return renames

    def _target_path(self, path: str) -> str | None:
        return path if path in self._target else self._moves.renamed(path)

    def _create(self, path: str, file: File) -> None:
        self._moved[path].add(path)
        if (theirs := self._target.get(path)) and theirs.data == file.data:
            self._notes.append(f"{path}: upstream has this new file already")
        elif theirs:
            self._refusals.append(
                _Refusal(path, path, "the patch creates this file, and upstream has another of that name")
            )
        elif file.data:
            self._merge(Outline(path, b""), Outline(path, file.data), Outline(path, b""))
        else:
            self._whole_files[path] = file

    def _delete(self, path: str) -> None:
        if (now := self._target_path(path)) is None or (now != path and now in self._changes):
            self._notes.append(f"{path}: upstream has deleted it too")
        elif self._target[now].data != self._base[path].data:
            self._refusals.append(_Refusal(path, now, "the patch deletes this file, and upstream has changed it"))
        else:
            self._whole_files[now] = None
            self._moved[path].add(now)
            self._notes += [f"{path}: deleted as {now}, its new name"] * (now != path)

    def _edit(self, old_path: str, path: str, file: File) -> None:
        old, now = self._base[old_path], self._target_path(old_path)
        theirs = self._target[now] if now else None
        if not theirs and (old.data == file.data or not old.data):
            return self._refusals.append(_Refusal(path, path, "the patch changes this file, which is gone"))
        if now and theirs and theirs.data not in (old.data, file.data) and old.data != file.data and b"\0" in old.data:
            return self._refusals.append(_Refusal(path, now, "both the patch and upstream changed this binary file"))
        if now and theirs and (file.executable != old.executable or path != old_path):
            executable = theirs.executable if file.executable == old.executable else file.executable
            self._whole_files |= {now: None, self._renames.get(now, now): File(theirs.data, executable)}
        target = Outline(now or old_path, theirs.data if theirs else b"")
        return self._merge(Outline(old_path, old.data), Outline(path, file.data), target)

    def _merge(self, base: Outline, patched: Outline, target: Outline) -> None:
        self._merges.append(FileMerge(Placer(base, patched, target, self._moves)))

    def assemble(self, withdraw: bool = True) -> bool:
        """Build the result from the changes that have a place. Withdraw those that break it; tell if there were any."""
        arrivals, files = defaultdict(list), {}
        for merge in self._merges:
            for change, (file, _, note) in merge.placed.items():
                if note not in (ALREADY_THERE, COSMETIC):
                    arrivals[file.path].append(Arrival(merge, change))
                    files[file.path] = file
        self._result = Overlay(self._target, dict(self._whole_files))
        assemblies = [Assembly(files[path], self._renames.get(path, path), arrivals[path]) for path in arrivals]
        self._assemblies = {assembly.merged.path: assembly for assembly in assemblies}
        # Imports are held against the other files as they will be, so those are written first.
        for assembly in assemblies:
            if self._whole_files.get(assembly.merged.path, True) is None:
                assembly.broken = dict.fromkeys(arrivals[assembly.merged.path], "its code is now in a deleted file")
            self._write(assembly.merged)
        modules = Modules(self._base, self._target, Overlay(self._base, self._changes), self._result)
        broken: dict[FileMerge, dict[Change, str]] = defaultdict(dict)
        for assembly in assemblies:
            assembly.finish(modules, self._with_markers)
            self._write(assembly.merged)
            for (merge, change), reason in assembly.broken.items():
                broken[merge][change] = reason
        for merge, reasons in broken.items() if withdraw else ():
            merge.fail(reasons)
        return bool(broken)

    def _write(self, file: Outline) -> None:
        model = self._result.get(file.path) or self._changes.get(file.path) or File(b"")
        self._result.changes[file.path] = model._replace(data=file.data)

    def changes(self) -> Changes:
        return {path: file for path, file in self._result.changes.items() if file != self._target.get(path)}

    def _failures(self) -> Iterator[tuple[FileMerge, Change]]:
        return ((merge, change) for merge in self._merges for change in merge.changes if change in merge.failed)

    def left_out(self) -> list[LeftOut]:
        return [LeftOut(path, 1, reason) for path, _, reason in self._refusals] + [
            LeftOut(merge.base.path, piece.old.start, reason_for(merge, change))
            for merge, change in self._failures()
            for piece in change.pieces()
        ]

    def messages(self) -> Iterator[str]:
        yield from (f"{path}: {reason}" for path, _, reason in self._refusals)
        for merge, change in self._failures():
            yield f"{LeftOut(merge.base.path, change.old.start, reason_for(merge, change))}\n{details(merge, change)}"

    def moved(self) -> dict[str, set[str]]:
        moved = dict(self._moved)
        for merge in self._merges:
            paths = {placement.file.path for placement in merge.placed.values()} or {merge.target.path}
            moved[merge.base.path] = {self._renames.get(path, path) for path in paths}
        return moved

    def notes(self) -> list[str]:
        notes = list(self._notes)
        for merge in self._merges:
            path, placements = merge.base.path, merge.placed.values()
            notes += (f"{path}: upstream moved the code to {it.file.path}" for it in placements if it.file.path != path)
            for note, count in Counter(it.note for it in placements if it.note).items():
                is_partly = note == ALREADY_THERE and count < len(merge.changes)
                notes.append(f"{path}: {PARTLY_THERE if is_partly else note}")
        notes += (f"{path}: {IMPORTS}" for path, assembly in self._assemblies.items() if assembly.imports_changed)
        return list(dict.fromkeys(notes))

    def mark(self, labels: Labels) -> set[str]:
        """Write markers for the conflicts, and return the files that hold them."""
        failed: dict[str, dict[FileMerge, set[Change]]] = defaultdict(lambda: defaultdict(set))
        for merge, change in self._failures():
            path = destination(merge, change).path
            failed[self._renames.get(path, path)][merge].add(change)
        for path, merges in failed.items():
            merged = Outline(path, self._result.get(path, File(b"")).data)
            marked = [edit for merge, changes in merges.items() for edit in markers(merge, changes, merged, labels)]
            edits, done = [], 1
            for start, end, lines in sorted(marked):
                edits.append(Edit(max(start, done), max(end, done), lines))
                done = edits[-1].end
            self._write(edited(merged, path, edits))
        for path, now, reason in self._refusals:
            sides = (self._result.get(now), self._base.get(path), self._changes[path])
            theirs, old, ours = (split_lines(side.data) if side else [] for side in sides)
            self._write(edited(Outline(now, b""), now, [Edit(1, 1, labels.around(theirs, old, ours, reason))]))
        return {*failed, *(refusal.target_path for refusal in self._refusals)}
