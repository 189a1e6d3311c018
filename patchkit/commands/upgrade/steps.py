"""The steps of an upgrade, from the cheapest that may stop it to the one that cannot be undone."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from patchkit.base import progress
from patchkit.base.errors import NOTHING_CHANGED, PatchkitError, UncapturedEdits, annotate_errors
from patchkit.base.rescue import saved_lines
from patchkit.commands.suites import QUICK_SUITES
from patchkit.commands.trial import ChosenPatches, Verdict, chosen_patches, place_on, rehearse_apply
from patchkit.commands.upgrade.note import Upgrade
from patchkit.commands.upgrade.unfinished import install_left, is_broken, run_manager, upgrade_to_finish
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import Result, change_install
from patchkit.engine.edits import rescue_edits, scan_edits
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import KEEP_EDITS, Flags
from patchkit.engine.snapshot import take_snapshot
from patchkit.manifest.versions import parse_version
from patchkit.omp.install.locate import find_original, in_pnpm_store
from patchkit.omp.install.managers import manager_for
from patchkit.omp.install.on_path import Original
from patchkit.omp.releases.newest import newest_allowed


class Upgraded(NamedTuple):
    old: str
    new: str
    verdicts: list[Verdict]
    held_back: str | None = None  # A newer release that is younger than the user's minimum release age.
    result: Result | None = None  # None if it stopped after the rehearsal.


class Upgrader:
    """One run of `upgrade`. `open_install` finds the install anew, since its folder may change."""

    def __init__(
        self, open_install: Callable[[], ManagedInstall], root: Path | None, manifest: Path | None, flags: Flags
    ) -> None:
        self._open_install, self._root, self._manifest, self._flags = open_install, root, manifest, flags
        self.rescued: dict[str, Path] = {}
        self._standing: Callable[[], str] = lambda: NOTHING_CHANGED

    def run(self, version: str | None) -> Upgraded:
        """Move to `version`, by default the newest."""
        with annotate_errors(lambda: "\n".join([*saved_lines(self.rescued), self._standing()])):
            begun = upgrade_to_finish(self._root)
            if begun and is_broken(self._root, begun):
                done = self._complete(begun.backwards() if version == begun.old else begun)
                return done if version in (None, done.new) else self._move(version, None)
            return self._move(version, begun)

    def _move(self, version: str | None, begun: Upgrade | None) -> Upgraded:
        """After one that was `begun`, every file is written again: that `omp` starts does not prove them all."""
        flags, managed = self._flags, self._open_install()
        self._standing, install = lambda: managed.standing, managed.install
        original = Original(install.root / install.entry, install) if self._root else find_original()
        wanted, held_back = (version, None) if version else _newest_for(original, install.version)
        moving = wanted != install.version
        manager = manager_for(original, wanted) if (moving or begun) and not flags.dry_run else None
        chosen = self._chosen(managed)
        verdicts = place_on(chosen, wanted)
        old = begun.old if begun and not moving and not flags.dry_run else install.version
        flags = flags._replace(keep_going=flags.keep_going or old != install.version)

        def may_go_on() -> bool:
            return flags.keep_going or all(verdict.ok for verdict in verdicts)

        # On the installed release, `apply` itself is the rehearsal.
        if flags.verify and may_go_on() and (moving or flags.dry_run):
            if manager and not flags.force:
                self._save_edits(managed, original, flags.force, only_look=True)
            verdicts, passed = rehearse_apply(chosen, wanted, verdicts)
            flags = flags._replace(passed=passed)
        done = Upgraded(old, wanted, verdicts, held_back)
        if flags.dry_run or not may_go_on():
            return done
        if not manager:
            return done._replace(result=self._apply(managed, chosen, flags))
        upgrade = Upgrade(str(_lasting(original.command)), old, wanted, manager)
        # With the lock held, a launcher that starts meanwhile does not patch a half-installed release.
        with managed.locked():
            self._save_edits(managed, original, flags.force)
            self._standing = lambda: upgrade.half_done
            complaint = run_manager(self._root, upgrade, again=bool(begun))
        return done._replace(result=self._bring_patches(self._reopen(), chosen, upgrade, complaint, flags))

    def _complete(self, begun: Upgrade) -> Upgraded:
        """Run the package manager again. An edit cannot be told from a half-written file, so both are saved."""
        if self._flags.dry_run:
            raise PatchkitError(begun.half_done)
        progress.step(f"Completing the upgrade to OMP {begun.new}")
        self._standing = lambda: begun.half_done
        with ExitStack() as lock:
            if install := install_left(self._root, begun):
                with suppress(PatchkitError):  # It may be too broken to compare.
                    lock.enter_context((managed := ManagedInstall(install)).locked())
                    self._save_edits(managed, Original(Path(begun.command), install), force=True)
            complaint = run_manager(self._root, begun, again=True)
        chosen = self._chosen(managed := self._reopen())
        result = self._bring_patches(managed, chosen, begun, complaint, self._flags)
        return Upgraded(begun.old, begun.new, place_on(chosen, begun.new), result=result)

    def _chosen(self, managed: ManagedInstall) -> ChosenPatches:
        snapshot = managed.read_consistent(lambda: take_snapshot(managed, Catalog(self._manifest)))
        return chosen_patches(snapshot, self._manifest, even_if_reverted=False)

    def _save_edits(self, managed: ManagedInstall, original: Original, force: bool, only_look: bool = False) -> None:
        """Save the edits that only the install holds. Without `force`, any but a leftover is a refusal."""
        # The package manager replaces the original of a private install too. Its files go by their full paths.
        places = {"": managed}
        if original.install and original.install.root != managed.install.root:
            places[f"{original.install.root}/"] = ManagedInstall(original.install)
        for prefix, place in places.items():
            snapshot = take_snapshot(place, Catalog(self._manifest))
            edits = [edit for edit in scan_edits(snapshot).values() if edit.found]
            if (blocking := [prefix + edit.path for edit in edits if not edit.is_leftover]) and not force:
                hint = "--force saves a copy of each and goes on." if prefix else KEEP_EDITS
                raise UncapturedEdits("An upgrade would wipe edits that patchkit did not make:", blocking, hint)
            if not only_look:
                self.rescued |= {prefix + path: copy for path, copy in rescue_edits(snapshot, edits).items()}

    def _reopen(self) -> ManagedInstall:
        without = "without your patches; `patchkit apply` brings them in."
        self._standing = lambda: f"The package manager has run, so omp may be {without}"
        managed = self._open_install()
        managed.standing = f"OMP is now {managed.install.version}, {without}"
        self._standing = lambda: managed.standing
        return managed

    def _bring_patches(
        self, managed: ManagedInstall, chosen: ChosenPatches, upgrade: Upgrade, complaint: str | None, flags: Flags
    ) -> Result:
        """The release is in place, so whichever patches work go in."""
        result = self._apply(managed, chosen, flags._replace(keep_going=True))
        now = managed.install.version
        managed.standing = f"OMP is {now}, with these patches: {', '.join(result.plan.after.ids) or 'none'}."
        if now != upgrade.new or complaint:
            hint = (
                "Mend that, and run this again."
                if now == upgrade.old
                else f"`patchkit upgrade {upgrade.old}` goes back."
            )
            raise PatchkitError(complaint or f"The package manager did not install {upgrade.new}.", hint)
        return result

    def _apply(self, managed: ManagedInstall, chosen: ChosenPatches, flags: Flags) -> Result:
        """Apply what was rehearsed. The new release may lie in another folder, with no record or an older one."""
        observe, selection = partial(take_snapshot, managed, chosen.catalog), chosen.on(managed.install.version)
        return change_install(managed, observe, lambda _: selection, "reapply", flags, QUICK_SUITES)


def _newest_for(original: Original, installed: str) -> tuple[str, str | None]:
    """Return the release to move to, and any newer one that is still too young."""
    allowed, newest = newest_allowed(bool(original.install and in_pnpm_store(original.install)))
    # A binary can update itself only to the very newest.
    wanted = max(allowed, installed, key=parse_version) if original.install or allowed == newest else installed
    return wanted, newest if parse_version(newest) > parse_version(wanted) else None


def _lasting(command: Path) -> Path:
    """fnm gives each shell a link of its own to the folder."""
    return command.parent.resolve() / command.name
