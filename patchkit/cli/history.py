"""`patchkit log` and `patchkit rollback`."""

import sys
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

import click

from patchkit.cli.change import dry_run_option, flags_of, force_option, show_change
from patchkit.cli.common import Options, changing, command, finish, open_install
from patchkit.commands import rollback as history
from patchkit.engine.catalog import Catalog
from patchkit.store.records import Operation


def _entry(operation: Operation) -> dict[str, Any]:
    return {
        "number": operation.number,
        "time": operation.time,
        "command": operation.command,
        "release": operation.after.version,
        "patches": [*map(sys.intern, operation.after.ids)],  # A long log repeats the same few.
        "files": len(operation.writes),
        "checks": operation.checks,
        "rescued": operation.rescued,
    }


def _lines(entry: dict[str, Any]) -> Iterator[str]:
    when = datetime.fromisoformat(entry["time"]).astimezone().strftime("%Y-%m-%d %H:%M")
    yield f"{click.style(str(entry['number']), bold=True)}  {when}  OMP {entry['release']}  {entry['command']}"
    yield f"   patches: {', '.join(entry['patches']) or 'none'}"
    yield f"   checks:  {', '.join(entry['checks']) + ' passed' if entry['checks'] else 'none run'}"
    yield from (f"   saved:   {copy}" for copy in entry["rescued"].values())


@command("log")
@click.option("-n", "--limit", type=click.IntRange(min=1), metavar="N", help="Show only the last N.")
def log(options: Options, limit: int | None) -> None:
    """List the numbered operations, the latest first."""
    managed = open_install(options)
    entries = managed.read_consistent(lambda: [*map(_entry, islice(managed.store.operations(), limit))])
    lines = (line for entry in entries for line in _lines(entry))
    finish(options, {"operations": entries}, lines if entries else ["Nothing has been done to this install."])


@command("rollback")
@click.argument("number", metavar="[N]", type=click.IntRange(min=0), required=False)
@dry_run_option
@force_option
def rollback(options: Options, number: int | None, **given: bool) -> None:
    """Undo the last operation, or go back to just after N.

    It restores the exact bytes and the choice of patches from the store, and is an operation itself.
    """
    flags = flags_of(given)._replace(verify=False)
    with changing(options) as managed:
        show_change(options, history.rollback(managed, Catalog(options.manifest), number, flags), flags)
