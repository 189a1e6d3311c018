"""`patchkit launcher install` and `remove`, and the `refresh` that the launcher itself calls."""

import shlex
import signal
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from patchkit.base import progress
from patchkit.base.errors import PatchkitError
from patchkit.cli.common import Options, command, finish, with_global_options

if TYPE_CHECKING:
    from patchkit.engine.change import Result
    from patchkit.engine.managed import ManagedInstall

# However the registry or a check hangs, omp starts after this long.
_PATIENCE_SECONDS = 300
_FOLDER = click.Path(path_type=Path, file_okay=False)


@with_global_options
@click.group("launcher")
def launcher() -> None:
    """Re-apply your patches by itself after an upgrade.

    The launcher is a small `omp` ahead of the real one on PATH. Where the real one cannot be patched, as a compiled
    binary cannot, it runs a private, patched install of the same release.
    """


def _path_advice(path: Path) -> Iterator[str]:
    from patchkit.omp.install.on_path import commands_on_path

    yield f"It has no effect yet: PATH finds {commands_on_path()[0]} first. End your shell's profile with"
    yield f'  export PATH={shlex.quote(str(path.parent))}:"$PATH"'


@command("install")
@click.option("--dir", "folder", type=_FOLDER, metavar="DIR", help="Default: ~/.local/bin if it is ahead on PATH.")
def install(options: Options, folder: Path | None) -> None:
    """Put the launcher in front of the real omp."""
    from patchkit.cli.status import describe, patch_lines
    from patchkit.commands.apply import chosen_catalog
    from patchkit.commands.launcher.refresh import refresh, restore_missing
    from patchkit.commands.launcher.script import default_folder, install_launcher, require_posix
    from patchkit.commands.status import report
    from patchkit.commands.upgrade import bring_patches
    from patchkit.engine.snapshot import take_snapshot
    from patchkit.omp.install.locate import find_original, needs_private, version_of
    from patchkit.omp.install.on_path import launcher_is_first

    require_posix()
    original = find_original()
    version_of(original)  # Refuses some other program of that name.
    if options.root and not (original.install and original.install.root == options.root.resolve()):
        raise PatchkitError(f"The launcher serves the omp on PATH, {original.command}.", "Leave out --root.")
    private = needs_private(original)
    path = install_launcher(folder or default_folder(original.command), original.command)

    def bring(managed: "ManagedInstall") -> "Result | None":
        # Patching is all that a private install is for, so there no earlier `apply` is needed.
        return bring_patches(managed, options.manifest) if private or options.manifest else restore_missing(managed)

    try:
        refreshed = refresh(str(original.command), bring, always=True)
    except PatchkitError as error:
        raise type(error)(f"Installed {path}, but could not apply the patches. {error.message}", error.hint) from None
    assert refreshed
    managed, conflicts = refreshed.managed, refreshed.result.plan.conflicts if refreshed.result else {}
    snapshot = take_snapshot(managed, chosen_catalog(managed, options.manifest))
    found, active = report(snapshot, conflicts), launcher_is_first()
    lines = [f"Installed {path}, in front of {original.command}."]
    if private:
        lines.append(f"That cannot be patched, so the launcher runs a private OMP {managed.install.version}.")
    if private and not active:
        found = found._replace(patches=[])  # They are not in the omp that the user runs.
    # What is still pending was not chosen, so it is none of the launcher's business.
    kept = found._replace(patches=[patch for patch in found.patches if patch.state not in ("pending", "off")])
    lines += [*patch_lines(kept, options.verbose), *(() if active else _path_advice(path))]
    if snapshot.record.choice.only == []:
        lines.append("It will keep the patches that you choose with `patchkit apply`.")
    outcome = {"launcher": path, "original": original.command, "active": active, "private": private}
    finish(options, outcome | describe(managed.install, found), lines, ok=not conflicts)


@command("remove")
@click.option("--dir", "folder", type=_FOLDER, metavar="DIR", help="Default: wherever it was installed.")
def remove(options: Options, folder: Path | None) -> None:
    """Take the launcher away. Patches stay as they are."""
    from patchkit.commands.launcher.script import remove_launchers
    from patchkit.omp.install.private import private_installs

    removed = remove_launchers(folder)
    lines = [f"Removed {path}." for path in removed] or ["There is no launcher."]
    if removed and any(private_installs().glob("*/original")):
        lines.append(f"omp no longer runs the patched install in {private_installs()}, which you may delete.")
    finish(options, {"removed": removed}, lines)


def _summary(version: str, applied: list[str], conflicts: Mapping[str, str]) -> str:
    done = f"re-applied {', '.join(applied)} to OMP {version}" if applied else f"OMP {version} has no patches"
    return f"{done}; left out {', '.join(conflicts)} (`patchkit apply` says why)" if conflicts else done


class _OutOfTime(BaseException):
    """Unwinds like Ctrl-C, past all that handles errors."""


def _give_up(*_: object) -> None:
    raise _OutOfTime(f"gave up after {_PATIENCE_SECONDS} s")


@click.command("refresh", hidden=True)
@click.argument("real")
def refresh_(real: str) -> None:
    """Say at most one line, since omp's own output follows."""
    from patchkit.commands.launcher.refresh import refresh, restore_missing

    if not sys.stderr.isatty():
        progress.listeners.clear()
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(_PATIENCE_SECONDS)
    try:
        refreshed = refresh(real, restore_missing, always=False)
        if not refreshed or not (result := refreshed.result):
            return
        message = _summary(refreshed.managed.install.version, result.plan.after.ids, result.plan.conflicts)
    except (Exception, _OutOfTime) as error:  # Even a fault of ours must not fill the screen at each start.
        reason = str(error).partition("\n")[0].rstrip(".:")
        message = f"omp may lack your patches (run `patchkit apply`): {reason}"
    finally:
        signal.alarm(0)
    click.echo(f"patchkit: {message}", err=True)


for subcommand in (install, remove, refresh_):
    launcher.add_command(subcommand)
