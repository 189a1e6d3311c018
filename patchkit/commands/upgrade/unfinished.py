"""Running the package manager so that a second `upgrade` can finish what an interrupted one began."""

import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from patchkit.base import progress
from patchkit.base.errors import PatchkitError
from patchkit.base.folders import state_dir
from patchkit.commands.upgrade.note import Upgrade, delete_note, unfinished_upgrade, write_note
from patchkit.engine.catalog import Catalog
from patchkit.engine.edits import scan_edits
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.snapshot import recorded_snapshot
from patchkit.omp.checks import check_starts
from patchkit.omp.install.on_path import identify
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.clients import run_client


def install_left(root: Path | None, upgrade: Upgrade) -> Install | None:
    """What stands where the package manager worked, if it is enough to tell its release."""
    with suppress(PatchkitError):
        return Install(root) if root else identify(Path(upgrade.command)).install
    return None


def upgrade_to_finish(root: Path | None) -> Upgrade | None:
    """Drop the note if a binary stands there, which is never half written, or a release that the user has put there."""
    if not (upgrade := unfinished_upgrade(root)):
        return None
    install = install_left(root, upgrade)
    if install.version not in (upgrade.old, upgrade.new) if install else _is_binary(Path(upgrade.command)):
        delete_note(root)
        return None
    return upgrade


def _is_binary(command: Path) -> bool:
    with suppress(PatchkitError):
        return command.exists() and not identify(command).install
    return False


def is_broken(root: Path | None, upgrade: Upgrade) -> bool:
    if not (install := install_left(root, upgrade)):
        return not _is_binary(Path(upgrade.command))
    try:
        if install.absent_siblings or any(package.misfit for package in install.loaded.values()):
            return True
        check_starts(install)
        return not all(
            edit.found for edit in scan_edits(recorded_snapshot(ManagedInstall(install), Catalog(None))).values()
        )
    except PatchkitError:
        return True


def run_manager(root: Path | None, upgrade: Upgrade, again: bool) -> str | None:
    """Return the manager's complaint if it failed and left an `omp` that works, which may be of either release."""
    manager, complaint = upgrade.manager, None
    write_note(root, upgrade)
    for pattern in manager.leftovers if again else ():
        for left in Path(pattern).parent.glob(Path(pattern).name):
            shutil.rmtree(left) if left.is_dir() and not left.is_symlink() else left.unlink()
    argv = [*manager.argv, *(manager.afresh if again else ())]
    progress.step(f"Running {shlex.join([Path(argv[0]).stem, *argv[1:]])}")
    try:
        run_client(argv, state_dir(), "finish the upgrade", manager.environment)
    except PatchkitError as error:
        if is_broken(root, upgrade):
            raise PatchkitError(
                error.message, f"Mend that first. `patchkit upgrade {upgrade.old}` goes back."
            ) from None
        complaint = error.message
    delete_note(root)
    return complaint
