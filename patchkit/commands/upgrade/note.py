"""The note of an upgrade whose package manager has begun, and has not ended. `status` reads it, so it is kept light."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from patchkit.base.durable import replace_file
from patchkit.base.folders import make_state_dir, state_dir
from patchkit.base.hashing import digest
from patchkit.omp.install.on_path import real_command
from patchkit.store.store import Store

if TYPE_CHECKING:
    from patchkit.omp.install.managers import Manager


class Upgrade(NamedTuple):
    """All that is needed to go on, since the package manager may leave no install to read it from."""

    command: str  # The original `omp`.
    old: str
    new: str
    manager: "Manager"

    @property
    def half_done(self) -> str:
        return f"The upgrade is half done, so omp may not start. `patchkit upgrade {self.new}` completes it."

    def backwards(self) -> "Upgrade":
        argv = [word.replace(f"@{self.new}", f"@{self.old}") if word[0] == "@" else word for word in self.manager.argv]
        return Upgrade(self.command, self.new, self.old, self.manager._replace(argv=argv))


def _note(root: Path | None) -> Path:
    # Not resolved: under the isolated linker, the upgrade points the link elsewhere.
    return state_dir() / "upgrades" / digest(os.fsencode(os.path.abspath(root) if root else "the omp on PATH"))[:16]


def write_note(root: Path | None, upgrade: Upgrade) -> None:
    make_state_dir()
    replace_file(_note(root), json.dumps(upgrade).encode())


def delete_note(root: Path | None) -> None:
    _note(root).unlink(missing_ok=True)


def unfinished_upgrade(root: Path | None) -> Upgrade | None:
    """Return the upgrade that was cut short, unless the user has gone over to another install."""
    with suppress(OSError, ValueError, TypeError):
        command, old, new, manager = json.loads(_note(root).read_bytes())
        if root or _is_still_typed(Path(command), _note(root).stat().st_mtime):
            from patchkit.omp.install.managers import Manager

            return Upgrade(command, old, new, Manager(*manager))
    return None


def _is_still_typed(command: Path, noted_at: float) -> bool:
    """npm takes the command away while it works, which may uncover an older one further down PATH."""
    folders, own = [os.path.realpath(folder) for folder in os.get_exec_path()], os.path.realpath(command.parent)
    if own not in folders:
        return False
    if not (found := real_command()) or (other := os.path.realpath(found.parent)) == own:
        return True
    return folders.index(own) < folders.index(other) and found.lstat().st_mtime < noted_at


def half_done_warning(root: Path | None) -> str | None:
    """What other commands say meanwhile. Once patches have been applied again, the user has mended it by hand."""
    if not (upgrade := unfinished_upgrade(root)):
        return None
    noted_at = _note(root).stat().st_mtime
    heads = (store.head_file for store in Store.of(state_dir(), Path()).neighbours())
    return None if any(head.exists() and head.stat().st_mtime > noted_at for head in heads) else upgrade.half_done
