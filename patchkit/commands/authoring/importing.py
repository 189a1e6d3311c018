"""Adds an existing diff to the user's manifest."""

from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import Conflict, Finding, PatchkitError
from patchkit.base.tree import Changes, Tree
from patchkit.commands.authoring.capturable import BUNDLE_REASON, DASHBOARD_REASON
from patchkit.commands.authoring.variant import catalog_to_extend, make_variant
from patchkit.diffs.model import Diff
from patchkit.diffs.parse import parse_diff
from patchkit.diffs.paths import package_of_patch_file
from patchkit.diffs.place import apply_diff, is_present
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.selection import with_required
from patchkit.engine.stack import Stack
from patchkit.manifest.edit import Saved, Variant, require_id, save_variant
from patchkit.manifest.locations import read_limited
from patchkit.omp.entry import is_dashboard_source
from patchkit.omp.releases.published import Published

_BUNDLE = "dist/cli.js"


class Imported(NamedTuple):
    saved: Saved
    variant: Variant
    paths: list[str]
    left_out: dict[str, str]  # Each with the reason.


class Destination(NamedTuple):
    manifest: Path | None
    patch_id: str
    summary: str | None
    replace: bool


def read_diff(file: Path, tree: Tree) -> Diff:
    raw = read_limited(file)
    try:
        return parse_diff(raw, tree, package_of_patch_file(file.name))
    except PatchkitError as error:
        raise PatchkitError(f"{file}: {error.message}", error.hint) from None


def import_file(file: Path, to: Destination, published: Published, version: str, is_base: bool) -> Imported:
    """`is_base` says that the user has named this release as the one that the diff was made on."""
    diff = read_diff(file, published)
    stack = _empty_stack(to, published, version)
    try:
        if not is_base and diff.paths and is_present(diff, published):
            raise Conflict("that release has its changes already")
        changes = _on_release_or_series(stack, diff, to.patch_id, is_base)
    except Conflict as conflict:
        hint = "Name the release that it was made on with --base; `apply` then ports it."
        raise Conflict(f"{file} does not fit OMP {version}: {conflict.message}", hint) from None
    return _save(stack, to, changes, diff.skipped)


def import_changes(
    changes: Changes, left_out: list[str], to: Destination, published: Published, version: str
) -> Imported:
    return _save(_empty_stack(to, published, version), to, changes, left_out)


def _empty_stack(to: Destination, published: Published, version: str) -> Stack:
    require_id(to.patch_id)
    catalog = catalog_to_extend(to.manifest)
    listed = catalog.manifest(version).get(to.patch_id)
    if listed and listed.recipe and listed.recipe.base in (version, None) and not to.replace:
        raise Finding(f"{to.patch_id} has a variant for OMP {version} already.", "Choose another id, or add --force.")
    stack = Stack(PatchCache(catalog), published, version)
    needed = with_required(listed.requires if listed else [], catalog.listed(version))
    stack.add_fitting([patch for patch in catalog.listed(version) if patch.id in needed])
    return stack


def _on_release_or_series(stack: Stack, diff: Diff, patch_id: str, is_base: bool) -> Changes:
    """A diff from a series fits only after the ones that were imported before it."""
    try:
        return apply_diff(diff, stack.tree, is_base=is_base and not stack.placed)
    except Conflict as conflict:
        listed = stack.cache.catalog.listed(stack.version)
        earlier = takewhile(lambda patch: patch.id != patch_id, listed)
        stack.add_fitting([patch for patch in earlier if patch.enabled and patch.id not in stack.placed])
        try:
            return apply_diff(diff, stack.tree)
        except Conflict:
            raise conflict from None


def _save(stack: Stack, to: Destination, changes: Changes, unpublished: list[str]) -> Imported:
    left_out = dict.fromkeys(unpublished, "it is not published")
    # Saved with these, the patch would stop every later `status` and `apply`.
    if _BUNDLE in stack.published:
        left_out |= {path: BUNDLE_REASON for path in changes if path == _BUNDLE}
        left_out |= {path: DASHBOARD_REASON for path in changes if is_dashboard_source(path)}
    if not (changes := {path: file for path, file in changes.items() if path not in left_out}):
        listing = "".join(f"\n  {path}: {reason}" for path, reason in left_out.items())
        raise PatchkitError(f"That changes no file of OMP {stack.version} that can be patched.{listing}")
    variant = make_variant(stack, to.patch_id, changes)
    return Imported(save_variant(to.manifest, to.patch_id, variant, to.summary), variant, sorted(changes), left_out)
