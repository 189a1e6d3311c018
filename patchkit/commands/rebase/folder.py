"""The work folder of a rebase: the patched files with conflict markers, for the user to resolve."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from patchkit.base.durable import replace_file
from patchkit.base.errors import PatchkitError
from patchkit.base.folders import make_state_dir, state_dir
from patchkit.base.hashing import fingerprint
from patchkit.base.rescue import rescue
from patchkit.base.tree import Changes, File, Tree
from patchkit.engine.edits import is_leftover

_MARKER = re.compile(rb"^(?:<{7}|\|{7}|>{7})(?: |\r?$)", re.MULTILINE)
_NOTE = ".patchkit-rebase.json"


class WorkFolder:
    def __init__(self, patch_id: str, version: str) -> None:
        self.patch_id, self.version = patch_id, version
        self.path = state_dir() / "rebase" / f"{patch_id}-{version}"

    @property
    def is_open(self) -> bool:
        return (self.path / _NOTE).exists()

    @property
    def start_again(self) -> str:
        abort = f"patchkit rebase {self.patch_id} --onto {self.version} --abort"
        return f"Copy what you need from {self.path}, then run `{abort}` and start again."

    def open(self, merged: Changes, conflicted: list[str], deleted: list[str], **more: object) -> None:
        """`deleted` are the conflicted files that the patch deletes. `more` comes back from `note`."""
        make_state_dir()
        for path, file in merged.items():
            if file:
                replace_file(self.path / path, file.data, synced=False)
        modes = {path: file and file.executable for path, file in merged.items()}
        written = [fingerprint(File(file.data)) for file in merged.values() if file]
        note = {"executable": modes, "conflicted": conflicted, "deleted": deleted, "written": written, **more}
        replace_file(self.path / _NOTE, json.dumps(note).encode())

    def note(self) -> dict[str, Any]:
        try:
            note = dict(json.loads((self.path / _NOTE).read_bytes()))
            if note.keys() >= {"executable", "conflicted", "deleted", "identity"}:
                return note
        except (ValueError, TypeError):
            pass
        raise PatchkitError(f"{self.path / _NOTE} is damaged.", self.start_again)

    def _files(self) -> dict[str, bytes]:
        found = {file.relative_to(self.path).as_posix(): file for file in sorted(self.path.rglob("*"))}
        return {path: file.read_bytes() for path, file in found.items() if file.is_file() and path != _NOTE}

    def read(self) -> Changes:
        note = self.note()
        modes: dict[str, bool | None] = note["executable"]
        # A file that the user removed from the folder is one that the patch no longer changes, unless it deleted it.
        changes: Changes = {path: None for path, mode in modes.items() if mode is None or path in note["deleted"]}
        for path, data in self._files().items():
            if path in modes or not is_leftover(path):
                # Between markers, the side that has no such file is an empty one.
                is_kept = data.strip() or path not in note["conflicted"]
                changes[path] = File(data, bool(modes.get(path))) if is_kept else None
        return changes

    def save_edits(self) -> dict[str, Path]:
        """Keep a copy of each file that the user has changed. Return where each one is."""
        written = ()
        with suppress(PatchkitError, OSError):
            written = self.note().get("written", ())
        edited = {path: data for path, data in self._files().items() if fingerprint(File(data)) not in written}
        return {path: rescue(path, data) for path, data in edited.items()}

    def write(self, changes: Changes) -> None:
        for path, file in changes.items():
            if file:
                replace_file(self.path / path, file.data)
            else:
                (self.path / path).unlink(missing_ok=True)

    def delete(self) -> None:
        shutil.rmtree(self.path)


def work_folders(patch_id: str) -> list[WorkFolder]:
    """A patch's unfinished rebases, onto whichever release."""
    own = re.compile(rf"{re.escape(patch_id)}-(\d+\.\d+\.\d+([-+].*)?)")
    names = (own.fullmatch(folder.name) for folder in sorted((state_dir() / "rebase").glob("*")))
    return [WorkFolder(patch_id, name[1]) for name in names if name]


def unresolved(changes: Changes, below: Tree) -> list[str]:
    """The files that still hold markers. One that the release itself has, as in a test's text, does not count."""

    def markers(file: File | None) -> int:
        return len(_MARKER.findall(file.data)) if file else 0

    return [path for path, file in changes.items() if markers(file) > markers(below.get(path))]
