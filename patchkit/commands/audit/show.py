"""Drift as a diff."""

import os

from patchkit.base.hashing import content_of, is_executable
from patchkit.base.tree import File, Tree
from patchkit.commands.audit.model import Difference
from patchkit.diffs.write import write_diff
from patchkit.engine.snapshot import Snapshot
from patchkit.omp.install.disk import DiskTree
from patchkit.omp.releases.packs import is_addon

_LARGEST_FILE = 16 << 20


def drift_diffs(snapshot: Snapshot, drift: list[Difference], source: Tree | None) -> dict[str, str]:
    """Diff each file from what it should be. The bundle, binary files and huge files have no diff."""
    disk = DiskTree.of_install(snapshot.install)
    record = snapshot.record
    diffs = {}
    for path, _, owner, *_ in drift:
        if owner.endswith(("bundle", "version")) or is_addon(path) or _is_huge(str(snapshot.install.locate(path))):
            continue
        found, expected = disk.get(path), snapshot.published.get(path)
        if source and owner == "source":
            expected = source.get(path)
            expected = expected and expected._replace(executable=bool(found and found.executable))
        elif path in record.sources and record.sources[path].old == snapshot.published.fingerprint(path):
            ours = record.sources[path].new
            expected = File(snapshot.catalog.read(str(content_of(ours))), is_executable(ours)) if ours else None
        if not any(file and (b"\0" in file.data or len(file.data) > _LARGEST_FILE) for file in (expected, found)):
            diffs[path] = write_diff({path: expected} if expected else {}, {path: found}).decode(errors="replace")
    return diffs


def _is_huge(location: str) -> bool:
    return os.path.isfile(location) and os.path.getsize(location) > _LARGEST_FILE
