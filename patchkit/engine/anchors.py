"""Anchors: text that must stand in a file before a patch, or after it. A patched tree here is an overlay."""

from collections.abc import Collection, Mapping

from patchkit.base.errors import Conflict
from patchkit.base.tree import Overlay, Tree
from patchkit.manifest.model import Anchors


def anchor_count(text: str, tree: Tree, paths: Collection[str]) -> int:
    return sum(tree[path].data.replace(b"\r\n", b"\n").count(text.encode()) for path in paths if path in tree)


def replaced_anchors(anchors: Anchors, patched: Overlay) -> set[str]:
    """The `before` texts that a patch itself removes from the tree that it was made on."""
    return {
        text
        for path, sides in anchors.items()
        for text in sides.get("before", [])
        if not anchor_count(text, patched, [path]) and anchor_count(text, patched.below, [path])
    }


def check_anchors(anchors: Anchors, patched: Overlay, moved: Mapping[str, set[str]], replaced: set[str]) -> None:
    """A patch that was placed although a `replaced` text is gone has met upstream making the same change."""
    for path, sides in anchors.items():
        homes = sorted(moved.get(path) or {path})
        for text in sides.get("before", []) if patched.changes else []:
            if (count := anchor_count(text, patched.below, homes)) != 1 and (count or text not in replaced):
                raise Conflict(f"the anchor {text!r} must stand once in {' or '.join(homes)}, not {count} times")
        for text in sides.get("after", []):
            if not anchor_count(text, patched, homes):
                raise Conflict(f"the anchor {text!r} would be missing from {' and '.join(homes)}")
