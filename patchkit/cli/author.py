"""`patchkit import`."""

from pathlib import Path

import click

from patchkit.cli.capture import saved_json, saved_lines, summary_option
from patchkit.cli.common import Options, command, finish, open_snapshot


@command("import")
@click.argument("source", metavar="FILE|RANGE")
@click.option("--id", "patch_id", required=True, metavar="ID", help="The patch's name. A known one gains a variant.")
@click.option("--base", metavar="VERSION", help="The release that it was made on. Default: the installed one.")
@click.option(
    "--git",
    "repository",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="REPO",
    help="Take the commits in RANGE (A..B, or one commit) from this fork of OMP.",
)
@summary_option
@click.option("--force", is_flag=True, help="Replace the variant that has the same base.")
def import_(
    options: Options,
    source: str,
    patch_id: str,
    base: str | None,
    repository: Path | None,
    summary: str | None,
    force: bool,
) -> None:
    """Add an existing diff to your manifest.

    It reads what git, patch-package, `bun patch`, `pnpm patch` and quilt write. The install is not changed.
    """
    from patchkit.commands.authoring.importing import Destination, import_file
    from patchkit.omp.releases.published import release_tree

    destination = Destination(options.manifest, patch_id, summary, force)
    if repository:
        from patchkit.commands.authoring.commits import import_commits

        imported = import_commits(repository, source, destination, base, lambda: open_snapshot(options))
    elif base:
        imported = import_file(Path(source), destination, release_tree(base), base, is_base=True)
    else:
        snapshot = open_snapshot(options)
        imported = import_file(Path(source), destination, snapshot.published, snapshot.install.version, is_base=False)
    saved, variant, paths, left_out = imported
    lines = [
        *saved_lines(patch_id, saved, variant, paths),
        *(f"Left out {path}: {reason}" for path, reason in left_out.items()),
        f"next: patchkit apply {patch_id}",
    ]
    finish(options, saved_json(patch_id, saved, variant, paths) | {"left_out": left_out}, lines)
