"""`status`: each patch's state, from what is on disk."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import published_name, split_path
from patchkit.commands.suites import QUICK_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.checks import SOURCES, TYPES, checks_for, failure_key
from patchkit.engine.edits import edits_at
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.placement import Placement, in_every_copy, place
from patchkit.engine.plan import Flags, conflict_error, plan_placement
from patchkit.engine.selection import whole_choice
from patchkit.engine.snapshot import Snapshot, take_snapshot
from patchkit.manifest.model import Patch
from patchkit.omp.entry import is_source
from patchkit.omp.install.packages import Install
from patchkit.omp.proved import known_loss
from patchkit.store.records import Applied

_WELL = {"applied", "off", "upstream", "unlisted"}
APPLY = "patchkit apply"


class PatchStatus(NamedTuple):
    id: str
    state: str
    summary: str
    reason: str
    next: str | None  # A command.
    untested: bool
    checked: bool  # It is in place, and has passed its checks.
    notes: list[str]  # How it was ported, and the cautions.
    cautions: list[str]  # What the user should see unasked.
    failure: str | None  # How it has failed a check, unless it has passed since.

    @property
    def blocks_apply(self) -> bool:
        return self.state == "conflict" or bool(self.failure)


class Report(NamedTuple):
    patches: list[PatchStatus]
    runs_from: str = "source"  # Or "bundle".
    confirmed: bool = True  # False while the installed files serve as the baseline, in place of the published ones.
    stale_bundle: bool = False  # A rebuilt bundle still holds patches that are gone from the sources.
    obstacle: PatchkitError | None = None  # Why `apply` would be refused.

    @property
    def ok(self) -> bool:
        return all(patch.state in _WELL for patch in self.patches) and not self.stale_bundle


class _State(NamedTuple):
    name: str
    reason: str
    next: str | None = None


# Upstream has its changes, or has rewritten the comments that it changes. Its notes say which.
_NOTHING_LEFT = _State("upstream", "it has nothing left to change in this release")


def status(managed: ManagedInstall, catalog: Catalog) -> Report:
    catalog.manifest(managed.install.version)  # Other commands bear with a broken manifest; this one reports it.
    return managed.read_consistent(lambda: report(take_snapshot(managed, catalog)))


def report(snapshot: Snapshot, left_out: Mapping[str, str] = {}, only: Collection[str] | None = None) -> Report:
    """Report on every patch, or `only` on some. `left_out` gives the conflicts that are known already."""
    judge, record = _Judge(snapshot, left_out), snapshot.record
    patches = [judge.status_of(patch) for patch in judge.selection.known if only is None or patch.id in only]
    promised = only is None and any(patch.next == APPLY and patch.state != "applied" for patch in patches)
    obstacle = judge.obstacle() if promised else None
    if obstacle:
        patches = [patch._replace(next=None) if patch.next == APPLY else patch for patch in patches]
    absent = any(patch.state in ("pending", "conflict") for patch in patches)
    looked_up = {*record.files, snapshot.install.entry} if record.unconfirmed or absent else set()
    confirmed = all(map(snapshot.published.confirmed, {split_path(path)[0] for path in looked_up}))
    runs_from = "source" if snapshot.runs_sources else "bundle"
    return Report(patches, runs_from, confirmed, record.rebuilt and not record.sources, obstacle)


class _Judge:
    def __init__(self, snapshot: Snapshot, left_out: Mapping[str, str]) -> None:
        self.snapshot, self.record, self.install = snapshot, snapshot.record, snapshot.install
        self.left_out = left_out
        self.selection = whole_choice(self.record.choice._replace(only=None), snapshot.known)
        self.wanted = {patch.id for patch in self.selection.patches}
        self.files = self.record.files
        self.edited = edits_at(snapshot, self.files)
        self.failures = snapshot.store.failures()
        known = {patch.id: patch for patch in self.selection.known}
        self.standing = {each.patch.id: each.checked_as(known[each.patch.id]) for each in self.record.patches}
        # A manifest that is broken says nothing of what it lists.
        broken = snapshot.catalog.is_broken(self.install.version)
        self.listed = {patch.id for patch in (known.values() if broken else snapshot.listed)}
        checks = checks_for(self.install, self.record._replace(patches=list(self.standing.values())), QUICK_SUITES)
        self.due = [check for check in checks if check.key not in self.record.passed]

    @cached_property
    def placement(self) -> Placement:
        return place(self.snapshot, self.selection, remembered=True)

    @cached_property
    def holds_a_failure(self) -> bool:
        return any(self._failure(each.patch) for each in self.standing.values())

    def obstacle(self) -> PatchkitError | None:
        # A patch in place has no line that says "conflict", though it may have changed, or have a new neighbour.
        conflicts = self.placement.conflicts
        if unfit := {name: conflicts[name].partition("\n")[0] for name in self.standing if name in conflicts}:
            return conflict_error(self.install.version, unfit, self.placement.advice)
        try:
            plan_placement(self.snapshot, self.selection, self.placement, Flags(scan=False))
        except PatchkitError as error:
            return error
        return None

    def status_of(self, patch: Patch) -> PatchStatus:
        failure = self._failure(patch)
        applied, checked = self.standing.get(patch.id), False
        cautions: Sequence[str] = ()
        if applied:
            due = {check.kind for check in self.due if check.concerns(applied.patch)}
            state = self._standing(applied, patch, failure)
            if state.name == "applied":
                checked = due <= {TYPES}
                state = self._applied(patch, due)
        else:
            state = self._absent(patch, failure)
            if state.name == "pending" or state is _NOTHING_LEFT:
                applied = next(each for each in self.placement.patches if each.patch.id == patch.id)
                if reason := why_never_live(self.install, applied):
                    cautions = [f"It would be not-live: {reason}"]
            elif state.name == "conflict":
                cautions = self.placement.advice.get(patch.id, ())
        cautions = [*cautions, *(_incomplete(applied) if applied else ()), *self._choice_note(patch)]
        notes = [*(applied.notes if applied else ()), *cautions]
        untested = patch.untested and state.name != "upstream"
        return PatchStatus(patch.id, state.name, patch.summary, *state[1:], untested, checked, notes, cautions, failure)

    def _failure(self, patch: Patch) -> str | None:
        """How a patch has failed, if that still matters: it is wanted, or in place with such a check still due."""
        if not self.failures or not (failure := self.failures.get(failure_key(patch, self.install.version))):
            return None
        if not (applied := self.standing.get(patch.id)):
            return failure.message if patch.id in self.wanted else None
        # The check of the sources is never due without an entry, and a failed `capture` leaves none.
        is_due = any(failure.kind in (check.kind, SOURCES) for check in self.due)
        return failure.message if is_due or applied.patch.recipe != patch.recipe else None

    def _absent(self, patch: Patch, failure: str | None) -> _State:
        if patch.upstream:
            return _State("upstream", "this release does it already")
        if patch.id not in self.wanted:
            reason = "switched off" if patch.id in self.record.choice.off else "available"
            return _State("off", reason, f"{APPLY} {patch.id}")
        if reason := self.left_out.get(patch.id) or self.placement.conflicts.get(patch.id, ""):
            return _State("conflict", reason, self._step_for_conflict(patch))
        if not any(each.paths for each in self.placement.patches if each.patch.id == patch.id):
            return _NOTHING_LEFT
        if failure:
            return _State("pending", f"not applied, since it failed a check\n{failure}", f"patchkit revert {patch.id}")
        wiped = any(patch.id == each.id for each in self.record.wiped_patches)
        return _State("pending", "wiped by a reinstall or an upgrade" if wiped else "not applied", APPLY)

    def _step_for_conflict(self, patch: Patch) -> str:
        if self.selection.off.intersection(patch.requires):
            return f"{APPLY} {patch.id}"
        conflicts = self.placement.conflicts
        if lacking := [each for each in self.selection.known if each.id in patch.requires and each.id in conflicts]:
            return self._step_for_conflict(lacking[0])
        return f"patchkit {'rebase' if patch.id in conflicts and patch.recipe else 'revert'} {patch.id}"

    def _changed(self, paths: Collection[str]) -> list[str]:
        return [path for path in paths if self.snapshot.found(path, self.files[path]) != self.files[path].new]

    def _standing(self, applied: Applied, patch: Patch, failure: str | None) -> _State:
        install, record, revert = self.install, self.record, f"patchkit revert {patch.id}"
        if by_hand := [path for path in applied.paths if path in self.edited]:
            # An edit of a built-in patch needs an id of its own, or a newer built-in variant would replace it.
            name = f"my-{patch.id}" if self.snapshot.catalog.is_builtin(patch.id, install.version) else patch.id
            return _State("modified", f"{by_hand[0]} was edited by hand", f"patchkit capture {name}")
        if applied.paths and (by_hand := [path for path in record.entry if path in self.edited]):
            return _State("modified", f"{by_hand[0]} is not the file that patchkit wrote", f"{APPLY} --force")
        if gone := self._changed(applied.paths):
            return _State("pending", f"{gone[0]} is the published file again", APPLY)
        if applied.patch.recipe != patch.recipe:
            return _State("outdated", "the patch has changed since it was applied", APPLY)
        if not applied.paths:
            return _NOTHING_LEFT
        if failure:
            return _State("failed", f"it is in place, and failed a check\n{failure}", revert)
        if record.entry and not record.rebuilt and (loss := known_loss(install)):
            return _State("failed", loss, "patchkit revert")
        return self._not_live(applied) or _State("applied", "")

    def _not_live(self, applied: Applied) -> _State | None:
        install, paths = self.install, applied.paths
        if reason := why_never_live(install, applied):
            step = f"patchkit show {applied.patch.id}" if applied.why_nothing_runs else None
            return _State("not-live", reason, step)
        loaded = not self._changed(self.record.entry) and (applied.in_bundle or self.snapshot.runs_sources)
        if any(map(is_source, paths)) and not loaded:
            return _State("not-live", "in src/, but omp runs a bundle that lacks it", APPLY)
        if lacking := in_every_copy(install, paths).keys() - set(paths):
            return _State("not-live", f"omp loads another copy too, which lacks it: {min(lacking)}", APPLY)
        return None

    def _applied(self, patch: Patch, due: set[str]) -> _State:
        if patch.id not in self.listed:
            return _State("unlisted", "applied, and not in the manifest", f"patchkit revert {patch.id}")
        # Beside a patch that has failed, omp may not run at all.
        reason = "in place" if self.install.bare or (due and self.holds_a_failure) else "omp runs it"
        if due - {TYPES}:
            return _State("applied", f"{reason} (unchecked)", APPLY)
        return _State("applied", reason + " (types not checked)" * bool(due))

    def _choice_note(self, patch: Patch) -> list[str]:
        """Another machine with the same manifest would get other patches."""
        choice = self.record.choice
        if patch.upstream or patch.id not in self.listed:
            return []
        if patch.id in self.standing and patch.id not in self.wanted and not patch.enabled:
            return [f"It is off in the manifest, so `{APPLY}` takes it out."]
        if patch.id not in (choice.off if patch.enabled else choice.on):
            return []
        here, there, command = ("off", "on", "revert") if patch.enabled else ("on", "off", "apply")
        return [f"It is {here} here, and {there} in the manifest; `patchkit {command} {patch.id} --save` saves that."]


def why_never_live(install: Install, applied: Applied) -> str | None:
    """Why omp would not run a patch even after `apply`. That is known before anything is written."""
    if reason := applied.why_nothing_runs:
        return f"nothing of it can run: {reason}"
    if install.bundled and install.bare and any(map(is_source, applied.paths)):
        return "in src/ only: without its dependencies, OMP cannot run from its sources"
    for package in {published_name(split_path(path)[0]) for path in applied.paths}:
        for copy in install.copies_of(package).values():
            if copy.version != install.version_of(package):
                return f"omp also loads {package} {copy.version}, which lacks it; reinstall OMP"
    return None


def _incomplete(applied: Applied) -> list[str]:
    notes = []
    if applied.left_out:
        fitting = f"{applied.total - len(applied.left_out):,} of {applied.total:,} changes fit"
        notes.append(f"{fitting}; `patchkit show {applied.patch.id}` lists the rest.")
    if not applied.why_nothing_runs:
        notes += [f"{path} cannot run: {reason}" for path, reason in sorted(applied.cannot_run.items())[:3]]
    return notes
