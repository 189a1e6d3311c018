"""`patchkit launcher install` and `remove`, and the two commands that the launcher itself calls."""

import signal
import sys
from pathlib import Path

import click

from patchkit.base import progress
from patchkit.base.errors import PatchkitError, annotate_errors
from patchkit.cli.common import Options, command, finish, with_global_options
from patchkit.cli.private import catch_up
from patchkit.cli.status import describe, patch_lines
from patchkit.commands.apply import chosen_catalog
from patchkit.commands.launcher.private import download_now
from patchkit.commands.launcher.refresh import OutOfTime, Refresh
from patchkit.commands.launcher.script import default_folder, install_launcher, remove_launchers, require_posix
from patchkit.commands.status import report
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.snapshot import take_snapshot
from patchkit.omp.install.locate import find_original, needs_private, version_of
from patchkit.omp.install.on_path import commands_on_path, launcher_is_first, path_advice
from patchkit.omp.install.private import private_installs

# However a check hangs, omp starts after this long.
_PATIENCE_SECONDS = 300
_FOLDER = click.Path(path_type=Path, file_okay=False)


@with_global_options
@click.group("launcher")
def launcher() -> None:
    """Re-apply your patches by itself after an upgrade.

    The launcher is a small `omp` ahead of the real one on PATH. Where the real one cannot be patched, as a compiled
    binary cannot, it runs a private, patched install of the same release.
    """


@command("install")
@click.option("--dir", "folder", type=_FOLDER, metavar="DIR", help="Default: ~/.local/bin if it is ahead on PATH.")
def install(options: Options, folder: Path | None) -> None:
    """Put the launcher in front of the real omp."""
    from patchkit.commands.apply import bring_patches

    require_posix()
    original = find_original()
    version = version_of(original)  # Refuses some other program of that name.
    if options.root and not (original.install and original.install.root == options.root.resolve()):
        raise PatchkitError(f"The launcher serves the omp on PATH, {original.command}.", "Leave out --root.")
    in_place = None if needs_private(original) else original.install
    path = install_launcher(folder or default_folder(original.command), original.command)
    with annotate_errors(lambda: f"{path} is installed, but the patches are not applied."):
        managed = ManagedInstall(in_place or catch_up(original.command, version), on_path=True)
        # Patching is all that a private install is for, so there no earlier `apply` is needed.
        conflicts = bring_patches(managed, options.manifest).plan.conflicts if options.manifest or not in_place else {}
    warning = Refresh(str(original.command), _say).run(path, always=True)
    snapshot = take_snapshot(managed, chosen_catalog(managed, options.manifest))
    found, active = report(snapshot, conflicts), launcher_is_first()
    lines = [f"Installed {path}, in front of {original.command}." if active else f"Installed {path}."]
    if not in_place:
        lines.append(f"That cannot be patched, so the launcher runs a private OMP {version}.")
    if not in_place and not active:
        found = found._replace(patches=[])  # They are not in the omp that the user runs.
    # What is still pending was not chosen, so it is none of the launcher's business.
    kept = found._replace(patches=[patch for patch in found.patches if patch.state not in ("pending", "off")])
    lines += [*patch_lines(kept, options.verbose), *filter(None, [warning])]
    if not active:
        lines.append(f"It has no effect yet: PATH finds {commands_on_path()[0]} first. {path_advice(path.parent)}")
    if snapshot.record.choice.only == []:
        lines.append("It will keep the patches that you choose with `patchkit apply`.")
    outcome = {"launcher": path, "original": original.command, "active": active, "private": not in_place}
    outcome |= {"warning": warning or None, **describe(managed.install, found)}
    finish(options, outcome, lines, ok=not conflicts and not warning)


@command("remove")
@click.option("--dir", "folder", type=_FOLDER, metavar="DIR", help="Default: wherever it was installed.")
def remove(options: Options, folder: Path | None) -> None:
    """Take the launcher away. Patches stay as they are."""
    removed = remove_launchers(folder)
    lines = [f"Removed {path}." for path in removed] or ["There is no launcher."]
    if removed and any(private_installs().glob("*/original")):
        lines.append(f"omp no longer runs the patched install in {private_installs()}, which you may delete.")
    finish(options, {"removed": removed}, lines)


def _say(message: str) -> None:
    click.echo(f"patchkit: {message}", err=True)


def _give_up(*_: object) -> None:
    raise OutOfTime(f"patchkit gave up after {_PATIENCE_SECONDS} s")


@click.command("refresh", hidden=True)
@click.argument("real")
@click.argument("running", required=False, type=Path)
def refresh(real: str, running: Path | None) -> None:
    """Bring the patches back to REAL. Say little, since omp's own output follows."""
    if not sys.stderr.isatty():
        progress.listeners.clear()
        progress.counters.clear()
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(_PATIENCE_SECONDS)
    warning = Refresh(real, _say, hurried=True).run(running)
    signal.alarm(0)
    if warning:
        _say(warning)


@with_global_options
@click.command("download", hidden=True)
@click.argument("version")
def download(version: str) -> None:
    """Get a private install ready for a later start."""
    download_now(version)


for subcommand in (install, remove, refresh, download):
    launcher.add_command(subcommand)
