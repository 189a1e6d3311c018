"""Shows that a bundled release which we have not run loses nothing when it runs from its sources."""

import os
import shutil
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from patchkit.base import progress
from patchkit.base.errors import CheckFailed
from patchkit.base.tree import MAIN, SCOPE, Overlay, Tree, split_path
from patchkit.omp.entry import cannot_run, entry_files
from patchkit.omp.install.disk import DiskTree
from patchkit.omp.install.packages import Install
from patchkit.omp.machine import require_loopback, scratch_folder
from patchkit.omp.probes import PROBES, Failure
from patchkit.omp.proved import remember_verdict
from patchkit.omp.releases.packs import is_addon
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
    with scratch_folder() as folder:
        copy = _copy(install, tree, folder / "node_modules" / SCOPE)
        results = side_by_side([partial(_probe, name, copy) for name in names])
    return {name: failure for name, failure in zip(names, results, strict=True) if failure}


def _probe(name: str, install: Install) -> Failure | None:
    try:
        return PROBES[name](install)
    except TimedOut as error:
        return Failure(error.message, repeatable=False)


def _copy(install: Install, tree: Tree, scope: Path) -> Install:
    """Lay a tree out as an install, which borrows the real one's other dependencies."""
    for path in tree:
        package, inner = split_path(path)
        if inner.startswith("dist/types/"):
            continue
        file = scope / package / inner
        file.parent.mkdir(parents=True, exist_ok=True)
        if not is_addon(inner):
            file.write_bytes(tree[path].data)
            file.chmod(0o755 if tree[path].executable else 0o644)
            if inner.startswith("dist/"):
                os.utime(file, (0, 0))  # The worst case: whatever was built looks out of date.
        elif os.path.exists(addon := str(install.locate(path))):
            _link(Path(addon), file)
    own = {f"{SCOPE}/{package}" for package in install.packages}
    for package, folder in install.packages.items():
        for name, dependency in _visible_from(folder).items():
            if name not in own:
                _link(dependency, scope / package / "node_modules" / name)
    return Install(scope / MAIN)


def _visible_from(folder: Path) -> dict[str, Path]:
    """Every package that an import in this folder would find, declared or not."""
    found = {}
    for above in reversed([folder, *folder.parents]):
        modules = above / "node_modules"
        for package in [*modules.glob("[!@.]*"), *modules.glob("@*/*")]:
            found[package.relative_to(modules).as_posix()] = package
    return found


def _link(target: Path, link: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform != "win32":
        link.symlink_to(target)
    elif target.is_dir():  # A symbolic link would need a privilege.
        import _winapi

        _winapi.CreateJunction(str(target), str(link))
    else:
        shutil.copy(target, link)
