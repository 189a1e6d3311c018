"""What every command shares: the three global options, and printing a result."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from patchkit.engine.workspace import Workspace

CommandT = TypeVar("CommandT", bound=click.Command)


class Options:
    """The global options, which may stand before the command or after it."""

    root: Path | None = None
    manifest: Path | None = None
    json = False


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
        click.Option(["--json"], is_flag=True, help="Print one JSON object.", **shared),
    ]
    return command


def command(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """Make a function a command. Its first argument is the `Options`."""
    return lambda function: with_global_options(click.command(name)(pass_options(function)))


def finish(options: Options, result: Mapping[str, object], lines: Iterable[str], ok: bool = True) -> None:
    """Print a command's result, as JSON or as text, and exit: 1 if it is a finding."""
    if options.json:
        click.echo(json.dumps({"ok": ok, **result}, default=str))
    elif text := "\n".join(lines):
        click.echo(text)
    raise click.exceptions.Exit(0 if ok else 1)


def open_workspace(options: Options, follow: bool = False) -> "Workspace":
    """`follow` lets a private install catch up with its original first."""
    from patchkit.engine.workspace import Workspace
    from patchkit.omp.install.locate import find_install

    return Workspace(find_install(options.root, follow=follow), options.manifest, on_path=options.root is None)
