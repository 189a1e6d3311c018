"""`try`: rehearses the user's patches on a release, away from their install and their state."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.base import progress
from patchkit.base.errors import CheckFailed, PatchkitError, SourcesCannotRun
from patchkit.base.folders import cache_dir
from patchkit.commands.suites import QUICK_SUITES, WHOLE_SUITES
from patchkit.commands.throwaway import Rehearsed, apply_on_throwaway
from patchkit.engine.catalog import Catalog
from patchkit.engine.checks import Suites
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.obstacles import require_same_packages
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.runner import behaviour_of
from patchkit.engine.selection import PatchSelection, known_patches, whole_choice
from patchkit.engine.snapshot import Snapshot
from patchkit.engine.stack import Placed, Stack
from patchkit.omp.entry import source_entry
from patchkit.omp.install.fresh import install_release
from patchkit.omp.install.packages import Install
from patchkit.omp.outcome import Outcome
from patchkit.omp.proved import known_loss
from patchkit.omp.reach import cannot_run
from patchkit.omp.releases.published import Published, keep_as_published, release_tree
from patchkit.store.records import NO_CHOICE, Record, published_record

_ABANDONED_AFTER_SECONDS = 24 * 3600


class ChosenPatches(NamedTuple):
    """The user's patches: where they come from, and the record that says which are chosen."""

    catalog: Catalog
    record: Record

    def on(self, version: str) -> PatchSelection:
        record = self.record
        if version != record.version:
            stored = [patch.on_another_release() for patch in record.stored_patches]
            record = record._replace(patches=[], wiped_patches=stored)
        manifest, choice = self.catalog.manifest(version), record.choice
        if choice.only is None and self.catalog.path:
            choice = choice._replace(manifest=str(manifest.path))
        return whole_choice(choice, known_patches(manifest.patches, record))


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
    unknown: int = 0  # How many scenarios the reference cannot judge on this release.

    @property
    def ok(self) -> bool:
        return self.state not in ("conflict", "failed")

    @property
    def needed(self) -> bool | None:
        """Whether the published release lacks any of the patch's behaviour. None if that was not found out."""
        if any(behaviour.before is False for behaviour in self.behaviours):
            return True
        return False if self.behaviours and not self.unknown else None


def chosen_patches(snapshot: Snapshot | None, manifest: Path | None, even_if_reverted: bool) -> ChosenPatches:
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
    return ChosenPatches(catalog, record._replace(choice=choice))


def place_on(chosen: ChosenPatches, version: str) -> list[Verdict]:
    """Place the patches on a release's published files, and find all that is known to stop them. Nothing is run."""
    selection, published = chosen.on(version), release_tree(version)
    with _outline_of(published) as install:
        stack = Stack(PatchCache(chosen.catalog, install), published, version)
        conflicts = stack.add_fitting(selection.patches, selection.off)
        require_same_packages(published, {name: placed.changes for name, placed in stack.placed.items()})
        # What a package.json asks for can only be held against real dependencies.
        changes = {path: file for path, file in stack.tree.changes.items() if not path.endswith("package.json")}
        idle, loss = cannot_run(install, published, changes), known_loss(install)
    return [
        Verdict(patch.id, "conflict", conflicts[patch.id], stack.advice.get(patch.id, []))
        if patch.id in conflicts
        else _verdict_on(stack.placed[patch.id], idle, loss)
        for patch in selection.patches
    ]


@contextmanager
def _outline_of(published: Published) -> Iterator[Install]:
    """As much of an install as says how it starts."""
    with tempfile.TemporaryDirectory(prefix="patchkit-") as folder:
        Path(folder, "package.json").write_bytes(published["package.json"].data)
        install = Install(Path(folder))
        if source := source_entry(install, published.__contains__):
            Path(folder, source).parent.mkdir()
            Path(folder, source).touch()
        yield install


def _verdict_on(placed: Placed, idle: Mapping[str, str], loss: str | None) -> Verdict:
    name, notes = placed.patch.id, placed.notes
    if not placed.changes:
        return Verdict(name, "upstream", "it has nothing left to change in this release", notes)
    if loss:
        return Verdict(name, "failed", loss, [])
    if idle.keys() >= placed.changes.keys():
        path = min(placed.changes)
        return Verdict(name, "failed", f"nothing of it can run: {path}: {idle[path]}", [])
    if placed.left_out:
        notes = [f"{placed.total - len(placed.left_out):,} of {placed.total:,} changes fit", *notes]
    # A port that has nothing to tell only shifted the hunks.
    if placed.ported_from and notes:
        return Verdict(name, "ported", "", [f"ported from {placed.ported_from}", *notes])
    return Verdict(name, "fits", "", notes)


