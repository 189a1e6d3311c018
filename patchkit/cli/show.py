"""`patchkit show`."""

import sys

import click

from patchkit.cli.common import Options, command, finish, open_install, with_options_in_hints
from patchkit.cli.completion import patch_ids
from patchkit.cli.status import describe_patch, state_line
from patchkit.commands.show import show_edits, show_patch
from patchkit.engine.catalog import Catalog
from patchkit.engine.snapshot import take_snapshot

_COLOURS = {b"+": "green", b"-": "red", b"@": "cyan"}


def print_diff(diff: bytes) -> None:
    """In colour on a terminal, and byte for byte in a pipe."""
    if not sys.stdout.isatty():
        click.echo(diff, nl=False)
    elif diff:
        for line in diff.removesuffix(b"\n").split(b"\n"):
            click.secho(line.decode(errors="replace"), fg=_COLOURS.get(line[:1]))


def _finish(options: Options, result: dict[str, object], lines: list[str], diff: bytes) -> None:
    if not options.json:
        click.echo(with_options_in_hints(options, "\n".join(lines)) + "\n" * bool(diff))
        print_diff(diff)
    finish(options, {**result, "diff": diff.decode(errors="surrogateescape")}, [])


@command("show")
@click.argument("patch_id", metavar="[ID]", required=False, shell_complete=patch_ids)
def show(options: Options, patch_id: str | None) -> None:
    """Show a patch as it stands on this release.

    With no ID, show the edits in the install that no patch explains.
    """
    managed, catalog = open_install(options), Catalog(options.manifest)
    if not patch_id:
        paths, diff, left_out = managed.read_consistent(lambda: show_edits(take_snapshot(managed, catalog)))
        lines = [
            "No patch explains these edits. `patchkit capture my-edits` keeps them as one."
            if paths
            else "There is no edit to capture.",
            *(f"Left out {path}: {reason}" for path, reason in left_out.items()),
        ]
        return _finish(options, {"paths": paths, "left_out": left_out}, lines, diff)
    shown = managed.read_consistent(lambda: show_patch(take_snapshot(managed, catalog, [patch_id]), patch_id))
    status = shown.status
    again = f"patchkit show {patch_id}"
    details = shown.conflict if status.state != "conflict" and shown.conflict else status.reason.partition("\n")[2]
    lines = [
        state_line(status._replace(summary="")),
        *filter(None, [status.summary, details]),
        *(note.partition(f"; `{again}`")[0] for note in status.notes),
        *(f"Left out {change}" for change in shown.left_out),
        *[f"next: {status.next}"] * (status.next not in (None, again)),
        *["It does not fit, so this is the diff as it was saved."] * bool(shown.conflict and shown.diff),
    ]
    return _finish(options, describe_patch(status) | {"left_out": shown.left_out}, lines, shown.diff)
