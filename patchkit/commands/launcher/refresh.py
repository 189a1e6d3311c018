"""What the launcher calls when the install has changed: re-apply, and note what was seen."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import locket

from patchkit.base.errors import PatchkitError
from patchkit.base.folders import cache_dir
from patchkit.base.tree import split_path
from patchkit.commands.apply import chosen_catalog, reapply
from patchkit.commands.launcher.stamps import is_settled, records_folder, write_record
from patchkit.commands.status import report
from patchkit.engine.change import Result
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.selection import whole_choice
from patchkit.engine.snapshot import recorded_snapshot, take_snapshot
from patchkit.manifest.locations import user_manifest
from patchkit.omp.bun import find_bun
from patchkit.omp.install.locate import needs_private, version_of
from patchkit.omp.install.on_path import identify
from patchkit.omp.install.private import make_private, private_folder

# A reinstall replaces a whole package, so a few of our files in each show it, and the launcher stays quick.
_STAMPED_PER_PACKAGE = 4
_MISSING = ("pending", "not-live", "conflict")


class Refreshed(NamedTuple):
    managed: ManagedInstall
    result: Result | None  # None if no patch was missing.


def restore_missing(managed: ManagedInstall) -> Result | None:
    """Re-apply if a chosen patch is missing. Edits to patches or to the install are the user's to follow up."""
    catalog = chosen_catalog(managed)
    snapshot = managed.read_consistent(lambda: take_snapshot(managed, catalog))
    record, head = snapshot.record, snapshot.head
    if record.choice.only == [] or (head and record is head.after and head.command.startswith("rollback")):
        return None
    catalog.manifest(managed.install.version)
    wanted = {patch.id for patch in whole_choice(record.choice, snapshot.known).patches}
    missing = any(patch.state in _MISSING for patch in report(snapshot, only=wanted).patches)
    return reapply(managed, catalog) if missing else None


def refresh(spelled: str, bring: Callable[[ManagedInstall], Result | None], always: bool) -> Refreshed | None:
    """Bring the patches to the real `omp`, as PATH spells it. Return None if that has been done meanwhile.

    A failure is recorded like a success, so that it is not met again at every start.
    """
    command = Path(spelled).absolute()
    # fnm gives each shell its own symlink to the folder, and they share one record.
    key = os.path.realpath(command.parent)
    records_folder().mkdir(parents=True, exist_ok=True)
    with locket.lock_file(str(records_folder().with_name("lock"))):
        if not always and (is_settled(key) or is_settled(spelled)):
            return None
        files, instead, managed = [Path(key, command.name)], None, None
        first_seen = _identity(command)
        try:
            original = identify(command)
            install = original.install
            if needs_private(original) or not install:
                key = spelled
                files = [command, install.root if install else command.resolve(), private_folder(command)]
                # Fetching Bun, as `apply` may do later, is a change.
                files.append(cache_dir() / "tools")
                bun = find_bun()
                install = make_private(command, version_of(original))
                instead = (bun, install.root / install.entry)
                files.append(bun.parent)
            managed = ManagedInstall(install, on_path=True)
            return Refreshed(managed, bring(managed))
        finally:
            # Not after Ctrl-C, and not if an upgrade ran alongside: the next start must see to those.
            if not isinstance(sys.exception(), KeyboardInterrupt) and _identity(command) == first_seen:
                write_record(key, files + (_deciding_files(managed) if managed else []), instead)


def _identity(command: Path) -> object:
    """Something that a reinstall changes and patching does not."""
    with suppress(PatchkitError, OSError):
        install = identify(command).install
        found = (install.root / "package.json" if install else command).stat()
        return found.st_ino, found.st_mtime_ns, install and install.root.stat().st_ino
    return None


def _deciding_files(managed: ManagedInstall) -> list[Path]:
    """Folders and files of our own: a published file's ctime changes whenever another install links to it."""
    install, store = managed.install, managed.store
    files = [install.root, store.head_file, store.journal_file]
    with suppress(PatchkitError):  # What cannot be read has been reported.
        snapshot = recorded_snapshot(managed, chosen_catalog(managed))
        files.append(snapshot.catalog.path or user_manifest())
        stamped: Counter[str] = Counter()
        for path in sorted(snapshot.record.files):
            stamped[package := split_path(path)[0]] += 1
            if stamped[package] <= _STAMPED_PER_PACKAGE and (location := install.locate(path)):
                files.append(Path(location))
        files += [snapshot.manifest.path, *(Path(each.manifest) for each in snapshot.manifest.sources.values())]
    return files
