"""Rehearses the user's patches on a release, away from their install and their state."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.base import progress
from patchkit.base.errors import PatchkitError
from patchkit.base.folders import cache_dir
from patchkit.commands.suites import QUICK_SUITES, WHOLE_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import change_install
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.plan import Flags
from patchkit.engine.runner import behaviour_of
from patchkit.engine.selection import PatchSelection, known_patches, whole_choice
from patchkit.engine.snapshot import Snapshot, recorded_snapshot
from patchkit.engine.stack import Stack
from patchkit.manifest.model import Patch
from patchkit.omp.checks import check_starts
from patchkit.omp.install.fresh import install_release
from patchkit.omp.outcome import Outcome
from patchkit.omp.releases.published import release_tree
from patchkit.store.records import NO_CHOICE, Record, published_record

_ABANDONED_AFTER_SECONDS = 24 * 3600


class Wish(NamedTuple):
    """The user's patches: where they come from, and the record that says which are chosen."""

    catalog: Catalog
    record: Record


class Behaviour(NamedTuple):
    name: str
    before: bool | None  # None if it was not run on the published release.
    after: bool
    differences: list[str]  # From what is expected, with the patches in place.


class Verdict(NamedTuple):
    id: str
    state: str  # fits, ported, upstream, conflict or failed
    reason: str
    notes: list[str]
    behaviours: Sequence[Behaviour] = ()

    @property
    def ok(self) -> bool:
        return self.state not in ("conflict", "failed")

    @property
    def needed(self) -> bool | None:
        """Whether the published release lacks any of the patch's behaviour. None if nothing was run."""
        return any(behaviour.before is False for behaviour in self.behaviours) if self.behaviours else None


def wish_of(snapshot: Snapshot | None, manifest: Path | None, even_if_reverted: bool) -> Wish:
    """Read the choice made for an install. Where none was ever made, it is every enabled patch."""
    record = snapshot.record if snapshot else published_record("0.0.0", NO_CHOICE)
    choice = record.choice
    if choice is NO_CHOICE or (even_if_reverted and choice.only == []):
        choice = choice._replace(only=None)
    if manifest and str(manifest.resolve()) != choice.manifest and choice.only != []:
        choice = choice._replace(only=None)
        if even_if_reverted:
            # A manifest that the user names is tried alone, not with what was applied from another.
            record = record._replace(patches=[], wiped_patches=[])
    catalog = Catalog(manifest or (Path(choice.manifest) if choice.manifest else None))
    for patch in record.stored_patches:
        if snapshot and (recipe := patch.recipe):
            for content in filter(None, (recipe.diff, *recipe.files.values())):
                catalog.offer(snapshot.catalog.read(content))
    return Wish(catalog, record._replace(choice=choice))


def try_release(wish: Wish, version: str, verify: bool, brisk: bool = False) -> list[Verdict]:
    """Place the patches on a release's published files. To `verify`, also install it, apply them and run it.

    A `brisk` trial runs the published release only until it is clear whether each patch is needed.
    """
    record = wish.record
    if version != record.version:
        record = record._replace(
            patches=[], wiped_patches=[each.on_another_release() for each in record.stored_patches]
        )
    selection = whole_choice(record.choice, known_patches(wish.catalog.manifest(version).patches, record))
    patches, stack = selection.patches, Stack(PatchCache(wish.catalog), release_tree(version), version)
    conflicts = stack.add_fitting(patches, selection.off)
    verdicts = [_placement(patch, stack, conflicts) for patch in patches]
    return _run(wish.catalog, version, patches, verdicts, brisk) if verify else verdicts


def _placement(patch: Patch, stack: Stack, conflicts: Mapping[str, str]) -> Verdict:
    if patch.id in conflicts:
        return Verdict(patch.id, "conflict", conflicts[patch.id], [])
    placed = stack.placed[patch.id]
    if not placed.changes:
        return Verdict(patch.id, "upstream", "this release does it already", [])
    # A port that has nothing to tell only shifted the hunks.
    if placed.ported_from and placed.notes:
        return Verdict(patch.id, "ported", "", [f"ported from {placed.ported_from}", *placed.notes])
    return Verdict(patch.id, "fits", "", placed.notes)


def _run(catalog: Catalog, version: str, patches: list[Patch], verdicts: list[Verdict], brisk: bool) -> list[Verdict]:
    with _sandbox() as folder:
        install = install_release(version, folder / "omp")
        try:
            check_starts(install)
        except PatchkitError as error:
            raise PatchkitError(f"OMP {version} fails here even without patches. {error.message}") from None
        progress.step(f"Running OMP {version} as published")
        before = behaviour_of(install, patches, QUICK_SUITES if brisk else WHOLE_SUITES)
        if brisk:
            doubtful = [p for p in patches if p.verify and all(outcome.passed for outcome in before[p.id])]
            before |= behaviour_of(install, doubtful, WHOLE_SUITES)
        managed = ManagedInstall(install, state=folder / "state")
        fitting = [patch for patch, verdict in zip(patches, verdicts, strict=True) if verdict.ok]
        result = change_install(
            managed,
            lambda: recorded_snapshot(managed, catalog),
            lambda _: PatchSelection(fitting, NO_CHOICE),
            "try",
            Flags(keep_going=True, scan=False),
            QUICK_SUITES,
        )
        after = before
        if brisk or (result.operation and result.operation.writes):
            progress.step(f"Running OMP {version} patched")
            after = behaviour_of(install, patches, WHOLE_SUITES)
    return [_judged(each, before[each.id], after[each.id], result.plan.conflicts.get(each.id)) for each in verdicts]


def _judged(verdict: Verdict, before: list[Outcome], after: list[Outcome], failure: str | None) -> Verdict:
    passed = {(then.suite, then.scenario): then.passed for then in before}
    behaviours = [
        Behaviour(now.scenario, passed.get((now.suite, now.scenario)), now.passed, now.differences())
        for now in after
        if not now.unknown
    ]
    verdict = verdict._replace(behaviours=behaviours)
    if verdict.ok and (failure or not all(behaviour.after for behaviour in behaviours)):
        claimed = "it is taken to be upstream, but " * (verdict.state == "upstream")
        return verdict._replace(state="failed", reason=failure or f"{claimed}omp does not behave as it should")
    return verdict


@contextmanager
def _sandbox() -> Iterator[Path]:
    """A folder that is gone afterwards. It lies in the cache, since /tmp is often too small for a release."""
    parent = cache_dir() / "sandboxes"
    parent.mkdir(parents=True, exist_ok=True)
    for left in parent.iterdir():
        with suppress(OSError):  # Another run has just finished with it.
            if left.stat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(left)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
