"""The published release plus patches, in order, in memory."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from patchkit.base.errors import Conflict
from patchkit.base.tree import Changes, Overlay, Tree, split_path
from patchkit.diffs.model import Diff
from patchkit.diffs.place import apply_diff, is_present
from patchkit.engine.anchors import check_anchors, replaced_anchors
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.selection import with_required
from patchkit.manifest.model import Patch, Recipe
from patchkit.omp.install.packages import Install
from patchkit.omp.reach import cannot_run
from patchkit.omp.releases.published import Published
from patchkit.store.records import Applied


class Placed(NamedTuple):
    patch: Patch
    changes: Changes  # Empty if the release has it all already.
    notes: list[str]
    ported_from: str | None = None  # Its base, if that is another release and the patch was merged across.
    moved: Mapping[str, set[str]] = {}  # For each of its files, where the changes went.
    total: int = 0  # For a partial patch: how many changes it has,
    left_out: Sequence[tuple[str, int, str]] = ()  # and the path, line and reason of each that does not fit.


class Stack:
    def __init__(self, cache: PatchCache, published: Published, version: str) -> None:
        self.cache = cache
        self.published = published
        self.version = version
        self.tree = Overlay(published, {})
        self.placed: dict[str, Placed] = {}
        self.advice: dict[str, list[str]] = {}  # What may help a patch in conflict, besides a rebase.
        self._replays: dict[str, list[_Replay]] = {}

    def add(self, patch: Patch) -> Placed:
        """Place a patch on top. After a Conflict the stack is as it was."""
        placed = self.place(patch)
        self.tree.changes.update(placed.changes)
        self.placed[patch.id] = placed
        return placed

    def add_fitting(
        self, patches: Sequence[Patch], off: Collection[str] = (), failed: Mapping[str, str] = {}
    ) -> dict[str, str]:
        """Place each patch that fits, has not `failed`, and has all that it requires. Say why the others are out."""
        conflicts: dict[str, str] = {}
        for patch in patches:
            needed = [] if patch.upstream else patch.requires
            try:
                if patch.id in failed:
                    raise Conflict(failed[patch.id])
                if name := next((name for name in needed if name in off), None):
                    raise Conflict(f"it requires {name}, which is off (`patchkit apply {patch.id}` brings in both)")
                if name := next((name for name in needed if name in conflicts), None):
                    raise Conflict(f"it requires {name}, which is left out")
                self.add(patch)
            except Conflict as conflict:
                conflicts[patch.id] = conflict.message
        return conflicts

    def applied(self, install: Install) -> list[Applied]:
        """The placed patches, as the store records them."""
        idle = cannot_run(install, self.published, self.tree.changes)
        return [
            Applied(
                patch=placed.patch,
                paths=sorted(placed.changes),
                notes=[f"ported from {placed.ported_from}"] * bool(placed.ported_from) + placed.notes,
                cannot_run={path: idle[path] for path in placed.changes if path in idle},
                total=placed.total,
                left_out=tuple(f"{path}:{line}: {reason}" for path, line, reason in placed.left_out),
            )
            for placed in self.placed.values()
            if not placed.patch.upstream
        ]

    def place(self, patch: Patch) -> Placed:
        if patch.upstream:
            return Placed(patch, {}, [])
        if not (recipe := patch.recipe):
            raise Conflict(f"it has no variant for OMP {self.version}")
        origin, changes, notes = self.fit(patch)
        placed = Placed(patch, changes, notes)
        try:
            placed = placed if origin is self.tree else self._port(placed, origin)
            placed = placed._replace(changes={p: f for p, f in placed.changes.items() if f != self.tree.get(p)})
            self.cache.require_writable(patch, placed.changes)
            for path in placed.changes:
                if self.published.pack(package := split_path(path)[0]) is None:
                    raise Conflict(f"it changes {path}, and this OMP has no package {package}")
            # An anchor may stand in the very change that a partial patch goes without.
            incomplete = {path for path, _, _ in placed.left_out}
            anchors = {
                p: sides for p, sides in recipe.anchors.items() if incomplete.isdisjoint({p, *placed.moved.get(p, ())})
            }
            replaced = replaced_anchors(anchors, Overlay(origin, changes))
            check_anchors(anchors, Overlay(self.tree, placed.changes), placed.moved, replaced)
        except Conflict as conflict:
            from patchkit.engine.advice import advice_on, clash_with

            on_base, is_builtin = Overlay(origin, changes), self.cache.catalog.is_builtin(patch.id, self.version)
            self.advice[patch.id] = advice_on(patch, conflict, on_base, self.published, self.version, is_builtin)
            if origin is self.published:
                self.advice[patch.id] += clash_with(conflict, {name: p.changes for name, p in self.placed.items()})
            raise
        return placed

    def _port(self, placed: Placed, origin: Tree) -> Placed:
        recipe, changes = placed.patch.recipe, placed.changes
        assert recipe
        # On another release even an unchanged file needs porting: what the patch imports may have moved.
        same_release = getattr(origin, "below", origin) is self.published
        unshared = {p: file for p, file in changes.items() if same_release and origin.get(p) == self.tree.get(p)}
        if same_release and len(unshared) == len(changes):
            return placed
        if same_release and (diff := self.cache.diff(placed.patch, self.tree)):
            # Hunks whose content alone finds one place, with the other patches and without, are clear of them.
            with suppress(Conflict):
                if self._changes(recipe, plain := diff.without_blobs(), origin, False) == changes:
                    return placed._replace(changes=self._changes(recipe, plain, self.tree, False))
        from patchkit.port.changes import port_changes

        # Edits of files that no other patch has touched need no merge. A partial patch must count them all.
        plain_edits: Changes = {p: file for p, file in unshared.items() if file and p in origin and not recipe.partial}
        changes = {path: file for path, file in changes.items() if path not in plain_edits}
        base, target = (Overlay(tree, plain_edits) if plain_edits else tree for tree in (origin, self.tree))
        ported = port_changes(changes, base, target, partial=recipe.partial)
        if ported.left_out and len(ported.left_out) == ported.total:
            raise Conflict(f"none of its {ported.total:,} changes fits")
        return placed._replace(
            changes=plain_edits | ported.changes,
            notes=[*placed.notes, *ported.notes],
            ported_from=None if same_release else recipe.base,
            moved=ported.moved,
            total=ported.total if ported.left_out else 0,
            left_out=ported.left_out,
        )

    def fit(self, patch: Patch) -> tuple[Tree, Changes, list[str]]:
        """Find the tree that a patch was made on. Return it, with the patch's changes to it and any notes."""
        assert patch.recipe
        diff = self.cache.diff(patch, self.tree)
        notes = [f"left out {path}, which is not published" for path in diff.skipped] if diff else []
        if diff and not all(self.published.confirmed(split_path(path)[0]) for path in diff.paths):
            self._refuse_if_hand_patched(diff)
        base = patch.recipe.base or self.version
        conflict = None
        if base != self.version and not patch.in_tested_range:
            if (release := self.cache.release(base)) is not None:
                for origin in self._origins(patch, release, base):
                    with suppress(Conflict):
                        return origin, self._changes(patch.recipe, diff, origin, origin is release), notes
            why = "cannot be had" if release is None else "is not what the diff was made on"
            notes.append(f"placed by content alone: its base, {base}, {why}")
        if (
            diff
            and patch.recipe.base != self.version
            and not patch.in_tested_range
            and is_present(diff, self.published)
        ):
            return self.tree, self.cache.new_files(patch.recipe), notes
        for origin in self._origins(patch, self.published, self.version):
            try:
                is_base = origin is self.published and patch.recipe.base == self.version
                return origin, self._changes(patch.recipe, diff, origin, is_base), notes
            except Conflict as error:
                conflict = error if origin is self.tree or not conflict else conflict
        if diff and patch.recipe.partial:
            from patchkit.diffs.context import base_from_context

            added = self.cache.new_files(patch.recipe)
            origin, changes = base_from_context(diff, self.tree)
            return origin, added | changes, notes
        assert conflict
        raise conflict

    def _refuse_if_hand_patched(self, diff: Diff) -> None:
        if is_present(diff, self.published):
            raise Conflict("its changes are there already, and without the published files it is not known by whom")

    def _origins(self, patch: Patch, release: Published, version: str) -> Iterator[Tree]:
        """Yield what a patch may have been made on: the release alone, or with patches that come before it."""
        here = release is self.published
        if here and patch.in_tested_range:
            yield self.tree
        yield release
        if here:
            yield self.tree
        listed = {other.id: other for other in self.cache.catalog.listed(version)}
        known = {name: placed.patch for name, placed in self.placed.items()} | listed
        earlier = list(listed)[: list(listed).index(patch.id)] if patch.id in listed else []
        required = with_required(patch.requires, [listed[name] for name in earlier])
        for names in ([name for name in known if name in required], list(self.placed), earlier):
            if names and (origin := self._replayed([known[name] for name in names], release, version)) is not None:
                yield origin

    def _replayed(self, patches: list[Patch], release: Published, version: str) -> Tree | None:
        """A series asks for one more patch each time, so a replay that is a prefix is extended, not made again."""
        replays = self._replays.setdefault(version, [])
        replay = next((replay for replay in replays if replay.tried == patches[: len(replay.tried)]), None)
        if not replay:
            replays.append(replay := _Replay(self.cache, release, version))
        replay.add_fitting(patches[len(replay.tried) :])
        replay.tried = patches
        return replay.tree

    def _changes(self, recipe: Recipe, diff: Diff | None, origin: Tree, is_base: bool) -> Changes:
        added = self.cache.new_files(recipe)
        for path, file in added.items():
            if origin.get(path, file) != file:
                raise Conflict(f"it adds {path}, which exists already")
        return added | (apply_diff(diff, Overlay(origin, added), is_base=is_base) if diff else {})


class _Replay(Stack):
    """Patches laid on a release only to find what a later one was made on."""

    def __init__(self, cache: PatchCache, published: Published, version: str) -> None:
        super().__init__(cache, published, version)
        self.tried: list[Patch] = []

    def _replayed(self, patches: list[Patch], release: Published, version: str) -> None:
        """Replays within replays would multiply without bound."""
