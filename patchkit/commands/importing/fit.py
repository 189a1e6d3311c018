"""Turn an incoming diff into a variant: on the release that it fits, or else as it came."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from patchkit.base.errors import Conflict
from patchkit.base.tree import Changes, Tree
from patchkit.commands.authoring.variant import make_variant
from patchkit.diffs.model import Diff
from patchkit.diffs.place import apply_diff, is_present
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.selection import with_required
from patchkit.engine.stack import Stack
from patchkit.manifest.edit import Variant
from patchkit.manifest.model import Patch
from patchkit.omp.releases.published import Published


class Fit(NamedTuple):
    variant: Variant
    paths: list[str]


class Fitter:
    def __init__(self, cache: PatchCache, patch_id: str, diff: Diff, origin: Tree | None) -> None:
        """`origin` holds the very files that the diff was made on, if they are known."""
        self._cache, self._id, self._diff, self._origin = cache, patch_id, diff, origin

    def on(self, release: Published, version: str, is_base: bool, with_builtin: bool) -> Fit:
        """Raises Conflict. `is_base` says that the user has named this release as the one that the diff was made on."""
        listed = self._cache.catalog.manifest(version).patches
        stack = Stack(self._cache, release, version)
        _add(stack, listed, next((patch.requires for patch in listed if patch.id == self._id), []))
        if self._origin is not None:
            from patchkit.port.changes import port_changes

            # Commits may start between two releases.
            changes = apply_diff(self._diff, self._origin, is_base=True)
            changes = port_changes(changes, self._origin, stack.tree).changes
        elif not is_base and is_present(self._diff, release):
            changes = self._undoing_others(stack, listed, with_builtin)
        else:
            changes = self._alone_or_after_others(stack, listed, is_base, with_builtin)
        if not changes:
            raise AlreadyThere(f"OMP {version} has its changes already")
        return Fit(make_variant(stack, self._id, changes), sorted(changes))

    def _alone_or_after_others(self, stack: Stack, listed: list[Patch], is_base: bool, with_builtin: bool) -> Changes:
        """A diff from a series fits only after the ones that were imported before it."""
        try:
            return apply_diff(self._diff, stack.tree, is_base=is_base and not stack.placed)
        except Conflict:
            if self._add_earlier_neighbours(stack, listed, with_builtin):
                with suppress(Conflict):
                    return apply_diff(self._diff, stack.tree)
            raise

    def _undoing_others(self, stack: Stack, listed: list[Patch], with_builtin: bool) -> Changes:
        """A diff whose result the release has may still have work to do, if an earlier patch changed those lines."""
        self._add_earlier_neighbours(stack, listed, with_builtin)
        with suppress(Conflict):
            return {} if is_present(self._diff, stack.tree) else apply_diff(self._diff, stack.tree)
        return {}

    def _add_earlier_neighbours(self, stack: Stack, listed: list[Patch], with_builtin: bool) -> bool:
        catalog = self._cache.catalog
        earlier = takewhile(lambda patch: patch.id != self._id, listed)
        # To place a built-in patch on a release that is only a guess could take yet another download.
        others = [p for p in earlier if p.enabled and (with_builtin or not catalog.is_builtin(p.id, stack.version))]
        _add(stack, listed, neighbours := self.neighbours(others, stack.published))
        return bool(neighbours)

    def neighbours(self, patches: Iterable[Patch], tree: Tree) -> list[str]:
        """Those of some patches that change a file of this diff."""
        paths = set(self._diff.paths)
        return [
            patch.id
            for patch in patches
            if patch.recipe
            and not paths.isdisjoint([*patch.recipe.files, *(self._cache.diff(patch, tree) or Diff([], [])).paths])
        ]


class AlreadyThere(Conflict):
    """A release has all of a diff's changes, so it is later than the diff's base."""


def _add(stack: Stack, listed: list[Patch], ids: list[str]) -> None:
    needed = with_required(ids, listed) - stack.placed.keys()
    stack.add_fitting([patch for patch in listed if patch.id in needed])
