"""`revert`: take out the named patches, or all of them. Neither needs the manifest or the patch files."""

from collections.abc import Sequence
from functools import partial

from patchkit.base.errors import Finding
from patchkit.commands.suites import QUICK_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import Result, change_install
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Flags
from patchkit.engine.selection import PatchSelection, dependents, known_patches, require_known, switching_off
from patchkit.engine.snapshot import Snapshot, take_snapshot


def revert(managed: ManagedInstall, catalog: Catalog, ids: Sequence[str] = (), flags: Flags = Flags()) -> Result:
    observe = partial(take_snapshot, managed, catalog, ids)
    select = partial(without, ids=ids) if ids else _nothing
    return change_install(managed, observe, select, " ".join(["revert", *ids]), flags, QUICK_SUITES)


def _nothing(snapshot: Snapshot) -> PatchSelection:
    return PatchSelection([], snapshot.record.choice._replace(only=[]))


def without(snapshot: Snapshot, ids: Sequence[str]) -> PatchSelection:
    record, known = snapshot.record, snapshot.known
    if not set(ids) <= {patch.id for patch in known}:
        # If the manifest is broken, that is the error to show.
        require_known(ids, [patch.id for patch in known_patches(snapshot.manifest.patches, record)])
    staying = [applied.patch for applied in record.patches if applied.patch.id not in ids]
    if needing := dependents(ids, staying):
        raise Finding(
            f"{', '.join(needing)} cannot stay without {', '.join(ids)}.",
            f"Take them out together: `patchkit revert {' '.join([*needing, *ids])}`.",
        )
    return PatchSelection(staying, switching_off(record.choice, ids), known, selective=True)
