"""`remove`: revert a patch, and take it out of the user's manifest."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import Finding
from patchkit.commands.rebase.folder import work_folders
from patchkit.commands.revert import without
from patchkit.commands.suites import QUICK_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import Result, change_install
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Flags
from patchkit.engine.selection import PatchSelection, dependents, known_patches, require_known
from patchkit.engine.snapshot import Snapshot, take_snapshot
from patchkit.manifest.edit import own_files, remove_patch, require_own_entry


class Removed(NamedTuple):
    result: Result
    manifest: Path | None  # None if only the store knew the patch.
    files: dict[Path, Path | None]  # Each deleted file with its copy, which a dry run does not make.
    former_manifest: Path | None = None  # Its copy.


def remove(managed: ManagedInstall, catalog: Catalog, patch_id: str, flags: Flags) -> Removed:
    """The install comes first, since that step may be refused."""
    listed = catalog.manifest(managed.install.version)
    if needing := dependents([patch_id], listed.patches):
        raise Finding(f"{needing[-1]} requires {patch_id}.", f"`patchkit remove {needing[-1]}` comes first.")
    manifest = require_own_entry(catalog.path, patch_id) if listed.get(patch_id) else None

    def select(snapshot: Snapshot) -> PatchSelection:
        require_known([patch_id], [patch.id for patch in known_patches(listed.patches, snapshot.record)])
        selection = without(snapshot, [patch_id])
        choice = selection.choice._replace(off=[name for name in selection.choice.off if name != patch_id])
        return selection._replace(choice=choice, known=[patch for patch in selection.known if patch.id != patch_id])

    observe = partial(take_snapshot, managed, catalog, [patch_id])
    result = change_install(managed, observe, select, f"remove {patch_id}", flags, QUICK_SUITES)
    if flags.dry_run or not manifest:
        return Removed(result, manifest, dict.fromkeys(own_files(catalog.path, patch_id) if manifest else ()))
    former, own = remove_patch(catalog.path, patch_id)
    copies: dict[Path, Path | None] = {**own}
    managed.standing = f"{patch_id} is reverted, and out of {manifest}."
    for folder in work_folders(patch_id):
        copies |= {folder.path / path: copy for path, copy in folder.save_edits().items()}
        folder.delete()
    catalog.forget()
    return Removed(result, manifest, copies, former)
