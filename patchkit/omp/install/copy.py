"""A throwaway install, made from a tree: for running what must not touch the real one, or is not in it."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from patchkit.base.durable import link_folder
from patchkit.base.tree import MAIN, SCOPE, Tree, split_path
from patchkit.omp.install.packages import Install
from patchkit.omp.machine import scratch_folder
from patchkit.omp.releases.packs import is_addon


@contextmanager
def copy_of(install: Install, tree: Tree) -> Iterator[Install]:
    """OMP's packages as `tree` has them. Native addons and all other dependencies are borrowed from `install`."""
    with scratch_folder() as folder:
        yield _lay_out(install, tree, folder / "node_modules" / SCOPE)


def _lay_out(install: Install, tree: Tree, scope: Path) -> Install:
    for path in tree:
        package, inner = split_path(path)
        if inner.startswith("dist/types/"):
            continue
        file = scope / package / inner
        file.parent.mkdir(parents=True, exist_ok=True)
        if not is_addon(inner):
            data, executable = tree[path]
            file.write_bytes(data)
            file.chmod(0o755 if executable else 0o644)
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
    if target.is_dir():
        link_folder(target, link)
    elif sys.platform == "win32":
        shutil.copy(target, link)
    else:
        link.symlink_to(target)
