"""`patchkit rebase`."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import click

from patchkit.base.errors import PatchkitError
from patchkit.cli.change import verify_option
from patchkit.cli.common import Options, command, finish, open_snapshot
from patchkit.cli.completion import patch_ids
from patchkit.cli.show import print_diff
from patchkit.commands.rebase.agent import propose
from patchkit.commands.rebase.file import rebase_file
from patchkit.commands.rebase.folder import WorkFolder, work_folders
from patchkit.commands.rebase.patch import Rebase, Rebased
from patchkit.commands.rebase.releases import open_published, open_release
from patchkit.diffs.write import write_diff
from patchkit.engine.catalog import Catalog
from patchkit.engine.selection import switched_on
from patchkit.engine.snapshot import Snapshot
from patchkit.omp.bun import find_bun
from patchkit.omp.conversation import ask_omp
from patchkit.omp.install.on_path import commands_on_path
from patchkit.store.records import NO_CHOICE


@command("rebase")
@click.argument("subject", metavar="ID|FILE", shell_complete=patch_ids)
@click.option("--from", "base", metavar="A", help="The release that FILE was made on.")
@click.option("--onto", metavar="B", help="The release to port to. Default: the installed one.")
@click.option("--abort", is_flag=True, help="Throw away the work folder of an unfinished rebase of ID.")
@click.option("--agent", is_flag=True, help="Let your own omp, with your model, propose a resolution.")
@verify_option
def rebase(
    options: Options, subject: str, base: str | None, onto: str | None, abort: bool, agent: bool, verify: bool
) -> None:
    """Port a patch to another release.

    With an ID, the result is checked, and saved as a new variant. A conflict is left as markers in a work folder:
    resolve them, and run `patchkit rebase ID` again.

    With a FILE and --from, the ported diff is printed. A and B are versions, tarballs or folders.
    """
    if agent and (base or abort):
        raise click.UsageError("--agent goes with neither --from nor --abort.")
    if base:
        _rebase_file(options, Path(subject), base, onto)
    elif "/" in subject or subject.endswith((".diff", ".patch")):
        raise PatchkitError(f"To port the file {subject}, its base must be known.", "Name it with --from.")
    else:
        _rebase_patch(options, subject, onto, abort, agent, verify)


def _rebase_file(options: Options, file: Path, base: str, onto: str | None) -> None:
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


def _in_progress(patch_id: str) -> str | None:
    """The release that an unfinished rebase is onto."""
    versions = [folder.version for folder in work_folders(patch_id)]
    if len(versions) > 1:
        message = f"{patch_id} is being rebased onto {' and '.join(versions)}."
        raise PatchkitError(message, f"Name one, as in `patchkit rebase {patch_id} --onto {versions[0]}`.")
    return versions[0] if versions else None


def _rebase_patch(options: Options, patch_id: str, onto: str | None, abort: bool, agent: bool, verify: bool) -> None:
    onto, snapshot = onto or _in_progress(patch_id), None
    try:
        snapshot = open_snapshot(options)
    except PatchkitError:
        if options.root or not onto:  # With a release named, no install is needed.
            raise
    if snapshot and onto in (None, snapshot.install.version):
        published, version = snapshot.published, snapshot.install.version
    else:
        published, version = open_published(str(onto))
    if abort:
        return _abort(options, WorkFolder(patch_id, version))
    install = snapshot.install if snapshot and snapshot.install.version == version else None
    catalog = snapshot.catalog if snapshot else Catalog(options.manifest)
    beside = switched_on(snapshot.record.choice if snapshot else NO_CHOICE, catalog.manifest(version).patches)
    work = Rebase(catalog, patch_id, published, version, beside, None if install and install.bare else install)
    rebased, more = work.run(verify), {}
    if agent and rebased.outcome == "conflict":
        rebased, diff = _ask_agent(options, snapshot, work, rebased.failure, verify)
        more = {"diff": diff.decode(errors="surrogateescape")}
    result = {"id": patch_id, "onto": version, **rebased._asdict(), "saved": rebased.saved and rebased.saved.diff}
    lines = _lines(patch_id, version, rebased, installed=bool(install), verbose=options.verbose)
    return finish(options, result | more, lines, ok=rebased.outcome not in ("conflict", "proposed"))


def _abort(options: Options, folder: WorkFolder) -> None:
    if not folder.path.exists():
        raise PatchkitError(f"No rebase of {folder.patch_id} onto OMP {folder.version} is in progress.")
    rescued = folder.save_edits()
    folder.delete()
    lines = [*(f"Saved your edit of {path} as {copy}" for path, copy in rescued.items()), "The work folder is gone."]
    finish(options, {"id": folder.patch_id, "onto": folder.version, "outcome": "aborted", "rescued": rescued}, lines)


def _ask_agent(
    options: Options, snapshot: Snapshot | None, work: Rebase, failure: str | None, verify: bool
) -> tuple[Rebased, bytes]:
    """A proposal is saved only if the user agrees: now at a terminal, or by going on with the rebase."""
    if snapshot and options.root:
        omp = [str(find_bun()), str(snapshot.install.root / snapshot.install.entry)]
    elif not (omp := [str(first) for first in commands_on_path()[:1]]):
        raise PatchkitError("There is no omp on PATH to ask.")
    files, notes = propose(work, failure, partial(ask_omp, omp), verify)
    notes += [f"Saved your edit of {path} as {copy}" for path, copy in work.folder.save_edits().items()]
    work.folder.write(files)
    diff = write_diff(work.below.tree, changes := work.effective(files))
    if not options.json:
        click.echo(f"omp proposes this, on OMP {work.below.version}:\n")
        print_diff(diff)
        if sys.stdin and sys.stdin.isatty() and click.confirm("\nSave it?"):
            return work.save(changes, notes), diff
    return Rebased("proposed", notes, folder=work.folder.path), diff


def _lines(patch_id: str, version: str, rebased: Rebased, installed: bool, verbose: bool) -> Iterator[str]:
    # The markers show a conflict's lines better than a message can.
    yield from (note if verbose or not rebased.unresolved else note.partition("\n")[0] for note in rebased.notes)
    if rebased.saved:
        yield f"Saved {patch_id} for OMP {version} as {rebased.saved.diff}"
        yield f"next: patchkit {f'apply {patch_id}' if installed else f'upgrade {version}'}"
    elif rebased.outcome == "proposed":
        yield f"Nothing is saved yet. The proposal is in {rebased.folder}, where you may edit it."
        yield f"`patchkit rebase {patch_id}` saves it, and `patchkit rebase {patch_id} --abort` drops it."
    elif rebased.folder:
        if rebased.unresolved:
            yield "Resolve the conflict markers in:"
            yield from (f"  {rebased.folder / path}" for path in rebased.unresolved)
        elif rebased.failure:
            yield from (rebased.failure, f"Mend the files in {rebased.folder}")
        else:
            yield f"The lines merge. Check that the result is still right, in {rebased.folder}"
        yield f"Then run `patchkit rebase {patch_id}` again. With --agent, your omp proposes a resolution."
    elif rebased.outcome == "upstream":
        yield f"OMP {version} has all of {patch_id} already, so there is nothing to save."
    else:
        yield f"{patch_id} has a variant made on OMP {version} already."
