"""What a hand edit is, for every command: content that is neither the published file nor what patchkit wrote."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import Fingerprint, content_of
from patchkit.base.rescue import rescue
from patchkit.engine.snapshot import Snapshot
from patchkit.omp.entry import is_source
from patchkit.omp.installers import made_by_installer
from patchkit.omp.scan import differences
from patchkit.store.records import Change

_LEFTOVER_ENDINGS = ("~", ".swp", ".swo", ".orig", ".rej", ".bak", ".DS_Store", "Thumbs.db")


class Edit(NamedTuple):
    path: str
    expected: Fingerprint | None  # What patchkit wrote there, or else the published file.
    found: Fingerprint | None
    predates_us: bool = False  # The file was taken for published while offline, and had been edited already.

    @property
    def is_leftover(self) -> bool:
        return not self.expected and is_leftover(self.path)


def is_leftover(path: str) -> bool:
    """Whether editors and other patch tools leave such a file beside the one that they change."""
    name = path.rpartition("/")[2]
    return name.endswith(_LEFTOVER_ENDINGS) or name.startswith((".#", "._")) or path.startswith(".pc/")


def known_forms(snapshot: Snapshot, path: str) -> Change:
    """The two contents that are no edit at a path: the published one, and ours."""
    if ours := snapshot.record.sources.get(path) or snapshot.record.entry.get(path):
        return ours
    if snapshot.install.bundled and not is_source(path):
        with suppress(PatchkitError):  # This release can have no entry.
            if ours := snapshot.entry().get(path):
                return ours
    return Change(published := snapshot.published.fingerprint(path), published)


def classify(snapshot: Snapshot, path: str, known: Change | None = None) -> Edit | None:
    """Return the edit at a path, if there is one. A file's mode is never the only copy of anybody's work."""
    known = known or known_forms(snapshot, path)
    found = snapshot.found(path, known)
    if content_of(found) not in map(content_of, known):
        return Edit(path, known.new, found)
    if snapshot.record.unconfirmed and content_of(known.old) != content_of(snapshot.published.fingerprint(path)):
        return Edit(path, known.new, found, predates_us=True)
    return None


def edits_at(snapshot: Snapshot, paths: Iterable[str]) -> dict[str, Edit]:
    return {path: edit for path in paths if (edit := classify(snapshot, path))}


def scan_edits(
    snapshot: Snapshot, wanted: Callable[[str], bool] = bool, packages: Iterable[str] | None = None
) -> dict[str, Edit]:
    """Hash every wanted file of some packages, by default all, and return the edits."""
    packages = list(snapshot.install.loaded if packages is None else packages)
    snapshot.published.prefetch(packages)
    paths: set[str] = set()
    for package in packages:
        marks = differences(snapshot.install, snapshot.published, package, wanted)
        paths |= marks.keys() - made_by_installer(marks, snapshot.published)
        snapshot.found.note(marks)
    return edits_at(snapshot, sorted(paths))


def source_edits(snapshot: Snapshot, packages: Iterable[str] | None = None) -> dict[str, Edit]:
    """The edits that change what `omp` does once it runs its sources."""
    published, ours = snapshot.published, snapshot.record.sources

    def matters(path: str) -> bool:
        # An added file is loaded only if it takes the place of a module: x.tsx that of x.ts, x.ts that of x/index.ts.
        stem, ending = os.path.splitext(path)
        shadowed = [f"{stem}.ts", f"{stem}/index.ts"] if ending in (".ts", ".tsx", ".jsx") else []
        return path in ours or any(name in published for name in (path, *shadowed))

    return {path: edit for path, edit in scan_edits(snapshot, is_source, packages).items() if matters(path)}


def rescue_edits(snapshot: Snapshot, edits: Iterable[Edit]) -> dict[str, Path]:
    """Keep a copy of each edit, before something replaces the install. Return where each one is."""
    files = {edit.path: Path(str(snapshot.install.locate(edit.path))) for edit in edits if edit.found}
    return {path: rescue(path, file.read_bytes()) for path, file in files.items()}
