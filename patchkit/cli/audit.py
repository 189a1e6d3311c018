"""`patchkit audit`."""

from collections.abc import Iterator
from pathlib import Path

import click

from patchkit.cli.common import UNCONFIRMED, Options, command, finish, open_install, plural
from patchkit.commands.audit.model import Audit
from patchkit.commands.audit.release import audit_release
from patchkit.engine.catalog import Catalog
from patchkit.engine.snapshot import Snapshot, take_snapshot

# Mending the first of these that occurs may mend those after it.
_NEXT = [
    ({"wrong-version"}, "reinstall OMP, so that each package has the version that it asks for."),
    ({"edit-on-patch", "stray"}, "`patchkit capture my-edits` keeps hand edits as a patch."),
    ({"foreign-bundle"}, "`patchkit apply --force` saves a copy of that file and replaces it."),
    ({"stale-bundle"}, "`patchkit apply` makes omp run the patched sources."),
]


def _lines(found: Audit, against: str, diffs: dict[str, str], bare: bool, verbose: bool) -> Iterator[str]:
    for difference in found.differences if verbose else found.drift:
        label = click.style("drift", fg="red") if difference.drift else click.style("ok   ", fg="green")
        yield click.format_filename(f"{label} {difference.path}: {difference.reason}")
    yield from (f"unchecked {package}: {reason}" for package, reason in found.unchecked.items())
    if not found.confirmed:
        yield UNCONFIRMED
    verdict = f"Drift in {plural(len(found.drift), 'file')}" if found.drift else "No drift"
    yield f"{verdict}: {plural(len(found.checked), 'package')} compared with {against}."
    if not verbose and (explained := len(found.differences) - len(found.drift)):
        yield f"Your patches account for {plural(explained, 'changed file')}, which --verbose lists."
    owners = {difference.owner for difference in found.drift}
    owners -= {"stale-bundle"} if bare else set()  # Nothing can be run there.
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
    managed, catalog = open_install(options), Catalog(options.manifest)
    install, commit = managed.install, None
    if source:
        from patchkit.commands.audit.source import audit_source
        from patchkit.omp.releases.monorepo import Repository

        repository = Repository(source)
        commit = repository.release(install.version) if ref is None else repository.commit(ref)

    def compare() -> tuple[Snapshot, Audit]:
        snapshot = take_snapshot(managed, catalog, [patch.id for patch in catalog.listed(install.version)])
        return snapshot, audit_source(snapshot, commit, packages) if commit else audit_release(snapshot, packages)

    snapshot, found = managed.read_consistent(compare)
    against = f"commit {commit.id[:10]}" if commit else f"the published OMP {install.version}"
    diffs = {}
    if with_diffs and found.drift:
        from patchkit.commands.audit.show import drift_diffs

        diffs = drift_diffs(snapshot, found.drift, commit)
    result = {
        "version": install.version,
        "root": install.root,
        "commit": commit.id if commit else None,
        **found._asdict(),
        "differences": [
            {**each._asdict(), "drift": each.drift, "diff": diffs.get(each.path)} for each in found.differences
        ],
    }
    finish(options, result, _lines(found, against, diffs, install.bare, options.verbose), ok=not found.drift)
