"""Going back to a recorded state, from the store alone."""

from patchkit.errors import Finding, PatchkitError
from patchkit.hashing import content_of
from patchkit.pipeline import Result, conclude
from patchkit.plan import Flags, Plan, require_force, writes_towards
from patchkit.store.records import Change, Operation
from patchkit.workspace import Workspace


def rollback(workspace: Workspace, number: int | None = None, flags: Flags = Flags()) -> Result:
    """Undo the last operation, or go back to just after operation `number` (0: before the first)."""
    with workspace.locked():
        if not (head := workspace.head):
            raise PatchkitError("Nothing has been done to this install, so there is nothing to roll back.")
        operation = head if number is None else workspace.store.operation(number or 1)
        if not operation:
            raise PatchkitError(f"The log has no operation {number}.", "`patchkit log` lists them.")
        command = "rollback" if number is None else f"rollback {number}"
        return conclude(workspace, command, _plan(workspace, head, operation, not number, flags), flags)


def _plan(workspace: Workspace, head: Operation, operation: Operation, undo: bool, flags: Flags) -> Plan:
    after = operation.before if undo else operation.after
    for package, version in (operation.before.versions | operation.after.versions).items():
        if (installed := workspace.install.version_of(package)) != version:
            raise Finding(
                f"Operation {operation.number} was on {package} {version}, and {installed} is installed now. "
                "A rollback does not cross an upgrade.",
                f"`patchkit upgrade {after.version}` goes back to that release, with your patches.",
            )
    # The operation's own writes come last: they tell of hand edits, which no record holds.
    targets = {path: change.new for path, change in after.files.items()}
    targets |= {path: change.old if undo else change.new for path, change in operation.writes.items()}
    # Whatever either state knows as published need not be looked up, so no network is needed.
    other = operation.after if undo else operation.before
    known = {path: Change(change.old, change.old) for path, change in (other.files | after.files).items()}
    known |= {path: change for path, change in operation.writes.items() if path not in known}
    before = workspace.record
    writes, edits = writes_towards(workspace, before._replace(sources=known | before.sources), targets)
    if head.after.version == after.version:
        edits = [path for path in edits if path not in head.writes or head.writes[path].new != writes[path].old]
    require_force(workspace, edits, flags)
    if lost := [
        path for path, change in writes.items() if change.new and not workspace.has(str(content_of(change.new)))
    ]:
        raise Finding(
            f"The store no longer keeps {lost[0]} as it was at operation {operation.number}.",
            f"`patchkit revert`, then `patchkit apply {' '.join(after.ids)}`, builds it again.",
        )
    return Plan(before, after, writes, edits)
