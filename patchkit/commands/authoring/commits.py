"""Imports a range of commits from a fork of OMP as one patch."""

from collections.abc import Callable
from pathlib import Path

from patchkit.base.errors import Conflict, PatchkitError, Unavailable
from patchkit.base.tree import Changes, split_path
from patchkit.commands.authoring.importing import Destination, Imported, import_changes
from patchkit.diffs.packed import is_packed
from patchkit.engine.snapshot import Snapshot
from patchkit.omp.releases.monorepo import Commit, Repository
from patchkit.omp.releases.published import release_tree
from patchkit.port.changes import port_changes


def import_commits(
    folder: Path, revisions: str, to: Destination, base: str | None, installed: Callable[[], Snapshot]
) -> Imported:
    """Without a `base`, it is the release at the range's start, or the installed one if that cannot be had."""
    repository = Repository(folder)
    start, end = _ends(repository, revisions)
    changes, left_out = _published_changes(start, end)
    outside = repository.run("diff-tree", "-r", "-z", "--name-only", start.id, end.id, "--", ":(top,exclude)packages/")
    version = base or start.version
    try:
        published = release_tree(version)
    except Unavailable:
        if base:
            raise
        snapshot = installed()
        published, version = snapshot.published, snapshot.install.version
    try:
        # The range may start between two releases.
        changes = port_changes(changes, start, published).changes
    except Conflict as conflict:
        hint = "Rebase the commits onto a release, or name a nearer one with --base."
        raise Conflict(f"{revisions} does not fit OMP {version}: {conflict.message}", hint) from None
    return import_changes(changes, [*left_out, *filter(None, outside.split("\0"))], to, published, version)


def _ends(repository: Repository, revisions: str) -> tuple[Commit, Commit]:
    """`A..B` is what B has and A lacks, so it starts where they parted."""
    first, dots, last = revisions.replace("...", "..").partition("..")
    if not dots:
        return repository.commit(f"{first}^"), repository.commit(first)
    end = repository.commit(last or "HEAD")
    if not (parting := repository.run("merge-base", repository.commit(first or "HEAD").id, end.id)):
        raise PatchkitError(f"The two ends of {revisions} have no history in common.")
    return repository.commit(parting), end


def _published_changes(start: Commit, end: Commit) -> tuple[Changes, list[str]]:
    changes: Changes = {}
    left_out = []
    for path in sorted({*start, *end}):
        if start.entry(path) == end.entry(path):
            continue
        package, inner = split_path(path)
        description = start.descriptions.get(package)
        if (
            not description
            or description.get("private")
            or not (inner == "package.json" or is_packed(path, description))
        ):
            left_out.append(path)
        elif any(file and b"\0" in file.data for file in (start.get(path), end.get(path))):
            raise PatchkitError(f"The commits change {path}, which is binary, and a diff cannot hold that.")
        else:
            changes[path] = end.get(path)
    return changes, left_out
