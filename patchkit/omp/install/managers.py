"""Which package manager owns an install, and the command with which it installs another release there."""

import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import SCOPE, join_path
from patchkit.omp.bun import find_bun
from patchkit.omp.install.locate import in_pnpm_store
from patchkit.omp.install.on_path import Original
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.releases.published import release_tree
from patchkit.omp.releases.registry import latest_version

_NATIVES = "pi-natives"
_BY_HAND = "`patchkit upgrade --dry-run` rehearses a release. Install it as you did this one, and run `patchkit apply`."


class Manager(NamedTuple):
    argv: list[str]
    environment: Mapping[str, str] = {}
    afresh: Sequence[str] = ()  # The options that make it write every file again, after it was cut short,
    leftovers: Sequence[str] = ()  # and the patterns of what it then has left in its own way.


def manager_for(original: Original, version: str) -> Manager:
    """Aim at the install's own prefix: with several (fnm, nvm), the manager's default may be another."""
    install, release = original.install, f"{PACKAGE}@{version}"
    if not install:
        return _own_updater(original.command, version)
    if in_pnpm_store(install):
        return Manager([_required("pnpm"), "add", "--global", release])
    # The link leads through the global folder even where the files lie elsewhere, as under the isolated linker.
    command = original.command
    spelled = (
        Path(os.path.normpath(command.parent.resolve() / command.readlink())) if command.is_symlink() else install.root
    )
    if "node_modules" in spelled.parts:
        above = Path(*spelled.parts[: spelled.parts.index("node_modules")])
        if not all(os.access(folder, os.W_OK) for folder in (above / "node_modules", install.root)):
            raise PatchkitError(f"{install.root} is read-only for you, so patchkit cannot upgrade it.", _BY_HAND)
        if any(above.glob("bun.lock*")) and (bin_folder := _bun_bin_folder(command, above)):
            folders = {"BUN_INSTALL_GLOBAL_DIR": str(above), "BUN_INSTALL_BIN": str(bin_folder)}
            pins = _moved_pins(json.loads((above / "package.json").read_bytes()).get("dependencies", {}), version)
            return Manager([str(find_bun()), "install", "--global", release, *pins], folders, afresh=["--force"])
        prefix, scope = above if os.name == "nt" else above.parent, above / "node_modules" / SCOPE
        if above.name == "lib" or (above / "omp.cmd").exists():
            pins = _moved_pins((f"{SCOPE}/{folder.name}" for folder in scope.iterdir()), version)
            # npm moves the old release aside, and later fails with ENOTEMPTY if it is still there.
            leftovers = [str(scope / ".pi-*-*"), str(prefix / "bin" / ".omp-*")]
            argv = [_required("npm"), "install", "--global", "--prefix", str(prefix), release, *pins]
            return Manager(argv, leftovers=leftovers)
    raise PatchkitError(f"{install.root} is no global install of Bun, npm or pnpm.", _BY_HAND)


def _moved_pins(installed: Iterable[str], version: str) -> list[str]:
    """`omp update` installs the native packages beside OMP. Left behind, they make Bun nest copies of the new ones."""
    natives = f"{SCOPE}/{_NATIVES}"
    if not (pinned := [name for name in installed if name.startswith(natives)]):
        return []
    if not (file := release_tree(version).get(join_path(_NATIVES, "package.json"))):
        return []
    description = json.loads(file.data)
    wanted = {natives: description["version"], **description.get("optionalDependencies", {})}
    return [f"{name}@{wanted[name]}" for name in sorted(pinned) if name in wanted]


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
