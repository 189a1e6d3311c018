"""Which package manager owns an install, and the command with which it installs another release there."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.omp.bun import find_bun
from patchkit.omp.install.locate import in_pnpm_store, needs_private
from patchkit.omp.install.on_path import Original
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.releases.registry import latest_version

_BY_HAND = "`patchkit upgrade --dry-run` rehearses a release. Install it as you did this one, and run `patchkit apply`."


class Manager(NamedTuple):
    argv: list[str]
    environment: Mapping[str, str] = {}


def manager_for(original: Original, version: str) -> Manager:
    """Aim at the install's own prefix: with several (fnm, nvm), the manager's default may be another."""
    install, release = original.install, f"{PACKAGE}@{version}"
    if not install:
        return _own_updater(original.command, version)
    if in_pnpm_store(install):
        return Manager([_required("pnpm"), "add", "--global", release])
    if needs_private(original):
        raise PatchkitError(f"{install.root} is read-only for you, so patchkit cannot upgrade it.", _BY_HAND)
    if install.root.match(f"node_modules/{PACKAGE}"):
        above = install.root.parents[2]
        if any(above.glob("bun.lock*")) and (bin_folder := _bun_bin_folder(original.command, above)):
            folders = {"BUN_INSTALL_GLOBAL_DIR": str(above), "BUN_INSTALL_BIN": str(bin_folder)}
            return Manager([str(find_bun()), "install", "--global", release], folders)
        prefix = above if os.name == "nt" else above.parent
        if above.name == "lib" or (above / "omp.cmd").exists():
            return Manager([_required("npm"), "install", "--global", "--prefix", str(prefix), release])
    raise PatchkitError(f"{install.root} is no global install of Bun, npm or pnpm.", _BY_HAND)


def _own_updater(binary: Path, version: str) -> Manager:
    """`omp update` knows whether Homebrew, mise or nobody owns the binary, but it takes no version."""
    if binary.resolve().is_relative_to("/nix/store"):
        raise PatchkitError(f"{binary} belongs to Nix, so patchkit cannot upgrade it.", _BY_HAND)
    if version != (newest := latest_version()):
        raise PatchkitError(f"{binary} is a compiled binary, which can update itself only to {newest}.", _BY_HAND)
    # It replaces the first `omp` on PATH, which must not be the launcher.
    search_path = os.pathsep.join([str(binary.parent), *os.get_exec_path()])
    as_typed = {"BUN_OPTIONS": os.environ.get("BUN_OPTIONS", ""), "BUN_BE_BUN": "0"}
    return Manager([str(binary), "update"], {"PATH": search_path, **as_typed})


def _bun_bin_folder(command: Path, global_folder: Path) -> Path | None:
    """Return the folder of the link that Bun made, or None if this is a project's install and not the global one."""
    if global_folder.match("install/global") and any((usual := global_folder.parents[1] / "bin").glob("omp*")):
        return usual
    folder = command.parent.resolve()
    return None if folder.is_relative_to(global_folder) else folder


def _required(name: str) -> str:
    if found := shutil.which(name):
        return found
    raise PatchkitError(f"{name} installed this OMP, and is not on PATH.", _BY_HAND)
