"""`rollback`: going back to a recorded state, from the store alone."""

from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.hashing import Fingerprint, content_of
from patchkit.base.tree import MAIN, published_name
from patchkit.commands.suites import QUICK_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import Result
from patchkit.engine.edits import source_edits
from patchkit.engine.execute import execute_plan
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Flags, Plan, require_force, unrelated_edits, with_contents, writes_towards
from patchkit.engine.snapshot import Snapshot, recorded_snapshot, take_snapshot
from patchkit.omp.install.locate import require_patchable
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import is_cached
from patchkit.store.records import Change, Operation


def rollback(managed: ManagedInstall, catalog: Catalog, number: int | None = None, flags: Flags = Flags()) -> Result:
    """Undo the last operation, or go back to just after operation `number` (0: before the first)."""

    def prepare() -> Result:
        snapshot = recorded_snapshot(managed, catalog)
        return Result(snapshot, _plan(snapshot, number, flags))

    if flags.dry_run:
        return managed.read_consistent(prepare)
    with managed.locked():
        snapshot, plan, *_ = prepare()
        command = "rollback" if number is None else f"rollback {number}"
        operation = execute_plan(managed, snapshot, plan, command, QUICK_SUITES).operation
        if plan.before.sources.keys() - plan.after.sources.keys() - plan.writes.keys() or not plan.writes:
            # Undoing a capture leaves its edits, which are still that patch.
            return Result(take_snapshot(managed, catalog), plan, operation)
        return Result(snapshot.after(operation) if operation else snapshot, plan, operation)


def _plan(snapshot: Snapshot, number: int | None, flags: Flags) -> Plan:
    if not (head := snapshot.head):
        raise PatchkitError("Nothing has been done to this install, so there is nothing to roll back.")
    if not (operation := head if number is None else snapshot.store.operation(number or 1)):
        raise PatchkitError(f"The log has no operation {number or 1}.", "`patchkit log` lists them.")
    _require_same_release(snapshot.install, operation)
    undo = not number
    before, after = snapshot.record, operation.before if undo else operation.after
    # What the user rolls back is not lost, so the launcher must not bring it back.
    after = after._replace(wiped_patches=[patch for patch in after.wiped_patches if patch.id not in before.ids])
    published = {path: change.old for path, change in (operation.before.files | operation.after.files).items()}
    # With every path known, no published file is looked up, so no network is needed.
    known = operation.writes | {path: Change(mark, mark) for path, mark in published.items()} | before.files
    targets = {path: change.old for path, change in before.files.items()} | published
    # What the operation left; and to undo it, what it overwrote, which may be a hand edit that no record holds.
    targets |= {path: change.new for path, change in operation.after.files.items()}
    # A capture, and undoing one, writes nothing: the same bytes only change their owner.
    targets |= {path: change.new for path, change in after.files.items() if snapshot.found(path, change) == change.new}
    targets |= {path: change.old if undo else change.new for path, change in operation.writes.items()}
    entry = snapshot.install.entry
    switching = entry in after.entry and not after.rebuilt and snapshot.found(entry, known[entry]) != targets[entry]
    if switching:
        strays = {path: mark for path, mark in _published_under_edits(snapshot).items() if path not in targets}
        known |= {path: Change(mark, mark) for path, mark in strays.items()}
        targets |= strays
    spared = set() if flags.force or switching else unrelated_edits(snapshot, after) - operation.writes.keys()
    writes, edits = writes_towards(snapshot, known, {p: mark for p, mark in targets.items() if p not in spared})
    # An edit that the last rollback brought back has been saved already.
    restored = {path for path, change in head.writes.items() if path in writes and change.new == writes[path].old}
    edits = {path: edit for path, edit in edits.items() if path not in restored and not edit.predates_us}
    require_force(edits, entry, flags)
    for path, change in writes.items():
        if change.new and not snapshot.can_read(str(content_of(change.new)), path):
            again = f", then `patchkit apply {' '.join(after.ids)}`," * bool(after.ids)
            raise Finding(
                f"The store no longer keeps {path} as it was at operation {operation.number}.",
                f"`patchkit revert`{again} gives those patches back.",
            )
    if writes:
        require_patchable(snapshot.install)
    return with_contents(snapshot, Plan(before, after, writes, edits, []))


def _published_under_edits(snapshot: Snapshot) -> dict[str, Fingerprint | None]:
    """The entry switches on every edit in the sources. Only the cache is asked: a rollback fetches nothing."""
    loaded = snapshot.install.loaded.items()
    packages = [name for name, package in loaded if is_cached(published_name(name), package.version)]
    return {path: edit.expected for path, edit in source_edits(snapshot, packages).items()}


def _require_same_release(install: Install, operation: Operation) -> None:
    for package, version in (operation.before.versions | operation.after.versions).items():
        if (installed := install.version_of(package)) != version:
            now = f"{installed} is installed now" if installed else "that is not installed now"
            raise Finding(
                f"Operation {operation.number} was on {'OMP' if package == MAIN else package} {version}, and {now}. "
                "A rollback does not cross an upgrade.",
                f"`patchkit upgrade {version}` goes back to that release, with your patches."
                if package == MAIN
                else "`patchkit apply` and `patchkit revert` work on what is installed.",
            )
