"""Undoes what an editor that saves in place has done to the package manager's cache.

Bun and pnpm install files as hard links into their cache, so such an edit would come back with every reinstall.
"""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from patchkit.base.durable import replace_file
from patchkit.base.tree import split_path
from patchkit.engine.placement import in_every_copy
from patchkit.engine.snapshot import Snapshot


def linked_edits(snapshot: Snapshot, paths: Iterable[str]) -> list[str]:
    """Those of the edited paths whose file has other names, and whose published bytes are known for certain."""
    published, install = snapshot.published, snapshot.install
    return [
        path
        for path in in_every_copy(install, list(paths))
        if published.confirmed(split_path(path)[0])
        and snapshot.found(path, (mark := published.fingerprint(path),)) not in (None, mark)
        and mark
        and os.stat(str(install.locate(path))).st_nlink > 1
    ]


def separate_from_cache(snapshot: Snapshot, paths: list[str]) -> None:
    """Give the install its own copy of each file, and then put the published bytes behind the other names.

    This is patchkit's only write in place. Call it only once the edits are saved as a diff.
    """
    by_inode: dict[tuple[int, int], list[str]] = {}  # Nested copies of a package share their files too.
    for path in paths:
        found = os.stat(str(snapshot.install.locate(path)))
        by_inode.setdefault((found.st_dev, found.st_ino), []).append(path)
    for names in by_inode.values():
        published = snapshot.published[names[0]].data
        files = [Path(str(snapshot.install.locate(path))) for path in names]
        with files[0].open("r+b") as shared:
            edited, mode = shared.read(), stat.S_IMODE(os.fstat(shared.fileno()).st_mode)
            for file in files:
                replace_file(file, edited, mode=mode)
            shared.seek(0)
            shared.truncate(shared.write(published))
            shared.flush()
            os.fsync(shared.fileno())
