"""A manifest as it applies to one release."""

from pathlib import Path
from typing import Any, NamedTuple

# Path -> "before" or "after" -> texts.
Anchors = dict[str, dict[str, list[str]]]


class Recipe(NamedTuple):
    """All that decides a patch's result. Contents stand as hashes, so an equal recipe is an unchanged patch."""

    base: str | None
    diff: str | None
    files: dict[str, str]
    anchors: Anchors
    partial: bool = False  # Its changes are independent, so those that conflict are left out.


class Check(NamedTuple):
    """A user's own command that proves a patch."""

    run: list[str]
    timeout: float
    folder: str


class Patch(NamedTuple):
    id: str
    summary: str
    enabled: bool
    requires: list[str]
    verify: list[str]
    check: Check | None
    upstream: bool  # The manifest says that this release does it already.
    recipe: Recipe | None  # None if no variant is for this release.
    in_tested_range: bool  # The manifest says that the variant fits this release as it is.
    untested: bool

    def on_another_release(self) -> "Patch":
        """A stored patch was chosen for one release, and on any other it has to be ported."""
        return self._replace(in_tested_range=False, untested=True)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Patch":
        check, recipe = fields["check"], fields["recipe"]
        return cls(**{**fields, "check": check and Check(**check), "recipe": recipe and Recipe(**recipe)})

    def to_json(self) -> dict[str, Any]:
        check, recipe = self.check and self.check._asdict(), self.recipe and self.recipe._asdict()
        return {**self._asdict(), "check": check, "recipe": recipe}


class Source(NamedTuple):
    """Where the chosen variant of a patch is written down."""

    manifest: str
    diff: str | None
    shared_files: dict[str, str]
    variant_files: dict[str, str]


class Manifest(NamedTuple):
    path: Path
    verified: str | None
    patches: list[Patch]  # In the order of applying.
    sources: dict[str, Source]
    contents: dict[str, bytes]  # What the recipes' hashes stand for.

    def get(self, patch_id: str) -> Patch | None:
        return next((patch for patch in self.patches if patch.id == patch_id), None)
