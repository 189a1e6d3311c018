"""Shows that a bundled release which we have not run loses nothing when it runs from its sources."""

from collections.abc import Iterable
from functools import partial

from patchkit.base import progress
from patchkit.base.errors import CheckFailed
from patchkit.base.tree import Overlay, Tree
from patchkit.omp.entry import cannot_run, entry_files
from patchkit.omp.install.copy import copy_of
from patchkit.omp.install.disk import DiskTree
from patchkit.omp.install.packages import Install
from patchkit.omp.machine import require_loopback
from patchkit.omp.probes import PROBES, Failure
from patchkit.omp.proved import remember_verdict
from patchkit.omp.sandbox import TimedOut, side_by_side


def prove_release(install: Install, published: Tree) -> list[str]:
    """Probe the install, which holds the patches and the entry. Return a note for each probe that had to be skipped.

    Raises SourcesCannotRun if the release is at fault, and CheckFailed if the patches are.
    """
    require_loopback()
    progress.step(f"OMP {install.version} is new to patchkit: checking once that it runs from its sources")
    patched = _failures(install, DiskTree.of_install(install), PROBES)
    sources = _failures(install, Overlay(published, {**entry_files(install, published)}), patched)
    bundle = _failures(install, published, sources)

    if lost := [name for name in sources if name not in bundle]:
        loss = f"{lost[0]} works in the published bundle, but from the sources {sources[lost[0]].reason}"
        if sources[lost[0]].repeatable:
            remember_verdict(install, loss)
        raise cannot_run(install, loss)
    if broken := [name for name in patched if name not in sources]:
        raise CheckFailed(f"Without the patches {broken[0]} works, but with them {patched[broken[0]].reason}")
    if len(bundle) < len(PROBES) and all(failure.repeatable for failure in bundle.values()):
        remember_verdict(install, None)
    return [f"Not checked from the sources, since it fails in the published OMP too: {name}." for name in bundle]


def _failures(install: Install, tree: Tree, names: Iterable[str]) -> dict[str, Failure]:
    """Run probes on a throwaway copy, since sources that take themselves for a checkout may rebuild their files."""
    if not (names := list(names)):
        return {}
    with copy_of(install, tree) as copy:
        results = side_by_side([partial(_probe, name, copy) for name in names])
    return {name: failure for name, failure in zip(names, results, strict=True) if failure}


def _probe(name: str, install: Install) -> Failure | None:
    try:
        return PROBES[name](install)
    except TimedOut as error:
        return Failure(error.message, repeatable=False)
