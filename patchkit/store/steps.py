"""One file's write: staged beside a hard link to the old file, then renamed into place.

Undoing it is renaming the link back, so it needs no free space. A reinstall wipes the links with everything else,
which is how a file is never restored over one.
"""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from patchkit.base.durable import link_or_copy
from patchkit.base.errors import Finding
from patchkit.base.hashing import Fingerprint, content_of, fingerprint_on_disk, is_executable
from patchkit.omp.install.disk import STAGING


def changed_meanwhile(location: str) -> Finding:
    return Finding(f"{location} changed while patchkit was working.", "Run this again.")


class Step(NamedTuple):
    package: str  # Its folder.
    inner: str
    old: Fingerprint | None
    new: Fingerprint | None
    slot: str = ""  # Its name in the staging folder.
    lacking: int = 0  # How many of the folders around it have to be made.

    @property
    def location(self) -> str:
        return f"{self.package}/{self.inner}"

    @property
    def staged(self) -> str:
        return f"{self.package}/{STAGING}/{self.slot}.new"

    @property
    def backup(self) -> str:
        return f"{self.package}/{STAGING}/{self.slot}.old"

    @property
    def folders(self) -> list[str]:
        """The folders around the file, from the innermost to its package."""
        parts = self.inner.split("/")
        return ["/".join([self.package, *parts[:depth]]) for depth in reversed(range(len(parts)))]

    def missing_folders(self) -> list[str]:
        if os.path.isdir(os.path.dirname(self.location)):
            return []
        return [folder for folder in self.folders if not os.path.isdir(folder)]

    def stage(self, read: Callable[[str], bytes]) -> None:
        if self.old:
            link_or_copy(self.location, self.backup)
        if self.new:
            with open(self.staged, "wb") as stream:
                stream.write(read(str(content_of(self.new))))
            # Not the umask: whoever could run the install must still be able to.
            mode = stat.S_IMODE(os.stat(self.location).st_mode if self.old else self._folder_mode() & 0o666)
            if is_executable(self.new) != is_executable(self.old or ""):
                mode = mode | (mode & 0o444) >> 2 if is_executable(self.new) else mode & ~0o111
            os.chmod(self.staged, mode)

    def take(self) -> None:
        # Planning is over, so this is the last chance to see an editor's save.
        if content_of(fingerprint_on_disk(self.location)) != content_of(self.old):
            raise changed_meanwhile(self.location)
        if self.new:
            self._put(self.staged)
        else:
            os.unlink(self.location)

    def undo(self) -> None:
        """Undo the step if it was taken, and if the file is still as it left it."""
        found = fingerprint_on_disk(self.location)
        as_left = content_of(found) == content_of(self.new)
        if not self.old:
            if as_left:
                os.unlink(self.location)
            _remove_if_empty(self.folders[: self.lacking])
        elif as_left and fingerprint_on_disk(self.backup) not in (None, found):
            self._put(self.backup)

    def tidy(self) -> None:
        """Folders go with their last file, but only once the change is final: making them again would take space."""
        if not self.new:
            _remove_if_empty(self.folders[:-1])

    def _folder_mode(self) -> int:
        return stat.S_IMODE(os.stat(self.package).st_mode)

    def _put(self, source: str) -> None:
        for folder in reversed(self.missing_folders()):
            os.mkdir(folder)
            os.chmod(folder, self._folder_mode())
        if os.path.isdir(self.location):
            _remove_if_empty([folder for folder, _, _ in os.walk(self.location, topdown=False)])
        os.replace(source, self.location)


def _remove_if_empty(folders: list[str]) -> None:
    for folder in folders:
        with suppress(OSError):
            os.rmdir(folder)


def in_safe_order(steps: list[Step]) -> list[Step]:
    """Add first and delete last, so that a starting `omp` finds what it imports; but make room for what is added."""
    added = {step.location for step in steps if not step.old}
    needed_folders = {folder for step in steps if not step.old for folder in step.folders}

    def rank(step: Step) -> int:
        if step.new:
            return 2 if step.old else 1
        return 0 if step.location in needed_folders or added.intersection(step.folders) else 3

    return sorted(steps, key=rank)
