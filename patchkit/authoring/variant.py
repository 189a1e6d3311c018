"""Turns changes to a release into a variant that stands as much alone as it can."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from patchkit.catalog import Catalog
from patchkit.choice import with_required
from patchkit.diffs.write import write_diff
from patchkit.errors import Conflict
from patchkit.manifest.edit import Variant, editable_manifest
from patchkit.manifest.locations import builtin_manifest
from patchkit.manifest.model import Anchors, Manifest, Patch, Recipe
from patchkit.stack import Stack, anchor_count
from patchkit.tree import Changes, Overlay, Tree

_ANCHOR_LENGTHS = range(12, 161)
_ANCHORED_FILES = 20
_ANCHOR_TRIES = 50


def catalog_to_extend(named: Path | None) -> Catalog:
    """The patches of the manifest that is about to be added to, which may not exist yet."""
    if editable_manifest(named).exists():
        return Catalog(named)
    return _Empty(named) if named else Catalog(builtin_manifest())


class _Empty(Catalog):
    def manifest(self, version: str) -> Manifest:
        return Manifest(self.path or Path(), None, [], {}, {})


def draft_patch(patch_id: str, recipe: Recipe, requires: list[str]) -> Patch:
    return Patch(patch_id, "", True, requires, [], None, False, recipe, False, False)


def make_variant(below: Stack, patch_id: str, changes: Changes, anchors: Anchors | None = None) -> Variant:
    """`changes` are on top of `below`. Of the earlier `anchors`, those that still hold are kept.

    The diff is made against the published files where that gives the same result, so that the patch can be applied
    without the others. Where it cannot, it requires the ones whose files it changes.
    """
    catalog = below.library.catalog
    manifest = catalog.manifest(below.version)
    listed, source = manifest.get(patch_id), manifest.sources.get(patch_id)
    requires = listed.requires if listed else []
    shared = (
        {path: catalog.offer(Path(name).read_bytes()) for path, name in source.shared_files.items()} if source else {}
    )
    neighbours = [name for name, placed in below.placed.items() if not placed.changes.keys().isdisjoint(changes)]
    for extra in ([], *([name] for name in neighbours if len(neighbours) > 1), neighbours):
        origin = _with_only(below, [*requires, *extra])
        with suppress(Conflict):
            variant = _variant_on(origin, below, changes, shared, anchors or {})._replace(requires=extra)
            recipe = Recipe(below.version, catalog.offer(variant.diff), shared, variant.anchors)
            if below.place(draft_patch(patch_id, recipe, [*requires, *extra])).changes == changes:
                return variant
    raise Conflict(f"{patch_id} cannot be written as a diff that gives these bytes again.")


def _with_only(below: Stack, ids: list[str]) -> Stack:
    patches = [placed.patch for placed in below.placed.values()]
    needed = with_required(ids, patches)
    if needed >= below.placed.keys():
        return below
    origin = Stack(below.library, below.published, below.version)
    origin.add_fitting([patch for patch in patches if patch.id in needed])
    return origin


def _variant_on(origin: Stack, below: Stack, changes: Changes, shared: dict[str, str], earlier: Anchors) -> Variant:
    moved = changes
    if any(origin.tree.get(path) != below.tree.get(path) for path in changes):
        from patchkit.diffs.port import port_changes

        moved = port_changes(changes, below.tree, origin.tree).changes
    start = Overlay(origin.tree, below.library.new_files(Recipe(None, None, shared, {})))
    own = {path: file for path, file in moved.items() if start.get(path) != file}
    # An anchor must hold with the other patches and without them.
    sides = [(origin.tree, Overlay(origin.tree, moved)), (below.tree, Overlay(below.tree, changes))]
    anchors = _holding(earlier, sides)
    for path in [path for path in own if path in origin.tree and own[path] and path not in anchors][:_ANCHORED_FILES]:
        anchors |= _proposed(path, sides)
    if not anchors:
        anchors = next((found for path in own if own[path] and (found := _proposed(path, sides))), {})
    return Variant(below.version, write_diff(start, own), anchors, [])


def _holds(path: str, side: str, text: str, trees: list[tuple[Overlay, Overlay]]) -> bool:
    if side == "before":
        return all(anchor_count(text, before, [path]) == 1 for before, _ in trees)
    return all(anchor_count(text, after, [path]) for _, after in trees)


def _holding(anchors: Anchors, trees: list[tuple[Overlay, Overlay]]) -> Anchors:
    kept: Anchors = {}
    for path, sides in anchors.items():
        for side, texts in sides.items():
            if holding := [text for text in texts if _holds(path, side, text, trees)]:
                kept.setdefault(path, {})[side] = holding
    return kept


def _proposed(path: str, trees: list[tuple[Overlay, Overlay]]) -> Anchors:
    """Propose a line that the patch replaces and one that it adds. Context would stand in the way of porting."""
    before, after = trees[0]
    proposal = {}
    for side, one, other in (("before", before, after), ("after", after, before)):
        candidates = zip(range(_ANCHOR_TRIES), _own_lines(path, one, other), strict=False)
        if text := next((text for _, text in candidates if _holds(path, side, text, trees)), None):
            proposal[side] = [text]
    return {path: proposal} if proposal else {}


def _own_lines(path: str, tree: Tree, other: Tree) -> Iterator[str]:
    """Yield the telling lines of a file that its other form lacks. Imports are rewritten when code moves."""
    theirs = other[path].data if path in other else b""
    known = set(theirs.split(b"\n"))
    for line in tree[path].data.split(b"\n") if path in tree else ():
        if line not in known and len(text := line.strip().decode(errors="replace")) in _ANCHOR_LENGTHS:
            plain = text.isprintable() and "\ufffd" not in text and not text.startswith(("//", "/*", "*"))
            if plain and not any(start in text for start in ('"./', '"../', "'./", "'../")):
                yield text
