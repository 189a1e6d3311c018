"""All-or-nothing writes to an install.

Each write is journalled first, then staged beside a hard link to the old file, then renamed into place. Restoring
is renaming the links back, so it needs no free space. A reinstall wipes the links with everything else, which is
how files are never restored over one.
"""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.durable import replace_file, sync
from patchkit.errors import Finding, PatchkitError
from patchkit.hashing import Fingerprint, content_of, fingerprint_on_disk, is_executable
from patchkit.runtime.disk import STAGING
from patchkit.runtime.install import Install, read_package_json
from patchkit.store.records import Change, seal, unseal
from patchkit.store.store import Store
from patchkit.tree import split_path


class _Step(NamedTuple):
    folder: str
    inner: str
    old: Fingerprint | None
    new: Fingerprint | None
    number: int

    @property
    def location(self) -> str:
        return f"{self.folder}/{self.inner}"

    @property
    def staged(self) -> str:
        return f"{self.folder}/{STAGING}/{self.number}.new"

    @property
    def backup(self) -> str:
        return f"{self.folder}/{STAGING}/{self.number}.old"

    @property
    def parents(self) -> list[str]:
        """The folders between the file and its package, the innermost first."""
        parts = self.inner.split("/")
        return ["/".join([self.folder, *parts[:depth]]) for depth in range(len(parts) - 1, 0, -1)]


class Journal:
    """The writes of one operation. Hold the lock, and call `settle` afterwards, whatever happens."""

    def __init__(self, store: Store, install: Install, operation: int) -> None:
        self._store = store
        self._install = install
        self._operation = operation
        self._versions: dict[str, str] = {}
        self._steps: list[_Step] = []

    def write(self, writes: dict[str, Change], read: Callable[[str], bytes]) -> None:
        steps: list[_Step] = []
        for path, change in writes.items():
            package, inner = split_path(path)
            folder = str(self._install.folder_of(package))
            steps.append(_Step(folder, inner, *change, len(self._steps) + len(steps)))
        if not steps:
            return
        new_folders = {step.folder for step in steps} - self._versions.keys()
        self._versions |= {folder: read_package_json(Path(folder))["version"] for folder in new_folders}
        self._steps += steps
        entry = {"operation": self._operation, "versions": self._versions, "steps": self._steps}
        replace_file(self._store.journal_file, seal(entry), self._store.scratch)
        for folder in new_folders:
            _clear_staging(folder)
            os.mkdir(f"{folder}/{STAGING}")
        for step in steps:
            _stage(step, read)
        sync([*(step.staged for step in steps if step.new), *(f"{f}/{STAGING}" for f in self._versions), *new_folders])
        for step in _in_safe_order(steps):
            # Planning is over, so this is the last chance to see an editor's save.
            if content_of(fingerprint_on_disk(step.location)) != content_of(step.old):
                raise Finding(f"{step.location} changed while patchkit was working.", "Run this again.")
            _put(step, step.staged if step.new else None)
        _sync_folders(steps)


def _stage(step: _Step, read: Callable[[str], bytes]) -> None:
    if step.old:
        try:
            os.link(step.location, step.backup)
        except OSError:  # Some file systems have no hard links, and none are allowed to another user's file.
            import shutil

            shutil.copy2(step.location, step.backup)
            sync([step.backup])
    if step.new:
        with open(step.staged, "wb") as stream:
            stream.write(read(str(content_of(step.new))))
        mode = stat.S_IMODE(os.stat(step.location if step.old else step.staged).st_mode)
        if is_executable(step.new) != is_executable(step.old or ""):
            mode = mode | (mode & 0o444) >> 2 if is_executable(step.new) else mode & ~0o111
        os.chmod(step.staged, mode)


def _in_safe_order(steps: list[_Step]) -> list[_Step]:
    """Add first and delete last, so that a starting `omp` finds what it imports; but make room for what is added."""
    added = {step.location for step in steps if not step.old}
    needed_folders = {parent for step in steps if not step.old for parent in step.parents}

    def rank(step: _Step) -> int:
        if step.new:
            return 2 if step.old else 1
        return 0 if step.location in needed_folders or added.intersection(step.parents) else 3

    return sorted(steps, key=rank)


def _put(step: _Step, source: str | None) -> None:
    """Rename a file into a step's place, or empty that place. Folders come and go with their files."""
    if source:
        os.makedirs(os.path.dirname(step.location), exist_ok=True)
        os.replace(source, step.location)
        return
    if os.path.isfile(step.location):
        os.unlink(step.location)
    for parent in step.parents:
        with suppress(OSError):
            os.rmdir(parent)


def _sync_folders(steps: list[_Step]) -> None:
    reshaped = {folder for step in steps if not (step.old and step.new) for folder in (*step.parents, step.folder)}
    sync(filter(os.path.isdir, reshaped | {os.path.dirname(step.location) for step in steps}))


def _clear_staging(folder: str) -> None:
    staging = f"{folder}/{STAGING}"
    if os.path.isdir(staging):
        for name in os.listdir(staging):
            os.unlink(f"{staging}/{name}")
        os.rmdir(staging)


def _still_ours(folder: str, version: str) -> bool:
    with suppress(PatchkitError):
        return os.path.isdir(f"{folder}/{STAGING}") and read_package_json(Path(folder))["version"] == version
    return False


def settle(store: Store) -> bool:
    """End the journalled change, if there is one: restore it unless it was committed. Return whether it was restored.

    This one routine serves a failed check, Ctrl-C and a crash, and may itself be stopped anywhere and run again.
    """
    if not store.journal_file.exists():
        return False
    entry = unseal(store.journal_file)
    head = store.head()
    if restoring := not head or head.number < entry["operation"]:
        folders = {folder for folder, version in entry["versions"].items() if _still_ours(folder, version)}
        steps = [step for fields in entry["steps"] if (step := _Step(*fields)).folder in folders]
        for step in reversed(_in_safe_order(steps)):
            found = content_of(fingerprint_on_disk(step.location))
            if not step.old and found in (None, content_of(step.new)):
                _put(step, None)
            elif found == content_of(step.new) and os.path.exists(step.backup):
                _put(step, step.backup)
        _sync_folders(steps)
    for folder in entry["versions"]:
        _clear_staging(folder)
    store.journal_file.unlink()
    return restoring
