"""Where a selection of patches lands in the installed release."""

from typing import NamedTuple

from patchkit.base.memo import recall, remember
from patchkit.base.tree import first_copy_path, join_path, split_path
from patchkit.engine.obstacles import require_same_packages
from patchkit.engine.selection import PatchSelection
from patchkit.engine.snapshot import Snapshot
from patchkit.omp.install.packages import Install
from patchkit.store.records import Applied, Change


class Placement(NamedTuple):
    patches: list[Applied]
    sources: dict[str, Change]
    conflicts: dict[str, str]  # The patches that are left out, each with the reason.
    advice: dict[str, list[str]]  # What may help with a conflict, besides a rebase.
    unconfirmed: bool = False


def place(snapshot: Snapshot, selection: PatchSelection, remembered: bool = False) -> Placement:
    """A `remembered` placement saves porting a patch again, but the contents of its files cannot be read."""
    placement = _as_recorded(snapshot, selection) or (_recalled if remembered else _afresh)(snapshot, selection)
    install = snapshot.install
    return placement._replace(
        patches=[each._replace(paths=sorted(in_every_copy(install, each.paths))) for each in placement.patches],
        sources={copy: placement.sources[path] for copy, path in in_every_copy(install, placement.sources).items()},
    )


def in_every_copy(install: Install, paths: list[str] | dict[str, Change]) -> dict[str, str]:
    """Map each place where a file has to be patched to the path that patches know it by."""
    places: dict[str, str] = {}
    copies: dict[str, list[str]] = {}
    for path in paths:
        if path == first_copy_path(path):
            package, inner = split_path(path)
            if package not in copies:
                version = install.version_of(package)
                copies[package] = [name for name, copy in install.copies_of(package).items() if copy.version == version]
            places |= {join_path(name, inner): path for name in (package, *copies[package])}
    return places


def _as_recorded(snapshot: Snapshot, selection: PatchSelection) -> Placement | None:
    """The same recipes give the same files, so while those are the ones wanted, no diff has to be read."""
    record, wanted = snapshot.record, [patch for patch in selection.patches if not patch.upstream]
    if not wanted:
        return Placement([], {}, {}, {})
    if (
        not snapshot.head
        or record is not snapshot.head.after
        or record.unconfirmed
        or record.rebuilt
        or selection.failed
        or any(selection.off.intersection(patch.requires) for patch in wanted)
        or [(patch.id, patch.recipe) for patch in wanted] != [(a.patch.id, a.patch.recipe) for a in record.patches]
    ):
        return None
    patches = [each.checked_as(patch) for each, patch in zip(record.patches, wanted, strict=True)]
    return Placement(patches, record.sources, {}, {})


def _afresh(snapshot: Snapshot, selection: PatchSelection) -> Placement:
    stack = snapshot.new_stack()
    conflicts = stack.add_fitting(selection.patches, selection.off, selection.failed)
    require_same_packages(stack.published, {name: placed.changes for name, placed in stack.placed.items()})
    sources = snapshot.changes_to(stack.tree.changes)
    confirmed = all(map(snapshot.published.confirmed, {split_path(path)[0] for path in sources}))
    return Placement(stack.applied(snapshot.install), sources, conflicts, stack.advice, not confirmed)


def _recalled(snapshot: Snapshot, selection: PatchSelection) -> Placement:
    install = snapshot.install
    versions = {name: each.version for name, each in install.loaded.items()}
    key = [str(install.root), versions, selection.patches, selection.known, sorted(selection.off), selection.failed]
    if fields := recall("placements", key):
        sources = {path: Change(*pair) for path, pair in fields["sources"].items()}
        return Placement(**fields)._replace(patches=[*map(Applied.from_json, fields["patches"])], sources=sources)
    placement = _afresh(snapshot, selection)
    if snapshot.published.confirmed() and not (placement.unconfirmed or snapshot.patches.lacked_a_release):
        remember("placements", key, placement._asdict() | {"patches": [each.to_json() for each in placement.patches]})
    return placement
