"""What all the stacks of one command share: parsed diffs, and the releases that patches were made on."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from patchkit.base.errors import PatchkitError, Unavailable, naming
from patchkit.base.memo import recall, remember
from patchkit.base.tree import Changes, File, Tree, first_copy_path
from patchkit.engine.catalog import Catalog
from patchkit.manifest.model import Patch, Recipe
from patchkit.omp.entry import is_dashboard_source
from patchkit.omp.install.disk import require_inside
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import Published, release_tree

if TYPE_CHECKING:
    from patchkit.diffs.model import Diff

_SAMPLED_PATHS = 20


class PatchCache:
    def __init__(self, catalog: Catalog, install: Install | None = None) -> None:
        self.catalog = catalog
        self._install = install
        self._allowed: set[str] = set()
        self._diffs: dict[str, Diff] = {}
        self._releases: dict[str, Published | None] = {}

    def diff(self, patch: Patch, tree: Tree) -> "Diff | None":
        if not patch.recipe or not (content := patch.recipe.diff):
            return None
        if content not in self._diffs:
            from patchkit.diffs.parse import parse_diff

            with naming(patch.id):
                diff = parse_diff(self.catalog.read(content), tree)
            self.require_writable(patch, diff.paths)
            self._diffs[content] = diff
        return self._diffs[content]

    def some_paths(self, patch: Patch, tree: Tree, version: str) -> list[str]:
        """A few of the paths that a patch names. They are remembered, since a large diff takes seconds to parse."""
        assert patch.recipe
        key = [patch.recipe.diff, version]
        if (paths := recall("paths", key)) is None:
            paths = diff.paths[:_SAMPLED_PATHS] if (diff := self.diff(patch, tree)) else []
            remember("paths", key, paths)
        return [*patch.recipe.files, *paths]

    def require_writable(self, patch: Patch, paths: Iterable[str]) -> None:
        with naming(patch.id):
            for path in paths:
                if self._install and path not in self._allowed:
                    _require_patchable(self._install, path)
                    self._allowed.add(path)

    def new_files(self, recipe: Recipe) -> Changes:
        return {path: File(self.catalog.read(content)) for path, content in recipe.files.items()}

    def release(self, version: str) -> Published | None:
        if version not in self._releases:
            self._releases[version] = None
            with suppress(Unavailable):
                self._releases[version] = release_tree(version)
        return self._releases[version]

    @property
    def lacked_a_release(self) -> bool:
        return any(release is None for release in self._releases.values())


def _require_patchable(install: Install, path: str) -> None:
    require_inside(install, path)
    if path != (first := first_copy_path(path)):
        raise PatchkitError(f"{path} lies in a nested copy of a package.", f"Patch {first}; every copy then gets it.")
    if install.bundled and path == install.entry:
        raise PatchkitError(
            f"{path} is the minified bundle, which is built from src/ and cannot be patched itself.",
            "Make the same edit in src/, and capture that.",
        )
    if install.bundled and is_dashboard_source(path):
        raise PatchkitError(
            f"{path} is the dashboard's browser code, which this OMP ships ready-made: a patch would never run.",
            "Leave that file out of the patch.",
        )
