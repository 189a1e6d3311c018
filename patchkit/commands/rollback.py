"""Going back to a recorded state, from the store alone."""

from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.hashing import content_of
from patchkit.base.tree import MAIN
from patchkit.engine.pipeline import Result, conclude
from patchkit.engine.plan import Flags, Plan, bystanders, require_force, writes_towards
from patchkit.engine.workspace import Workspace
from patchkit.store.records import Change, Operation, Record


def rollback(workspace: Workspace, number: int | None = None, flags: Flags = Flags()) -> Result:
    """Undo the last operation, or go back to just after operation `number` (0: before the first)."""
    if flags.dry_run:
        return Result(workspace.steadily(lambda: _plan(workspace, number, flags)), None)
    with workspace.locked():
        command = "rollback" if number is None else f"rollback {number}"
        return conclude(workspace, command, _plan(workspace, number, flags), flags)


def _plan(workspace: Workspace, number: int | None, flags: Flags) -> Plan:
    if not (head := workspace.head):
        raise PatchkitError("Nothing has been done to this install, so there is nothing to roll back.")
    if not (operation := head if number is None else workspace.store.operation(number or 1)):
        raise PatchkitError(f"The log has no operation {number or 1}.", "`patchkit log` lists them.")
    _require_same_release(workspace, operation)
    undo = not number
    before, after = workspace.record, operation.before if undo else operation.after
    published = {path: change.old for path, change in (operation.before.files | operation.after.files).items()}
    # What the operation left; and to undo it, what it overwrote, which may be a hand edit that no record holds.
    targets = published | {path: change.new for path, change in operation.after.files.items()}
    # A capture, and undoing one, writes nothing: the same bytes only change their owner.
    targets |= {path: change.new for path, change in after.files.items() if workspace.found(path, change) == change.new}
    targets |= {path: change.old if undo else change.new for path, change in operation.writes.items()}
    # With every path known, no published file is looked up, so no network is needed.
    known = operation.writes | {path: Change(mark, mark) for path, mark in published.items()}
    writes, edits = writes_towards(workspace, before._replace(sources=known | before.sources), targets)
    spared = bystanders(workspace, before, after, flags) - operation.writes.keys()
    writes = {path: change for path, change in writes.items() if path not in spared}
    # An edit that the last rollback brought back has been saved already.
    edits = [p for p in edits if p in writes and not (p in head.writes and head.writes[p].new == writes[p].old)]
    require_force(workspace, edits, flags)
    _require_kept(workspace, writes, operation, after)
    return Plan(before, after, writes, edits)


def _require_same_release(workspace: Workspace, operation: Operation) -> None:
    for package, version in (operation.before.versions | operation.after.versions).items():
        if (installed := workspace.install.version_of(package)) != version:
            now = f"{installed} is installed now" if installed else "that is not installed now"
            raise Finding(
                f"Operation {operation.number} was on {'OMP' if package == MAIN else package} {version}, and {now}. "
                "A rollback does not cross an upgrade.",
                f"`patchkit upgrade {version}` goes back to that release, with your patches."
                if package == MAIN
                else "`patchkit apply` and `patchkit revert` work on what is installed.",
            )


def _require_kept(workspace: Workspace, writes: dict[str, Change], operation: Operation, after: Record) -> None:
    for path, change in writes.items():
        if change.new and not workspace.can_read(str(content_of(change.new)), path):
            rebuild = f", then `patchkit apply {' '.join(after.ids)}`," * bool(after.ids)
            raise Finding(
                f"The store no longer keeps {path} as it was at operation {operation.number}.",
                f"`patchkit revert`{rebuild} makes it again.",
            )
