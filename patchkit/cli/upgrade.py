"""`patchkit upgrade`."""

import click

from patchkit.base.errors import PatchkitError, annotate_errors
from patchkit.cli.change import show_change
from patchkit.cli.common import Options, command, finish, open_install, open_snapshot
from patchkit.cli.trial import describe_trial, exact_version, trial_lines
from patchkit.engine.catalog import Catalog
from patchkit.engine.plan import Flags
from patchkit.engine.snapshot import take_snapshot
from patchkit.omp.install.locate import find_original
from patchkit.omp.install.on_path import Original


@command("upgrade")
@click.argument("version", required=False)
@click.option("--dry-run", is_flag=True, help="Stop after the rehearsal.")
@click.option("--force", is_flag=True, help="Go on despite hand edits, after saving a copy of each.")
def upgrade(options: Options, version: str | None, dry_run: bool, force: bool) -> None:
    """Rehearse a release, then move to it with your patches.

    The default is the newest release; an older one takes you back. Nothing changes unless every patch works there.
    """
    from patchkit.commands.trial import try_release, wish_of
    from patchkit.commands.upgrade import bring_patches, hand_edits, replace_release
    from patchkit.manifest.versions import parse_version
    from patchkit.omp.install.managers import manager_for

    wanted = exact_version(version or "latest")
    managed = open_install(options, follow=not dry_run)
    install = managed.install
    if not version:
        wanted = max(wanted, install.version, key=parse_version)
    manager = None
    if wanted != install.version and not dry_run:
        # Whatever would stop the upgrade is found before the slow part.
        original = Original(install.root / install.entry, install) if options.root else find_original()
        manager = manager_for(original, wanted)
        with annotate_errors():
            hand_edits(managed.read_consistent(lambda: take_snapshot(managed, Catalog(options.manifest))), force)

    verdicts = try_release(
        wish_of(open_snapshot(options), options.manifest, even_if_reverted=False), wanted, verify=True, brisk=True
    )
    lines = list(trial_lines(wanted, verdicts, each_behaviour=False))
    outcome = {"from": install.version, "to": wanted, "rehearsal": describe_trial(wanted, verdicts)}
    troubled = [verdict.id for verdict in verdicts if not verdict.ok]
    if dry_run or troubled:
        lines.append(f"Nothing was changed: OMP {install.version} stays.")
        if troubled:
            lines.append(f"next: patchkit rebase {troubled[0]} --onto {wanted}, or patchkit revert {troubled[0]}")
        finish(options, outcome | {"upgraded": False, "dry_run": dry_run}, lines, ok=not troubled)

    with annotate_errors(lambda: managed.standing):
        rescued, complaint = (
            replace_release(managed, Catalog(options.manifest), manager, force) if manager else ({}, None)
        )
    saved = [f"Saved your edit of {path} as {copy}" for path, copy in rescued.items()]
    managed = open_install(options, follow=True)
    now = managed.install.version
    if now != install.version:
        managed.standing = f"OMP is now {now}, without your patches."
    with annotate_errors(lambda: managed.standing):
        result = bring_patches(managed, options.manifest)
    if complaint or now != wanted:
        standing = f"OMP is {now}, with these patches: {', '.join(result.plan.after.ids) or 'none'}."
        raise PatchkitError(
            "\n".join([complaint or f"The package manager did not install {wanted}.", *saved, standing]),
            "Mend that, and run this again."
            if now == install.version
            else f"`patchkit upgrade {install.version}` goes back.",
        )
    lines += [*saved, f"OMP {install.version} is now {wanted}." if manager else f"OMP is {wanted} already."]
    more = outcome | {"upgraded": bool(manager)} | ({"rescued": rescued} if rescued else {})
    show_change(options, result, Flags(), lines, more)
