"""`patchkit status`, and the table of patches that other commands show too."""

from collections.abc import Iterator

import click

from patchkit.cli.common import Options, command, finish, open_workspace
from patchkit.commands.status import Report, report
from patchkit.omp.install.packages import Install

_COLOURS = {"applied": "green", "upstream": "green", "off": None, "conflict": "red", "modified": "red"}


def describe(install: Install, found: Report) -> dict[str, object]:
    runtime = {
        "version": install.version,
        "root": install.root,
        "runs_from": "bundle" if install.bundled else "source",
        "entry": install.entry,
        "siblings": {name: folder for name, folder in install.packages.items() if folder != install.root},
        "confirmed": found.confirmed,
    }
    return {"runtime": runtime, "patches": [patch._asdict() for patch in found.patches]}


def patch_lines(found: Report, details: bool) -> Iterator[str]:
    """One line for each patch, and more where it needs attention. `details` adds summaries and patches that are off."""
    shown = [patch for patch in found.patches if details or patch.state != "off"]
    width = max((len(patch.id) for patch in shown), default=0)
    for patch in shown:
        state = click.style(f"{patch.state:9}", fg=_COLOURS.get(patch.state, "yellow"))
        reason, *more = patch.reason.split("\n")
        yield f"{state} {patch.id:{width}}  {reason}{' (untested on this release)' * patch.untested}"
        extra = [patch.summary] * (details and bool(patch.summary)) + more + patch.notes
        if patch.next and patch.next != "patchkit apply":
            extra.append(f"next: {patch.next}")
        yield from (f"{'':10}{click.style(line, dim=True)}" for line in extra)
    if not found.confirmed:
        yield "The published files are unconfirmed: the registry could not give them, so those first found serve."
    if found.stale_bundle:
        yield "The bundle still holds patches that are gone from src/."
    if details and (found.stale_bundle or any(patch.next == "patchkit apply" for patch in shown)):
        yield "next: patchkit apply"


@command("status")
def status(options: Options) -> None:
    """Show the runtime and each patch's state.

    Exits with 1 if a patch is pending, outdated, modified, not-live or in conflict.
    """
    workspace = open_workspace(options)
    install, found = workspace.install, report(workspace)
    heading = f"OMP {install.version}, run from {'its bundle' if install.bundled else 'source'}, in {install.root}"
    result = describe(install, found) | {"manifest": workspace.manifest.path} if options.json else {}
    finish(options, result, [heading, *patch_lines(found, details=True)], found.ok)
