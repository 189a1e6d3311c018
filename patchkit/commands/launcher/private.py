"""Bringing a private install to its original's release, without losing an edit that was made in it."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from patchkit.base.errors import Finding, PatchkitError, Unavailable
from patchkit.base.rescue import rescue
from patchkit.engine.catalog import Catalog
from patchkit.engine.edits import rescue_edits, scan_edits
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.snapshot import take_snapshot
from patchkit.omp.install.packages import Install
from patchkit.omp.install.private import (
    adopt_download,
    download_private,
    find_private,
    installed_at,
    is_downloaded,
    lock_private,
    package_in,
    superseded,
)
from patchkit.omp.releases import limits

# How long a start waits. A download that gets no answer has ended by then, and is not in the next start's way.
_DOWNLOAD_SECONDS, _SILENCE_SECONDS = 10, 8


def replace_private(original: Path, version: str) -> tuple[Install, dict[str, Path]]:
    """Return the private install of this release, and where each edit of the one before it was saved."""
    with lock_private(), ExitStack() as locks:
        if install := find_private(original, version):
            return install, {}
        download_private(version)
        rescued: dict[str, Path] = {}
        for folder in superseded(original):
            rescued |= _rescue_edits(folder, locks)
        return adopt_download(original, version), rescued


def _rescue_edits(folder: Path, locks: ExitStack) -> dict[str, Path]:
    rescued: dict[str, Path] = {}
    examined: list[Path] = []
    with suppress(PatchkitError):  # With a damaged install or store, the files' times are all there is to go by.
        managed = ManagedInstall(Install(package_in(folder)), on_path=True)
        locks.enter_context(managed.locked())
        snapshot = take_snapshot(managed, Catalog(None))
        rescued = rescue_edits(snapshot, scan_edits(snapshot).values())
        # Files that were taken for published while offline may have been edited before.
        examined = [each.folder for name, each in managed.install.loaded.items() if snapshot.published.confirmed(name)]
    for file in _written_since(folder.resolve() / "node_modules", installed_at(folder), examined):
        path = file.relative_to(folder.resolve()).as_posix()
        rescued[path] = rescue(path, file.read_bytes())
    return rescued


def _written_since(modules: Path, moment: float, examined: list[Path]) -> Iterator[Path]:
    """Yield the files that somebody has written, in the packages whose published files we do not have."""
    for parent, folders, names in os.walk(modules):
        if Path(parent) in examined:
            folders[:], names = ["node_modules"], []
        folders[:] = [name for name in folders if name != ".cache"]  # Models that OMP has downloaded.
        for name in names:
            if os.path.isfile(file := os.path.join(parent, name)) and os.lstat(file).st_mtime > moment:
                yield Path(file)


def download_now(version: str) -> None:
    """What the process that `download_in_background` starts does."""
    limits.start_command(silence=_SILENCE_SECONDS)
    with lock_private():
        download_private(version)


def download_in_background(version: str) -> None:
    """Wait a little for a download. One that is still moving then goes on without us."""
    if is_downloaded(version):
        return
    command = [sys.executable, "-P", "-m", "patchkit", "launcher", "download", version, "--json"]
    download = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        said, _ = download.communicate(timeout=_DOWNLOAD_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unavailable(f"A copy of OMP {version} to patch is still being fetched, for a later start.") from None
    if download.returncode:
        kind = Finding if said and download.returncode == Finding.exit_status else Unavailable
        raise kind(json.loads(said)["error"] if said else f"Fetching OMP {version} was cut short.")
