"""The steps of an upgrade, from the cheapest that may stop it to the one that cannot be undone."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.base import progress
from patchkit.base.errors import PatchkitError, UncapturedEdits, annotate_errors
from patchkit.commands.apply import bring_patches
from patchkit.commands.trial import Verdict, chosen_patches, place_on, rehearse_apply
from patchkit.commands.upgrade.unfinished import HALF_DONE, Upgrade, run_manager, unfinished_upgrade
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import Result
from patchkit.engine.edits import Edit, rescue_edits, scan_edits
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import KEEP_EDITS, Flags
from patchkit.engine.snapshot import Snapshot, take_snapshot
from patchkit.manifest.versions import parse_version
from patchkit.omp.install.locate import find_original, in_pnpm_store
from patchkit.omp.install.managers import manager_for
from patchkit.omp.install.on_path import Original
from patchkit.omp.releases.newest import newest_allowed


class Upgraded(NamedTuple):
    old: str
    new: str
    held_back: str | None  # A newer release that is younger than the user's minimum release age.
    verdicts: list[Verdict]
    rescued: dict[str, Path]
    result: Result | None = None  # None if it stopped after the rehearsal.


def upgrade(
    open_install: Callable[[], ManagedInstall],
    root: Path | None,
    manifest: Path | None,
    version: str | None,
    flags: Flags,
) -> Upgraded:
    """Move to `version`, by default the newest. `open_install` finds the install anew, since its folder may change."""
    begun, rescued = unfinished_upgrade(root), {}
    if begun and flags.dry_run:
        raise PatchkitError(f"The upgrade to OMP {begun.new} was cut short.", "`patchkit upgrade` completes it.")
    if begun:
        rescued = _complete(open_install, root, manifest, begun)
    managed = open_install()
    if begun:
        managed.standing = f"OMP is now {managed.install.version}, without your patches."
    with annotate_errors(lambda: managed.standing):
        install, held_back = managed.install, None
        original = Original(install.root / install.entry, install) if root else find_original()
        if not (wanted := version or (begun and begun.new)):
            allowed, newest = newest_allowed(bool(original.install and in_pnpm_store(original.install)))
            wanted = max(allowed, install.version, key=parse_version)
            held_back = newest if parse_version(newest) > parse_version(wanted) else None
        snapshot = managed.read_consistent(lambda: take_snapshot(managed, Catalog(manifest)))
        moving = wanted != install.version and not flags.dry_run
        manager = manager_for(original, wanted) if moving else None
        chosen = chosen_patches(snapshot, manifest, even_if_reverted=False)
        verdicts, passed = place_on(chosen, wanted), list[str]()

        def may_go_on() -> bool:
            return flags.keep_going or all(verdict.ok for verdict in verdicts)

        if moving and may_go_on():
            _edits_to_save(snapshot, flags.force)
        # On the installed release, `apply` itself is the rehearsal.
        if flags.verify and may_go_on() and (moving or flags.dry_run):
            verdicts, passed = rehearse_apply(chosen, wanted, verdicts)
        done = Upgraded(begun.old if begun else install.version, wanted, held_back, verdicts, rescued)
        if flags.dry_run or not (may_go_on() or begun):
            return done
        complaint = None
        if manager:
            # With the lock held, a launcher that starts meanwhile does not patch a half-installed release.
            with managed.locked():
                snapshot = take_snapshot(managed, Catalog(manifest))
                rescued |= rescue_edits(snapshot, _edits_to_save(snapshot, flags.force))
                managed.standing = "\n".join([*saved_lines(rescued), HALF_DONE])
                complaint = run_manager(root, Upgrade(str(original.command), install.version, wanted, manager))
            try:
                managed = open_install()
            except PatchkitError as error:
                raise PatchkitError(complaint or error.message) from None
            without = f"OMP is now {managed.install.version}, without your patches; `patchkit apply` brings them in."
            managed.standing = "\n".join([*saved_lines(rescued), without])
        result = bring_patches(managed, manifest, flags._replace(keep_going=True, force=False, passed=passed))
        if (now := managed.install.version) != wanted or complaint:
            standing = f"OMP is {now}, with these patches: {', '.join(result.plan.after.ids) or 'none'}."
            managed.standing = "\n".join([*saved_lines(rescued), standing])
            back = f" `patchkit upgrade {install.version}` goes back." * (now != install.version)
            message = complaint or f"The package manager did not install {wanted}."
            raise PatchkitError(message, f"Mend that, and run this again.{back}")
    return done._replace(result=result)


def saved_lines(rescued: dict[str, Path]) -> list[str]:
    return [f"Saved your edit of {path} as {copy}" for path, copy in rescued.items()]


def _edits_to_save(snapshot: Snapshot, force: bool) -> list[Edit]:
    """Return the edits that only the install holds. Without `force`, any but a leftover is a refusal."""
    edits = [edit for edit in scan_edits(snapshot).values() if edit.found]
    if (blocking := [edit.path for edit in edits if not edit.is_leftover]) and not force:
        raise UncapturedEdits("An upgrade would wipe edits that patchkit did not make:", blocking, KEEP_EDITS)
    return edits


def _complete(
    open_install: Callable[[], ManagedInstall], root: Path | None, manifest: Path | None, begun: Upgrade
) -> dict[str, Path]:
    """Run the package manager again. An edit cannot be told from a half-written file, so both are saved."""
    progress.step(f"Completing the upgrade to OMP {begun.new}")
    rescued: dict[str, Path] = {}
    with annotate_errors(lambda: HALF_DONE), ExitStack() as lock:
        with suppress(PatchkitError):  # There may be no install to speak of.
            lock.enter_context((managed := open_install()).locked())
            snapshot = take_snapshot(managed, Catalog(manifest))
            rescued = rescue_edits(snapshot, _edits_to_save(snapshot, force=True))
        if complaint := run_manager(root, begun, again=True):
            raise PatchkitError(complaint)
    return rescued
