"""Finds the OMP that the user runs."""

import os
from pathlib import Path

from patchkit.errors import PatchkitError
from patchkit.runtime.install import PACKAGE, Install


def find_install(root: Path | None, follow: bool = False) -> Install:
    if root:
        return Install(root)
    for folder in os.get_exec_path():
        command = Path(folder, "omp")
        if command.is_file():
            for parent in command.resolve().parents:
                if (parent / "package.json").is_file():
                    return Install(parent)
    raise PatchkitError("There is no omp on PATH.", f"Install {PACKAGE}, or name its folder with --root.")


def require_patchable(install: Install) -> None:
    if not os.access(install.root, os.W_OK):
        raise PatchkitError(f"{install.root} is read-only. Nothing was changed.")
