"""The entry point: finds a command without importing the others, and turns errors into messages."""

# ruff: noqa: E402
import gc
import gettext

# Collecting while the imports run finds nothing, and costs a twentieth of `status`.
gc.disable()
# patchkit speaks English only. click's search of the disk for a translation of each message costs as much again.
gettext.gettext = str  # type: ignore[assignment]

import importlib
import io
import json
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from patchkit import __version__
from patchkit.base.errors import PatchkitError
from patchkit.cli.common import Options, with_global_options, with_options_in_hints
from patchkit.cli.progress import show_progress
from patchkit.omp.releases.limits import start_command

# Command name -> "module:attribute" under patchkit.cli, in the order of --help.
COMMANDS = {
    "status": "status:status",
    "apply": "change:apply",
    "revert": "change:revert",
    "show": "show:show",
    "capture": "capture:capture",
    "import": "importing:import_",
    "export": "export:export",
    "rebase": "rebase:rebase",
    "rename": "manage:rename",
    "remove": "manage:remove",
    "upgrade": "upgrade:upgrade",
    "try": "trial:try_",
    "launcher": "launcher:launcher",
    "log": "history:log",
    "rollback": "history:rollback",
    "audit": "audit:audit",
    "bisect": "bisect:bisect",
    "verify": "verify:verify",
    "doctor": "doctor:doctor",
}
# These ask the registry again for what it lately failed to give. The others never wait for that.
_ASKING_AGAIN = {"apply", "capture", "import", "rebase", "audit", "try", "upgrade", "launcher"}
_INTERRUPTED = 130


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
    start_command(ask_again=click.get_current_context().invoked_subcommand in _ASKING_AGAIN)


def _explained(error: BaseException) -> tuple[PatchkitError, int]:
    """Return what to tell the user of any error, and the exit status."""
    if isinstance(error, PatchkitError):
        return error, error.exit_status
    if isinstance(error, KeyboardInterrupt | EOFError):
        return PatchkitError("Interrupted.", "`patchkit status` shows how things stand."), _INTERRUPTED
    if isinstance(error, OSError) and error.strerror:
        # A failed write does not name its file.
        where = error.filename2 or error.filename or "a file of OMP's, of patchkit's or in the temporary folder"
        hint = "Make room on the disk or mend the permissions, and run this again."
        return PatchkitError(f"Cannot use {where}: {error.strerror}.", hint), PatchkitError.exit_status
    from patchkit.cli.crash import report_crash

    return report_crash(error), PatchkitError.exit_status


def _show_error(options: Options, error: BaseException) -> int:
    from patchkit.base.redact import redact

    problem, status = _explained(error)
    standing = [note for note in getattr(error, "__notes__", ()) if note]
    message = redact((" " if status == _INTERRUPTED else "\n").join([problem.message, *standing]))
    hint = problem.hint and redact(problem.hint)
    with suppress(OSError):  # The terminal may be gone.
        click.echo(f"{click.style('error:', fg='red', bold=True)} {with_options_in_hints(options, message)}", err=True)
        if hint:
            click.echo(f"{click.style('hint:', bold=True)} {with_options_in_hints(options, hint)}", err=True)
        if options.json:
            click.echo(json.dumps({"ok": False, "error": message, "hint": hint}))
    return status


def main(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    options = Options()
    # Known before parsing, so that a usage error is JSON too. What follows `--` is another program's.
    options.json = "--json" in arguments[: arguments.index("--") if "--" in arguments else None]
    color = False if os.environ.get("NO_COLOR") else None
    show_progress()
    try:
        return int(patchkit.main(arguments, "patchkit", standalone_mode=False, obj=options, color=color) or 0)
    except click.ClickException as error:
        error.show()
        if options.json:
            click.echo(json.dumps({"ok": False, "error": error.format_message(), "hint": None}))
        return 2
    except Exception as error:
        with click.Context(patchkit, color=color):
            is_abort = isinstance(error, click.Abort)
            return _show_error(options, error.__cause__ or KeyboardInterrupt() if is_abort else error)


def run() -> NoReturn:
    # Being terminated, or losing the terminal, unwinds like Ctrl-C, so that a half-made change is restored at once.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # On Windows a pipe has a legacy encoding.
        else:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115  (It was closed when patchkit started.)
    status = main(sys.argv[1:])
    with suppress(OSError):  # The reader of a pipe has gone.
        sys.stdout.flush()
    # Tearing the interpreter down takes a millisecond or two of `status`, and every file and child is closed by now.
    os._exit(status)
