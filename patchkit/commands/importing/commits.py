"""A range of commits from a fork of OMP, as one patch to import."""

import shlex
from collections.abc import Callable
from pathlib import Path

from patchkit.base.errors import PatchkitError, capped
from patchkit.base.tree import Changes, split_path
from patchkit.commands.importing.sources import Incoming, suggested_id
from patchkit.diffs.packed import is_packed
from patchkit.diffs.parse import PatchFile
from patchkit.diffs.write import write_diff
from patchkit.omp.releases.monorepo import Commit, Repository


def read_commits(folder: Path, revisions: str, is_excluded: Callable[[str], bool]) -> Incoming:
    """The release at the range's start is the first to be tried as its base."""
    repository = Repository(folder)
    start, end = _ends(repository, revisions)
    changes, unpublished = _published_changes(start, end, is_excluded)
    outside = repository.run("diff-tree", "-r", "-z", "--name-only", start.id, end.id, "--", ":(top,exclude)packages/")
    unpublished += filter(None, outside.split("\0"))
    if not changes:
        raise PatchkitError("\n  ".join([f"{revisions} changes no file that OMP publishes.", *capped(unpublished)]))
    subjects = repository.run("rev-list", "--oneline", f"{start.id}..{end.id}").splitlines()
    subject = subjects[0].partition(" ")[2] if len(subjects) == 1 else ""
    file = PatchFile(write_diff(start, changes))
    return Incoming(
        revisions, file, suggested_id("", subject), subject, start.version, origin=start, unpublished=unpublished
    )


def _ends(repository: Repository, revisions: str) -> tuple[Commit, Commit]:
    """`A..B` is what B has and A lacks, so it starts where they parted."""
    first, dots, last = revisions.replace("...", "..").partition("..")
    if not dots:
        return repository.commit(f"{first}^"), repository.commit(first)
    end = repository.commit(last or "HEAD")
    if not (parting := repository.run("merge-base", repository.commit(first or "HEAD").id, end.id)):
        raise PatchkitError(f"The two ends of {revisions} have no history in common.")
    return repository.commit(parting), end


def _published_changes(start: Commit, end: Commit, is_excluded: Callable[[str], bool]) -> tuple[Changes, list[str]]:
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
        elif not is_excluded(path) and any(file and b"\0" in file.data for file in (start.get(path), end.get(path))):
            raise PatchkitError(
                f"The commits change {path}, which is binary, and a diff cannot hold that.",
                f"Leave it out with --exclude {shlex.quote(path)}.",
            )
        else:
            changes[path] = end.get(path)
    return changes, left_out
