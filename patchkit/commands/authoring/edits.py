"""Finds the edits in an install that no applied patch explains."""

import os
from collections.abc import Sequence
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import is_executable
from patchkit.base.tree import Changes, File, join_path, split_path
from patchkit.commands.authoring.variant import BUNDLE_REASON
from patchkit.engine.workspace import Workspace
from patchkit.omp.install.disk import DiskTree, require_inside
from patchkit.omp.releases.packs import is_addon
from patchkit.omp.scan import differences
from patchkit.store.records import Change, Record

_LITTER_ENDINGS = ("~", ".swp", ".swo", ".orig", ".rej", ".bak", ".DS_Store", "Thumbs.db")


def is_litter(path: str) -> bool:
    """What editors and other patch tools leave beside a file."""
    return path.endswith(_LITTER_ENDINGS) or path.rpartition("/")[2].startswith((".#", "._")) or path.startswith(".pc/")


def known_paths(workspace: Workspace, record: Record, names: Sequence[str]) -> list[str]:
    """A mistyped path would pass for one without edits. A deleted file or folder is known from before."""
    paths = [_tree_path(workspace, name) for name in names]
    for name, path in zip(names, paths, strict=True):
        if not os.path.lexists(workspace.install.locate(path) or ""):
            package = split_path(path)[0]
            published = (join_path(package, inner) for inner in workspace.published.pack(package) or ())
            if not any(f"{known}/".startswith(f"{path}/") for known in (*record.sources, *published)):
                raise PatchkitError(f"OMP has no file or folder {name}.", "`patchkit audit` lists what was edited.")
    return paths


def _tree_path(workspace: Workspace, name: str) -> str:
    """Take a path as typed: a file on disk, or a path inside the package."""
    location = Path(os.path.realpath(name))
    if not location.exists() and (workspace.install.root / name).exists():
        location = Path(os.path.realpath(workspace.install.root / name))
    for package, folder in sorted(workspace.install.packages.items(), key=lambda item: -len(item[1].parts)):
        if location.is_relative_to(folder):
            return join_path(package, "/".join(location.relative_to(folder).parts)).rstrip("/")
    path = os.path.normpath(name).replace(os.sep, "/")
    if os.path.isabs(name) or path.startswith(".."):
        raise PatchkitError(f"{name} is not inside OMP.", f"Its files are in {workspace.install.root}.")
    return path


def find_edits(workspace: Workspace, record: Record, patch_id: str, named: list[str]) -> tuple[Changes, dict[str, str]]:
    """Return what no applied patch explains, and what of that cannot be captured."""
    install, published = workspace.install, workspace.published
    own = {path for applied in record.patches if applied.patch.id == patch_id for path in applied.paths}
    prefixes = tuple(f"{path}/" if path not in ("", ".") else "" for path in named)

    def wanted(path: str) -> bool:
        return not named or f"{path}/".startswith(prefixes)

    packages = {split_path(prefix)[0] for prefix in prefixes} if named else install.packages.keys()
    candidates = {path for path in own if wanted(path)}
    for package in packages & install.packages.keys():
        candidates.update(differences(install, published, package, wanted))
    disk = DiskTree.of_install(install)
    edits: Changes = {}
    left_out = {}
    for path in sorted(candidates):
        known = record.files.get(path) or Change(mark := published.fingerprint(path), mark)
        found = workspace.found(path, known)
        if found == known.new or (found == known.old and path not in own):
            continue
        if install.bundled and (path == install.entry or path in record.bundle):
            left_out[path] = BUNDLE_REASON
        elif not published.confirmed(split_path(path)[0]):
            left_out[path] = "the published files of its package cannot be had"
        elif os.path.islink(str(install.locate(path))):
            left_out[path] = "it is a symbolic link, which a patch cannot make"
        elif not known.new and path not in named and is_litter(path):
            left_out[path] = "it looks like an editor's or a tool's leftover; name it to capture it"
        elif is_addon(path) or b"\0" in ((file := disk.get(path)) or published.get(path) or File(b"")).data:
            left_out[path] = "it is binary, which a diff cannot hold"
        else:
            require_inside(install, path)
            edits[path] = file and file._replace(executable=is_executable(found or ""))
    return edits, left_out
