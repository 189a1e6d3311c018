"""What every command shares: the global options, finding the install, and printing a result."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from patchkit.base.errors import PatchkitError, annotate_errors
from patchkit.commands.upgrade.note import half_done_warning
from patchkit.engine.catalog import Catalog
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.snapshot import Snapshot, recorded_snapshot
from patchkit.omp.install.locate import NeedsPrivateInstall, find_install

UNCONFIRMED = (
    "The registry could not give the published files, so patchkit is using the installed files as the baseline."
)
CommandT = TypeVar("CommandT", bound=click.Command)


class Options:
    """The global options, which may stand before the command or after it."""

    root: Path | None = None
    manifest: Path | None = None
    json = False
    verbose = False


pass_options = click.make_pass_decorator(Options, ensure=True)


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        setattr(context.ensure_object(Options), str(option.name), value)


def with_global_options(command: CommandT) -> CommandT:
    shared: dict[str, Any] = {"expose_value": False, "callback": _remember, "is_eager": True}
    command.params += [
        click.Option(
            ["--root"],
            type=click.Path(path_type=Path, file_okay=False, exists=True),
            metavar="DIR",
            help="OMP's package folder. Default: the omp on PATH.",
            **shared,
        ),
        click.Option(
            ["--manifest"],
            type=click.Path(path_type=Path, dir_okay=False),
            help="Use this manifest alone. Default: your own, else the built-in one.",
            **shared,
        ),
        click.Option(["--verbose", "-v"], is_flag=True, help="Print the details too.", **shared),
        click.Option(["--json"], is_flag=True, help="Print one JSON object.", **shared),
    ]
    return command


def command(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """Make a function a command. Its first argument is the `Options`."""
    return lambda function: with_global_options(click.command(name)(pass_options(function)))


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def with_options_in_hints(options: Options, text: str) -> str:
    """Make each command that a text suggests work on the install and the manifest that this one was given."""
    given = [(name, path) for name, path in (("--root", options.root), ("--manifest", options.manifest)) if path]
    if not given or "patchkit " not in text:
        return text
    import shlex

    def extended(hint: re.Match[str]) -> str:
        lacking = [f" {name} {shlex.quote(str(path))}" for name, path in given if name not in hint[0]]
        return hint[0] + "".join(lacking)

    return re.sub(r"(?m)(?<=`)patchkit (?!launcher)[^`\n]+(?=`)|(?<=next: )patchkit (?!launcher).+$", extended, text)


def finish(options: Options, result: Mapping[str, object], lines: Iterable[str], ok: bool = True) -> None:
    """Print a command's result, as JSON or as text, and exit: 1 if it is a finding."""
    if options.json:
        click.echo(json.dumps({"ok": ok, **result}, default=str))
    elif text := "\n".join(lines):
        click.echo(with_options_in_hints(options, text))
    raise click.exceptions.Exit(0 if ok else 1)


def open_install(options: Options, follow: bool = False) -> ManagedInstall:
    """`follow` lets a private install catch up with its original first."""
    try:
        install = find_install(options.root)
    except NeedsPrivateInstall as needed:
        if not follow:
            raise
        from patchkit.cli.private import catch_up

        install = catch_up(needed.original, needed.version)
    except PatchkitError as error:
        error.hint = half_done_warning(options.root) or error.hint
        raise
    return ManagedInstall(install, on_path=options.root is None)


@contextmanager
def changing(options: Options, follow: bool = False) -> Iterator[ManagedInstall]:
    """Open the install for a command that writes, whose errors must say how things stand."""
    managed = open_install(options, follow)
    with annotate_errors(lambda: managed.standing):
        yield managed


def open_snapshot(options: Options) -> Snapshot:
    """Look at the install, for a command that only needs its release and the user's choice."""
    managed = open_install(options)
    return managed.read_consistent(lambda: recorded_snapshot(managed, Catalog(options.manifest)))
