"""Carries out a plan: write, rebuild, check, record; or restore."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from patchkit.base import progress
from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import content_of, digest, fingerprint
from patchkit.engine.observe import carried_edits
from patchkit.engine.plan import Flags, Plan, require_force, writes_towards
from patchkit.engine.workspace import Workspace
from patchkit.store.journal import Journal
from patchkit.store.records import Change, Operation
from patchkit.store.rescue import rescue
from patchkit.store.steps import changed_meanwhile

_PRUNED_EVERY = 100
_MANY_FILES = 200


class _Transaction:
    def __init__(self, workspace: Workspace, plan: Plan, flags: Flags) -> None:
        self.workspace = workspace
        self.plan = plan
        self.flags = flags
        self.number = workspace.head.number + 1 if workspace.head else 1
        self.journal = Journal(workspace.store, workspace.install.root, self.number)
        self.after = plan.after
        self.writes: dict[str, Change] = {}
        self.rescued: dict[str, str] = {}
        self.checks: list[str] = []

    def run(self) -> None:
        self._write(self.plan.writes, self.plan.edits)
        if self.plan.check:
            from patchkit.engine.checks import check_sources

            self.checks += check_sources(self.workspace.install, self.after)
        if self.plan.rebuild:
            self._rebuild()
        if self.plan.check:
            from patchkit.engine.checks import check_running

            self.checks += check_running(self.workspace.install, self.after)
            self.after = self.after._replace(checks=self.checks)

    def _rebuild(self) -> None:
        from patchkit.omp.entry import entry_files

        workspace, before = self.workspace, self.plan.before
        bundle = {}
        for path, file in entry_files(workspace.install, workspace.published).items():
            bundle[path] = Change(workspace.published.fingerprint(path), fingerprint(file))
            workspace.catalog.offer(file.data)
        self.after = self.after._replace(bundle=bundle)
        entry = workspace.install.entry
        targets = {entry: workspace.published.fingerprint(entry)} | {p: change.new for p, change in bundle.items()}
        workspace.forget()
        writes, edits = writes_towards(workspace, before._replace(sources={}), targets)
        require_force(workspace, edits, self.flags)
        # A bundle that was edited before we came, and taken for published, is only in the store by now.
        for path in carried_edits(workspace, before) & before.bundle.keys():
            if content := content_of(before.bundle[path].old):
                self._rescue(path, workspace.store.read(content))
        self._write(writes, edits)

    def _write(self, writes: dict[str, Change], edits: list[str]) -> None:
        workspace, store = self.workspace, self.workspace.store
        if len(writes) > _MANY_FILES:
            progress.step(f"Writing {len(writes)} files")
        for path in edits:
            if path in writes and writes[path].old:
                self._rescue(path, self._on_disk(path, writes[path]))
        replaced = {str(content_of(change.old)): path for path, change in writes.items() if change.old}
        store.keep((key, self._on_disk(path, writes[path])) for key, path in replaced.items() if not store.has(key))
        homes = {content_of(change.new): path for path, change in writes.items()}
        self.journal.write(workspace.install, writes, lambda content: workspace.read(content, homes[content]))
        for path, change in writes.items():
            self.writes[path] = change._replace(old=self.writes.get(path, change).old)

    def _rescue(self, path: str, data: bytes) -> None:
        store = self.workspace.store
        self.rescued[path] = str(rescue(store.state, path, data, store.scratch))

    def _on_disk(self, path: str, change: Change) -> bytes:
        location = str(self.workspace.install.locate(path))
        with suppress(FileNotFoundError):
            if digest(data := Path(location).read_bytes()) == content_of(change.old):
                return data
        raise changed_meanwhile(location)

    def _unkept(self) -> Iterator[tuple[str, bytes]]:
        """Yield what the store lacks for a rollback that needs no patch file and no network."""
        workspace = self.workspace
        written = {str(content_of(change.new)): path for path, change in self.writes.items() if change.new}
        for content, path in (self.plan.before.contents() | self.after.contents() | written).items():
            # What the store has lost, and nothing else holds, must not stand in the way of a revert.
            if not workspace.store.has(content) and workspace.can_read(content, path):
                yield content, workspace.read(content, path)

    def commit(self, command: str) -> Operation:
        workspace = self.workspace
        workspace.store.keep(self._unkept())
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
        workspace.store.commit(operation)
        return operation


def carry_out(workspace: Workspace, plan: Plan, flags: Flags, command: str) -> Operation:
    """Hold the lock. On any failure before the commit, the install is as it was."""
    previous = workspace.head
    transaction = _Transaction(workspace, plan, flags)
    done = f"Operation {transaction.number} was carried out in full."
    with workspace.accounting():
        try:
            transaction.run()
            operation = transaction.commit(command)
            workspace.verdict = done
            transaction.journal.finish()
        except BaseException:
            if transaction.journal.committed:
                workspace.verdict = done
            workspace.settle()
            raise
        workspace.forget()
        upgraded = not previous or previous.after.version != operation.after.version
        if plan.rebuild or upgraded or operation.rescued or not operation.number % _PRUNED_EVERY:
            _prune(workspace)
    return operation


def _prune(workspace: Workspace) -> None:
    from patchkit.store.retention import prune

    try:
        prune(workspace.store)
    except (OSError, PatchkitError) as error:
        progress.step(f"Keeping the store's old data for now ({error})")


def rehearse(workspace: Workspace, plan: Plan, flags: Flags) -> None:
    """Carry out a plan only to see whether it passes its checks."""
    with workspace.accounting():
        try:
            _Transaction(workspace, plan, flags).run()
        finally:
            workspace.settle()
