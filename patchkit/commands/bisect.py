"""`bisect`: find the applied patch that makes a command fail, by halving, and put the install back."""

import os
import shlex
import subprocess
import tempfile
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from patchkit.base import progress
from patchkit.base.errors import Finding, PatchkitError, UncapturedEdits
from patchkit.commands.suites import QUICK_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.edits import edits_at, source_edits
from patchkit.engine.execute import temporarily
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Flags, make_plan
from patchkit.engine.selection import PatchSelection
from patchkit.engine.snapshot import Snapshot, take_snapshot
from patchkit.omp.bun import find_bun
from patchkit.omp.user_check import write_omp


class Run(NamedTuple):
    patches: list[str]
    status: int


class Bisected(NamedTuple):
    patches: list[str]
    culprit: str | None  # None if the command fails with no patch, or passes with all.
    runs: list[Run]


def bisect(managed: ManagedInstall, catalog: Catalog, argv: Sequence[str], dry_run: bool, stdout: int) -> Bisected:
    """The command runs as typed, with the user's own environment, and writes to `stdout`."""
    if dry_run:
        return Bisected(managed.read_consistent(lambda: _with_patches(managed, catalog)).record.ids, None, [])
    with managed.locked(), tempfile.TemporaryDirectory(prefix="patchkit-") as scratch:
        snapshot = _with_patches(managed, catalog)
        install, record, runs = snapshot.install, snapshot.record, []
        # This `omp` goes past the launcher, which would put the patches back.
        write_omp(tools := Path(scratch, "bin"), [str(find_bun()), str(install.root / install.entry)])
        environment = {**os.environ, "PATH": os.pathsep.join([str(tools), *os.get_exec_path()])}

        def fails(count: int) -> bool:
            progress.step(f"Trying with {count} of {len(record.ids)} patches")
            selection = PatchSelection([applied.patch for applied in record.patches[:count]], record.choice)
            with temporarily(managed, snapshot, make_plan(snapshot, selection, Flags(verify=False), QUICK_SUITES)):
                try:
                    status = subprocess.run(argv, env=environment, stdout=stdout).returncode
                except OSError as error:
                    raise PatchkitError(f"Cannot run {shlex.join(argv)}: {error.strerror}.") from None
            runs.append(Run(record.ids[:count], status))
            return status != 0

        # Both ends are candidates too, so "fails without patches" and "never fails" cost no run of their own.
        count = bisect_left(range(len(record.ids) + 1), True, key=fails)
    return Bisected(record.ids, record.ids[count - 1] if 0 < count <= len(record.ids) else None, runs)


def _with_patches(managed: ManagedInstall, catalog: Catalog) -> Snapshot:
    snapshot = take_snapshot(managed, catalog)
    if not snapshot.record.patches:
        raise Finding("No patch is applied, so there is none to find.", "`patchkit apply` brings them in.")
    edits = edits_at(snapshot, snapshot.record.files)
    if snapshot.record.entry:  # A stray edit comes and goes with the entry, so the first patch would get the blame.
        edits |= source_edits(snapshot)
    if edits:
        hint = "`patchkit capture my-edits` keeps them as a patch, which is then tried too."
        raise UncapturedEdits("These files were edited by hand:", edits, hint)
    return snapshot
