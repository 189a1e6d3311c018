"""`patchkit rebase`."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import click

from patchkit.base.errors import PatchkitError
from patchkit.base.rescue import saved_lines
from patchkit.cli.change import verify_option
from patchkit.cli.common import Options, command, finish, open_snapshot
from patchkit.cli.completion import patch_ids
from patchkit.cli.show import print_diff
from patchkit.commands.rebase.agent import propose
from patchkit.commands.rebase.file import rebase_file
from patchkit.commands.rebase.folder import work_folders
from patchkit.commands.rebase.patch import Rebase, Rebased
from patchkit.commands.rebase.releases import open_release
from patchkit.commands.rebase.target import abort_rebase, in_progress, open_rebase
from patchkit.diffs.write import write_diff
from patchkit.manifest.versions import parse_version
from patchkit.omp.conversation import ask_omp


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
    elif abort:
        _abort(options, subject, onto or in_progress(subject))
    else:
        _rebase_patch(options, subject, onto or in_progress(subject), agent, verify)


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


def _abort(options: Options, patch_id: str, onto: str | None) -> None:
    if not onto:
        raise PatchkitError(f"No rebase of {patch_id} is in progress.")
    version, rescued = abort_rebase(patch_id, onto)
    result = {"id": patch_id, "onto": version, "outcome": "aborted", "rescued": rescued}
    finish(options, result, [*saved_lines(rescued), "The work folder is gone."])


def _rebase_patch(options: Options, patch_id: str, onto: str | None, agent: bool, verify: bool) -> None:
    try:
        snapshot = open_snapshot(options)
    except PatchkitError:
        if options.root or not onto:  # With a release named, no install is needed.
            raise
        snapshot = None
    install = snapshot.install if snapshot else None
    installed = install.version if install else ""
    work = open_rebase(patch_id, onto or installed, snapshot, options.manifest)
    rebased, more = work.run(verify, agreed=not agent), {}
    if agent and rebased.outcome == "conflict":
        rebased = propose(work, rebased.failure, partial(ask_omp, install if options.root else None), verify)
    if rebased.outcome == "proposed":
        rebased, more["diff"] = _offer(options, work, rebased)
    version = work.below.version
    result = {"id": patch_id, "onto": version, **rebased._asdict(), "saved": rebased.saved and rebased.saved.diff}
    lines = _lines(patch_id, version, rebased, installed, options.verbose)
    finish(options, result | more, lines, ok=rebased.outcome not in ("conflict", "proposed"))


def _offer(options: Options, work: Rebase, proposed: Rebased) -> tuple[Rebased, str]:
    """A proposal is saved only if the user agrees: now at a terminal, or by going on with the rebase."""
    diff = write_diff(work.below.tree, changes := work.resolution())
    if not options.json:
        click.echo(f"This is proposed, on OMP {work.below.version}:\n")
        print_diff(diff)
        if sys.stdin and sys.stdin.isatty() and click.confirm("\nSave it?"):
            if work.resolution() != changes:
                raise PatchkitError(
                    "The work folder was edited meanwhile.", f"`{_again(work.patch.id, work.below.version)}` saves it."
                )
            proposed = work.save(changes, proposed.notes)
    return proposed, diff.decode(errors="surrogateescape")


def _again(patch_id: str, version: str) -> str:
    return f"patchkit rebase {patch_id}" + f" --onto {version}" * (len(work_folders(patch_id)) > 1)


def _next_step(patch_id: str, version: str, installed: str) -> str:
    if not installed:
        return f"try {version}"
    if version == installed:
        return f"apply {patch_id}"
    return f"upgrade {version}" if parse_version(version) > parse_version(installed) else "status"


def _lines(patch_id: str, version: str, rebased: Rebased, installed: str, verbose: bool) -> Iterator[str]:
    again = _again(patch_id, version)
    # The markers show a conflict's lines better than a message can.
    yield from (note if verbose or not rebased.unresolved else note.partition("\n")[0] for note in rebased.notes)
    if rebased.saved:
        yield f"Saved {patch_id} for OMP {version} as {rebased.saved.diff}"
        yield f"next: patchkit {_next_step(patch_id, version, installed)}"
    elif rebased.outcome == "proposed":
        yield f"Nothing is saved yet. The proposal is in {rebased.folder}, where you may edit it."
        yield f"`{again}` saves it, and `{again} --abort` drops it."
    elif rebased.folder:
        if rebased.unresolved:
            yield "Resolve the conflict markers in:"
            yield from (f"  {rebased.folder / path}" for path in rebased.unresolved)
        elif rebased.failure:
            yield from (rebased.failure, f"Mend the files in {rebased.folder}")
        else:
            yield f"The lines merge. Check that the result is still right, in {rebased.folder}"
        yield f"Then run `{again}` again. With --agent, your omp proposes a resolution."
    elif rebased.outcome == "upstream":
        yield f"OMP {version} leaves {patch_id} nothing to change, so there is nothing to save."
    else:
        yield f"{patch_id} has a variant made on OMP {version} already."
