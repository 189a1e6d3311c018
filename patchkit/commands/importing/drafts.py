"""The user's manifest as it will be once an import is saved."""

from pathlib import Path
from typing import Any

from patchkit.commands.authoring.variant import catalog_to_extend, draft_patch
from patchkit.engine.catalog import Catalog
from patchkit.manifest.edit import Variant
from patchkit.manifest.model import Manifest, Patch, Recipe
from patchkit.manifest.versions import choose_variant


class Drafts(Catalog):
    """It has the new variants on every release, since each patch of a series may be sought on another."""

    def __init__(self, named: Path | None) -> None:
        super().__init__(named)
        self.saved = catalog_to_extend(named)
        self.added: dict[str, Patch] = {}

    def add(self, patch_id: str, variant: Variant, partial: bool) -> None:
        recipe = Recipe(variant.base or None, self.offer(variant.diff), {}, variant.anchors, partial)
        self.added[patch_id] = draft_patch(patch_id, recipe, variant.requires)
        self.forget()

    def _load(self, version: str) -> Manifest:
        manifest = self.saved.manifest(version)
        patches = [self._with_draft(patch, version) for patch in manifest.patches]
        patches += (patch for patch in self.added.values() if not manifest.get(patch.id))
        return manifest._replace(patches=patches)

    def _with_draft(self, listed: Patch, version: str) -> Patch:
        if listed.upstream or not (draft := self.added.get(listed.id)):
            return listed
        assert draft.recipe
        listed = listed._replace(requires=list(dict.fromkeys([*listed.requires, *draft.requires])))
        source = self.saved.manifest(version).sources[listed.id]
        shared = {path: self.offer(Path(file).read_bytes()) for path, file in source.shared_files.items()}
        partial = draft.recipe.partial or bool(listed.recipe and listed.recipe.partial)
        new = listed._replace(recipe=draft.recipe._replace(files=shared, partial=partial)).on_another_release()
        rivals: list[dict[str, Any]] = [
            {"patch": patch} | ({"base": patch.recipe.base} if patch.recipe.base else {})
            for patch in (new, listed)
            if patch.recipe
        ]
        chosen: Patch = (choose_variant(rivals, version) or rivals[0])["patch"]
        return chosen
