"""Carries out a plan: write, rebuild, check, record; or restore."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from patchkit import progress
from patchkit.errors import PatchkitError
from patchkit.hashing import content_of, fingerprint
from patchkit.plan import Flags, Plan, require_force, writes_towards
from patchkit.store.journal import Journal, settle
from patchkit.store.records import Change, Operation, Record
from patchkit.store.rescue import rescue
from patchkit.workspace import Workspace


class _Transaction:
    def __init__(self, workspace: Workspace, plan: Plan, flags: Flags) -> None:
        self.workspace = workspace
        self.plan = plan
        self.flags = flags
        self.number = workspace.head.number + 1 if workspace.head else 1
        self.journal = Journal(workspace.store, workspace.install, self.number)
        self.after = plan.after
        self.writes: dict[str, Change] = {}
        self.rescued: dict[str, str] = {}
        self.checks: list[str] = []
        self._sources: dict[str, str] = {}  # Content -> a path whose published file has it.

    def run(self) -> None:
        self._write(self.plan.writes, self.plan.edits)
        if self.plan.check:
            from patchkit.checks import check_sources

            self.checks += check_sources(self.workspace.install, self.after)
        if self.plan.rebuild:
            self._rebuild()
        if self.plan.check:
            from patchkit.checks import check_running

            self.checks += check_running(self.workspace.install, self.after)
            self.after = self.after._replace(checks=self.checks)

    def _rebuild(self) -> None:
        from patchkit.runtime.bundle import build_bundle

        workspace = self.workspace
        progress.step("Rebuilding the bundle")
        bundle = {}
        for path, file in build_bundle(workspace.install, workspace.published).items():
            bundle[path] = Change(workspace.published.fingerprint(path), fingerprint(file))
            workspace.catalog.offer(file.data)
        self.after = self.after._replace(bundle=bundle)
        entry = workspace.install.entry
        targets = {entry: workspace.published.fingerprint(entry)} | {p: change.new for p, change in bundle.items()}
        writes, edits = writes_towards(workspace, self.plan.before._replace(sources={}), targets)
        require_force(workspace, edits, self.flags)
        self._write(writes, edits)

    def _read(self, content: str) -> bytes:
        if content in self._sources and not self.workspace.has(content):
            return self.workspace.published[self._sources[content]].data
        return self.workspace.catalog.read(content)

    def _write(self, writes: dict[str, Change], edits: list[str]) -> None:
        store = self.workspace.store
        # Any content that we hold nowhere else is a published file.
        self._sources |= {str(content_of(change.old)): path for path, change in self.after.files.items()}
        self._sources |= {str(content_of(change.new)): path for path, change in writes.items()}
        for path in edits:
            if path in writes and writes[path].old:
                self.rescued[path] = str(rescue(store.state, path, self._on_disk(path), store.scratch))
        replaced = {str(content_of(change.old)): path for path, change in writes.items() if change.old}
        store.keep((content, self._on_disk(path)) for content, path in replaced.items() if not store.has(content))
        self.journal.write(writes, self._read)
        self.writes |= writes

    def _on_disk(self, path: str) -> bytes:
        return Path(str(self.workspace.install.locate(path))).read_bytes()

    def commit(self, command: str) -> Operation:
        workspace, store = self.workspace, self.workspace.store
        needed = {*_contents(self.plan.before), *_contents(self.after)}
        needed |= {str(content_of(change.new)) for change in self.writes.values() if change.new}
        self._sources |= {str(content_of(change.old)): path for path, change in self.plan.before.files.items()}
        store.keep((content, self._read(content)) for content in needed if not store.has(content))
        operation = Operation(
            number=self.number,
            time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            command=command,
            root=str(workspace.install.root),
            on_path=workspace.on_path or bool(workspace.head and workspace.head.on_path),
            before=self.plan.before,
            after=self.after,
            writes=self.writes,
            checks=self.checks,
            rescued=self.rescued,
        )
        store.commit(operation)
        return operation


def _contents(record: Record) -> Iterator[str]:
    """All that going back to a record needs, so that a rollback needs no patch file and no network."""
    yield from (str(content_of(mark)) for change in record.files.values() for mark in change if mark)
    for patch in (*(applied.patch for applied in record.patches), *record.waiting):
        if patch.recipe:
            yield from filter(None, (patch.recipe.diff, *patch.recipe.files.values()))


@contextmanager
def _settled(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" {error.filename}" if error.filename else ""
        raise PatchkitError(
            f"Cannot write{where}: {error.strerror}.", "Make room or mend the permissions, and run this again."
        ) from None
    finally:
        workspace.forget()
        settle(workspace.store)


def carry_out(workspace: Workspace, plan: Plan, flags: Flags, command: str) -> Operation:
    """Hold the lock. On any failure the install is as it was."""
    previous = workspace.head
    with _settled(workspace):
        transaction = _Transaction(workspace, plan, flags)
        transaction.run()
        operation = transaction.commit(command)
    if plan.rebuild or not previous or previous.after.version != operation.after.version:
        from patchkit.store.retention import prune

        prune(workspace.store)
    return operation


def rehearse(workspace: Workspace, plan: Plan, flags: Flags) -> None:
    """Carry out a plan only to see whether it passes its checks."""
    with _settled(workspace):
        _Transaction(workspace, plan, flags).run()
