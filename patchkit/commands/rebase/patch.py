"""Rebases one of the manifest's patches, and saves the result as its variant for that release."""

import json
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import CheckFailed, Conflict, Finding
from patchkit.base.hashing import digest, fingerprint
from patchkit.base.rescue import saved_lines
from patchkit.base.tree import Changes, Tree
from patchkit.commands.authoring.variant import make_variant
from patchkit.commands.rebase.checks import check_in_a_copy, check_port
from patchkit.commands.rebase.folder import WorkFolder, unresolved
from patchkit.diffs.context import base_from_context
from patchkit.engine.catalog import Catalog
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.selection import require_known, with_required
from patchkit.engine.stack import Stack
from patchkit.manifest.edit import Saved, save_variant
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import Published
from patchkit.port.changes import Labels, port_with_markers


class Rebased(NamedTuple):
    outcome: str  # "saved", "fits", "upstream", "conflict" or "proposed".
    notes: Sequence[str] = ()
    saved: Saved | None = None
    folder: Path | None = None
    unresolved: Sequence[str] = ()
    failure: str | None = None  # How the files in the folder fail a check.


class Rebase:
    """`beside` names the other patches that the user has chosen: the result has to fit on top of the earlier ones.

    `install` is given if it is of the target release, which can then be run to check the result.
    """

    def __init__(
        self,
        catalog: Catalog,
        patch_id: str,
        published: Published,
        version: str,
        beside: Collection[str],
        install: Install | None,
    ) -> None:
        patches = catalog.manifest(version).patches
        require_known([patch_id], [patch.id for patch in patches])
        earlier = list(takewhile(lambda patch: patch.id != patch_id, patches))
        self.patch, self.install = patches[len(earlier)], install
        self.folder = WorkFolder(patch_id, version)
        # A rebase in progress goes on beside the patches that it began with.
        self._beside = sorted(self.folder.note().get("beside", beside) if self.folder.is_open else beside)
        self.below = Stack(PatchCache(catalog), published, version)
        required = set() if self.patch.upstream else with_required(self.patch.requires, patches)
        unfit = self.below.add_fitting([other for other in earlier if other.id in {*self._beside, *required}])
        if first := next((name for name in unfit if name in required), None):
            message = f"{patch_id} requires {first}, which does not fit OMP {version}."
            raise Conflict(message, f"`patchkit rebase {first} --onto {version}` comes first.")

    def run(self, verify: bool, agreed: bool = True) -> Rebased:
        """Begin, or go on with what stands in the work folder. Unless the user has `agreed`, that is only proposed."""
        patch = self.patch
        if patch.upstream:
            return Rebased("upstream")
        if self.folder.is_open:
            return self._resume(verify, agreed)
        try:
            placed = self.below.place(patch)
        except Conflict as conflict:
            return self._open_folder(conflict)
        if placed.left_out:
            return self._open_folder(Conflict(f"{len(placed.left_out):,} of its {placed.total:,} changes do not fit."))
        if not placed.changes:
            return Rebased("upstream", placed.notes)
        if patch.recipe and patch.recipe.base == self.below.version:
            return Rebased("fits", placed.notes)
        # Once it is saved for this release, `apply` no longer holds it to the rules for a port.
        try:
            notes = check_port(self.install, self.below, patch, placed.changes) if verify else []
        except CheckFailed as failure:
            opened = self._open_folder(Conflict(""))
            return opened._replace(notes=[*placed.notes, *opened.notes], failure=failure.message)
        return self.save(placed.changes, [*placed.notes, *notes])

    def on_base(self) -> tuple[Tree, Changes, str]:
        """Return the tree that the patch was made on, its changes to that, and what to call the tree."""
        patch, below = self.patch, self.below
        assert patch.recipe
        try:
            origin, changes, _ = below.fit(patch._replace(in_tested_range=False))
            return origin, changes, f"OMP {patch.recipe.base}" if patch.recipe.base else "before the patch"
        except Conflict:
            if not (diff := below.cache.diff(patch, below.tree)):
                raise
        origin, changes = base_from_context(diff, below.tree)
        return origin, below.cache.new_files(patch.recipe) | changes, "as the diff shows it"

    def _identity(self, paths: Collection[str]) -> str:
        """What a resolution was made for: the patch, and the files beneath it."""
        recipe = self.patch.recipe
        written = recipe and [recipe.base, recipe.diff, recipe.files, recipe.anchors]
        return digest(json.dumps([written, [fingerprint(self.below.tree.get(path)) for path in paths]]).encode())

    def _open_folder(self, conflict: Conflict) -> Rebased:
        name, version = self.patch.id, self.below.version
        if not self.patch.recipe:
            raise Conflict(f"{name} cannot be rebased: {conflict.message}", "Widen the `omp` range of a variant.")
        origin, changes, base = self.on_base()
        labels = Labels(patch=f"patch {name}", base=f"base, {base}", target=f"OMP {version}")
        merged, conflicted = port_with_markers(changes, origin, self.below.tree, labels)
        deleted = [path for path in conflicted if path in changes and not changes[path]]
        rescued = self.folder.save_edits()  # Of a folder that has lost its note.
        self.folder.open(merged, conflicted, deleted, identity=self._identity(merged), beside=self._beside)
        notes = [*filter(None, [conflict.message]), *self.below.advice.get(name, ()), *saved_lines(rescued)]
        return Rebased("conflict", notes, folder=self.folder.path, unresolved=conflicted)

    def work_so_far(self) -> Changes:
        note = self.folder.note()
        if note["identity"] != self._identity(note["executable"]):
            message = f"{self.patch.id}, or a patch before it, has changed since this rebase began."
            raise Finding(message, self.folder.start_again)
        return self.folder.read()

    def _resume(self, verify: bool, agreed: bool) -> Rebased:
        changes = self.work_so_far()
        if paths := unresolved(changes, self.below.tree):
            return Rebased("conflict", folder=self.folder.path, unresolved=paths)
        if not (changes := self.effective(changes)):
            hint = f"`patchkit revert {self.patch.id}` switches it off."
            raise Finding(f"As resolved, {self.patch.id} changes nothing.", hint)
        try:
            notes = self.check(changes) if verify else []
        except CheckFailed as failure:
            return Rebased("conflict", folder=self.folder.path, failure=failure.message)
        return self.save(changes, notes) if agreed else Rebased("proposed", notes, folder=self.folder.path)

    def resolution(self) -> Changes:
        return self.effective(self.work_so_far())

    def effective(self, changes: Changes) -> Changes:
        return {path: file for path, file in changes.items() if file != self.below.tree.get(path)}

    def check(self, changes: Changes) -> list[str]:
        """Give a resolution the checks that a port gets in `apply`. Return their notes, or raise CheckFailed."""
        notes = check_port(self.install, self.below, self.patch, changes)
        if self.install:
            check_in_a_copy(self.install, self.below, self.patch, changes)
        return notes

    def save(self, changes: Changes, notes: Sequence[str]) -> Rebased:
        patch = self.patch
        variant = make_variant(self.below, patch.id, changes, patch.recipe and patch.recipe.anchors)
        saved = save_variant(self.below.cache.catalog.path, patch.id, variant)
        if self.folder.is_open:
            self.folder.delete()
        return Rebased("saved", notes, saved)
