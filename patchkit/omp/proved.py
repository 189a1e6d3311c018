"""What is known of whether a bundled release runs from its sources. No process is started to find out."""

import os
from pathlib import Path
from typing import Any

from patchkit.base.memo import recall, remember
from patchkit.omp.bundled_releases import RUN_FROM_SOURCES
from patchkit.omp.entry import NO_SOURCES, cannot_run, source_entry
from patchkit.omp.install.packages import Install

_KIND = "proofs"


def needs_proof(install: Install) -> bool:
    """Whether the next checked change must show that running from the sources loses nothing."""
    return _is_unlisted(install) and not install.bare and _verdict(install) is None


def known_loss(install: Install) -> str | None:
    """Why no patch can take effect in this release, as a message that names it."""
    loss = _is_unlisted(install) and (_verdict(install) or {}).get("loss")
    return cannot_run(install, loss).message if loss else None


def remember_verdict(install: Install, loss: str | None) -> None:
    remember(_KIND, _key(install), {"loss": loss})


def _is_unlisted(install: Install) -> bool:
    return install.bundled and install.version not in RUN_FROM_SOURCES


def _verdict(install: Install) -> Any:
    if not source_entry(install, lambda path: os.path.exists(install.root / path)):
        return {"loss": NO_SOURCES}
    return recall(_KIND, _key(install))


def _key(install: Install) -> list[object]:
    """The release, and a stamp of the user's Bun. Without one, the Bun that serves in its place is ours, and stays."""
    folders = [*os.get_exec_path(), f"{os.environ.get('BUN_INSTALL') or Path.home() / '.bun'}/bin"]
    commands = (os.path.join(folder, name) for folder in folders for name in ("bun", "bun.exe", "bun.cmd"))
    bun = next(map(os.stat, filter(os.path.isfile, commands)), None)
    return [install.version, install.entry, bun and [bun.st_size, bun.st_mtime_ns]]
