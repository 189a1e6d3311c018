"""Bringing back what an upgrade has wiped: the patches that were applied, as they were applied, and nothing else."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.folders import state_dir
from patchkit.base.tree import split_path
from patchkit.commands.suites import QUICK_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import Result, change_install
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.placement import in_every_copy
from patchkit.engine.plan import Flags
from patchkit.engine.selection import PatchSelection, with_required
from patchkit.engine.snapshot import Snapshot, take_snapshot
from patchkit.manifest.model import Patch
from patchkit.store.records import Operation
from patchkit.store.store import Store


class LastApplied(NamedTuple):
    """The last operation on the install that typing `omp` used to run. That may have been another folder."""

    store: Store
    operation: Operation

    @property
    def patches(self) -> list[Patch]:
        """Those that were applied, and that the user has not taken out."""
        record, choice = self.operation.after, self.operation.after.choice
        # patchkit 0.1 recorded a patch that was rolled back as wiped.
        rolled_back = self.operation.before.ids if self.operation.command.startswith("rollback") else []
        lost = [patch for patch in record.wiped_patches if patch.id not in rolled_back]
        chosen = {patch.id for patch in lost} if choice.only is None else with_required(choice.only, lost)
        return [applied.patch for applied in record.patches] + [p for p in lost if p.id in chosen - set(choice.off)]


def last_applied(root: Path, earlier_store: str) -> LastApplied | None:
    """Take the later of an install's own store and the one that its command had before; failing both, any omp's."""
    own = Store.of(state_dir(), root)
    own_head = own.head()
    found = [LastApplied(own, own_head)] if own_head else []
    others = own.neighbours()
    earlier = [store for store in others if store.folder.name == earlier_store]
    for store in earlier or ([] if found else others):
        with suppress(PatchkitError):  # Another install's damage is reported when that one is used.
            if (head := store.head()) and (earlier or head.on_path):
                found.append(LastApplied(store, head))
    return max(found, key=lambda each: os.path.getmtime(each.store.head_file), default=None)


def observe(managed: ManagedInstall, last: LastApplied) -> Snapshot:
    """Take a snapshot whose wiped patches are exactly those that `omp` should have and has not."""
    choice = last.operation.after.choice
    catalog = Catalog(Path(choice.manifest) if choice.manifest else None)
    snapshot = take_snapshot(managed, catalog)
    catalog.stores.append(last.store)
    record, same_release = snapshot.record, last.operation.after.version == managed.install.version
    wiped = [p if same_release else p.on_another_release() for p in last.patches if p.id not in record.ids]
    return snapshot._replace(record=record._replace(wiped_patches=wiped, choice=choice))


def missing_patches(snapshot: Snapshot) -> list[str]:
    record = snapshot.record
    dormant = record.sources and not (snapshot.runs_sources or record.rebuilt)
    needless = {patch.id for patch in snapshot.listed if patch.upstream}
    # One package may have been installed afresh. A single file that is as published again may be the user's doing.
    written = {path: ours for path, ours in record.sources.items() if ours.old != ours.new}
    intact = {split_path(path)[0] for path, ours in written.items() if snapshot.found(path, ours) != ours.old}
    gone = {path for path in written if split_path(path)[0] not in intact}
    partly = [
        each.patch
        for each in record.patches
        if gone.intersection(each.paths) or in_every_copy(snapshot.install, each.paths).keys() - set(each.paths)
    ]
    lost = record.stored_patches if dormant else [*partly, *record.wiped_patches]
    return [p.id for p in lost if p.id not in needless]


def restore(managed: ManagedInstall, last: LastApplied) -> Result:
    """A patch that conflicts or fails a check is left out."""

    def select(snapshot: Snapshot) -> PatchSelection:
        patches = _in_order(snapshot, last)
        return PatchSelection(patches, snapshot.record.choice, patches, selective=True)

    flags = Flags(keep_going=True)
    return change_install(managed, lambda: observe(managed, last), select, "reapply", flags, QUICK_SUITES)


def _in_order(snapshot: Snapshot, last: LastApplied) -> list[Patch]:
    """The order of applying is kept. A new variant may require a patch that the old one did not, which comes first."""
    record, listed = snapshot.record, {patch.id: patch for patch in snapshot.listed}
    chosen = {applied.patch.id: applied.patch for applied in record.patches}
    for stored in record.wiped_patches:
        offered = listed.get(stored.id)
        chosen[stored.id] = offered if offered and _supersedes(snapshot, last, offered, stored) else stored
    ordered: dict[str, Patch] = {}

    def add(name: str, dependents: Collection[str]) -> None:
        patch = chosen.get(name) or (None if name in record.choice.off else listed.get(name))
        if patch and name not in ordered and name not in dependents:
            for required in () if patch.upstream else patch.requires:
                add(required, [*dependents, name])
            ordered[name] = patch

    for name in [*(patch.id for patch in last.patches), *chosen]:
        add(name, ())
    return list(ordered.values())


def _supersedes(snapshot: Snapshot, last: LastApplied, offered: Patch, stored: Patch) -> bool:
    """Whether the manifest's patch is meant for this release. Any other difference is work that was never applied."""
    catalog, version, before = snapshot.catalog, snapshot.install.version, last.operation.after.version
    if offered.upstream or offered.recipe == stored.recipe or catalog.is_builtin(offered.id, version):
        return True
    if not offered.recipe or not stored.recipe:
        return stored.recipe is None
    if offered.recipe.base == version != stored.recipe.base:
        return True
    sources = [catalog.manifest(each).sources.get(offered.id) for each in (before, version) if catalog.listed(each)]
    return sources[0] != sources[-1]
