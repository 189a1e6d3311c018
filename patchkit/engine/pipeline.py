"""The commands that choose patches. Each names a target; one pipeline takes the install there."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import CheckFailed, Conflict
from patchkit.engine import choice as choices
from patchkit.engine.observe import observe
from patchkit.engine.plan import Flags, Plan, plan_patches, require_force, writes_towards
from patchkit.engine.workspace import Workspace
from patchkit.manifest.model import Patch
from patchkit.omp.install.locate import require_patchable
from patchkit.store.records import Choice, Operation, Record, published_record


class Target(NamedTuple):
    before: Record
    patches: list[Patch]
    choice: Choice
    selective: bool
    # Every patch that could be asked for, and the reasons of any that is wanted and cannot be.
    known: list[Patch]
    blocked: Mapping[str, str] = {}
    untried: bool = False  # The code is new although it is on disk already, as in a capture.


class Result(NamedTuple):
    plan: Plan
    operation: Operation | None  # None for a dry run, and when there was nothing to do.

    @property
    def conflicts(self) -> Mapping[str, str]:
        """The patches that were left out, each with its reason."""
        return self.plan.conflicts


def apply(workspace: Workspace, ids: Sequence[str] = (), flags: Flags = Flags()) -> Result:
    """Bring in every enabled patch, or add the named ones to those applied."""

    def target() -> Target:
        before = observe(workspace, tuple(ids))
        if ids:
            return adding(workspace, before, ids)
        known = choices.known_patches(workspace.manifest.patches, before)
        return _whole_choice(before, known, _from_this_manifest(workspace, before)._replace(only=None))

    return run(workspace, " ".join(["apply", *ids]), target, flags)


def _from_this_manifest(workspace: Workspace, before: Record) -> Choice:
    return before.choice._replace(manifest=str(workspace.manifest.path) if workspace.catalog.path else None)


def adding(workspace: Workspace, before: Record, ids: Sequence[str]) -> Target:
    """The patches that are applied, as they were applied, and the named ones as the manifest has them."""
    known = choices.known_patches(workspace.manifest.patches, before)
    choices.require_known(ids, [patch.id for patch in known])
    standing = {applied.patch.id: applied.patch for applied in before.patches}
    added = {name for name in choices.with_required(ids, known) if name in ids or name not in standing}
    choice = _from_this_manifest(workspace, before)
    if choice.only is not None:  # What was applied by hand is chosen too from now on.
        choice = choice._replace(only=sorted({*choice.only, *standing}))
    patches = [p if p.id in added else standing[p.id] for p in known if p.id in added or p.id in standing]
    return Target(before, patches, choices.switching_on(choice, added), True, known)


def reapply(workspace: Workspace, flags: Flags = Flags(keep_going=True)) -> Result:
    """Bring back what the user chose, from the manifest that it was chosen from."""
    workspace.recover()
    if not workspace.catalog.path and (manifest := workspace.record.choice.manifest):
        workspace.use_manifest(Path(manifest))

    def target() -> Target:
        before = observe(workspace)
        listed = [] if before.choice.only == [] else workspace.manifest.patches
        return _whole_choice(before, choices.known_patches(listed, before), before.choice)

    return run(workspace, "reapply", target, flags)


def _whole_choice(before: Record, known: list[Patch], choice: Choice) -> Target:
    wanted = choices.chosen(choice, known)
    blocked = choices.blocked(wanted, choice, known)
    return Target(before, [p for p in known if p.id in wanted and p.id not in blocked], choice, False, known, blocked)


def revert(workspace: Workspace, ids: Sequence[str] = (), flags: Flags = Flags()) -> Result:
    """Take out the named patches, or all of them. Neither needs the manifest or the patch files."""

    def target() -> Target:
        before = observe(workspace, tuple(ids))
        if not ids:
            return Target(before, [], before.choice._replace(only=[]), False, [])
        known = choices.known_patches(workspace.listed(), before)
        if not set(ids) <= {patch.id for patch in known}:
            choices.require_known(ids, [p.id for p in choices.known_patches(workspace.manifest.patches, before)])
        staying = [applied.patch for applied in before.patches if applied.patch.id not in ids]
        choices.require_no_dependents(ids, staying)
        return Target(before, staying, choices.switching_off(before.choice, ids), True, known)

    return run(workspace, " ".join(["revert", *ids]), target, flags)


def run(workspace: Workspace, command: str, aim: Callable[[], Target], flags: Flags) -> Result:
    if not workspace.store.journal_file.exists() and _is_reached(workspace, target := aim()):
        return Result(Plan(target.before, target.before, {}, []), None)
    if flags.dry_run:
        return Result(workspace.steadily(lambda: _plan(workspace, aim(), flags)), None)
    with workspace.locked():
        return reach(workspace, command, aim(), flags)


def _is_reached(workspace: Workspace, target: Target) -> bool:
    """Whether the recorded state is the target and stands intact, which takes no diff and no lock to see."""
    before = target.before
    wanted = [(patch.id, patch.recipe) for patch in target.patches if not patch.upstream]
    return (
        workspace.head is not None
        and before is workspace.head.after
        and (before.choice, before.waiting) == (target.choice, _waiting(workspace, target, before.ids))
        and not (target.blocked or before.unconfirmed)
        and wanted == [(applied.patch.id, applied.patch.recipe) for applied in before.patches if applied.live]
        and len(wanted) == len(before.patches)
        and all(workspace.found(path, change) == change.new for path, change in before.files.items())
        and bool(wanted or not workspace.install.bundled)
    )


def _waiting(workspace: Workspace, target: Target, placed: Sequence[str]) -> list[Patch]:
    """The unlisted patches that are wanted and not in place: only the store still knows them."""
    if not target.known:
        return []
    settled = {*placed, *target.choice.off, *(patch.id for patch in workspace.listed())}
    return [patch for patch in target.known if patch.id not in settled]


def _plan(workspace: Workspace, target: Target, flags: Flags) -> Plan:
    if target.patches:
        plan = plan_patches(workspace, target.before, target.patches, target.choice, flags, target.selective)
    else:
        plan = _plan_published(workspace, target, flags)
    if (conflicts := {**target.blocked, **plan.conflicts}) and not flags.keep_going:
        raise _conflict(workspace, conflicts)
    after = plan.after._replace(waiting=_waiting(workspace, target, plan.after.ids))
    check = plan.check or (target.untried and flags.verify and not after.checks)
    return plan._replace(after=after, conflicts=conflicts, check=check)


def _plan_with(workspace: Workspace, target: Target, patches: list[Patch], flags: Flags) -> Plan:
    return _plan(workspace, target._replace(patches=patches), flags)


def _plan_published(workspace: Workspace, target: Target, flags: Flags) -> Plan:
    before, install = target.before, workspace.install
    # With no record of building it, a bundle may still hold patches: the install was copied, or the store was lost.
    unrecorded = install.bundled and install.entry not in before.files and not install.bare
    targets = {install.entry: workspace.published.fingerprint(install.entry)} if unrecorded else {}
    writes, edits = writes_towards(workspace, before, targets)
    require_force(workspace, edits, flags)
    return Plan(before, published_record(install.version, target.choice), writes, edits)


def _conflict(workspace: Workspace, conflicts: Mapping[str, str]) -> Conflict:
    first = next(iter(conflicts))
    reasons = "\n".join(
        f"{name} does not fit OMP {workspace.install.version}: {why}" for name, why in conflicts.items()
    )
    return Conflict(
        f"Nothing was changed.\n{reasons}",
        f"`patchkit rebase {first}` lets you resolve it, `patchkit revert {first}` switches it off, "
        "and --keep-going applies the rest.",
    )


def reach(workspace: Workspace, command: str, target: Target, flags: Flags) -> Result:
    """Hold the lock. With `keep_going`, a patch that fails a check is left out like one that conflicts."""
    while True:
        plan = _plan(workspace, target, flags)
        try:
            return conclude(workspace, command, plan, flags)
        except CheckFailed as failure:
            from patchkit.engine.blame import blame

            culprit, message = blame(workspace, plan, failure, flags, partial(_plan_with, workspace, target))
        if not flags.keep_going:
            raise CheckFailed(
                f"{culprit} failed a check, so the install is as it was before.\n{message}",
                f"`patchkit revert {culprit}` takes it out; --keep-going applies the rest.",
            )
        blocked = {**target.blocked, culprit: f"it failed a check: {message}"}
        for patch in target.patches:
            if lacking := [name for name in patch.requires if name in blocked]:
                blocked[patch.id] = f"it requires {lacking[0]}, which is left out"
        target = target._replace(patches=[p for p in target.patches if p.id not in blocked], blocked=blocked)


def conclude(workspace: Workspace, command: str, plan: Plan, flags: Flags) -> Result:
    """Hold the lock. Carry out a plan, unless it would change neither a file nor the record."""
    recorded = workspace.head.after if workspace.head else workspace.record
    if flags.dry_run or (not plan.writes and not plan.rebuild and plan.after == recorded):
        return Result(plan, None)
    from patchkit.engine.transaction import carry_out

    if plan.writes or plan.rebuild:
        require_patchable(workspace.install)
    return Result(plan, carry_out(workspace, plan, flags, command))
