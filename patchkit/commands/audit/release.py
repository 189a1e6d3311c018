"""The install against its published release."""

from collections.abc import Sequence

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import Fingerprint, content_of, is_executable
from patchkit.base.tree import MAIN, SCOPE, join_path, published_name, split_path
from patchkit.commands.audit.model import Audit, Difference, change_between
from patchkit.engine.edits import classify, known_forms
from patchkit.engine.snapshot import Snapshot
from patchkit.omp.entry import is_source
from patchkit.omp.install.packages import Install
from patchkit.omp.installers import made_by_installer, mode_is_free
from patchkit.omp.scan import differences
from patchkit.store.records import Change

_STRAY = {
    "edited": "edited outside any patch",
    "added": "added outside any patch",
    "missing": "missing",
}


def select_packages(install: Install, names: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Return the installed packages among those named (by default all), and why the rest go unchecked."""
    known = [*install.packages, *install.absent_siblings]
    wanted = list(dict.fromkeys(name.removeprefix(f"{SCOPE}/") for name in names)) or known
    for name in wanted:
        if name not in known:
            raise PatchkitError(f"This OMP has no package {name}.", f"Its packages are: {', '.join(sorted(known))}.")
    absent = {name: "not installed" for name in wanted if name not in install.packages}
    return [name for name in wanted if name not in absent], absent


def audit_release(snapshot: Snapshot, names: Sequence[str] = ()) -> Audit:
    packages, unchecked = select_packages(snapshot.install, names)
    snapshot.published.prefetch(packages)
    # Only for the main package do the installed files serve as the baseline.
    unconfirmed = [package for package in packages if package != MAIN and not snapshot.published.confirmed(package)]
    unchecked |= dict.fromkeys(unconfirmed, "its published files cannot be had")
    return audit_packages(snapshot, [package for package in packages if package not in unchecked], unchecked)


def audit_packages(snapshot: Snapshot, names: list[str], unchecked: dict[str, str]) -> Audit:
    install, published, record = snapshot.install, snapshot.published, snapshot.record
    packages = [name for name in install.loaded if published_name(name) in names]
    found: dict[str, Fingerprint | None] = {}
    for package in packages:
        marks = differences(install, published, package)
        harmless = made_by_installer(marks, published)
        found |= {path: mark for path, mark in marks.items() if path not in harmless}
        snapshot.found.note(marks)
    entry = {install.entry, *record.entry} if install.bundled and MAIN in packages else set()
    entry |= snapshot.entry().keys() if entry and snapshot.runs_sources else set()

    owned = [_stray(snapshot, path, found[path]) for path in found.keys() - record.sources.keys() - entry]
    for path, change in record.sources.items():
        if split_path(path)[0] in packages and (change.old != change.new or path in found):
            owned.append(_patched(snapshot, path))
    stale = _why_stale(snapshot, owned) if entry and not snapshot.runs_sources else None
    owned += filter(None, (_entry_file(snapshot, path, stale) for path in entry))
    for name, loaded in install.loaded.items():
        if loaded.misfit and (name in packages or name in unchecked):
            reason = f"{published_name(name)} {loaded.version} is installed, and OMP asks for {loaded.wanted}"
            owned.append(Difference(join_path(name, "package.json"), "version", "wrong-version", [], reason))
    versions = {name: str(install.version_of(name)) for name in names}
    return Audit(versions, unchecked, sorted(owned), all(map(published.confirmed, names)))


def _change(expected: Fingerprint | None, found: Fingerprint | None) -> str:
    return change_between(content_of(expected), content_of(found))


def _found(snapshot: Snapshot, path: str, ours: Change) -> Fingerprint | None:
    mark = snapshot.found(path)
    return snapshot.found(path, ours) if mark not in ours and mode_is_free(snapshot.published, path, mark) else mark


def _stray(snapshot: Snapshot, path: str, mark: Fingerprint | None) -> Difference:
    if not mark and path not in snapshot.published:
        return Difference(path, "added", "stray", [], "added outside any patch, and not a regular file")
    change = _change(snapshot.published.fingerprint(path), mark)
    reason = _STRAY.get(change) or ("made executable" if is_executable(str(mark)) else "no longer executable")
    return Difference(path, change, "stray", [], reason)


def _patched(snapshot: Snapshot, path: str) -> Difference:
    ours = snapshot.record.sources[path]
    ids = [applied.patch.id for applied in snapshot.record.patches if path in applied.paths]
    names = ", ".join(ids)
    mark = _found(snapshot, path, ours)
    if mark == ours.new and not classify(snapshot, path):
        return Difference(path, _change(*ours), "patch", ids, f"patched by {names}")
    if mark == ours.new:
        return Difference(path, "edited", "edit-on-patch", ids, f"edited by hand before {names} was applied")
    how = "changed by hand on top of" if mark != ours.old else "as published again, which undoes part of"
    return Difference(path, _change(ours.new, mark), "edit-on-patch", ids, f"{how} {names}")


def _entry_is_ours(snapshot: Snapshot) -> bool:
    ours = snapshot.record.entry.get(snapshot.install.entry)
    return ours is not None and snapshot.found(snapshot.install.entry, ours) == ours.new


def _why_stale(snapshot: Snapshot, owned: list[Difference]) -> str | None:
    """Name a source file that is not as it was when the bundle on disk was built."""
    built = {path: change.old for path, change in snapshot.record.sources.items()}
    if snapshot.head and _entry_is_ours(snapshot):
        # Not the snapshot's record, which knows of patches applied by hand since, and has forgotten those wiped.
        built |= {path: change.new for path, change in snapshot.head.after.sources.items()}
    moved = [path for path, mark in built.items() if content_of(snapshot.found(path)) != content_of(mark)]
    # A file that was only added is imported by nothing.
    moved += [each.path for each in owned if each.owner == "stray" and each.change in ("edited", "missing")]
    return min(filter(is_source, moved), default=None)


def _entry_file(snapshot: Snapshot, path: str, stale: str | None) -> Difference | None:
    published, ours = snapshot.published.fingerprint(path), known_forms(snapshot, path)
    mark = _found(snapshot, path, ours)
    # Our entry needs the files that go with it.
    lacking = not mark and ours.new and _entry_is_ours(snapshot)
    if mark not in (published, ours.new) or lacking:
        change = _change(ours.new if snapshot.record.entry else published, mark)
        reason = {"missing": "omp needs it, and it is not there", "mode": "its executable bit was changed"}.get(
            change, "neither the published file nor the one that patchkit wrote"
        )
        return Difference(path, change, "foreign-bundle", [], reason)
    if stale and path == snapshot.install.entry:
        return Difference(path, "stale", "stale-bundle", [], f"does not match {stale}, so omp runs other code")
    if mark == published:
        return None
    reason = "rebuilt by patchkit" if snapshot.record.rebuilt else "written by patchkit, so that omp runs its sources"
    return Difference(path, _change(published, mark), "rebuild", snapshot.record.ids, reason)
