"""Turns the edits in an install into a patch."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from patchkit import choice as choices
from patchkit import pipeline
from patchkit.authoring.save import Saved, Variant, editable_manifest, require_id, save_variant
from patchkit.authoring.variant import BUNDLE_REASON, catalog_to_extend, make_variant
from patchkit.errors import CheckFailed, Conflict, Finding, PatchkitError
from patchkit.hashing import content_of, is_executable
from patchkit.observe import observe
from patchkit.plan import Flags
from patchkit.runtime.disk import DiskTree, require_inside
from patchkit.runtime.packs import is_addon
from patchkit.runtime.scan import differences
from patchkit.stack import Stack
from patchkit.store.records import Change, Record
from patchkit.tree import Changes, File, Overlay, join_path, split_path
from patchkit.workspace import Workspace

_LITTER_ENDINGS = ("~", ".swp", ".swo", ".orig", ".rej", ".bak", ".DS_Store", "Thumbs.db")


class Captured(NamedTuple):
    saved: Saved
    variant: Variant
    paths: list[str]
    left_out: dict[str, str]  # Each with the reason.
    result: pipeline.Result


def is_litter(path: str) -> bool:
    """What editors and other patch tools leave beside a file."""
    return path.endswith(_LITTER_ENDINGS) or path.rpartition("/")[2].startswith((".#", "._")) or path.startswith(".pc/")


def capture(workspace: Workspace, patch_id: str, named: Sequence[str], summary: str | None, flags: Flags) -> Captured:
    require_id(patch_id)
    manifest_path = workspace.catalog.path
    with workspace.locked():
        workspace.use_catalog(catalog_to_extend(manifest_path))
        if not workspace.published.confirmed():
            raise PatchkitError(
                f"The published files of OMP {workspace.install.version} cannot be had, so your edits cannot be told "
                "from them. Nothing was changed.",
                "Run this again when the registry can be reached.",
            )
        before = _without_wiped(workspace, observe(workspace), patch_id)
        edits, left_out = _edits(workspace, before, patch_id, _known_paths(workspace, before, named))
        if not edits and patch_id not in before.ids:
            reasons = "".join(f"\n  {path}: {reason}" for path, reason in left_out.items())
            raise Finding(
                f"There is no edit to capture.{reasons}", f"Edit the files in {workspace.install.root} first."
            )
        if not flags.force:
            _require_own(workspace, before, patch_id, editable_manifest(manifest_path))
        below, changes = _own_changes(workspace, before, patch_id, edits)
        if not flags.force:
            _require_nothing_dropped(workspace, below, before, patch_id, set(edits))
        if not changes:
            raise Finding(f"Your edits undo all of {patch_id}.", f"`patchkit revert {patch_id}` takes it out.")
        listed = workspace.manifest.get(patch_id)
        variant = make_variant(below, patch_id, changes, listed.recipe.anchors if listed and listed.recipe else None)
        saved = save_variant(manifest_path, patch_id, variant, summary)
        workspace.use_manifest(manifest_path)
        try:
            result = _make_live(workspace, before, patch_id, flags)
        except Finding as error:
            again = f"Mend the files, and run `patchkit capture {patch_id}` again."
            hint = again if isinstance(error, CheckFailed) else error.hint
            standing = f"Your edits are saved as {saved.diff}, and still stand in the install's files."
            raise Finding(f"{standing}\n{error.message}", hint) from None
    return Captured(saved, variant, sorted(changes), left_out, result)


def _require_own(workspace: Workspace, record: Record, patch_id: str, manifest: Path) -> None:
    """On a later release an included patch's own variant would be chosen, and the edits silently gone."""
    source = workspace.manifest.sources.get(patch_id)
    if source and patch_id in record.ids and Path(source.manifest) != manifest:
        raise Finding(
            f"{patch_id} comes from {source.manifest}, whose variants for other releases would replace your edits. "
            "Nothing was changed.",
            f"`patchkit capture my-{patch_id}` keeps them as a patch of your own, which follows upgrades; "
            "--force saves them as a variant all the same.",
        )