def rehearse_apply(chosen: ChosenPatches, version: str, verdicts: list[Verdict]) -> tuple[list[Verdict], Sequence[str]]:
    """Run a checked `apply` in a sandbox. Return the verdicts, and the keys of the checks that passed."""
    if not any(verdict.state in ("fits", "ported") for verdict in verdicts):
        return verdicts, []
    with _sandbox(version) as managed:
        verdicts, rehearsed = _apply(managed, chosen, verdicts, QUICK_SUITES)
    return verdicts, rehearsed.passed


def run_suites(chosen: ChosenPatches, version: str, verdicts: list[Verdict], brisk: bool) -> list[Verdict]:
    """Run the whole suites in a sandbox, before the patches are applied and after.

    A `brisk` trial runs the published release only until it is clear whether each patch is needed.
    """
    patches = chosen.on(version).patches
    with _sandbox(version) as managed:
        install = managed.install
        progress.step(f"Running OMP {version} as published")
        before = behaviour_of(install, patches, QUICK_SUITES if brisk else WHOLE_SUITES)
        if brisk:
            idle = {verdict.id for verdict in verdicts if verdict.state == "upstream"}
            doubtful = [p for p in patches if p.verify and p.id not in idle and all(o.passed for o in before[p.id])]
            before |= behaviour_of(install, doubtful, WHOLE_SUITES)
        # The whole suites follow, so their quick scenarios need not run twice.
        verdicts, rehearsed = _apply(managed, chosen, verdicts, QUICK_SUITES._replace(run=lambda *_: []))
        after = before
        if brisk or rehearsed.wrote:
            progress.step(f"Running OMP {version} patched")
            after = behaviour_of(install, patches, WHOLE_SUITES)
    return [_with_behaviour(verdict, before[verdict.id], after[verdict.id]) for verdict in verdicts]


def _apply(
    managed: ManagedInstall, chosen: ChosenPatches, verdicts: list[Verdict], suites: Suites
) -> tuple[list[Verdict], Rehearsed]:
    version, fitting = managed.install.version, {verdict.id for verdict in verdicts if verdict.ok}
    patches = [patch for patch in chosen.on(version).patches if patch.id in fitting]
    try:
        rehearsed = apply_on_throwaway(managed, chosen.catalog, patches, suites)
    except SourcesCannotRun as loss:
        rehearsed = Rehearsed({each.id: loss.message for each in verdicts if each.state in ("fits", "ported")})
    except CheckFailed as error:
        raise PatchkitError(f"OMP {version} cannot be tried here. {error.message}") from None
    for note in rehearsed.notes:
        progress.step(note.removesuffix("."))
    failures = rehearsed.failures
    return [v._replace(state="failed", reason=failures[v.id]) if v.id in failures else v for v in verdicts], rehearsed


def _with_behaviour(verdict: Verdict, before: list[Outcome], after: list[Outcome]) -> Verdict:
    passed = {(then.suite, then.scenario): then.passed for then in before}
    known = [now for now in after if not now.unknown]
    behaviours = [
        Behaviour(now.scenario, passed.get((now.suite, now.scenario)), now.passed, now.differences()) for now in known
    ]
    verdict = verdict._replace(behaviours=behaviours, unknown=len(after) - len(known))
    if verdict.ok and (failed := [behaviour for behaviour in behaviours if not behaviour.after]):
        claimed = "it is taken to be upstream, but " * (verdict.state == "upstream")
        headline = f"{claimed}omp fails {len(failed)} of its {len(behaviours)} checks, the first being {failed[0].name}"
        return verdict._replace(state="failed", reason="\n".join([headline, *failed[0].differences]))
    return verdict


@contextmanager
def _sandbox(version: str) -> Iterator[ManagedInstall]:
    """An install that is gone afterwards. It lies in the cache, since /tmp is often too small for a release."""
    parent = cache_dir() / "sandboxes"
    parent.mkdir(parents=True, exist_ok=True)
    for left in parent.iterdir():
        with suppress(OSError):  # Another run has just finished with it.
            if left.stat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                _delete_later(left)
    folder = Path(tempfile.mkdtemp(dir=parent))
    try:
        keep_as_published(install := install_release(version, folder / "omp"))
        yield ManagedInstall(install, state=folder / "state")
    finally:
        _delete_later(folder)


def _delete_later(folder: Path) -> None:
    """Deleting 20,000 files that are still on their way to the disk can take longer than the checks."""
    if os.name == "nt":
        shutil.rmtree(folder, ignore_errors=True)
    else:
        script = 'command -p rm -rf -- "$0" </dev/null >/dev/null 2>&1 &'
        subprocess.run(["/bin/sh", "-c", script, folder], cwd="/", start_new_session=True, check=False)
