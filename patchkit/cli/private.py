"""What a command that changes the install says and asks about a private one."""

from collections.abc import Callable
from pathlib import Path

import click

from patchkit.base.errors import Finding
from patchkit.commands.launcher.private import replace_private
from patchkit.commands.launcher.script import default_folder, install_launcher
from patchkit.engine.managed import ManagedInstall
from patchkit.omp.install.locate import version_of
from patchkit.omp.install.on_path import Original, launcher_is_first, path_advice
from patchkit.omp.install.packages import Install


def catch_up(original: Path, version: str) -> Install:
    """Bring a private install to its original's release, and say where the edits in the old one have gone."""
    install, rescued = replace_private(original, version)
    for path, copy in rescued.items():
        click.echo(f"Saved your edit of {path} as {copy}", err=True)
    return install


def offer_launcher(original: Original, apply: Callable[[ManagedInstall], object]) -> None:
    """Ask a user at a terminal. If this returns after a yes, `omp` runs a private install that can be patched."""
    version, folder = version_of(original), default_folder(original.command)
    question = (
        f"{original.command} cannot be patched where it lies. patchkit can fetch a copy of OMP {version} to patch\n"
        f"(about 500 MB), and put a launcher in {folder} that runs it as `omp`. Go on?"
    )
    if not click.confirm(question, default=True, err=True):
        return
    install = catch_up(original.command, version)
    click.echo(f"Installed {install_launcher(folder, original.command)}, in front of {original.command}.", err=True)
    if not launcher_is_first():
        apply(ManagedInstall(install, on_path=True))
        raise Finding(f"The copy is patched, but PATH still finds {original.command} first.", path_advice(folder))
