"""What `rebase ID` is onto: the release that is named, else that of the rebase in progress, else the installed one."""

from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.commands.rebase.folder import WorkFolder, work_folders
from patchkit.commands.rebase.patch import Rebase
from patchkit.commands.rebase.releases import open_published, version_named
from patchkit.engine.catalog import Catalog
from patchkit.engine.selection import switched_on
from patchkit.engine.snapshot import Snapshot
from patchkit.store.records import NO_CHOICE


def in_progress(patch_id: str) -> str | None:
    """The release that an unfinished rebase is onto."""
    versions = [folder.version for folder in work_folders(patch_id)]
    if len(versions) > 1:
        message = f"{patch_id} is being rebased onto {' and '.join(versions)}."
        raise PatchkitError(message, f"Name one, as in `patchkit rebase {patch_id} --onto {versions[0]}`.")
    return versions[0] if versions else None


def open_rebase(patch_id: str, onto: str, snapshot: Snapshot | None, manifest: Path | None) -> Rebase:
    if snapshot and onto == snapshot.install.version:
        published, version = snapshot.published, onto
    else:
        published, version = open_published(onto)
    runnable = snapshot and snapshot.install.version == version and not snapshot.install.bare
    catalog = snapshot.catalog if snapshot else Catalog(manifest)
    beside = switched_on(snapshot.record.choice if snapshot else NO_CHOICE, catalog.manifest(version).patches)
    return Rebase(catalog, patch_id, published, version, beside, snapshot.install if snapshot and runnable else None)


def abort_rebase(patch_id: str, onto: str) -> tuple[str, dict[str, Path]]:
    """Return the release, and where each edited file was saved. The release itself is not needed."""
    folder = WorkFolder(patch_id, version_named(onto))
    if not folder.path.exists():
        raise PatchkitError(f"No rebase of {patch_id} onto OMP {folder.version} is in progress.")
    rescued = folder.save_edits()
    folder.delete()
    return folder.version, rescued
