"""`patchkit export`."""

import click

from patchkit.cli.common import Options, command, finish, open_snapshot
from patchkit.cli.completion import patch_ids
from patchkit.commands.export.patches import export_file, export_mails


@command("export")
@click.argument("patch_id", metavar="ID", shell_complete=patch_ids)
@click.option("--upstream", is_flag=True, help="Print a mail that `git am` takes in OMP's monorepo.")
def export(options: Options, patch_id: str, upstream: bool) -> None:
    """Print a patch as one file, to share.

    The file holds the patch with its base, its anchors and the patches that it requires. `patchkit import` reads it.
    """
    content, ids, notes = (export_mails if upstream else export_file)(open_snapshot(options), patch_id)
    if not options.json:
        click.echo(content, nl=False)
        for note in notes:
            click.echo(note, err=True)
    text = content.decode("utf-8", "surrogateescape")
    finish(options, {"id": patch_id, "patches": ids, "content": text, "notes": notes}, [])
