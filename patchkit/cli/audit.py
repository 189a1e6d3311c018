"""`patchkit audit`."""

from collections.abc import Iterator
from pathlib import Path

import click

from patchkit.cli.common import Options, command, finish, open_workspace
from patchkit.commands.audit.model import Audit
from patchkit.commands.audit.release import audit_release

# Mending the first of these that occurs may mend those after it.
_NEXT = [
    ({"edit-on-patch", "stray"}, "`patchkit capture ID` keeps hand edits as a patch."),
    ({"foreign-bundle"}, "`patchkit apply --force` saves a copy of the bundle and replaces it."),
    ({"stale-bundle"}, "`patchkit apply` rebuilds the bundle."),
]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _lines(found: Audit, against: str, diffs: dict[str, str], bare: bool) -> Iterator[str]:
    for difference in found.differences:
        label = click.style("drift", fg="red") if difference.drift else click.style("ok   ", fg="green")
        yield click.format_filename(f"{label} {difference.path}: {difference.reason}")
    yield from (f"unchecked {package}: {reason}" for package, reason in found.unchecked.items())
    if not found.confirmed:
        yield "The published files are unconfirmed: the registry could not give them, so those first found serve."
    verdict = f"Drift in {_count(len(found.drift), 'file')}" if found.drift else "No drift"
    yield f"{verdict}: {_count(len(found.checked), 'package')} compared with {against}."
    owners = {difference.owner for difference in found.drift}
    owners -= {"stale-bundle"} if bare else set()  # Nothing can be rebuilt there.
    yield from [f"next: {advice}" for mended, advice in _NEXT if mended & owners][:1]
    if diffs:
        yield "\n" + "".join(diffs.values()).removesuffix("\n")


@command("audit")
@click.option(
    "--package", "packages", multiple=True, metavar="NAME", help="Only this package, such as pi-ai. Repeatable."
)
@click.option(
    "--source",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="REPO",
    help="Compare with a git clone of OMP or of a fork.",
)
@click.option("--ref", metavar="REF", help="The commit of --source. Default: the installed release's.")
@click.option("--diff", "with_diffs", is_flag=True, help="Show the drift as a diff.")
def audit(options: Options, packages: tuple[str, ...], source: Path | None, ref: str | None, with_diffs: bool) -> None:
    """List every difference from the published release.

    Each has an owner. Exits with 1 on drift: a difference that no patch explains.
    """
    if ref is not None and not source:
        raise click.UsageError("--ref needs --source.")
    workspace = open_workspace(options)
    install, commit = workspace.install, None
    if source:
        from patchkit.commands.audit.source import audit_source
        from patchkit.omp.releases.monorepo import Repository

        repository = Repository(source)
        commit = repository.release(install.version) if ref is None else repository.commit(ref)
        found, against = audit_source(workspace, commit, packages), f"commit {commit.id[:10]}"
    else:
        found, against = audit_release(workspace, packages), f"the published OMP {install.version}"
    diffs = {}
    if with_diffs and found.drift:
        from patchkit.commands.audit.show import drift_diffs

        diffs = drift_diffs(workspace, found.drift, commit)
    result = {
        "version": install.version,
        "root": install.root,
        "commit": commit.id if commit else None,
        **found._asdict(),
        "differences": [
            {**each._asdict(), "drift": each.drift, "diff": diffs.get(each.path)} for each in found.differences
        ],
    }
    finish(options, result, _lines(found, against, diffs, install.bare), ok=not found.drift)
