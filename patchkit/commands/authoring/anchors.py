"""Proposes anchors from the lines that a patch replaces and adds. Context would stand in the way of porting."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from patchkit.base.tree import Changes, Overlay, Tree
from patchkit.engine.anchors import anchor_count
from patchkit.manifest.model import Anchors

_LENGTHS = range(12, 161)
_MOST_FILES = 20
_MOST_BLOCKS = 8


def anchors_for(changes: Changes, trees: Sequence[Overlay], earlier: Anchors) -> Anchors:
    """Keep the earlier anchors that hold in all the patched `trees`, and propose some for files that have none."""
    anchors = _holding(earlier, trees)
    written = [path for path, file in changes.items() if file]
    edited = [path for path in written if path in trees[0].below]
    for path in [path for path in edited or written[:1] if path not in anchors][:_MOST_FILES]:
        before, after = trees[0].below, trees[0]
        proposal = {
            "before": list(_telling_lines(path, before, after)),
            "after": list(_telling_lines(path, after, before)),
        }
        anchors |= _holding({path: proposal}, trees)
        del anchors.get(path, {}).get("before", [])[1:]
    return anchors


def _holding(anchors: Anchors, trees: Sequence[Overlay]) -> Anchors:
    def holds(path: str, side: str, text: str) -> bool:
        if side == "before":
            return all(anchor_count(text, tree.below, [path]) == 1 for tree in trees)
        return all(anchor_count(text, tree, [path]) for tree in trees)

    kept: Anchors = {}
    for path, sides in anchors.items():
        for side, texts in sides.items():
            if holding := [text for text in dict.fromkeys(texts) if holds(path, side, text)]:
                kept.setdefault(path, {})[side] = holding
    return kept


def _telling_lines(path: str, tree: Tree, other: Tree) -> Iterator[str]:
    """Yield one line from each block that the file's other form lacks: a call if there is one, since those get lost."""
    theirs = set(other[path].data.split(b"\n")) if path in other else set()
    lines = tree[path].data.split(b"\n") if path in tree else []
    blocks = (block for shared, block in groupby(lines, theirs.__contains__) if not shared)
    for block in islice(blocks, _MOST_BLOCKS):
        texts = [text for line in block if _is_telling(text := line.strip().decode(errors="replace"))]
        if texts:
            yield max(texts, key=lambda text: ("(" in text, len(text)))


def _is_telling(text: str) -> bool:
    # A relative import is rewritten when code moves.
    imports = any(start in text for start in ('"./', '"../', "'./", "'../"))
    plain = text.isprintable() and "\ufffd" not in text and not text.startswith(("//", "/*", "*"))
    return len(text) in _LENGTHS and plain and not imports
