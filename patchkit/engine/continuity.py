"""What of a record outlives a reinstall, an upgrade or a move of the install."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import Fingerprint
from patchkit.base.tree import MAIN, split_path
from patchkit.omp.install.packages import Install
from patchkit.store.records import NO_CHOICE, Change, Choice, Operation, Record
from patchkit.store.store import Store

# What stands at a path, given the forms in which it is known.
Found = Callable[[str, Change], Fingerprint | None]


def surviving(last: Record, install: Install, found: Found) -> Record:
    """Return the record less what has been wiped since; the same object if that is nothing."""
    current = {name: version for name, version in last.versions.items() if install.version_of(name) == version}

    def standing(files: dict[str, Change]) -> dict[str, Change]:
        return {path: change for path, change in files.items() if split_path(path)[0] in current}

    sources, bundle = standing(last.sources), standing(last.bundle)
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
    wiped = [applied.patch for applied in last.patches if applied.patch.id not in kept] + last.waiting
    if MAIN not in current:  # Their variants were chosen for the old release, so nobody vouches for them on this one.
        wiped = [patch._replace(vouched=False, untested=True) for patch in wiped]
    # What a wiped patch has left in another package is still ours to take out.
    ours = altered.union(*(applied.paths for applied in patches))
    return last._replace(
        versions=current | {MAIN: install.version},
        # Any bundle was built with the wiped patches in it too.
        patches=[applied._replace(live=applied.live and not last.bundle) for applied in patches],
        waiting=wiped,
        sources={path: change for path, change in sources.items() if path in ours},
        bundle=bundle if any(found(path, change) != change.old for path, change in bundle.items()) else {},
        unconfirmed=last.unconfirmed and MAIN in current,
        checks=[],
    )


def _heads(stores: list[Store]) -> Iterator[tuple[Store, Operation]]:
    """Yield each store with its last operation, the latest first."""
    found = []
    for store in stores:
        with suppress(PatchkitError, OSError):  # Another install's damage is reported when that one is used.
            if head := store.head():
                found.append((store, head))
    yield from sorted(found, key=lambda pair: pair[1].time, reverse=True)


def former_store(store: Store, install: Install, found: Found) -> Store | None:
    """Find the store of an install that was moved here with its patches, or a half-made change, in place."""
    orphans = [other for other in store.neighbours() if other.vanished]
    for other in orphans:
        if other.journal_file.exists():
            from patchkit.store.journal import Journal

            with suppress(PatchkitError, OSError):
                if Journal.load(other, install.root).standing_steps():
                    return other
    for other, head in _heads(orphans):
        files = head.after.files if head.after.version == install.version else {}
        if any(change.old != change.new == found(path, change) for path, change in files.items()):
            return other
    return None


def inherited_choice(store: Store, install: Install, on_path: bool) -> Choice:
    """The choice follows the user to a new folder, but a second install of the same release starts afresh."""
    for other, head in _heads(store.neighbours()):
        upgraded = on_path and head.on_path and head.after.version != install.version
        if upgraded or (head.on_path == on_path and other.vanished):
            return head.after.choice
    return NO_CHOICE
