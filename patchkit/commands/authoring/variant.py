"""Turns changes to a release into a variant that stands as much alone as it can."""

from contextlib import suppress
from pathlib import Path

from patchkit.base.errors import Conflict
from patchkit.base.tree import Changes, Overlay
from patchkit.commands.authoring.anchors import anchors_for
from patchkit.diffs.write import write_diff
from patchkit.engine.catalog import Catalog
from patchkit.engine.selection import with_required
from patchkit.engine.stack import Stack
from patchkit.manifest.edit import Variant, editable_manifest
from patchkit.manifest.load import load_manifest
from patchkit.manifest.locations import builtin_manifest
from patchkit.manifest.model import Anchors, Manifest, Patch, Recipe, Source


def catalog_to_extend(named: Path | None) -> Catalog:
    """The patches of the manifest that is about to be added to, which may not exist yet."""
    if editable_manifest(named).exists():
        return Catalog(named)
    return _Missing(named)


class _Missing(Catalog):
    """A new default manifest includes the built-in one; any other starts empty."""

    def _load(self, version: str) -> Manifest:
        return Manifest(self.path, None, [], {}, {}) if self.path else load_manifest(builtin_manifest(), version)


def draft_patch(patch_id: str, recipe: Recipe, requires: list[str]) -> Patch:
    return Patch(patch_id, "", True, requires, [], None, False, recipe, False, False)


def assume_saved(catalog: Catalog, path: Path, patch_id: str, variant: Variant, summary: str | None) -> None:
    """Let the catalog be what the manifest at `path` will be, once a variant is saved in it."""
    manifest = catalog.manifest(variant.base)
    listed, source = manifest.get(patch_id), manifest.sources.get(patch_id)
    shared = source.shared_files if source else {}
    files = {name: catalog.offer(Path(at).read_bytes()) for name, at in (shared | variant.files).items()}
    partial = bool(listed and listed.recipe and listed.recipe.partial)
    recipe = Recipe(variant.base, catalog.offer(variant.diff), files, variant.anchors, partial)
    patch = listed or draft_patch(patch_id, recipe, [])
    requires = list(dict.fromkeys([*patch.requires, *variant.requires]))
    patch = patch._replace(summary=summary or patch.summary, requires=requires, recipe=recipe, upstream=False)
    patch = patch._replace(in_tested_range=False, untested=False)
    patches = [patch if each is listed else each for each in manifest.patches] + [patch] * (not listed)
    sources = manifest.sources | {patch_id: Source(str(path), None, shared, variant.files)}
    catalog.assume(variant.base, manifest._replace(path=path, patches=patches, sources=sources))


def make_variant(below: Stack, patch_id: str, changes: Changes, anchors: Anchors | None = None) -> Variant:
    """`changes` are on top of `below`. Of the earlier `anchors`, those that still hold are kept.

    The diff is made against the published files where that gives the same result, so that the patch can be applied
    without the others. Where it cannot, it requires the ones whose files it changes.
    """
    catalog = below.cache.catalog
    manifest = catalog.manifest(below.version)
    listed, source = manifest.get(patch_id), manifest.sources.get(patch_id)
    requires = listed.requires if listed else []
    # The files of a built-in variant lie wherever patchkit does, so a user's manifest cannot name them.
    inherits = not catalog.is_builtin(patch_id, below.version)
    kept = {path: name for path, name in source.variant_files.items() if path in changes} if source and inherits else {}
    files = (source.shared_files if source else {}) | kept
    shared = {path: catalog.offer(Path(name).read_bytes()) for path, name in files.items()}
    neighbours = [name for name, placed in below.placed.items() if not placed.changes.keys().isdisjoint(changes)]
    for extra in ([], *([name] for name in neighbours if len(neighbours) > 1), neighbours):
        origin = _with_only(below, [*requires, *extra])
        with suppress(Conflict):
            variant = _variant_on(origin, below, changes, shared, anchors or {})._replace(requires=extra, files=kept)
            recipe = Recipe(below.version, catalog.offer(variant.diff), shared, variant.anchors)
            # Without a patch that it builds on, nothing of it may be left.
            if variant.diff and below.place(draft_patch(patch_id, recipe, [*requires, *extra])).changes == changes:
                return variant
    raise Conflict(f"{patch_id} cannot be written as a diff that gives these bytes again.")


def _with_only(below: Stack, ids: list[str]) -> Stack:
    patches = [placed.patch for placed in below.placed.values()]
    needed = with_required(ids, patches)
    if needed >= below.placed.keys():
        return below
    origin = Stack(below.cache, below.published, below.version)
    origin.add_fitting([patch for patch in patches if patch.id in needed])
    return origin


def _variant_on(origin: Stack, below: Stack, changes: Changes, shared: dict[str, str], earlier: Anchors) -> Variant:
    moved = changes
    if any(origin.tree.get(path) != below.tree.get(path) for path in changes):
        from patchkit.port.changes import port_changes

        moved = port_changes(changes, below.tree, origin.tree).changes
    start = Overlay(origin.tree, below.cache.new_files(Recipe(None, None, shared, {})))
    own = {path: file for path, file in moved.items() if start.get(path) != file}
    # An anchor must hold with the other patches and without them.
    sides = [Overlay(origin.tree, moved), Overlay(below.tree, changes)]
    return Variant(below.version, write_diff(start, own), anchors_for(own, sides, earlier), [], {})
