"""Carries out a plan: journal, write, check, record. On any failure before the record, the install is restored."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.base import progress
from patchkit.base.errors import PatchkitError, UncapturedEdits
from patchkit.base.hashing import content_of, digest
from patchkit.base.rescue import rescue
from patchkit.engine.checks import Suites, failure_key
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.on_disk import OnDisk
from patchkit.engine.plan import Plan, is_idle
from patchkit.engine.snapshot import Snapshot
from patchkit.store.journal import Journal
from patchkit.store.records import Change, Operation
from patchkit.store.retention import prune
from patchkit.store.steps import changed_meanwhile

_PRUNED_EVERY = 100
_MANY_FILES = 200


class Executed(NamedTuple):
    operation: Operation | None  # None if there was nothing to record.
    notes: Sequence[str] = ()  # What the checks had to say.


def execute_plan(managed: ManagedInstall, snapshot: Snapshot, plan: Plan, command: str, suites: Suites) -> Executed:
    """Hold the lock."""
    store, head, journal = managed.store, snapshot.head, _journal(snapshot)
    done = f"Operation {journal.operation} was carried out in full."
    try:
        rescued = _rescue(snapshot, plan)
        _write(snapshot, plan, journal)
        passed, notes = _check(snapshot, plan, suites)
        after = plan.after._replace(passed=sorted({*plan.after.passed, *filter(None, passed.values())}))
        if is_idle(snapshot, plan._replace(after=after, checks=[])):
            return Executed(None, notes)
        store.keep((content, data) for content, data in plan.contents.items() if not store.has(content))
        _require_as_planned(snapshot, plan)
        operation = Operation(
            number=journal.operation,
            time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            command=command,
            root=str(snapshot.install.root),
            on_path=managed.on_path or bool(head and head.on_path),
            before=plan.before,
            after=after,
            writes=plan.writes,
            checks=list(passed),
            rescued=rescued,
        )
        store.commit(operation)
        managed.standing = done
        journal.finish()
    except BaseException:
        if journal.committed:
            managed.standing = done
        managed.recover_journal()
        raise
    _tidy_store(snapshot, operation, {check.kind for check in plan.checks if check.key not in after.passed})
    return Executed(operation, notes)


@contextmanager
def temporarily(managed: ManagedInstall, snapshot: Snapshot, plan: Plan) -> Iterator[None]:
    """Hold the lock. Make a plan's writes for the length of a block, and then put back what stood there."""
    copies = _rescue(snapshot, plan)
    try:
        _write(snapshot, plan, _journal(snapshot))
        yield
    finally:
        managed.recover_journal()
    # A file that somebody has saved meanwhile is never written over, and so has not been put back.
    now = OnDisk(snapshot.install)
    if edited := [path for path, change in plan.writes.items() if content_of(now(path)) != content_of(change.old)]:
        managed.standing = "The other files are as they were."
        raise UncapturedEdits(
            "These files were edited while a trial stood in their place, and are left as they were saved:",
            [f"{path} (your earlier edit is in {copies[path]})" if path in copies else path for path in edited],
            "`patchkit show` prints how they differ from what they should hold.",
        )


def _journal(snapshot: Snapshot) -> Journal:
    return Journal(snapshot.store, snapshot.install.root, snapshot.head.number + 1 if snapshot.head else 1)


def _rescue(snapshot: Snapshot, plan: Plan) -> dict[str, str]:
    rescued = {}
    for path, edit in plan.edits.items():
        if edit.predates_us and (first := plan.before.entry.get(path)):
            data = snapshot.store.read(str(content_of(first.old)))  # Our entry has taken its place.
        elif edit.found:
            data = _on_disk(snapshot, path, Change(edit.found, None))
        else:
            continue
        rescued[path] = str(rescue(path, data, snapshot.store.scratch))
    return rescued


def _write(snapshot: Snapshot, plan: Plan, journal: Journal) -> None:
    store, writes = snapshot.store, plan.writes
    if len(writes) > _MANY_FILES:
        progress.step(f"Writing {len(writes)} files")
    replaced = {str(content_of(change.old)): path for path, change in writes.items() if change.old}
    store.keep((key, _on_disk(snapshot, path, writes[path])) for key, path in replaced.items() if not store.has(key))
    journal.write(snapshot.install, writes, plan.contents.__getitem__)


def _on_disk(snapshot: Snapshot, path: str, change: Change) -> bytes:
    location = str(snapshot.install.locate(path))
    with suppress(FileNotFoundError):
        if digest(data := Path(location).read_bytes()) == content_of(change.old):
            return data
    raise changed_meanwhile(location)


def _check(snapshot: Snapshot, plan: Plan, suites: Suites) -> tuple[dict[str, str], list[str]]:
    """Return each check that passed, by its name, with the key to keep that under, if any; and the notes of all."""
    if not plan.checks:
        return {}, []
    from patchkit.engine.runner import run_checks

    verdicts = run_checks(snapshot, plan.after, plan.checks, suites)
    passed = {verdict.check.name: verdict.check.key for verdict in verdicts if verdict.passed}
    notes = [note for verdict in verdicts for note in verdict.notes]
    if plan.spared:
        # An edit may be all that makes them pass, and `--force` could take it away.
        caveat = f"The checks ran with your edit of {min(plan.spared)}, so the patches still count as unchecked."
        return dict.fromkeys(passed, ""), [*notes, caveat]
    return passed, notes


def _require_as_planned(snapshot: Snapshot, plan: Plan) -> None:
    """An editor, or a check, may have changed a file since it was written. Then what was checked is not known."""
    now = OnDisk(snapshot.install)
    for path in {*plan.after.files, *plan.writes}:
        expected = plan.writes[path].new if path in plan.writes else snapshot.found(path)
        if content_of(now(path)) != content_of(expected):
            raise changed_meanwhile(str(snapshot.install.locate(path)))


def _tidy_store(snapshot: Snapshot, operation: Operation, unproved: set[str]) -> None:
    """A failure in one of the `unproved` kinds of check is not forgotten."""
    store, after = snapshot.store, operation.after
    upgraded = not snapshot.head or snapshot.head.after.version != after.version
    try:
        if operation.checks:
            checked = {failure_key(applied.patch, after.version) for applied in after.patches}
            failures = store.failures().items()
            store.save_failures({key: each for key, each in failures if key not in checked or each.kind in unproved})
        if upgraded or operation.rescued or not operation.number % _PRUNED_EVERY:
            prune(store)
    except (OSError, PatchkitError) as error:
        progress.step(f"Keeping the store's old data for now ({error})")
