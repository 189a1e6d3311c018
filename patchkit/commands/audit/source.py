"""The install against a git commit. What only publishing makes is still held against the published release."""

import json
from collections.abc import Collection, Iterator, Sequence

from patchkit.base.tree import join_path, split_path
from patchkit.commands.audit.model import Audit, Difference, change_between
from patchkit.commands.audit.release import audit_packages, select_packages
from patchkit.diffs.packed import is_packed, matches
from patchkit.engine.snapshot import Snapshot
from patchkit.omp.install.disk import DiskTree
from patchkit.omp.releases.monorepo import Commit

# Publishing rewrites these, whatever the commit holds.
_REWRITTEN = ("package.json", "dist/*", "*.generated.*", "*.node")
# Publishing adds these where the commit has none.
_SUPPLIED = ("LICENSE", "THIRD-PARTY-NOTICES.txt", "*.npmignore")
_REASONS = {
    "edited": "differs from the source",
    "added": "not in the source",
    "missing": "only in the source",
}


def audit_source(snapshot: Snapshot, commit: Commit, names: Sequence[str] = ()) -> Audit:
    packages, unchecked = select_packages(snapshot.install, names)
    unchecked |= {package: "not in the source" for package in packages if package not in commit.descriptions}
    audit = audit_packages(snapshot, [package for package in packages if package not in unchecked], unchecked)
    owned = {difference.path: difference for difference in audit.differences}
    disk = DiskTree.of_install(snapshot.install)
    for path in list(_compared_paths(snapshot, commit, audit.checked, owned)):
        known = owned.get(path)
        # Without a known difference the file is as published, even if the installer has renamed it.
        file = disk.get(path) if known else disk.get(path) or snapshot.published.get(path)
        entry = commit.entry(path)
        expected, found = entry.id if entry else None, commit.id_of(file)
        if expected == found:
            if known and known.change != "mode":
                del owned[path]
        # An owner explains the way from the published file, which is the whole way only if the source has that.
        elif not known or commit.id_of(snapshot.published.get(path)) != expected:
            change = change_between(expected, found)
            reason = _REASONS[change] + (f"; also {known.reason}" if known else "")
            owned[path] = Difference(path, change, "source", known.patches if known else [], reason)
    return audit._replace(differences=sorted(owned.values()))


def _compared_paths(
    snapshot: Snapshot, commit: Commit, packages: Collection[str], differing: Collection[str]
) -> Iterator[str]:
    published = snapshot.published
    installed = {join_path(package, inner) for package in packages for inner in published.pack(package) or ()}
    installed.update(differing)
    # The published `files`, since publishing narrows that list for some packages.
    descriptions = {package: json.loads(published[join_path(package, "package.json")].data) for package in packages}
    for path in installed.union(commit):
        package = split_path(path)[0]
        made_by_publishing = matches(path, _REWRITTEN) or (path not in commit and matches(path, _SUPPLIED))
        if (
            package in packages
            and not made_by_publishing
            and (path in installed or is_packed(path, descriptions[package]))
        ):
            yield path
