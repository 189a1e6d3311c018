"""A plan: the record that should hold, and the writes that lead there. Planning changes nothing."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from patchkit.base.errors import Finding
from patchkit.base.hashing import Fingerprint, content_of, fingerprint
from patchkit.base.tree import File, split_path
from patchkit.engine.observe import carried_edits
from patchkit.engine.obstacles import require_clear, require_same_packages
from patchkit.engine.workspace import Workspace
from patchkit.manifest.model import Patch
from patchkit.store.records import Applied, Change, Choice, Record


class Flags(NamedTuple):
    dry_run: bool = False
    verify: bool = True
    keep_going: bool = False
    force: bool = False
    fresh: bool = False  # The install was made a moment ago, so it need not be searched for stray edits.


class Plan(NamedTuple):
    before: Record
    after: Record  # Without its bundle, if that is still to be built.
    writes: dict[str, Change]
    edits: list[str]  # Hand edits that the writes replace, to be saved first.
    rebuild: bool = False
    check: bool = False
    conflicts: Mapping[str, str] = {}


def plan_patches(
    workspace: Workspace, before: Record, patches: Sequence[Patch], choice: Choice, flags: Flags, selective: bool
) -> Plan:
    """Plan for the published release plus `patches`. A `selective` command leaves other patches' hand edits alone."""
    from patchkit.omp.entry import is_source

    install = workspace.install
    stack = workspace.new_stack()
    conflicts = stack.add_fitting(patches)
    sources = {path: _change_to(workspace, path, file) for path, file in sorted(stack.tree.changes.items())}
    require_same_packages(stack)
    in_bundle = {path for path in sources if install.bundled and is_source(path)}
    after = Record(
        versions=workspace.versions_of(sources),
        choice=choice,
        patches=[
            Applied(patch, sorted(changes), notes, live=in_bundle.isdisjoint(changes) or not install.bare)
            for patch, changes, notes in stack.placed.values()
            if not patch.upstream
        ],
        waiting=[],
        sources=sources,
        bundle={},
        unconfirmed=not all(workspace.published.confirmed(split_path(path)[0]) for path in sources),
        checks=[],
    )
    rebuild = bool(in_bundle) and not install.bare
    if twin := _recorded_twin(workspace, after):
        after, rebuild = after._replace(bundle=twin.bundle, checks=twin.checks), False
    if conflicts and not flags.keep_going:
        return Plan(before, after, {}, [], conflicts=conflicts)

    targets = {path: change.new for path, change in after.files.items()}
    untouched: set[str] = set()
    if rebuild:
        strays = [] if flags.fresh else _strays(workspace)
        targets |= {path: workspace.published.fingerprint(path) for path in strays if path not in targets}
        # The bundle is replaced once it is built, but an edit in it must stop us now.
        targets[install.entry] = workspace.published.fingerprint(install.entry)
        untouched = {*before.bundle, install.entry}
    elif selective:
        untouched = bystanders(workspace, before, after, flags)
    writes, edits = writes_towards(workspace, before, targets, carried_edits(workspace, before))
    edits = [path for path in edits if rebuild or path not in untouched]
    require_force(workspace, edits, flags)
    writes = {path: change for path, change in writes.items() if path not in untouched}
    new_code = bool(sources) and bool(writes or rebuild)
    return Plan(before, after, writes, edits, rebuild, flags.verify and new_code and not after.checks, conflicts)


def bystanders(workspace: Workspace, before: Record, after: Record, flags: Flags) -> set[str]:
    """The hand-edited files that a change has no business with, and so leaves alone unless it is forced."""
    if flags.force:
        return set()
    staying = before.files.items() & after.files.items()
    return {path for path, change in staying if workspace.found(path, change) not in change}


def _change_to(workspace: Workspace, path: str, file: File | None) -> Change:
    mark = fingerprint(file)
    if file:
        workspace.catalog.offer(file.data)
    return Change(workspace.published.fingerprint(path), mark)


def _recorded_twin(workspace: Workspace, after: Record) -> Record | None:
    """The last state or the one before it, if it had the same patched sources: its bundle and checks still hold."""

    def essence(record: Record) -> object:
        proofs = [(each.patch.verify, each.patch.check, each.live) for each in record.patches]
        return record.versions, record.sources, proofs

    head = workspace.head
    for record in (head.after, head.before) if head else ():
        kept = all(
            not change.new or workspace.store.has(str(content_of(change.new))) for change in record.bundle.values()
        )
        if kept and essence(record) == essence(after):
            return record
    return None


def _strays(workspace: Workspace) -> list[str]:
    """The files, edited, added or removed, that would change what a rebuild reads."""
    from patchkit.omp.entry import is_source
    from patchkit.omp.scan import differences

    published = workspace.published

    def matters(path: str) -> bool:
        # An added file is read only if it takes the place of a module: x.tsx that of x.ts, x.ts that of x/index.ts.
        stem, ending = os.path.splitext(path)
        shadowed = [f"{stem}.ts", f"{stem}/index.ts"] if ending in (".ts", ".tsx", ".jsx") else []
        return is_source(path) and any(name in published for name in (path, *shadowed))

    found = [differences(workspace.install, published, package, matters) for package in workspace.install.packages]
    return [p for each in found for p, mark in each.items() if content_of(mark) != content_of(published.fingerprint(p))]


def writes_towards(
    workspace: Workspace, before: Record, targets: Mapping[str, Fingerprint | None], suspect: Collection[str] = ()
) -> tuple[dict[str, Change], list[str]]:
    """Return the writes that bring about `targets` and undo the rest of `before`, and which of them replace edits."""
    writes, edits, staying = {}, [], []
    recorded = before.files
    for path in sorted({*recorded, *targets}):
        if path in recorded:
            known = recorded[path]
        else:
            known = Change(published := workspace.published.fingerprint(path), published)
        if target := targets.get(path, known.old):
            staying.append(path)
        if (found := workspace.found(path, (*known, target))) != target:
            writes[path] = Change(found, target)
            if content_of(found) not in map(content_of, known) or (path in suspect and path in targets):
                edits.append(path)
    require_clear(workspace, writes, staying)
    return writes, edits


def require_force(workspace: Workspace, edits: Sequence[str], flags: Flags) -> None:
    if edits and not flags.force:
        listing = "".join(f"\n  {path}" for path in edits[:20]) + (
            f"\n  and {len(edits) - 20} more" * (len(edits) > 20)
        )
        capture = "`patchkit capture ID` keeps them as a patch; " if edits != [workspace.install.entry] else ""
        raise Finding(
            f"Nothing was changed: this would overwrite, or build in, edits that patchkit did not make:{listing}",
            f"{capture}--force saves a copy of each and goes on.",
        )
