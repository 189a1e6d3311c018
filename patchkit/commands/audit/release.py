"""The install against its published release."""

from collections.abc import Sequence

from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.hashing import Fingerprint, content_of, is_executable
from patchkit.base.tree import MAIN, SCOPE, split_path
from patchkit.commands.audit.installers import made_by_installer, mode_is_free
from patchkit.commands.audit.model import Audit, Difference, change_between
from patchkit.engine.observe import carried_edits, observe
from patchkit.engine.workspace import Workspace
from patchkit.omp.entry import is_source
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import registry_pack
from patchkit.omp.scan import differences
from patchkit.store.records import Change, Record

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


def audit_release(workspace: Workspace, names: Sequence[str] = ()) -> Audit:
    packages, unchecked = select_packages(workspace.install, names)
    # Only for the main package do the files as first found stand in.
    for package in packages:
        try:
            if package != MAIN:
                registry_pack(package, str(workspace.install.version_of(package)))
        except Unavailable:
            unchecked[package] = "its published files cannot be had"
    checked = [package for package in packages if package not in unchecked]
    return workspace.steadily(lambda: audit_packages(workspace, checked, unchecked))


def audit_packages(workspace: Workspace, packages: list[str], unchecked: dict[str, str]) -> Audit:
    install, published = workspace.install, workspace.published
    found: dict[str, Fingerprint | None] = {}
    for package in packages:
        marks = differences(install, published, package)
        harmless = made_by_installer(marks, published)
        found |= {path: mark for path, mark in marks.items() if path not in harmless}
    record = workspace.record
    if any(path not in record.files or mark not in record.files[path] for path, mark in found.items()):
        record = observe(workspace, tuple(patch.id for patch in workspace.listed()))
    bundle = {install.entry, *record.bundle} if install.bundled and MAIN in packages else set()
    carried = carried_edits(workspace, record)

    owned = [_stray(workspace, path, found[path]) for path in found.keys() - record.sources.keys() - bundle]
    for path, change in record.sources.items():
        if split_path(path)[0] in packages and (change.old != change.new or path in found):
            owned.append(_patched(workspace, record, path, path in carried))
    stale = _why_stale(workspace, record, owned) if bundle else None
    owned += filter(None, (_bundled(workspace, record, path, stale) for path in bundle))
    versions = {package: str(install.version_of(package)) for package in packages}
    return Audit(versions, unchecked, sorted(owned), all(map(published.confirmed, packages)))


def _change(expected: Fingerprint | None, found: Fingerprint | None) -> str:
    return change_between(content_of(expected), content_of(found))


def _found(workspace: Workspace, path: str, ours: Change) -> Fingerprint | None:
    mark = workspace.found(path)
    return workspace.found(path, ours) if mark not in ours and mode_is_free(workspace.published, path, mark) else mark


def _stray(workspace: Workspace, path: str, mark: Fingerprint | None) -> Difference:
    if not mark and path not in workspace.published:
        return Difference(path, "added", "stray", [], "added outside any patch, and not a regular file")
    change = _change(workspace.published.fingerprint(path), mark)
    reason = _STRAY.get(change) or ("made executable" if is_executable(str(mark)) else "no longer executable")
    return Difference(path, change, "stray", [], reason)


def _patched(workspace: Workspace, record: Record, path: str, carried: bool) -> Difference:
    ours = record.sources[path]
    ids = [applied.patch.id for applied in record.patches if path in applied.paths]
    names = ", ".join(ids)
    mark = _found(workspace, path, ours)
    if mark == ours.new and not carried:
        return Difference(path, _change(*ours), "patch", ids, f"patched by {names}")
    if mark == ours.new:
        return Difference(path, "edited", "edit-on-patch", ids, f"edited by hand before {names} was applied")
    how = "changed by hand on top of" if mark != ours.old else "as published again, which undoes part of"
    return Difference(path, _change(ours.new, mark), "edit-on-patch", ids, f"{how} {names}")


def _runs_our_bundle(workspace: Workspace, record: Record) -> bool:
    ours = record.bundle.get(workspace.install.entry)
    return ours is not None and workspace.found(workspace.install.entry, ours) == ours.new


def _why_stale(workspace: Workspace, record: Record, owned: list[Difference]) -> str | None:
    """Name a source file that is not as it was when the bundle on disk was built."""
    built = {path: change.old for path, change in record.sources.items()}
    if workspace.head and _runs_our_bundle(workspace, record):
        # Not `record`, which knows of patches applied by hand since, and has forgotten those wiped.
        built |= {path: change.new for path, change in workspace.head.after.sources.items()}
    moved = [path for path, mark in built.items() if content_of(workspace.found(path)) != content_of(mark)]
    # A file that was only added is imported by nothing.
    moved += [each.path for each in owned if each.owner == "stray" and each.change in ("edited", "missing")]
    return min(filter(is_source, moved), default=None)


def _bundled(workspace: Workspace, record: Record, path: str, stale: str | None) -> Difference | None:
    published = workspace.published.fingerprint(path)
    ours = record.bundle.get(path, Change(published, published))
    mark = _found(workspace, path, ours)
    # Our bundle needs the assets that were built with it.
    lacking = not mark and ours.new and _runs_our_bundle(workspace, record)
    if mark not in (published, ours.new) or lacking:
        change = _change(ours.new, mark)
        reason = {"missing": "part of the bundle, and not there", "mode": "its executable bit was changed"}.get(
            change, "neither the published bundle nor the one that patchkit built"
        )
        return Difference(path, change, "foreign-bundle", [], reason)
    if stale and path == workspace.install.entry:
        return Difference(path, "stale", "stale-bundle", [], f"does not match {stale}, so omp runs other code")
    if mark == published:
        return None
    return Difference(path, _change(published, mark), "rebuild", record.ids, "rebuilt by patchkit")
