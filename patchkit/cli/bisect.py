"""`patchkit bisect`."""

import click

from patchkit.cli.change import dry_run_option
from patchkit.cli.common import Options, changing, command, finish, plural
from patchkit.commands.bisect import bisect as find_culprit
from patchkit.engine.catalog import Catalog

_STDOUT, _STDERR = 1, 2


@command("bisect")
@click.argument("argv", nargs=-1, required=True, metavar="-- COMMAND...", type=click.UNPROCESSED)
@dry_run_option
def bisect(options: Options, argv: tuple[str, ...], dry_run: bool) -> None:
    """Find the applied patch that makes a command fail.

    The command runs with fewer and more patches in place, and exit status 0 counts as good. The install is then put
    back. Exits with 1 if no patch is at fault.
    """
    with changing(options) as managed:
        output = _STDERR if options.json else _STDOUT
        patches, culprit, runs = find_culprit(managed, Catalog(options.manifest), argv, dry_run, output)
    if dry_run:
        most = plural((len(patches) + 1).bit_length(), "time")
        lines = [f"would run the command at most {most}, with some of these patches: {', '.join(patches)}"]
    elif culprit:
        lines = [f"The command first fails with {culprit}. The install is as it was.", f"next: patchkit show {culprit}"]
    else:
        how = "fails even with no patch" if runs[-1].status else "passes with every patch"
        lines = [f"The command {how}. The install is as it was."]
    result = {"culprit": culprit, "patches": patches, "runs": [run._asdict() for run in runs], "dry_run": dry_run}
    finish(options, result, lines, ok=dry_run or bool(culprit))
