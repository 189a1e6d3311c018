"""Ports a patch to another release: by itself where it can, and else through a folder of conflict markers."""

import json
import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from patchkit.base.durable import replace_file
from patchkit.base.errors import Conflict, Finding, PatchkitError
from patchkit.base.folders import state_dir
from patchkit.base.hashing import digest, fingerprint
from patchkit.base.tree import Changes, File, Tree
from patchkit.commands.authoring.variant import make_variant
from patchkit.commands.importing.sources import read_diff
from patchkit.diffs.place import apply_diff
from patchkit.diffs.write import write_diff
from patchkit.engine.catalog import Catalog
from patchkit.engine.edits import is_leftover
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.selection import require_known, with_required
from patchkit.engine.stack import Stack
from patchkit.manifest.edit import Saved, save_variant
from patchkit.manifest.model import Patch
from patchkit.omp.releases.published import Published
from patchkit.port.changes import port_changes, port_with_markers

_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_NOTE = ".patchkit-rebase.json"


class Rebased(NamedTuple):
    outcome: str  # "saved", "fits", "upstream" or "conflict".
    notes: list[str] = []  # noqa: RUF012
    saved: Saved | None = None
    folder: Path | None = None
    unresolved: list[str] = []  # noqa: RUF012


def rebase_file(file: Path, base: Tree, target: Tree) -> tuple[bytes, list[str]]:
    """Return the ported diff, which is empty if the target has it all, and notes on what went where."""
    diff = read_diff(file, base)
    try:
        changes = apply_diff(diff, base, is_base=True)
    except Conflict as conflict:
        message = f"{file} does not fit the release that it is said to come from: {conflict.message}"
        raise PatchkitError(message, "Give --from the release that the diff was made on.") from None
    ported = port_changes(changes, base, target)
    left_out = [f"left out {path}, which is not published" for path in diff.skipped]
    return write_diff(target, ported.changes), [*left_out, *ported.notes]


def work_folder(catalog: Catalog, patch_id: str, version: str) -> Path:
    require_known([patch_id], [patch.id for patch in catalog.manifest(version).patches])
    return state_dir() / "rebase" / f"{patch_id}-{version}"


def rebase_patch(catalog: Catalog, patch_id: str, published: Published, version: str, beside: set[str]) -> Rebased:
    """`beside` names the other patches that the user has chosen: the result has to fit on top of the earlier ones."""
    folder = work_folder(catalog, patch_id, version)
    patches = catalog.listed(version)
    earlier = list(takewhile(lambda patch: patch.id != patch_id, patches))
    patch = patches[len(earlier)]
    if patch.upstream:
        return Rebased("upstream")
    below = Stack(PatchCache(catalog), published, version)
    required = with_required(patch.requires, patches)
    unfit = below.add_fitting([other for other in earlier if other.id in beside | required])
    if first := next((name for name in unfit if name in required), None):
        raise Conflict(f"{patch_id} requires {first}, which does not fit OMP {version}.", f"Rebase {first} first.")
    if (folder / _NOTE).exists():
        return _resume(below, patch, folder)
    try:
        placed = below.place(patch)
    except Conflict as conflict:
        return _start(below, patch, folder, conflict)
    if not placed.changes:
        return Rebased("upstream", placed.notes)
    if patch.recipe and patch.recipe.base == version:
        return Rebased("fits", placed.notes)
    return _save(below, patch, placed.changes)._replace(notes=placed.notes)


def _save(below: Stack, patch: Patch, changes: Changes) -> Rebased:
    variant = make_variant(below, patch.id, changes, patch.recipe and patch.recipe.anchors)
    return Rebased("saved", saved=save_variant(below.cache.catalog.path, patch.id, variant))


def _identity(below: Stack, patch: Patch, paths: list[str]) -> str:
    """What a resolution was made for: the patch, and the files beneath it."""
    return digest(json.dumps([patch.recipe, [fingerprint(below.tree.get(path)) for path in paths]]).encode())


def _start(below: Stack, patch: Patch, folder: Path, conflict: Conflict) -> Rebased:
    try:
        if not patch.recipe:
            raise conflict
        origin, changes, _ = below.fit(patch._replace(in_tested_range=False))
    except Conflict:
        raise Conflict(
            f"{patch.id} does not fit OMP {below.version}, and has no base to merge from: {conflict.message}",
            "Give its variant a `base`: a release on the registry that its diff fits.",
        ) from None
    merged, conflicted = port_with_markers(changes, origin, below.tree)
    for path, file in merged.items():
        if file:
            replace_file(folder / path, file.data, synced=False)
    note = {
        "identity": _identity(below, patch, list(merged)),
        "executable": {path: file and file.executable for path, file in merged.items()},
        "conflicted": conflicted,
        "deleted": [path for path in conflicted if path in changes and not changes[path]],
    }
    replace_file(folder / _NOTE, json.dumps(note).encode())
    return Rebased("conflict", [conflict.message], folder=folder, unresolved=conflicted)


def _resume(below: Stack, patch: Patch, folder: Path) -> Rebased:
    start_again = f"Copy what you need from {folder}, then run `patchkit rebase {patch.id} --abort` and start again."
    try:
        note = json.loads((folder / _NOTE).read_bytes())
        modes: dict[str, bool | None] = note["executable"]
        conflicted, deleted = note["conflicted"], note["deleted"]
        if note["identity"] != _identity(below, patch, list(modes)):
            raise Finding(f"{patch.id}, or a patch before it, has changed since this rebase began.", start_again)
    except (ValueError, KeyError):
        raise PatchkitError(f"{folder / _NOTE} is damaged.", start_again) from None
    # A file that the user removed from the folder is one that the patch no longer changes, unless it deleted it.
    changes: Changes = {path: None for path, mode in modes.items() if mode is None or path in deleted}
    for location in sorted(folder.rglob("*")):
        path = location.relative_to(folder).as_posix()
        if location.is_file() and path != _NOTE and (path in modes or not is_leftover(path)):
            data = location.read_bytes()
            # Between markers, the side that has no such file is an empty one.
            changes[path] = File(data, bool(modes.get(path))) if data.strip() or path not in conflicted else None

    def markers(file: File | None) -> int:
        return len(_MARKER.findall(file.data)) if file else 0

    if unresolved := [path for path, file in changes.items() if markers(file) > markers(below.tree.get(path))]:
        return Rebased("conflict", folder=folder, unresolved=unresolved)
    changes = {path: file for path, file in changes.items() if file != below.tree.get(path)}
    if not changes:
        raise Finding(f"As resolved, {patch.id} changes nothing.", f"`patchkit revert {patch.id}` switches it off.")
    result = _save(below, patch, changes)
    abort(folder)
    return result


def abort(folder: Path) -> None:
    import shutil

    if not folder.exists():
        raise PatchkitError("No such rebase is in progress.")
    shutil.rmtree(folder)


def work_folders(patch_id: str) -> list[Path]:
    """The folders of a patch's unfinished rebases, onto whichever release."""
    own = re.compile(rf"{re.escape(patch_id)}-\d+\.\d+\.\d+([-+].*)?")
    return sorted(folder for folder in (state_dir() / "rebase").glob("*") if own.fullmatch(folder.name))
