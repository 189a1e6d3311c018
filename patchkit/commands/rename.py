"""`rename`: give a patch another id, in the manifest, its folder and the saved choice. No installed file changes."""

from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import Finding
from patchkit.commands.rebase.folder import work_folders
from patchkit.commands.suites import QUICK_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.checks import checks_for
from patchkit.engine.execute import execute_plan
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Plan, with_contents
from patchkit.engine.selection import require_known
from patchkit.engine.snapshot import Snapshot, recorded_snapshot
from patchkit.manifest.edit import rename_patch, renamed_files, require_id, require_own_entry
from patchkit.manifest.model import Patch
from patchkit.store.records import Record


class Renamed(NamedTuple):
    manifest: Path
    files: dict[Path, Path]  # Where each one went.


def rename(managed: ManagedInstall, catalog: Catalog, old: str, new: str, dry_run: bool) -> Renamed:
    require_id(new)

    def prepare() -> tuple[Snapshot, Renamed]:
        snapshot = recorded_snapshot(managed, catalog)
        require_known([old], [patch.id for patch in snapshot.manifest.patches])
        if any(patch.id == new for patch in snapshot.known):
            raise Finding(f"There is a patch `{new}` already.", "Choose another id.")
        if work_folders(old):
            hint = f"`patchkit rebase {old}` finishes it, and `patchkit rebase {old} --abort` drops it."
            raise Finding(f"A rebase of {old} is in progress.", hint)
        return snapshot, Renamed(require_own_entry(catalog.path, old), renamed_files(catalog.path, old, new))

    if dry_run:
        return managed.read_consistent(prepare)[1]
    with managed.locked():
        snapshot, renamed = prepare()
        rename_patch(catalog.path, old, new)
        managed.standing = f"{old} is now {new} in {renamed.manifest}."
        before = snapshot.record
        if (after := _renamed(before, old, new)) != before:
            # A patch's own check is kept under its id.
            keys = zip(*(checks_for(snapshot.install, each, QUICK_SUITES) for each in (before, after)), strict=True)
            after = after._replace(passed=sorted(now.key for then, now in keys if then.key in before.passed))
            plan = with_contents(snapshot, Plan(before, after, {}, {}, []))
            execute_plan(managed, snapshot, plan, f"rename {old} {new}", QUICK_SUITES)
    return renamed


def _renamed(record: Record, old: str, new: str) -> Record:
    def names(ids: list[str]) -> list[str]:
        return [new if name == old else name for name in ids]

    def patch(before: Patch) -> Patch:
        return before._replace(id=names([before.id])[0], requires=names(before.requires))

    def chosen(ids: list[str]) -> list[str]:
        """What was chosen for a former patch with the new id is dropped."""
        return sorted(names([name for name in ids if name != new]))

    on, off, only = record.choice[1:]
    return record._replace(
        choice=record.choice._replace(on=chosen(on), off=chosen(off), only=only and chosen(only)),
        patches=[applied._replace(patch=patch(applied.patch)) for applied in record.patches],
        wiped_patches=[*map(patch, record.wiped_patches)],
    )
