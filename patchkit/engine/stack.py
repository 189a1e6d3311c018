"""The published release plus patches, in order, in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from patchkit.base.errors import Conflict, PatchkitError, Unavailable
from patchkit.base.tree import Changes, File, Overlay, Tree, split_path
from patchkit.diffs.model import Diff
from patchkit.diffs.parse import parse_diff
from patchkit.diffs.place import apply_diff, is_present
from patchkit.engine.anchors import check_anchors, replaced_anchors
from patchkit.engine.catalog import Catalog
from patchkit.manifest.model import Patch, Recipe
from patchkit.omp.releases.published import Published, release_tree


class Placed(NamedTuple):
    patch: Patch
    changes: Changes  # Empty if the release has it all already.
    notes: list[str]


@contextmanager
def _naming(patch: Patch) -> Iterator[None]:
    try:
        yield
    except PatchkitError as error:
        raise type(error)(f"{patch.id}: {error.message}", error.hint) from None


class Supplies:
    """What all the stacks of one command share: contents, parsed diffs, and other releases."""

    def __init__(self, catalog: Catalog, guard: Callable[[str], None] = lambda path: None) -> None:
        self.catalog = catalog
        self._guard = guard  # Refuses a path that must not be written.
        self._diffs: dict[str, Diff] = {}
        self._releases: dict[str, Published | None] = {}

    def diff(self, patch: Patch, tree: Tree) -> Diff | None:
        if not patch.recipe or not (content := patch.recipe.diff):
            return None
        if content not in self._diffs:
            with _naming(patch):
                diff = parse_diff(self.catalog.read(content), tree)
            self.require_writable(patch, diff.paths)
            self._diffs[content] = diff
        return self._diffs[content]

    def require_writable(self, patch: Patch, paths: Iterable[str]) -> None:
        with _naming(patch):
            for path in paths:
                self._guard(path)

    def new_files(self, recipe: Recipe) -> Changes:
        return {path: File(self.catalog.read(content)) for path, content in recipe.files.items()}

    def release(self, version: str) -> Published | None:
        if version not in self._releases:
            self._releases[version] = None
            with suppress(Unavailable):
                self._releases[version] = release_tree(version)
        return self._releases[version]


class Stack:
    def __init__(self, supplies: Supplies, published: Published, version: str) -> None:
        self.supplies = supplies
        self.published = published
        self.version = version
        self.tree = Overlay(published, {})
        self.placed: dict[str, Placed] = {}
        self._replays: dict[str, list[_Replay]] = {}

    def add(self, patch: Patch) -> Placed:
        """Place a patch on top. After a Conflict the stack is as it was."""
        placed = self.place(patch)
        self.tree.changes.update(placed.changes)
        self.placed[patch.id] = placed
        return placed

    def add_fitting(self, patches: Sequence[Patch]) -> dict[str, str]:
        """Place each patch that fits, with all that it requires. Return why the others do not."""
        conflicts: dict[str, str] = {}
        for patch in patches:
            try:
                if lacking := [name for name in patch.requires if name in conflicts]:
                    raise Conflict(f"it requires {lacking[0]}, which does not fit")
                self.add(patch)
            except Conflict as conflict:
                conflicts[patch.id] = conflict.message
        return conflicts

    def place(self, patch: Patch) -> Placed:
        if patch.upstream:
            return Placed(patch, {}, [])
        if not (recipe := patch.recipe):
            raise Conflict(f"it has no variant for OMP {self.version}")
        origin, changes, notes = self.fit(patch)
        moved: dict[str, set[str]] = {}
        replaced = replaced_anchors(recipe.anchors, Overlay(origin, changes))
        if origin is not self.tree:
            changes, notes, moved = self._port(patch, changes, origin, notes)
        changes = {path: file for path, file in changes.items() if file != self.tree.get(path)}
        self.supplies.require_writable(patch, changes)
        for path in changes:
            if self.published.pack(package := split_path(path)[0]) is None:
                raise Conflict(f"it changes {path}, and this OMP has no package {package}")
        check_anchors(recipe.anchors, Overlay(self.tree, changes), moved, replaced)
        return Placed(patch, changes, notes)

    def _port(
        self, patch: Patch, changes: Changes, origin: Tree, notes: list[str]
    ) -> tuple[Changes, list[str], dict[str, set[str]]]:
        recipe = patch.recipe
        assert recipe
        # On another release even an unchanged file needs porting: what the patch imports may have moved.
        same_release = getattr(origin, "below", origin) is self.published
        if same_release and all(origin.get(path) == self.tree.get(path) for path in changes):
            return changes, notes, {}
        if same_release and (diff := self.supplies.diff(patch, self.tree)):
            # Hunks whose content alone finds one place, with the other patches and without, are clear of them.
            with suppress(Conflict):
                if self._changes(recipe, plain := diff.without_blobs(), origin, False) == changes:
                    return self._changes(recipe, plain, self.tree, False), notes, {}
        from patchkit.port.changes import port_changes

        ported = port_changes(changes, origin, self.tree)
        heading = [] if same_release else [f"ported from {recipe.base}"]
        return ported.changes, [*notes, *heading, *ported.notes], ported.moved

    def fit(self, patch: Patch) -> tuple[Tree, Changes, list[str]]:
        """Find the tree that a patch was made on. Return it, with the patch's changes to it and any notes."""
        assert patch.recipe
        diff = self.supplies.diff(patch, self.tree)
        notes = [f"left out {path}, which is not published" for path in diff.skipped] if diff else []
        if diff and not all(self.published.confirmed(split_path(path)[0]) for path in diff.paths):
            self._refuse_if_hand_patched(diff)
        base = patch.recipe.base or self.version
        conflict = None
        if base != self.version and not patch.vouched:
            if (release := self.supplies.release(base)) is not None:
                for origin in self._origins(patch, release, base):
                    with suppress(Conflict):
                        return origin, self._changes(patch.recipe, diff, origin, origin is release), notes
            why = "cannot be had" if release is None else "is not what the diff was made on"
            notes.append(f"placed by content alone: its base, {base}, {why}")
        if diff and patch.recipe.base != self.version and not patch.vouched and is_present(diff, self.published):
            return self.tree, self.supplies.new_files(patch.recipe), notes
        for origin in self._origins(patch, self.published, self.version):
            try:
                is_base = origin is self.published and patch.recipe.base == self.version
                return origin, self._changes(patch.recipe, diff, origin, is_base), notes
            except Conflict as error:
                conflict = error if origin is self.tree or not conflict else conflict
        assert conflict
        raise conflict

    def _refuse_if_hand_patched(self, diff: Diff) -> None:
        if is_present(diff, self.published):
            raise Conflict("its changes are there already, and without the published files it is not known by whom")

    def _origins(self, patch: Patch, release: Published, version: str) -> Iterator[Tree]:
        """Yield what a patch may have been made on: the release alone, or with patches that come before it."""
        here = release is self.published
        if here and patch.vouched:
            yield self.tree
        yield release
        if here:
            yield self.tree
        listed = {other.id: other for other in self.supplies.catalog.listed(version)}
        known = {name: placed.patch for name, placed in self.placed.items()} | listed
        earlier = list(listed)[: list(listed).index(patch.id)] if patch.id in listed else []
        required = set(patch.requires)
        for name in reversed(earlier):
            required.update(listed[name].requires if name in required else ())
        for names in ([name for name in known if name in required], list(self.placed), earlier):
            if names and (origin := self._replayed([known[name] for name in names], release, version)) is not None:
                yield origin

    def _replayed(self, patches: list[Patch], release: Published, version: str) -> Tree | None:
        """A series asks for one more patch each time, so a replay that is a prefix is extended, not made again."""
        replays = self._replays.setdefault(version, [])
        replay = next((replay for replay in replays if replay.tried == patches[: len(replay.tried)]), None)
        if not replay:
            replays.append(replay := _Replay(self.supplies, release, version))
        replay.add_fitting(patches[len(replay.tried) :])
        replay.tried = patches
        return replay.tree

    def _changes(self, recipe: Recipe, diff: Diff | None, origin: Tree, is_base: bool) -> Changes:
        added = self.supplies.new_files(recipe)
        for path, file in added.items():
            if origin.get(path, file) != file:
                raise Conflict(f"it adds {path}, which exists already")
        return added | (apply_diff(diff, Overlay(origin, added), is_base=is_base) if diff else {})


class _Replay(Stack):
    """Patches laid on a release only to find what a later one was made on."""

    def __init__(self, supplies: Supplies, published: Published, version: str) -> None:
        super().__init__(supplies, published, version)
        self.tried: list[Patch] = []

    def _replayed(self, patches: list[Patch], release: Published, version: str) -> None:
        """Replays within replays would multiply without bound."""
