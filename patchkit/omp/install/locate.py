"""Finds the OMP that the user runs, and says whether it can be patched where it lies."""

import os
from pathlib import Path

from patchkit.base import memo
from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, SCOPE, published_name
from patchkit.omp.install.on_path import (
    Original,
    identify,
    installed_launcher,
    launcher_is_first,
    path_advice,
    real_command,
)
from patchkit.omp.install.packages import PACKAGE, Install
from patchkit.omp.install.private import find_private


class NeedsLauncher(PatchkitError):
    """This `omp` cannot be patched where it lies."""

    def __init__(self, message: str) -> None:
        hint = "Run `patchkit launcher install`. `omp` then runs a private, patched copy of the same release."
        if os.name == "nt":
            hint = f"Install OMP with `bun install -g {PACKAGE}`, ahead of this one on PATH."
        elif (launcher := installed_launcher()) and not launcher_is_first():
            hint = f"The launcher, which runs a patched copy, is not first on PATH. {path_advice(launcher.parent)}"
        super().__init__(message, hint)


class NeedsPrivateInstall(PatchkitError):
    """The launcher has no copy yet of the release that the original now is."""

    def __init__(self, original: Path, version: str) -> None:
        message = f"{original} is OMP {version}, of which there is no private install yet."
        super().__init__(message, "Run `patchkit apply`.")
        self.original, self.version = original, version


def find_install(root: Path | None) -> Install:
    """Return the install in `root`, else the one that typing `omp` runs."""
    if root:
        return Install(root)
    original = find_original()
    if launcher_is_first() and needs_private(original):
        if install := find_private(original.command, version := version_of(original)):
            return install
        raise NeedsPrivateInstall(original.command, version)
    if original.install:
        return original.install
    raise NeedsLauncher(
        f"{original.command} is a compiled binary (OMP {version_of(original)}), which has no files to patch."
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
    # Starting a binary takes ten times as long as all the rest of `status`.
    found = original.command.stat()
    key = [str(original.command), found.st_ino, found.st_size, found.st_ctime_ns]
    version: str | None = memo.recall("binary-versions", key)
    if not version:
        from patchkit.omp.install.binary import binary_version

        memo.remember("binary-versions", key, version := binary_version(original.command))
    return version


def needs_private(original: Original) -> bool:
    return original.install is None or bool(_sharing(original.install) or _read_only(original.install))


def in_pnpm_store(install: Install) -> bool:
    return _store_around(install.root) == "pnpm"


def _store_around(package: Path) -> str | None:
    """Return the package manager in whose shared store a package's folder lies, if it lies in one."""
    parts = package.parts
    # links/SCOPE/NAME/VERSION/HASH/node_modules/SCOPE/NAME, or the `.pnpm` folder that older releases make.
    if parts[-8:-5] == ("links", *parts[-2:]) or ".pnpm" in parts:
        return "pnpm"
    # With `globalStore = true`: links/SCOPE+NAME@VERSION-HASH/node_modules/SCOPE/NAME, in Bun's cache.
    return "Bun" if parts[-5:-4] == ("links",) and parts[-4].startswith(f"{SCOPE}+") else None


def _sharing(install: Install) -> str | None:
    for name, package in install.loaded.items():
        if manager := _store_around(package.folder):
            subject = "lies" if name == MAIN else f"takes {published_name(name)} from a folder"
            return f"{subject} in {manager}'s store, which other projects share"
    return None


def _read_only(install: Install) -> str | None:
    folders = [install.root, install.root / "src", (install.root / install.entry).parent]
    if any(folder.is_dir() and not os.access(folder, os.W_OK) for folder in folders):
        return "is read-only for you"
    return None


def require_patchable(install: Install, reverting: bool = False) -> None:
    """A shared store may get its published files back: patchkit 0.1 did patch Bun's."""
    if obstacle := (not reverting and _sharing(install)) or _read_only(install):
        raise NeedsLauncher(f"{install.root} {obstacle}.")
