"""Private installs: our own copy of a release, which the launcher runs in place of one that cannot be patched.

Each original has one folder, whatever its version, so that a new release is an ordinary upgrade to the store.
"""

import os
from pathlib import Path

from patchkit.base.folders import state_dir
from patchkit.base.hashing import digest
from patchkit.omp.install.packages import PACKAGE, Install


def private_installs() -> Path:
    return state_dir() / "private"


def private_folder(original: Path) -> Path:
    return private_installs() / digest(os.fsencode(original))[:16]


def find_private(original: Path, version: str) -> Install | None:
    root = private_folder(original) / "node_modules" / PACKAGE
    install = Install(root) if (root / "package.json").exists() else None
    return install if install and install.version == version else None


def make_private(original: Path, version: str) -> Install:
    """Bring an original's private install to its version. A new one is adopted only once its `omp` has started."""
    if install := find_private(original, version):
        return install
    import shutil

    import locket

    from patchkit.omp.checks import check_starts
    from patchkit.omp.install.fresh import install_release

    folder, work = private_folder(original), private_installs() / "work"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locket.lock_file(str(private_installs() / "lock")):
        if install := find_private(original, version):
            return install
        shutil.rmtree(work, ignore_errors=True)
        try:
            check_starts(install_release(version, work / "new", lean=False))
            (work / "new" / "original").write_bytes(os.fsencode(original))
            for superseded in _superseded(original):
                superseded.rename(work / superseded.name)
            shutil.rmtree(folder, ignore_errors=True)
            (work / "new").rename(folder)
        finally:
            shutil.rmtree(work, ignore_errors=True)
    return Install(folder / "node_modules" / PACKAGE)


def _superseded(original: Path) -> list[Path]:
    """This original's last private install, and those of originals that are gone."""
    owners = {note.parent: Path(os.fsdecode(note.read_bytes())) for note in private_installs().glob("*/original")}
    return [folder for folder, owner in owners.items() if owner == original or not owner.exists()]
