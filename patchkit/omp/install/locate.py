"""Finds the OMP that the user runs, and says whether it can be patched where it lies."""

import os
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, SCOPE
from patchkit.omp.install.on_path import Original, identify, launcher_is_first, real_command
from patchkit.omp.install.packages import PACKAGE, Install
from patchkit.omp.install.private import find_private, make_private

_WAY_FORWARD = (
    f"Install OMP with `bun install -g {PACKAGE}`, ahead of this one on PATH."
    if os.name == "nt"
    else "Run `patchkit launcher install`, and put its folder first on PATH. "
    "`omp` then runs a private, patched install of the same release."
)


def find_install(root: Path | None, follow: bool = False) -> Install:
    """Return the install in `root`, else the one that typing `omp` runs.

    With `follow`, a private install that the launcher would have to make is made now.
    """
    if root:
        return Install(root)
    original = find_original()
    if launcher_is_first() and needs_private(original):
        version = version_of(original)
        if install := make_private(original.command, version) if follow else find_private(original.command, version):
            return install
        raise PatchkitError(
            f"{original.command} is OMP {version}, of which there is no private install yet.", "Run `patchkit apply`."
        )
    if original.install:
        return original.install
    raise PatchkitError(
        f"{original.command} is a compiled binary (OMP {version_of(original)}), which has no files to patch.",
        _WAY_FORWARD,
    )


def find_original() -> Original:
    if command := real_command():
        return identify(command)
    raise PatchkitError(
        "There is no omp on PATH.",
        f"Install it (`bun install -g {PACKAGE}`), or name its package folder with --root. `patchkit try` needs none.",
    )


def version_of(original: Original) -> str:
    if original.install:
        return original.install.version
    from patchkit.omp.install.binary import binary_version

    return binary_version(original.command)


def needs_private(original: Original) -> bool:
    return original.install is None or _obstacle(original.install) is not None


def in_pnpm_store(install: Install) -> bool:
    return _store_around(install.root) == "pnpm"


def _store_around(package: Path) -> str | None:
    """Return the package manager in whose shared store a package's folder lies, if it lies in one."""
    parts = package.parts
    # links/SCOPE/NAME/VERSION/HASH/node_modules/SCOPE/NAME, or the `.pnpm` folder that older releases make.
    if parts[-8:-5] == ("links", *parts[-2:]) or ".pnpm" in parts:
        return "pnpm"
    # With `globalStore = true`: links/SCOPE+NAME@VERSION-HASH/node_modules/SCOPE/NAME, in Bun's cache.
    return "Bun" if package.match(f"links/{SCOPE}+*@*/node_modules/{SCOPE}/*") else None


def _obstacle(install: Install) -> str | None:
    for name, folder in install.packages.items():
        if manager := _store_around(folder):
            subject = "lies" if name == MAIN else f"takes {name} from a folder"
            return f"{subject} in {manager}'s store, which other projects share"
    folders = [install.root, install.root / "src", (install.root / install.entry).parent]
    if any(folder.is_dir() and not os.access(folder, os.W_OK) for folder in folders):
        return "is read-only for you"
    return None


def require_patchable(install: Install) -> None:
    if obstacle := _obstacle(install):
        raise PatchkitError(f"{install.root} {obstacle}.", _WAY_FORWARD)