def _known_paths(workspace: Workspace, record: Record, names: Sequence[str]) -> list[str]:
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


def _without_wiped(workspace: Workspace, record: Record, patch_id: str) -> Record:
    """After a reinstall, a file edited afresh looks like an edited patch. Its lines tell that the patch is gone."""
    if any(workspace.found(path, change) == change.new for path, change in record.files.items()):
        return record
    disk = DiskTree.of_install(workspace.install)

    def lines(content: str | None) -> set[bytes]:
        return set(workspace.catalog.read(content).split(b"\n")) if content else set()

    def is_published_again(path: str, change: Change) -> bool:
        old, new = lines(content_of(change.old)), lines(content_of(change.new))
        now = set(disk[path].data.split(b"\n")) if path in disk else set()
        return now.isdisjoint(new - old) and now >= old - new

    if record.ids != [patch_id] and all(is_published_again(*item) for item in record.sources.items()):
        waiting = [applied.patch for applied in record.patches] + record.waiting
        return record._replace(patches=[], sources={}, waiting=waiting, checks=[])
    return record


def _edits(workspace: Workspace, record: Record, patch_id: str, named: list[str]) -> tuple[Changes, dict[str, str]]:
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


def _own_changes(workspace: Workspace, record: Record, patch_id: str, edits: Changes) -> tuple[Stack, Changes]:
    """Return the applied patches that come before this one, and its changes on top of them, the edits included."""
    order = [patch.id for patch in choices.known_patches(workspace.listed(), record)]
    position = order.index(patch_id) if patch_id in order else len(order)
    below, upto, whole = workspace.new_stack(), workspace.new_stack(), workspace.new_stack()
    for stack, end in ((below, position), (upto, position + 1), (whole, len(order))):
        stack.add_fitting([applied.patch for applied in record.patches if applied.patch.id in order[:end]])
    if any(upto.tree.get(path) != whole.tree.get(path) for path in edits):
        from patchkit.diffs.port import port_changes

        try:
            edits = port_changes(edits, whole.tree, upto.tree).changes
        except Conflict as conflict:
            later = [
                name
                for name, placed in whole.placed.items()
                if name not in upto.placed and placed.changes.keys() & edits.keys()
            ]
            raise Conflict(
                f"Your edits touch lines of {later[-1]}, which is applied after {patch_id}.\n{conflict.message}",
                f"`patchkit capture {later[-1]}` makes them part of that patch.",
            ) from None
    result = Overlay(upto.tree, edits)
    paths = {*edits, *(upto.placed[patch_id].changes if patch_id in upto.placed else ())}
    return below, {path: result.get(path) for path in sorted(paths) if result.get(path) != below.tree.get(path)}


def _require_nothing_dropped(
    workspace: Workspace, below: Stack, record: Record, patch_id: str, paths: set[str]
) -> None:
    """Capturing under the name of a patch that is not applied would replace it with the new edits alone."""
    if not (listed := workspace.manifest.get(patch_id)) or patch_id in record.ids:
        return
    try:
        changed, first = list(below.place(listed).changes), "apply"
    except Conflict:  # It may be being redone by hand, and then in all of its files that are still there.
        diff = below.library.diff(listed, below.tree)
        changed, first = [path for path in (diff.paths if diff else ()) if path in below.tree], "rebase"
    if dropped := sorted(set(changed) - paths):
        raise Finding(
            f"{patch_id} is not applied, so capturing now would drop its changes to {dropped[0]}.",
            f"Run `patchkit {first} {patch_id}` first, capture under another id, or add --force to replace it.",
        )


def _make_live(workspace: Workspace, before: Record, patch_id: str, flags: Flags) -> pipeline.Result:
    target = pipeline.adding(workspace, before, [patch_id])
    return pipeline.reach(workspace, f"capture {patch_id}", target._replace(untried=True), flags)
