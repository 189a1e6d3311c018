"""Recognises patches that somebody applied without patchkit."""

from collections.abc import Callable

from patchkit.base.hashing import fingerprint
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
            trial = {patch.id: patch for patch in suspects} | {name: each.patch for name, each in recorded.items()}
            stack = new_stack()
            stack.add_fitting([trial[patch.id] for patch in known if patch.id in trial])
            results = {
                path: Change(stack.published.fingerprint(path), fingerprint(file))
                for path, file in stack.tree.changes.items()
            }
            matching = {path for path, change in results.items() if found(path, change) == change.new}
            standing = [p for p in suspects if p.id in stack.placed and matching >= stack.placed[p.id].changes.keys()]
            if len(standing) == len(suspects):
                return adopted(stack, {patch.id for patch in suspects}, results)
            suspects = standing
        return None

    def adopted(stack: Stack, ids: set[str], results: dict[str, Change]) -> Record:
        patches = [each if each.patch.id in ids else recorded[each.patch.id] for each in stack.applied(install)]
        patches += [each for name, each in recorded.items() if name not in stack.placed]
        paths = {path for name in ids for path in stack.placed[name].changes}
        for file in filter(None, map(stack.tree.get, paths)):
            stack.cache.catalog.offer(file.data)
        sources = record.sources | {path: results[path] for path in sorted(paths)}
        return record._replace(
            versions=install.versions_of(sources),
            patches=patches,
            wiped_patches=[patch for patch in record.wiped_patches if patch.id not in ids],
            sources=sources,
            passed=[],
        )

    if whole := confirmed(suspects):
        return whole
    # One suspect that is not in place may have hidden another in the same file.
    disk, cache = DiskTree.of_install(install), new_stack().cache
    verbatim = [patch for patch in suspects if (diff := cache.diff(patch, disk)) and is_present(diff, disk)]
    return confirmed(verbatim) or record
