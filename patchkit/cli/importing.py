"""`patchkit import`."""

import shlex
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import click

from patchkit.base.errors import PatchkitError, annotate_errors, capped
from patchkit.cli.capture import saved_json, saved_lines, summary_option
from patchkit.cli.change import dry_run_option
from patchkit.cli.common import Options, command, finish, open_snapshot
from patchkit.cli.completion import patch_ids
from patchkit.commands.importing.left_out import is_excluded
from patchkit.commands.importing.plan import Planned, Request, plan_import
from patchkit.commands.importing.sources import Incoming, read_source
from patchkit.engine.snapshot import Snapshot
from patchkit.manifest.edit import Saved, editable_manifest, manifest_text, save_variants


@command("import")
@click.argument("source", type=click.Path(allow_dash=True, readable=False))
@click.option(
    "--id",
    "patch_id",
    metavar="ID",
    shell_complete=patch_ids,
    help="The patch's name; a known one gains a variant. For a series, a prefix. Default: from the source.",
)
@click.option("--base", metavar="VERSION", help="The release that it was made on. Default: it is searched for.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out these files or folders. May be repeated.")
@click.option(
    "--git",
    "repository",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="REPO",
    help="SOURCE is a range of commits (A..B, or one commit) in this fork of OMP.",
)
@summary_option
@dry_run_option
@click.option("--force", is_flag=True, help="Replace the variant that has the same base.")
def import_(
    options: Options,
    source: str,
    patch_id: str | None,
    base: str | None,
    exclude: tuple[str, ...],
    repository: Path | None,
    summary: str | None,
    dry_run: bool,
    force: bool,
) -> None:
    """Add an existing diff to your manifest.

    SOURCE is a diff or an exported file, - for standard input, a folder with a series, or an https address such as a
    pull request's. A diff that does not fit is kept as a conflict, for `rebase`. The install is not changed.
    """
    if base is not None:
        from patchkit.omp.releases.registry import require_version

        require_version(base)
    request = Request(options.manifest, patch_id, base, summary, exclude, force)
    before, saved = manifest_text(options.manifest), None

    def standing() -> str:
        is_changed = saved or manifest_text(options.manifest) != before
        return "The manifest was changed." if is_changed else "The manifest was not changed."

    with annotate_errors(standing):
        if repository:
            from patchkit.commands.importing.commits import read_commits

            incoming = [read_commits(repository, source, lambda path: is_excluded(path, exclude))]
        else:
            incoming = read_source(source)
        patches, skipped = plan_import(incoming, request, _snapshot(options, incoming, base))
        if patches and not dry_run:
            saved = save_variants(options.manifest, [(patch.id, patch.variant, patch.fields) for patch in patches])
    results = list(zip_longest(patches, saved or []))
    described = [_json(patch, place) | {"manifest": editable_manifest(options.manifest)} for patch, place in results]
    lines = [f"Skipped {name}: {reason}." for name, reason in skipped.items()]
    lines += (line for patch, place in results for line in _lines(patch, place))
    # One that fits none of the releases has a conflict ahead of it, even if no install shows it.
    stuck = [patch.id for patch in patches if patch.state == "conflict" or (not patch.state and patch.note)]
    if saved and stuck:
        lines.append(f"next: patchkit rebase {stuck[0]}")
    elif saved and (ids := [patch.id for patch in patches if patch.state != "upstream"]):
        lines.append(f"next: patchkit apply {' '.join(ids)}")
    result = {**(described[-1] if described else {}), "patches": described, "skipped": skipped, "dry_run": dry_run}
    finish(options, result, lines, ok=not stuck)


def _snapshot(options: Options, incoming: list[Incoming], base: str | None) -> Snapshot | None:
    """A patch whose base is known can be imported where OMP is not installed."""
    try:
        return open_snapshot(options)
    except PatchkitError:
        if options.root or not (base or all(patch.exported or patch.origin is not None for patch in incoming)):
            raise
        return None


def _json(patch: Planned, saved: Saved | None) -> dict[str, object]:
    more = {key: getattr(patch, key) or None for key in ("state", "reason", "note", "check")}
    fields = saved_json(patch.id, saved, patch.variant, patch.paths)
    return fields | {"base": patch.variant.base or None, "left_out": patch.left_out, **more}


def _lines(patch: Planned, saved: Saved | None) -> Iterator[str]:
    yield from saved_lines(patch.id, saved, patch.variant, patch.paths)
    yield from capped([f"Left out {path}: {reason}" for path, reason in patch.left_out.items()])
    if patch.check:
        shown = "".join(letter if letter.isprintable() else "?" for letter in shlex.join(patch.check))
        yield f"Its check is left out of the manifest, since that command would run on your machine:\n  {shown}"
    if patch.note:
        yield patch.note + "." * ("\n" not in patch.note)
    if patch.state == "conflict":
        yield f"{patch.id} is a conflict on the installed OMP" + (
            "." if patch.reason in patch.note else f": {patch.reason}"
        )
    elif patch.state == "upstream" and not patch.note:
        yield "The installed OMP has its changes already."
