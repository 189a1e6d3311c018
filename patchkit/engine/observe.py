"""Which patches stand in the install now, judged by content: the recorded ones, and any applied by hand."""

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import content_of, fingerprint
from patchkit.engine.choice import known_patches, switched_on
from patchkit.engine.workspace import Workspace
from patchkit.manifest.model import Patch
from patchkit.store.records import Applied, Change, Record


def observe(workspace: Workspace, also: tuple[str, ...] = ()) -> Record:
    """Return the record as things stand. Of the patches that are off, only those in `also` are looked for."""
    record = workspace.record
    known = known_patches(workspace.listed(), record)
    sought = (switched_on(record.choice._replace(off=[]), known) | set(also)) - set(record.ids)
    candidates = [patch for patch in known if patch.id in sought and patch.recipe]
    suspects = [patch for patch in candidates if _touches_edited_file(workspace, patch)]
    if not suspects:
        return record
    from patchkit.diffs.place import is_present
    from patchkit.omp.install.disk import DiskTree

    disk = DiskTree.of_install(workspace.install)
    # A patch that had to be ported does not stand there word for word, so all the suspects are tried too.
    verbatim = [
        patch for patch in suspects if (diff := workspace.supplies.diff(patch, disk)) and is_present(diff, disk)
    ]
    return _confirmed(workspace, known, suspects) or _confirmed(workspace, known, verbatim) or record


def _touches_edited_file(workspace: Workspace, patch: Patch) -> bool:
    assert patch.recipe
    try:
        diff = workspace.supplies.diff(patch, workspace.published)
    except PatchkitError:
        return False  # Reported by whatever tries to place it.
    for path in (*patch.recipe.files, *(diff.paths if diff else ())):
        published = workspace.published.fingerprint(path)
        ours = workspace.record.sources.get(path, Change(published, published))
        if workspace.found(path, ours) not in ours:
            return True
    return False


def _confirmed(workspace: Workspace, known: list[Patch], suspects: list[Patch]) -> Record | None:
    """Add to the record the suspects whose files are, byte for byte, what applying them would give."""
    from patchkit.omp.entry import is_source

    record = workspace.record
    recorded = {applied.patch.id: applied for applied in record.patches}
    while suspects:
        trial = {patch.id: patch for patch in suspects} | {name: applied.patch for name, applied in recorded.items()}
        stack = workspace.new_stack()
        stack.add_fitting([trial[patch.id] for patch in known if patch.id in trial])
        results = {
            path: Change(workspace.published.fingerprint(path), fingerprint(file))
            for path, file in stack.tree.changes.items()
        }
        matching = {path for path, change in results.items() if workspace.found(path, change) == change.new}
        standing = [p for p in suspects if p.id in stack.placed and matching >= stack.placed[p.id].changes.keys()]
        if len(standing) == len(suspects):
            break
        suspects = standing
    if not suspects:
        return None
    sources = dict(record.sources)
    for patch in suspects:
        _, changes, notes = stack.placed[patch.id]
        live = not (workspace.install.bundled and any(map(is_source, changes)))
        recorded[patch.id] = Applied(patch, sorted(changes), notes, live)
        sources |= {path: results[path] for path in changes}
        for file in filter(None, map(stack.tree.get, changes)):
            workspace.catalog.offer(file.data)
    return record._replace(
        versions=workspace.versions_of(sources),
        patches=[recorded[patch.id] for patch in known if patch.id in recorded],
        waiting=[patch for patch in record.waiting if patch.id not in recorded],
        sources=sources,
        checks=[],
    )


def edited_by_hand(workspace: Workspace, record: Record) -> set[str]:
    """The recorded paths that hold neither the published file nor ours."""
    edited = {path for path, change in record.files.items() if workspace.found(path, change) not in change}
    return edited | carried_edits(workspace, record)


def carried_edits(workspace: Workspace, record: Record) -> set[str]:
    """Paths that were taken for published while offline, and turn out to have been edited before we came."""
    if not record.unconfirmed:
        return set()
    return {
        path
        for path, change in record.files.items()
        if content_of(workspace.published.fingerprint(path)) != content_of(change.old)
    }
