"""`apply`: bring in every enabled patch, or add the named ones."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from patchkit.commands.suites import QUICK_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import Result, change_install
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Flags
from patchkit.engine.selection import (
    PatchSelection,
    known_patches,
    require_known,
    switching_on,
    whole_choice,
    with_required,
)
from patchkit.engine.snapshot import Snapshot, recorded_snapshot, take_snapshot
from patchkit.store.records import NO_CHOICE, Choice


def apply(managed: ManagedInstall, catalog: Catalog, ids: Sequence[str] = (), flags: Flags = Flags()) -> Result:
    observe = partial(take_snapshot, managed, catalog, ids)
    select = partial(adding, ids=ids) if ids else everything_enabled
    return change_install(managed, observe, select, " ".join(["apply", *ids]), flags, QUICK_SUITES)


def everything_enabled(snapshot: Snapshot) -> PatchSelection:
    known = known_patches(snapshot.manifest.patches, snapshot.record)
    return whole_choice(_from_this_manifest(snapshot)._replace(only=None), known)


def adding(snapshot: Snapshot, ids: Sequence[str]) -> PatchSelection:
    """The patches that are applied, as they were applied, and the named ones as the manifest has them."""
    known = known_patches(snapshot.manifest.patches, snapshot.record)
    require_known(ids, [patch.id for patch in known])
    standing = {applied.patch.id: applied.patch for applied in snapshot.record.patches}
    added = {name for name in with_required(ids, known) if name in ids or name not in standing}
    choice = _from_this_manifest(snapshot)
    if choice.only is not None:  # What was applied by hand is chosen too from now on.
        choice = choice._replace(only=sorted({*choice.only, *standing}))
    patches = [p if p.id in added else standing[p.id] for p in known if p.id in added or p.id in standing]
    return PatchSelection(patches, switching_on(choice, added), known, selective=True)


def _from_this_manifest(snapshot: Snapshot) -> Choice:
    return snapshot.record.choice._replace(manifest=str(snapshot.manifest.path) if snapshot.catalog.path else None)


def chosen_catalog(managed: ManagedInstall, named: Path | None = None) -> Catalog:
    """The manifest that is named, or else the one that the user's choice was made from."""
    chosen = managed.read_consistent(lambda: recorded_snapshot(managed, Catalog(None))).record.choice.manifest
    return Catalog(named or (Path(chosen) if chosen else None))


def reapply(managed: ManagedInstall, catalog: Catalog, flags: Flags = Flags(keep_going=True)) -> Result:
    """Bring back what the user chose."""

    def select(snapshot: Snapshot) -> PatchSelection:
        record = snapshot.record
        listed = [] if record.choice.only == [] else snapshot.manifest.patches
        return whole_choice(record.choice, known_patches(listed, record))

    return change_install(managed, partial(take_snapshot, managed, catalog), select, "reapply", flags, QUICK_SUITES)


def bring_patches(managed: ManagedInstall, named: Path | None, flags: Flags = Flags(keep_going=True)) -> Result:
    """Apply the user's choice of patches. Where none was made, or none from this manifest, apply the enabled ones."""
    choice = managed.read_consistent(lambda: recorded_snapshot(managed, Catalog(named))).record.choice
    if choice is NO_CHOICE or (named and str(named.resolve()) != choice.manifest and choice.only != []):
        return apply(managed, Catalog(named), (), flags)
    return reapply(managed, chosen_catalog(managed, named), flags)
