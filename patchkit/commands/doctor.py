"""`doctor`: finds the code that `omp` runs, and has it examined."""

from contextlib import nullcontext
from typing import Any

from patchkit.commands.status import report
from patchkit.engine.catalog import Catalog
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.snapshot import Snapshot, take_snapshot
from patchkit.omp.install.copy import copy_of
from patchkit.oracle.doctor.diagnose import diagnose

# A package's files are unpacked within this time of one another.
_UNPACKING_SECONDS = 30


def examine(
    managed: ManagedInstall, catalog: Catalog, choice: str | None, saved_reply: bytes | None, live_query: str | None
) -> dict[str, Any]:
    def observe() -> tuple[Snapshot, dict[str, str]]:
        snapshot = take_snapshot(managed, catalog)
        return snapshot, {patch.id: patch.state for patch in report(snapshot).patches}

    snapshot, states = managed.read_consistent(observe)
    install = snapshot.install
    # A bundle cannot be asked, but the published sources say the same.
    with copy_of(install, snapshot.published) if _sources_may_mislead(snapshot) else nullcontext(install) as running:
        return diagnose(running, states, choice, saved_reply, live_query)


def _sources_may_mislead(snapshot: Snapshot) -> bool:
    """Whether `omp` runs the published bundle, while its sources may have been changed. Hashing needs a download."""
    root = snapshot.install.root
    if snapshot.runs_sources or snapshot.record.rebuilt or snapshot.install.bare:
        return False
    unpacked = (root / "package.json").stat().st_mtime + _UNPACKING_SECONDS
    return bool(snapshot.record.sources) or any(file.lstat().st_mtime > unpacked for file in root.glob("src/**/*.ts"))
