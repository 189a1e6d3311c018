"""Running the package manager so that a second `upgrade` can finish what an interrupted one began."""

import json
import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.base import progress
from patchkit.base.durable import replace_file
from patchkit.base.errors import PatchkitError
from patchkit.base.folders import make_state_dir, state_dir
from patchkit.base.hashing import digest
from patchkit.omp.checks import check_starts
from patchkit.omp.install.locate import version_of
from patchkit.omp.install.managers import Manager
from patchkit.omp.install.on_path import identify
from patchkit.omp.releases.clients import run_client

HALF_DONE = "The upgrade is half done, so omp may not start. `patchkit upgrade` completes it."


class Upgrade(NamedTuple):
    """What is noted before the package manager starts, since it may leave no install to read it from."""

    command: str  # The original `omp`.
    old: str
    new: str
    manager: Manager


def _note(root: Path | None) -> Path:
    return state_dir() / "upgrades" / digest(os.fsencode(root.resolve() if root else "the omp on PATH"))[:16]


def unfinished_upgrade(root: Path | None) -> Upgrade | None:
    """Return the upgrade that was cut short, unless the install is whole and is not the one that it was making."""
    try:
        command, old, new, manager = json.loads(_note(root).read_bytes())
    except FileNotFoundError:
        return None
    upgrade = Upgrade(command, old, new, Manager(*manager))
    with suppress(PatchkitError):
        original = identify(Path(upgrade.command))
        if install := original.install:
            if install.absent_siblings or any(package.misfit for package in install.loaded.values()):
                return upgrade
            check_starts(install)
        if version_of(original) != upgrade.new:
            _note(root).unlink()
            return None
    return upgrade


def run_manager(root: Path | None, upgrade: Upgrade, again: bool = False) -> str | None:
    """Return the manager's complaint if it failed. That is no exception: it may have replaced the release first."""
    manager = upgrade.manager
    folder = make_state_dir()
    replace_file(_note(root), json.dumps(upgrade).encode())
    for pattern in manager.leftovers if again else ():
        for left in Path(pattern).parent.glob(Path(pattern).name):
            shutil.rmtree(left) if left.is_dir() and not left.is_symlink() else left.unlink()
    argv = [*manager.argv, *(manager.afresh if again else ())]
    progress.step(f"Running {shlex.join([Path(argv[0]).stem, *argv[1:]])}")
    try:
        run_client(argv, folder, "finish the upgrade", manager.environment)
    except PatchkitError as error:
        return error.message
    _note(root).unlink()
    return None
