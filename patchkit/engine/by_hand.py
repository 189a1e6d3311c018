"""Recognises patches that somebody applied without patchkit."""

from collections.abc import Callable

from patchkit.base.hashing import fingerprint
from patchkit.base.tree import first_copy_path
from patchkit.diffs.place import is_present
from patchkit.engine.on_disk import OnDisk
from patchkit.engine.stack import Stack
from patchkit.manifest.model import Patch
from patchkit.omp.install.disk import DiskTree
from patchkit.omp.install.packages import Install
from patchkit.store.records import Change, Record


def with_patches_in_place(
    record: Record, known: list[Patch], suspects: list[Patch], install: Install, new_stack: Callable[[], Stack]
) -> Record:
    """Add to the record the suspects whose files are, byte for byte, what applying them would give."""
    found, recorded = OnDisk(install), {applied.patch.id: applied for applied in record.patches}

    def confirmed(suspects: list[Patch]) -> Record | None:
        while suspects:
            trial = {name: each.patch for name, each in recorded.items()} | {patch.id: patch for patch in suspects}
            stack = new_stack()
            stack.add_fitting([trial[patch.id] for patch in known if patch.id in trial])
            results = {patch.id: results_of(stack, patch.id) for patch in suspects if patch.id in stack.placed}
            standing = [patch for patch in suspects if patch.id in results and are_on_disk(results[patch.id])]
            if len(standing) == len(suspects):
                return adopted(stack, results)
            suspects = standing
        return None

    def results_of(stack: Stack, name: str) -> dict[str, Change]:
        """What the stack makes of a patch's files, and of those that its recorded form had."""
        former = map(first_copy_path, recorded[name].paths if name in recorded else ())
        paths = sorted({*stack.placed[name].changes, *former})
        return {path: Change(stack.published.fingerprint(path), fingerprint(stack.tree.get(path))) for path in paths}

    def are_on_disk(results: dict[str, Change]) -> bool:
        return all(found(path, change) == change.new for path, change in results.items())

    def adopted(stack: Stack, results: dict[str, dict[str, Change]]) -> Record:
        patches = [each if each.patch.id in results else recorded[each.patch.id] for each in stack.applied(install)]
        patches += [each for name, each in recorded.items() if name not in stack.placed]
        changes = {path: change for own in results.values() for path, change in own.items()}
        for file in filter(None, map(stack.tree.get, changes)):
            stack.cache.catalog.offer(file.data)
        dropped = changes.keys() - stack.tree.changes.keys()
        sources = {path: change for path, change in sorted((record.sources | changes).items()) if path not in dropped}
        return record._replace(
            versions=install.versions_of(sources),
            patches=patches,
            wiped_patches=[patch for patch in record.wiped_patches if patch.id not in results],
            sources=sources,
            passed=[],
        )

    if whole := confirmed(suspects):
        return whole
    # One suspect that is not in place may have hidden another in the same file.
    disk, cache = DiskTree.of_install(install), new_stack().cache
    verbatim = [patch for patch in suspects if (diff := cache.diff(patch, disk)) and is_present(diff, disk)]
    return confirmed(verbatim) or record
