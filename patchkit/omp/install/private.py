"""Private installs: our own copy of a release, which the launcher runs in place of one that cannot be patched.

Each original has one folder, whatever its version, so that a new release is an ordinary upgrade to the store.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from patchkit.base import progress
from patchkit.base.folders import make_state_dir, state_dir
from patchkit.base.hashing import digest
from patchkit.omp.install.packages import PACKAGE, Install

# Names the original, and is written once the install is whole.
_NOTE = "original"


def private_installs() -> Path:
    return state_dir() / "private"


def private_folder(original: Path) -> Path:
    return private_installs() / digest(os.fsencode(original))[:16]


def is_private(root: Path) -> bool:
    return root.is_relative_to(private_installs().resolve())


def package_in(folder: Path) -> Path:
    return folder / "node_modules" / PACKAGE


def _install_in(folder: Path, version: str) -> Install | None:
    install = Install(package_in(folder)) if (package_in(folder) / "package.json").exists() else None
    return install if install and install.version == version else None


def find_private(original: Path, version: str) -> Install | None:
    return _install_in(private_folder(original), version)


def installed_at(folder: Path) -> float:
    return (folder / _NOTE).stat().st_mtime


def superseded(original: Path) -> list[Path]:
    """This original's last private install, and those of originals that are gone."""
    notes = private_installs().glob(f"[0-9a-f]*/{_NOTE}")
    owners = {note.parent: Path(os.fsdecode(note.read_bytes())) for note in notes}
    return [folder for folder, owner in owners.items() if owner == original or not owner.exists()]


@contextmanager
def lock_private() -> Iterator[None]:
    import locket

    make_state_dir()
    private_installs().mkdir(exist_ok=True)
    path = str(private_installs() / "lock")
    try:
        (lock := locket.lock_file(path, timeout=0)).acquire()
    except locket.LockError:
        progress.step("Waiting for another patchkit, which is fetching OMP")
        (lock := locket.lock_file(path)).acquire()
    try:
        yield
    finally:
        lock.release()


def is_downloaded(version: str) -> bool:
    return _install_in(private_installs() / "ready", version) is not None


def download_private(version: str) -> None:
    """Hold the lock. Get a release ready, and leave what `omp` runs as it is. It is ready once it has started."""
    import shutil

    from patchkit.omp.checks import check_starts
    from patchkit.omp.install.fresh import install_release
    from patchkit.omp.releases.published import keep_as_published

    work, ready = private_installs() / "work", private_installs() / "ready"
    if is_downloaded(version):
        return
    for folder in (work, ready):
        shutil.rmtree(folder, ignore_errors=True)
    try:
        install = install_release(version, work, lean=False)
        keep_as_published(install)
        check_starts(install)
        work.rename(ready)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def adopt_download(original: Path, version: str) -> Install:
    """Hold the lock. Make the download this original's private install, and delete those that it supersedes."""
    import shutil

    folder, ready, discarded = private_folder(original), private_installs() / "ready", private_installs() / "work"
    (ready / _NOTE).write_bytes(os.fsencode(original))
    shutil.rmtree(discarded, ignore_errors=True)
    discarded.mkdir()
    for old in superseded(original):
        old.rename(discarded / old.name)
    ready.rename(folder)
    shutil.rmtree(discarded, ignore_errors=True)
    return Install(package_in(folder))
