"""The entry point: finds a command without importing the others, and turns errors into messages."""

# ruff: noqa: E402
import gc
import gettext

# A command is short-lived, and collecting while the imports run costs a tenth of `status`.
gc.disable()
# patchkit speaks English only, and click would search the disk for a translation of each of its messages.
gettext.gettext = str  # type: ignore[assignment]

import importlib
import json
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from patchkit import __version__
from patchkit.base import progress
from patchkit.base.errors import PatchkitError
from patchkit.cli.common import Options, with_global_options

# Command name -> "module:attribute" under patchkit.cli, in the order of --help.
COMMANDS = {
    "status": "status:status",
    "apply": "change:apply",
    "revert": "change:revert",
    "verify": "verify:verify",
    "audit": "audit:audit",
    "log": "history:log",
    "rollback": "history:rollback",
    "capture": "author:capture",
    "import": "author:import_",
    "rebase": "rebase:rebase",
    "try": "trial:try_",
    "upgrade": "upgrade:upgrade",
    "launcher": "launcher:launcher",
    "doctor": "doctor:doctor",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, attribute = COMMANDS[cmd_name].split(":")
        found: click.Command = getattr(importlib.import_module(f"patchkit.cli.{module}"), attribute)
        gc.freeze()
        gc.enable()
        return found


@with_global_options
@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="patchkit %(version)s")
def patchkit() -> None:
    """Keep local patches alive in an installed OMP.

    Exit status: 0 all well, 1 a finding, 2 bad input or an unusable environment.
    """


def _show_error(options: Options, message: str, hint: str | None) -> None:
    click.echo(f"{click.style('error:', fg='red', bold=True)} {message}", err=True)
    if hint:
        click.echo(f"{click.style('hint:', bold=True)} {hint}", err=True)
    if options.json:
        click.echo(json.dumps({"ok": False, "error": message, "hint": hint}))


def main(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    options = Options()
    # Known before parsing, so that a usage error is JSON too.
    options.json = "--json" in arguments
    color = False if os.environ.get("NO_COLOR") else None
    progress.listeners[:] = [lambda message: click.echo(f"{message} ...", err=True)]
    try:
        return int(patchkit.main(arguments, "patchkit", standalone_mode=False, obj=options, color=color) or 0)
    except click.ClickException as error:
        error.show()
        if options.json:
            click.echo(json.dumps({"ok": False, "error": error.format_message(), "hint": None}))
        return 2
    except click.Abort as abort:
        message = " ".join(["Interrupted.", *getattr(abort.__cause__, "__notes__", ())])
        problem, status = PatchkitError(message, "`patchkit status` shows how things stand."), 130
    except PatchkitError as error:
        problem, status = error, error.exit_status
    except OSError as error:
        problem, status = PatchkitError(str(error)), 2
    with click.Context(patchkit, color=color):
        _show_error(options, problem.message, problem.hint)
    return status


def run() -> NoReturn:
    # Being terminated unwinds like Ctrl-C, so that a half-made change is restored at once.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = main(sys.argv[1:])
    with suppress(OSError):  # The reader of a pipe has gone.
        sys.stdout.flush()
    # Tearing the interpreter down takes a tenth of `status`, and every file and child is closed by now.
    os._exit(status)
