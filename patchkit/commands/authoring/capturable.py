"""Which of an install's edits a patch can hold."""

import os
from collections.abc import Sequence
from pathlib import Path

from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.hashing import is_executable
from patchkit.base.tree import Changes, File, first_copy_path, join_path, split_path
from patchkit.engine.edits import Edit, known_forms, scan_edits
from patchkit.engine.snapshot import Snapshot
from patchkit.omp.entry import is_dashboard_source
from patchkit.omp.install.disk import DiskTree, require_inside
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.packs import is_addon

BUNDLE_REASON = "the minified bundle cannot be patched; make the same edit in src/, which it is built from"
DASHBOARD_REASON = "this OMP ships its dashboard ready-made"


def known_paths(snapshot: Snapshot, names: Sequence[str]) -> list[str]:
    """A mistyped path would pass for one without edits. A deleted file or folder is known from before."""
    paths = [_tree_path(snapshot.install, name) for name in names]
    for name, path in zip(names, paths, strict=True):
        if not os.path.lexists(snapshot.install.locate(path) or ""):
            package = split_path(path)[0]
            published = (join_path(package, inner) for inner in snapshot.published.pack(package) or ())
            if not any(f"{known}/".startswith(f"{path}/") for known in (*snapshot.record.sources, *published)):
                raise PatchkitError(f"OMP has no file or folder {name}.", "`patchkit audit` lists what was edited.")
    return paths


def _tree_path(install: Install, name: str) -> str:
    """Take a path as typed: a file on disk, or a path inside the package."""
    location = Path(os.path.realpath(name))
    if not location.exists() and (install.root / name).exists():
        location = Path(os.path.realpath(install.root / name))
    for package, (folder, *_) in sorted(install.loaded.items(), key=lambda item: -len(item[1].folder.parts)):
        if location.is_relative_to(folder):
            return join_path(package, "/".join(location.relative_to(folder).parts)).rstrip("/")
    path = os.path.normpath(name).replace(os.sep, "/")
    if os.path.isabs(name) or path.startswith(".."):
        raise PatchkitError(f"{name} is not inside OMP.", f"Its files are in {install.root}.")
    return path


def capturable_edits(
    snapshot: Snapshot, patch_id: str | None = None, named: Sequence[str] = ()
) -> tuple[Changes, dict[str, str]]:
    """Return what no applied patch explains, under the `named` paths if any, and what of that cannot be captured."""
    install, record = snapshot.install, snapshot.record
    prefixes = tuple(f"{path}/" if path not in ("", ".") else "" for path in named)

    def wanted(path: str) -> bool:
        return not named or f"{path}/".startswith(prefixes)

    packages = {split_path(prefix)[0] for prefix in prefixes} & install.loaded.keys() if named else None
    edits = scan_edits(snapshot, wanted, packages)
    # Putting one of the patch's own files back as it was published is an edit of the patch.
    for path in (path for each in record.patches if each.patch.id == patch_id for path in each.paths if wanted(path)):
        if (found := snapshot.found(path, ours := known_forms(snapshot, path))) != ours.new:
            edits[path] = Edit(path, ours.new, found)
    disk = DiskTree.of_install(install)
    changes: Changes = {}
    left_out = {}
    for path, edit in sorted(edits.items()):
        if reason := _why_not(snapshot, edit, path in named):
            left_out[path] = reason
        elif b"\0" in ((file := disk.get(path)) or snapshot.published.get(path) or File(b"")).data:
            left_out[path] = "it is binary, which a diff cannot hold"
        elif not edit.predates_us:
            require_inside(install, path)
            file = file and file._replace(executable=is_executable(edit.found or ""))
            if changes.setdefault(first := first_copy_path(path), file) != file:
                raise Finding(
                    f"{path} is a copy of {first}, and the two were edited differently.", "Make them the same."
                )
    return changes, left_out


def _why_not(snapshot: Snapshot, edit: Edit, is_named: bool) -> str | None:
    install, path = snapshot.install, edit.path
    if install.bundled and (path == install.entry or path in snapshot.record.entry):
        return BUNDLE_REASON
    if install.bundled and is_dashboard_source(path):
        return DASHBOARD_REASON
    if not snapshot.published.confirmed(split_path(path)[0]):
        return "the published files of its package cannot be had"
    if os.path.islink(location := str(install.locate(path))):
        return "it is a symbolic link, which a patch cannot make"
    if edit.is_leftover and not is_named:
        return "it looks like an editor's or a tool's leftover; name it to capture it"
    if is_addon(path):
        return "it is binary, which a diff cannot hold"
    return (
        "it is not a regular file"
        if not edit.found and os.path.lexists(location) and not os.path.isdir(location)
        else None
    )
