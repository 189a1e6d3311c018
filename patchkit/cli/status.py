"""`patchkit status`, and the table of patches that other commands show too."""

from collections.abc import Collection, Iterator

import click

from patchkit.cli.common import UNCONFIRMED, Options, command, finish, open_install
from patchkit.commands.status import APPLY, PatchStatus, Report
from patchkit.commands.status import status as find_states
from patchkit.commands.upgrade.note import half_done_warning
from patchkit.engine.catalog import Catalog
from patchkit.omp.install.packages import Install

_COLOURS = {"applied": "green", "upstream": "green", "off": None, "conflict": "red", "modified": "red", "failed": "red"}
_NOTES_SHOWN = 3


def describe_patch(patch: PatchStatus) -> dict[str, object]:
    return {key: value for key, value in patch._asdict().items() if key not in ("cautions", "failure")}


def describe(install: Install, found: Report) -> dict[str, object]:
    runtime = {
        "version": install.version,
        "root": install.root,
        "runs_from": found.runs_from,
        "entry": install.entry,
        "siblings": {name: folder for name, folder in install.packages.items() if folder != install.root},
        "confirmed": found.confirmed,
    }
    obstacle = found.obstacle and {"error": found.obstacle.message, "hint": found.obstacle.hint}
    return {"runtime": runtime, "patches": [*map(describe_patch, found.patches)], "obstacle": obstacle}


def state_line(patch: PatchStatus, width: int = 0) -> str:
    state = click.style(f"{patch.state:9}", fg=_COLOURS.get(patch.state, "yellow"))
    reason = patch.reason.partition("\n")[0].removesuffix(":")
    if patch.state == "off" and patch.summary:
        reason = click.style(patch.summary, dim=True)
    return (
        f"{state} {patch.id:{width}}  {reason}{' (untested on this release)' * (patch.untested and not patch.checked)}"
    )


def patch_lines(found: Report, verbose: bool, just_placed: Collection[str] = ()) -> Iterator[str]:
    """One line for each patch, with its next step. A patch that was `just_placed` also says how it was ported."""
    width = max((len(patch.id) for patch in found.patches), default=0)
    for patch in found.patches:
        yield state_line(patch, width)
        extra = list(patch.cautions)
        if verbose:
            extra = [*[patch.summary] * (patch.state != "off"), *patch.reason.split("\n")[1:], *patch.notes]
        elif patch.id in just_placed and (porting := [note for note in patch.notes if note not in extra]):
            more = [f"`patchkit show {patch.id}` shows the result."] * (len(porting) > 1)
            extra = [*porting[:_NOTES_SHOWN], *more, *extra]
        if patch.next and patch.next != APPLY and (verbose or patch.state != "off"):
            extra.append(f"next: {patch.next}")
        yield from (f"{'':10}{line}" for line in extra if line)
    if not found.confirmed:
        yield UNCONFIRMED
    if found.stale_bundle:
        yield "The bundle still holds patches that are gone from src/."


@command("status")
def status(options: Options) -> None:
    """Show the runtime and each patch's state.

    Exits with 1 if a patch is pending, outdated, modified, failed, not-live or in conflict.
    """
    managed, catalog = open_install(options), Catalog(options.manifest)
    install, found = managed.install, find_states(managed, catalog)
    source = "source" if found.runs_from == "source" else "its bundle"
    lines = [f"OMP {install.version}, run from {source}, in {install.root}", *patch_lines(found, options.verbose)]
    if not found.ok and (half_done := half_done_warning(options.root)):
        lines.append(half_done)
    elif found.obstacle:
        lines += [
            f"These patches cannot be applied as things stand. {found.obstacle.message}",
            found.obstacle.hint or "",
        ]
    elif found.stale_bundle or any(patch.next == APPLY for patch in found.patches):
        # A plain `apply` is all or nothing.
        lines.append(f"next: {APPLY}" + " --keep-going" * any(patch.blocks_apply for patch in found.patches))
    manifest = catalog.manifest(install.version).path
    finish(options, describe(install, found) | {"manifest": manifest} if options.json else {}, lines, found.ok)
