"""All-or-nothing writes to an install: each is journalled before it is made, and undone unless it is committed."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from patchkit.base.durable import replace_file, sync
from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import digest
from patchkit.base.tree import split_path
from patchkit.omp.install.disk import STAGING
from patchkit.omp.install.packages import Install, read_package_json
from patchkit.store.records import Change, seal, unseal
from patchkit.store.steps import Step, in_safe_order
from patchkit.store.store import Store


class Journal:
    """The writes of one operation. Hold the lock, and end with `finish` or `restore`.

    Both may be stopped anywhere and run again, by this process or by the next.
    """

    def __init__(self, store: Store, root: Path, operation: int) -> None:
        self._store = store
        self._root = root
        self.operation = operation
        self._owner = digest(os.fsencode(store.folder))[:16]  # Marks our files in a staging folder.
        self._versions: dict[str, str] = {}  # By package folder.
        self._steps: list[Step] = []

    @classmethod
    def load(cls, store: Store, root: Path) -> "Journal":
        entry = unseal(store.journal_file, "Reinstall OMP, which may be half changed, and delete that file.")
        journal = cls(store, root, entry["operation"])
        journal._owner = entry["owner"]
        for relative, version in entry["versions"].items():
            journal._versions[os.path.normpath(root / relative)] = version
        packages = list(journal._versions)
        journal._steps = [Step(packages[package], *rest) for package, *rest in entry["steps"]]
        return journal

    def _save(self) -> None:
        packages = list(self._versions)
        entry = {
            "operation": self.operation,
            "owner": self._owner,
            # Relative, so that they hold when the install is moved.
            "versions": {os.path.relpath(package, self._root): version for package, version in self._versions.items()},
            "steps": [(packages.index(package), *rest) for package, *rest in self._steps],
        }
        replace_file(self._store.journal_file, seal(entry), self._store.scratch)

    def write(self, install: Install, writes: dict[str, Change], read: Callable[[str], bytes]) -> None:
        if not writes:
            return
        steps = []
        for number, (path, change) in enumerate(writes.items(), len(self._steps)):
            package, inner = split_path(path)
            step = Step(str(install.folder_of(package)), inner, *change, f"{self._owner}-{number}")
            steps.append(step._replace(lacking=len(step.missing_folders())))
        steps = in_safe_order(steps)
        packages = {step.package for step in steps}
        fresh = sorted(packages - self._versions.keys())
        for package in fresh:
            self._require_no_stranger(package)
            self._versions[package] = read_package_json(Path(package))["version"]
        self._steps += steps
        self._save()
        for package in fresh:
            self._clear_staging(package)
            os.mkdir(f"{package}/{STAGING}")
        for step in steps:
            step.stage(read)
        sync([*(step.staged for step in steps if step.new), *(f"{package}/{STAGING}" for package in packages), *fresh])
        for step in steps:
            step.take()
        sync([*filter(os.path.isdir, {folder for step in steps for folder in step.folders[: step.lacking + 1]})])

    @property
    def committed(self) -> bool:
        head = self._store.head()
        return head is not None and head.number >= self.operation

    def standing_steps(self) -> list[Step]:
        """The steps in those packages that have been neither reinstalled nor upgraded since."""
        standing = set()
        for package, version in self._versions.items():
            with suppress(PatchkitError):
                if os.path.isdir(f"{package}/{STAGING}") and read_package_json(Path(package))["version"] == version:
                    standing.add(package)
        return [step for step in self._steps if step.package in standing]

    def restore(self) -> None:
        """This one routine serves a failed check, a full disk, Ctrl-C and a crash."""
        steps = self.standing_steps()
        for step in reversed(steps):
            step.undo()
        sync([*filter(os.path.isdir, {folder for step in steps for folder in step.folders})])
        self._close()

    def finish(self) -> None:
        """Clear up after the commit."""
        for step in self.standing_steps():
            step.tidy()
        self._close()

    def _close(self) -> None:
        for package in self._versions:
            self._clear_staging(package)
        self._store.journal_file.unlink(missing_ok=True)

    def _require_no_stranger(self, package: str) -> None:
        if not all(name.startswith(self._owner) for name in _staged_names(package)):
            raise PatchkitError(
                f"{package}/{STAGING} holds a change, under way or cut short, that this store knows nothing of.",
                "Run `patchkit status` as the user, and with the XDG_STATE_HOME, that began it. Or reinstall OMP.",
            )

    def _clear_staging(self, package: str) -> None:
        for name in _staged_names(package):
            if name.startswith(self._owner):
                os.unlink(f"{package}/{STAGING}/{name}")
        if os.path.isdir(staging := f"{package}/{STAGING}") and not os.listdir(staging):
            os.rmdir(staging)


def _staged_names(package: str) -> list[str]:
    try:
        return os.listdir(f"{package}/{STAGING}")
    except FileNotFoundError:
        return []
