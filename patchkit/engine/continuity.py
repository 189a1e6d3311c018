"""What of a record outlives a reinstall, an upgrade or a move of the install."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, split_path
from patchkit.engine.on_disk import OnDisk
from patchkit.omp.install.packages import Install
from patchkit.omp.install.private import is_private
from patchkit.store.records import NO_CHOICE, Change, Operation, Record, published_record
from patchkit.store.store import Store


def surviving(last: Record, install: Install, found: OnDisk) -> Record:
    """Return the record less what has been wiped since; the same object if that is nothing."""
    current = {name: version for name, version in last.versions.items() if install.version_of(name) == version}

    def standing(files: dict[str, Change]) -> dict[str, Change]:
        return {path: change for path, change in files.items() if split_path(path)[0] in current}

    sources, entry = standing(last.sources), standing(last.entry)
    altered = {path for path, change in sources.items() if found(path, change) != change.old}

    def stands(paths: list[str]) -> bool:
        if not all(path in sources for path in paths):
            return False
        # A patch leaves no trace if upstream has it, or if a later patch undoes it.
        traceless = MAIN in current and all(sources[path].old == sources[path].new for path in paths)
        return traceless or not altered.isdisjoint(paths)

    patches = [applied for applied in last.patches if stands(applied.paths)]
    if len(patches) == len(last.patches) and len(current) == len(last.versions):
        return last
    kept = {applied.patch.id for applied in patches}
    wiped = [patch for patch in last.stored_patches if patch.id not in kept]
    # What a wiped patch has left in another package is still ours to take out.
    ours = altered.union(*(applied.paths for applied in patches))
    entry = entry if any(found(path, change) != change.old for path, change in entry.items()) else {}
    return last._replace(
        versions=current | {MAIN: install.version},
        patches=[applied._replace(in_bundle=False) for applied in patches],
        wiped_patches=wiped if MAIN in current else [patch.on_another_release() for patch in wiped],
        sources={path: change for path, change in sources.items() if path in ours},
        entry=entry,
        unconfirmed=last.unconfirmed and MAIN in current,
        passed=[],
        rebuilt=last.rebuilt and bool(entry),
    )


def _heads(stores: list[Store]) -> Iterator[tuple[Store, Operation]]:
    """Yield each store with its last operation, the latest first."""
    found = []
    for store in stores:
        with suppress(PatchkitError, OSError):  # Another install's damage is reported when that one is used.
            if head := store.head():
                found.append((store, head))
    yield from sorted(found, key=lambda pair: pair[1].time, reverse=True)


def former_store(store: Store, install: Install) -> Store | None:
    """Find the store of an install that was moved here with its patches, or a half-made change, in place."""
    orphans = [other for other in store.neighbours() if other.vanished]
    for other in orphans:
        if other.journal_file.exists():
            from patchkit.store.journal import Journal

            with suppress(PatchkitError, OSError):
                if Journal.load(other, install.root).standing_steps():
                    return other
    found = OnDisk(install)
    for other, head in _heads(orphans):
        files = head.after.files if head.after.version == install.version else {}
        if any(change.old != change.new == found(path, change) for path, change in files.items()):
            return other
    return None


def first_record(store: Store, install: Install, on_path: bool) -> tuple[Record, Store | None]:
    """Return the record of an install that has none yet, and the store of the install that it succeeds.

    The choice follows the user to a new folder, and to or from a private install. But a second install of the same
    release starts afresh.
    """
    for other, head in _heads(store.neighbours()):
        another_kind = is_private(install.root) or is_private(Path(head.root))
        succeeds = on_path and head.on_path and (head.after.version != install.version or another_kind)
        if succeeds or (head.on_path == on_path and other.vanished):
            wiped = [patch.on_another_release() for patch in head.after.stored_patches] if on_path else []
            return published_record(install.version, head.after.choice)._replace(wiped_patches=wiped), other
    return published_record(install.version, NO_CHOICE), None
