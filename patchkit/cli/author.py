"""`patchkit capture` and `patchkit import`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from patchkit.cli.change import force_option, show_change, verify_option
from patchkit.cli.common import Options, command, finish, open_workspace
from patchkit.cli.completion import patch_ids
from patchkit.engine.plan import Flags

if TYPE_CHECKING:
    from patchkit.commands.authoring.save import Saved, Variant

_LISTED_FILES = 20
_summary_option = click.option("--summary", metavar="TEXT", help="One line on what the patch does.")


def _saved_json(patch_id: str, saved: "Saved", variant: "Variant", paths: Sequence[str]) -> dict[str, object]:
    fields = {"base": variant.base, "paths": paths, "anchors": variant.anchors, "requires": variant.requires}
    return {"id": patch_id, "manifest": saved.manifest, "diff": saved.diff, "replaced": saved.replaced, **fields}


def _saved_lines(patch_id: str, saved: "Saved", variant: "Variant", paths: Sequence[str]) -> Iterator[str]:
    yield f"Saved {patch_id}, made on OMP {variant.base}, as {saved.diff}"
    yield from (f"  {path}" for path in paths[:_LISTED_FILES])
    if len(paths) > _LISTED_FILES:
        yield f"  and {len(paths) - _LISTED_FILES} more"
    if saved.replaced:
        yield f"The diff that it replaces is kept as {saved.replaced}"
    if variant.requires:
        yield f"It builds on {', '.join(variant.requires)}, which it now requires."


@command("capture")
@click.argument("patch_id", metavar="ID", shell_complete=patch_ids)
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path())
@_summary_option
@verify_option
@force_option
def capture(options: Options, patch_id: str, paths: tuple[str, ...], summary: str | None, **given: bool) -> None:
    """Turn your edits in the install into a patch.

    Edit first, and capture afterwards: it takes what no other patch explains, or only what lies under the PATHs, and
    leaves the patch applied and live. Run it again to refresh the patch.
    """
    from patchkit.commands.authoring import capture as capturing

    flags = Flags(**given)
    workspace = open_workspace(options)
    saved, variant, taken, left_out, result = capturing.capture(workspace, patch_id, paths, summary, flags)
    intro = [*_saved_lines(patch_id, saved, variant, taken), *(f"Left out {p}: {why}" for p, why in left_out.items())]
    if saved.other_bases:
        intro.append(f"Its variants for {', '.join(saved.other_bases)} do not gain these edits.")
    more = _saved_json(patch_id, saved, variant, taken) | {"left_out": left_out, "other_bases": saved.other_bases}
    show_change(options, workspace, result, flags, intro, more)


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
@_summary_option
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

        imported = import_commits(repository, source, destination, base, lambda: open_workspace(options))
    elif base:
        imported = import_file(Path(source), destination, release_tree(base), base, is_base=True)
    else:
        workspace = open_workspace(options)
        workspace.recover()
        imported = import_file(Path(source), destination, workspace.published, workspace.install.version, is_base=False)
    saved, variant, paths, left_out = imported
    lines = [
        *_saved_lines(patch_id, saved, variant, paths),
        *(f"Left out {path}: {reason}" for path, reason in left_out.items()),
        f"next: patchkit apply {patch_id}",
    ]
    finish(options, _saved_json(patch_id, saved, variant, paths) | {"left_out": left_out}, lines)
