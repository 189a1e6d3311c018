"""How much of a patch upstream seems to have taken, in whatever form."""

from patchkit.base.tree import Changes, Tree
from patchkit.port.outline import distinctive_lines


def share_already_there(changes: Changes, base: Tree, target: Tree) -> float:
    """Return the share, from 0 to 1, of the patch's distinctive added lines that its files have gained upstream."""
    old, new, now = (
        {line for path in changes if (file := tree.get(path)) for line in distinctive_lines(file.data)}
        for tree in (base, changes, target)
    )
    return len((new - old) & now) / max(len(new - old), 1)
