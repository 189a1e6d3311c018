"""`patchkit rebase`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from patchkit.base.errors import PatchkitError
from patchkit.cli.common import Options, command, finish, open_snapshot
from patchkit.cli.completion import patch_ids

if TYPE_CHECKING:
    from patchkit.commands.authoring.rebase import Rebased


@command("rebase")
@click.argument("subject", metavar="ID|FILE", shell_complete=patch_ids)
@click.option("--from", "base", metavar="A", help="The release that FILE was made on.")
@click.option("--onto", metavar="B", help="The release to port to. Default: the installed one.")
@click.option("--abort", is_flag=True, help="Throw away the work folder of an unfinished rebase of ID.")
def rebase(options: Options, subject: str, base: str | None, onto: str | None, abort: bool) -> None:
    """Port a patch to another release.

    With an ID, the result is saved as a new variant. A conflict is left as markers in a work folder: resolve them, and
    run the same command again.

    With a FILE and --from, the ported diff is printed. A and B are versions, tarballs or folders.
    """
    if base:
        _rebase_file(options, Path(subject), base, onto)
    elif "/" in subject or subject.endswith((".diff", ".patch")):
        raise PatchkitError(f"To port the file {subject}, its base must be known.", "Name it with --from.")
    else:
        _rebase_patch(options, subject, onto, abort)


def _rebase_file(options: Options, file: Path, base: str, onto: str | None) -> None:
    from contextlib import nullcontext

    from patchkit.commands.authoring.rebase import rebase_file
    from patchkit.commands.authoring.releases import open_release

    with (
        open_release(base) as old,
        open_release(onto) if onto else nullcontext(open_snapshot(options).published) as new,
    ):
        diff, notes = rebase_file(file, old, new)
    if not options.json:
        for note in notes or ["That release has all of it already."] * (not diff):
            click.echo(note, err=True)
        click.echo(diff, nl=False)
    finish(options, {"diff": diff.decode(errors="surrogateescape"), "upstream": not diff, "notes": notes}, [])


def _rebase_patch(options: Options, patch_id: str, onto: str | None, abort: bool) -> None:
    from patchkit.commands.authoring import rebase as rebasing
    from patchkit.commands.authoring.releases import open_published
    from patchkit.engine.catalog import Catalog
    from patchkit.engine.selection import switched_on
    from patchkit.store.records import NO_CHOICE

    if onto:
        (published, version), catalog, choice = open_published(onto), Catalog(options.manifest), NO_CHOICE
    else:
        snapshot = open_snapshot(options)
        published, version = snapshot.published, snapshot.install.version
        catalog, choice = snapshot.catalog, snapshot.record.choice
    if abort:
        rebasing.abort(rebasing.work_folder(catalog, patch_id, version))
        finish(options, {"id": patch_id, "onto": version, "outcome": "aborted"}, ["The work folder is gone."])
    beside = switched_on(choice, catalog.manifest(version).patches)
    rebased = rebasing.rebase_patch(catalog, patch_id, published, version, beside)
    result = {"id": patch_id, "onto": version, **rebased._asdict(), "saved": rebased.saved and rebased.saved.diff}
    again = f"patchkit rebase {patch_id}" + (f" --onto {onto}" if onto else "")
    finish(options, result, _lines(patch_id, version, rebased, again, not onto), ok=rebased.outcome != "conflict")


def _lines(patch_id: str, version: str, rebased: "Rebased", again: str, installed: bool) -> Iterator[str]:
    yield from rebased.notes
    if rebased.saved:
        yield f"Saved {patch_id} for OMP {version} as {rebased.saved.diff}"
        yield f"next: patchkit apply {patch_id}" + ("" if installed else f", with OMP {version} installed")
    elif rebased.folder:
        if rebased.unresolved:
            yield "Resolve the conflict markers in:"
            yield from (f"  {rebased.folder / path}" for path in rebased.unresolved)
        else:
            yield f"The lines merge. Check that the result is still right, in {rebased.folder}"
        yield f"next: {again}"
    elif rebased.outcome == "upstream":
        yield f"OMP {version} has all of {patch_id} already, so there is nothing to save."
    else:
        yield f"{patch_id} has a variant made on OMP {version} already."
