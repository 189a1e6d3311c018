"""What may help with a conflict, besides resolving it."""

from patchkit.base.errors import Conflict
from patchkit.base.tree import Changes, Overlay, Tree
from patchkit.manifest.model import Patch
from patchkit.manifest.versions import parse_version
from patchkit.port.changes import PortConflict
from patchkit.port.overlap import share_already_there

_MOST_LINES = 0.6
_LARGE_PATCH = 20
_FEW_IS_ONE_IN = 10


def advice_on(
    patch: Patch, conflict: Conflict, on_base: Overlay, published: Tree, version: str, is_builtin: bool
) -> list[str]:
    """`on_base` is the patch on the tree that it was made on."""
    assert patch.recipe
    advice = []
    behind = patch.recipe.base and parse_version(patch.recipe.base) < parse_version(version)
    if behind and (share := share_already_there(on_base.changes, on_base.below, published)) >= _MOST_LINES:
        advice.append(
            f"Upstream seems to have taken it in an amended form: {share:.0%} of its added lines are there. "
            f"If so, `patchkit {'revert' if is_builtin else 'remove'} {patch.id}` drops it."
        )
    if isinstance(conflict, PortConflict) and conflict.total >= max(
        _LARGE_PATCH, conflict.conflicting * _FEW_IS_ONE_IN
    ):
        advice.append(
            f"Only {conflict.conflicting:,} of its {conflict.total:,} changes conflict. If they are independent, "
            "as in a translation, `partial: true` in its manifest entry applies the rest."
        )
    return advice


def clash_with(conflict: Conflict, earlier: dict[str, Changes]) -> list[str]:
    """For a patch that fits the published files: the merge calls the `earlier` patches' changes upstream's."""
    paths = conflict.paths if isinstance(conflict, PortConflict) else ()
    rivals = [name for name, changes in earlier.items() if not changes.keys().isdisjoint(paths)]
    return [f"It fits OMP as published, and clashes with {', '.join(rivals)}."] if rivals else []
