"""A plan: the record that should hold, and the writes and checks that lead there. Planning changes nothing."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from patchkit.base.errors import Conflict, SourcesCannotRun, UncapturedEdits
from patchkit.base.hashing import Fingerprint, content_of
from patchkit.engine.checks import STARTS, Check, Suites, checks_for
from patchkit.engine.edits import Edit, classify, known_forms, source_edits
from patchkit.engine.obstacles import require_clear
from patchkit.engine.placement import Placement, place
from patchkit.engine.selection import PatchSelection, switched_on
from patchkit.engine.snapshot import Snapshot
from patchkit.manifest.model import Patch
from patchkit.omp.install.locate import require_patchable
from patchkit.omp.proved import known_loss
from patchkit.store.records import Change, Record

KEEP_EDITS = "`patchkit capture my-edits` keeps them as a patch; --force saves a copy of each and goes on."


class Flags(NamedTuple):
    dry_run: bool = False
    verify: bool = True
    keep_going: bool = False
    force: bool = False
    scan: bool = True  # Look for stray edits before they would be switched on. A new install has none.
    passed: Collection[str] = ()  # The keys of checks that have passed elsewhere, as in a rehearsal.


class Plan(NamedTuple):
    before: Record
    after: Record  # With the checks that have passed so far.
    writes: dict[str, Change]
    edits: dict[str, Edit]  # The hand edits that it replaces, to be saved first.
    checks: list[Check]  # Those still to be run.
    conflicts: Mapping[str, str] = {}  # The patches that are left out, each with the reason.
    contents: Mapping[str, bytes] = {}  # All that is to be written, or kept for a rollback, by its hash.
    spared: Collection[str] = ()  # Patched files whose hand edits stay, since the change is not about them.

    @property
    def removed(self) -> list[str]:
        return [name for name in self.before.ids if name not in self.after.ids]


def make_plan(snapshot: Snapshot, selection: PatchSelection, flags: Flags, suites: Suites) -> Plan:
    """Plan for the published release plus the selected patches."""
    placement = place(snapshot, selection)
    if placement.conflicts and not flags.keep_going:
        raise conflict_error(snapshot.install.version, placement.conflicts, placement.advice)
    plan = plan_placement(snapshot, selection, placement, flags)
    records = [snapshot.record, *((snapshot.head.before, snapshot.head.after) if snapshot.head else ())]
    checks = checks_for(snapshot.install, plan.after, suites)
    # Whether omp starts also depends on the other packages of this very install.
    passed = {check.key for check in checks if check.key in flags.passed and check.kind != STARTS}
    passed.update(key for record in records for key in record.passed)
    after = plan.after._replace(passed=sorted(passed.intersection(check.key for check in checks)))
    due = [check for check in checks if flags.verify and check.key not in passed]
    return with_contents(snapshot, plan._replace(after=after, checks=due))


def plan_placement(snapshot: Snapshot, selection: PatchSelection, placement: Placement, flags: Flags) -> Plan:
    """Work out the writes, and refuse whatever stands in their way. `status` asks this too, before it promises."""
    install, before, after = snapshot.install, snapshot.record, _record_of(snapshot, selection, placement)
    switching = bool(after.entry) and not snapshot.runs_sources
    if after.entry and (switching or flags.verify) and (loss := known_loss(install)):
        raise SourcesCannotRun(loss, "`patchkit revert` leaves this release as it was published.")
    # Whatever the new record does not name goes back to the published file.
    unwanted = list(source_edits(snapshot)) if switching and flags.scan else []
    unwanted += _unrecorded_entry(snapshot, selection, after)
    targets = {path: change.old for path, change in before.files.items()}
    targets |= {path: snapshot.published.fingerprint(path) for path in unwanted}
    targets |= {path: change.new for path, change in after.files.items()}
    spared = unrelated_edits(snapshot, after) if selection.selective and not (switching or flags.force) else ()
    known = {path: known_forms(snapshot, path) for path in targets}
    writes, edits = writes_towards(snapshot, known, {p: mark for p, mark in targets.items() if p not in spared})
    # Going back to the files as first found loses nothing.
    edits = {path: edit for path, edit in edits.items() if not edit.predates_us or path in after.files}
    require_force(edits, install.entry, flags)
    if writes:
        require_patchable(install, reverting=not after.files)
    return Plan(before, after, writes, edits, [], placement.conflicts, spared=spared)


def _record_of(snapshot: Snapshot, selection: PatchSelection, placement: Placement) -> Record:
    install = snapshot.install
    entry = snapshot.entry() if placement.sources and install.bundled and not install.bare else {}
    return Record(
        versions=install.versions_of([*placement.sources, *entry]),
        choice=selection.choice,
        patches=placement.patches,
        wiped_patches=_still_wiped(snapshot.record, selection, placement),
        sources=placement.sources,
        entry=entry,
        unconfirmed=placement.unconfirmed or (bool(entry) and _lacks_published_entry(snapshot)),
        passed=[],
    )


def _still_wiped(before: Record, selection: PatchSelection, placement: Placement) -> list[Patch]:
    """The patches that were applied, are still wanted and will not be in place. Only the store remembers them."""
    wanted = switched_on(selection.choice, selection.known) | {patch.id for patch in selection.patches}
    absent = {patch.id for patch in selection.known if not patch.upstream}
    absent -= {applied.patch.id for applied in placement.patches}
    lost = (wanted & absent) - set(selection.choice.off)
    return [patch for patch in before.stored_patches if patch.id in lost]


def _unrecorded_entry(snapshot: Snapshot, selection: PatchSelection, after: Record) -> list[str]:
    """With no record of an entry, omp may still run patches: the install was copied, or the store was lost."""
    install = snapshot.install
    if not install.bundled or install.bare or snapshot.record.entry or after.entry:
        return []
    if snapshot.runs_sources:
        return list(snapshot.entry())
    return [] if selection.patches else [install.entry]


def _lacks_published_entry(snapshot: Snapshot) -> bool:
    """A record that is confirmed already saves opening the published files."""
    return (snapshot.record.unconfirmed or not snapshot.record.entry) and not snapshot.published.confirmed()


def unrelated_edits(snapshot: Snapshot, after: Record) -> set[str]:
    """The hand-edited files that are to hold what they were recorded to hold, so that a change need not touch them."""
    staying = snapshot.record.files.items() & after.files.items()
    return {path for path, _ in staying if classify(snapshot, path)}


def writes_towards(
    snapshot: Snapshot, known: Mapping[str, Change], targets: Mapping[str, Fingerprint | None]
) -> tuple[dict[str, Change], dict[str, Edit]]:
    """Return the writes that bring about `targets`, and the edits that they replace. `known` contents are no edits."""
    writes, edits = {}, {}
    for path, target in sorted(targets.items()):
        if (found := snapshot.found(path, (*known[path], target))) != target:
            writes[path] = Change(found, target)
        if (edit := classify(snapshot, path, known[path])) and (path in writes or edit.predates_us):
            edits[path] = edit
    require_clear(snapshot.install, writes, [path for path, target in targets.items() if target])
    return writes, edits


def require_force(edits: Collection[str], entry: str, flags: Flags) -> None:
    if edits and not flags.force:
        hint = "--force saves a copy of it and goes on." if list(edits) == [entry] else KEEP_EDITS
        raise UncapturedEdits("This would overwrite, or switch on, edits that patchkit did not make:", edits, hint)


def with_contents(snapshot: Snapshot, plan: Plan) -> Plan:
    """Add what is to be written, and what the store lacks for a rollback that needs no patch file and no network."""
    if is_idle(snapshot, plan):
        return plan
    written = {str(content_of(change.new)): path for path, change in plan.writes.items() if change.new}
    contents = {content: snapshot.read(content, path) for content, path in written.items()}
    replaced = {content_of(change.old) for change in plan.writes.values()}  # These are read as they are replaced.
    for content, path in (plan.before.contents() | plan.after.contents()).items():
        # What the store has lost, and nothing else holds, must not stand in the way of a revert.
        lacking = content not in contents and content not in replaced and not snapshot.store.has(content)
        if lacking and snapshot.can_read(content, path):
            contents[content] = snapshot.read(content, path)
    return plan._replace(contents=contents)


def is_idle(snapshot: Snapshot, plan: Plan) -> bool:
    """Whether a plan would change neither a file nor the record, and has nothing to check."""
    recorded = snapshot.head.after if snapshot.head else None
    untouched = not snapshot.record.patches and plan.after == snapshot.record
    return not plan.writes and not plan.checks and (plan.after == recorded if recorded else untouched)


def conflict_error(version: str, conflicts: Mapping[str, str], advice: Mapping[str, list[str]]) -> Conflict:
    first = next(iter(conflicts))
    lines = []
    for name, why in conflicts.items():
        lines += [f"{name} does not fit OMP {version}: {why}", *advice.get(name, ())]
    return Conflict(
        "\n".join(lines),
        f"`patchkit rebase {first}` lets you resolve it, `patchkit revert {first}` switches it off, "
        "and `patchkit apply --keep-going` applies the rest.",
    )
