"""Work out all that an import will save, and how each patch will then stand on the install. Nothing is written."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from patchkit.base.errors import Conflict, Finding, PatchkitError
from patchkit.base.tree import Tree
from patchkit.commands.importing.base import Releases
from patchkit.commands.importing.drafts import Drafts
from patchkit.commands.importing.fit import AlreadyThere, Fit, Fitter
from patchkit.commands.importing.left_out import nothing_to_patch, wanted_part
from patchkit.commands.importing.sources import Incoming
from patchkit.diffs.model import Diff
from patchkit.diffs.write import rewrite_diff
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.selection import known_patches, switched_on, with_required
from patchkit.engine.snapshot import Snapshot
from patchkit.engine.stack import Stack
from patchkit.manifest.edit import Variant, require_id
from patchkit.omp.releases.published import Published

_ANY_RELEASE = "0.0.0"  # A manifest's ids are the same for all.


class Request(NamedTuple):
    manifest: Path | None
    patch_id: str | None
    base: str | None
    summary: str | None
    exclude: Sequence[str]
    replace: bool


class Planned(NamedTuple):
    id: str
    variant: Variant
    fields: dict[str, Any]  # To be set on the patch.
    paths: list[str]
    left_out: dict[str, str]  # Each with the reason.
    check: list[str] | None  # The command that came with it, which is not saved.
    note: str  # Why it is kept as it came.
    state: str | None = None  # "pending", "upstream" or "conflict"; None without an install.
    reason: str = ""


class Plan(NamedTuple):
    patches: list[Planned]
    skipped: dict[str, str]  # The patches of the source that need no saving, each with the reason.


def plan_import(incoming: list[Incoming], request: Request, snapshot: Snapshot | None) -> Plan:
    """There is no `snapshot` if OMP is not installed. Each patch then has to name its base."""
    planner = _Planner(request, snapshot)
    patches, skipped = [], {}
    unpatchable: dict[str, str] = {}
    for patch, patch_id in zip(incoming, _ids(incoming, request.patch_id), strict=True):
        diff, left_out = wanted_part(patch, planner.reference(patch), request.exclude)
        if not diff.commits:
            skipped[patch_id] = "it changes no file that can be patched"
            unpatchable |= left_out
        elif patch.exported and planner.has_same(patch_id, patch, diff):
            skipped[patch_id] = "the manifest has it already"
        else:
            patches.append(planner.add(patch, patch_id, diff, left_out, patch is incoming[-1]))
    if not patches and unpatchable:
        raise nothing_to_patch(unpatchable)
    return Plan(planner.judged(patches), skipped)


def _ids(incoming: list[Incoming], given: str | None) -> list[str]:
    """`--id` names a single patch, or the main one of an exported file. For a series it is a prefix."""
    ids = [patch.id for patch in incoming]
    if given is not None and (len(incoming) == 1 or incoming[-1].exported):
        ids[-1] = given
    elif given is not None:
        ids = [f"{given}-{name or number}" for number, name in enumerate(ids, 1)]
    for at, patch in enumerate(incoming):
        if given is None and not ids[at]:
            raise PatchkitError(f"Nothing in {patch.name} suggests a name for the patch.", "Give one with --id.")
        if ids[at] in ids[:at]:
            if patch.exported:
                raise PatchkitError(f"Two of these patches would be named {ids[at]}.", "Choose another id.")
            ids[at] += f"-{at + 1}"
        require_id(ids[at])
    return ids


class _Planner:
    def __init__(self, request: Request, snapshot: Snapshot | None) -> None:
        self._request, self._snapshot = request, snapshot
        self._installed = snapshot.install.version if snapshot else None
        self._catalog = Drafts(request.manifest)
        self._catalog.stores = snapshot.catalog.stores if snapshot else []
        self._cache = PatchCache(self._catalog, snapshot.install if snapshot else None)
        self._releases = Releases(self._installed, self._release)

    def _release(self, version: str) -> Published | None:
        if self._snapshot and version == self._installed:
            return self._snapshot.published
        return self._cache.release(version)

    def _declared_base(self, patch: Incoming) -> str | None:
        return self._request.base or (patch.exported or {}).get("base")

    def reference(self, patch: Incoming) -> Tree:
        """The tree that settles which files a diff means."""
        if self._request.base and (release := self._release(self._request.base)) is not None:
            return release
        return self._snapshot.published if self._snapshot else patch.origin or {}

    def has_same(self, patch_id: str, patch: Incoming, diff: Diff) -> bool:
        listed = self._catalog.manifest(self._declared_base(patch) or _ANY_RELEASE).get(patch_id)
        own = listed and self._cache.diff(listed, self.reference(patch))
        return bool(own and rewrite_diff(own) == rewrite_diff(diff))

    def add(self, patch: Incoming, patch_id: str, diff: Diff, left_out: dict[str, str], is_last: bool) -> Planned:
        listed = self._catalog.manifest(self._installed or _ANY_RELEASE).get(patch_id)
        is_named = is_last and patch_id == self._request.patch_id
        if listed and not is_named and not self._request.replace:
            hint = "Name another id with --id, or add --force to make this a variant of it."
            raise Finding(f"The manifest has a patch {patch_id} already.", hint)
        exported = patch.exported or {}
        if exported:
            (variant, paths), note = self._as_exported(patch, patch_id, diff), ""
        else:
            (variant, paths), note = self._fit(patch, patch_id, diff)
        self._require_room(patch_id, variant)
        self._catalog.add(patch_id, variant, exported.get("partial", False))
        summary = self._request.summary if is_last or not exported else None
        fields = {"summary": summary or (None if listed else patch.summary)}
        fields |= {key: exported.get(key) for key in ("partial", "verify")}
        return Planned(patch_id, variant, fields, paths, left_out, exported.get("check", {}).get("run"), note)

    def _as_exported(self, patch: Incoming, patch_id: str, diff: Diff) -> Fit:
        assert patch.exported
        listed = self._catalog.manifest(_ANY_RELEASE).patches
        for name in (requires := patch.exported.get("requires", [])):
            if all(other.id != name for other in listed):
                hint = "If that is one of patchkit's own, add `include: [builtin]` to the manifest."
                raise PatchkitError(f"{patch_id} requires {name}, which the manifest does not have.", hint)
            if patch_id in with_required([name], listed):
                raise PatchkitError(f"{patch_id} requires {name}, which requires it in turn.", "Choose another id.")
        anchors = {path: sides for path, sides in patch.exported.get("anchors", {}).items() if path not in diff.skipped}
        return Fit(Variant(self._declared_base(patch) or "", rewrite_diff(diff), anchors, requires, {}), diff.paths)

    def _fit(self, patch: Incoming, patch_id: str, diff: Diff) -> tuple[Fit, str]:
        """Return the variant, and the reason if the diff fits no release and is kept as it came."""
        fitter = Fitter(self._cache, patch_id, diff, patch.origin)
        base = self._request.base
        candidates = self._releases.candidates(patch, diff)
        note = ""
        if base and (release := self._release(base)) is not None:
            candidates = iter([(base, release)])
        elif base:
            note = f"Its base, OMP {base}, cannot be had"
            candidates = candidates if patch.origin is not None else iter([])
        tried = []
        for version, release in candidates:
            try:
                return fitter.on(release, version, version == base, version in (base, self._installed)), ""
            except Conflict as conflict:
                tried.append(version)
                if version == base:
                    note = f"It does not fit OMP {base}, which --base names: {conflict.message}"
                elif version == self._installed and isinstance(conflict, AlreadyThere):
                    note = f"{conflict.message}, unless the diff was made the wrong way round"
                    break
        note = note or f"It fits none of the releases that were tried as its base ({', '.join(tried) or 'none'})"
        requires = fitter.neighbours(self._catalog.added.values(), self.reference(patch))
        return Fit(Variant(base or "", rewrite_diff(diff), {}, requires, {}), diff.paths), note

    def _require_room(self, patch_id: str, variant: Variant) -> None:
        listed = self._catalog.saved.manifest(variant.base or self._installed or _ANY_RELEASE).get(patch_id)
        if not listed or not listed.recipe:
            return
        if listed.recipe.base and not variant.base:  # The variant with a base would be chosen, and hide this one.
            hint = "Choose another id, or name the diff's base with --base."
            raise Finding(f"{patch_id} has a variant already, and no base was found for this one.", hint)
        if listed.recipe.base in (variant.base, None) and not self._request.replace:
            which = f" for OMP {variant.base}" * bool(listed.recipe.base)
            raise Finding(f"{patch_id} has a variant{which} already.", "Choose another id, or add --force.")

    def judged(self, patches: list[Planned]) -> list[Planned]:
        """Place them as `apply` would, with the other chosen patches."""
        if not (snapshot := self._snapshot) or not patches:
            return patches
        known = known_patches(self._catalog.manifest(snapshot.install.version).patches, snapshot.record)
        new = {patch.id for patch in patches}
        wanted = with_required(new | switched_on(snapshot.record.choice, known), known)
        # What comes after the last of them cannot be in their way.
        last = max(at for at, patch in enumerate(known) if patch.id in new)
        stack = Stack(self._cache, snapshot.published, snapshot.install.version)
        for patch in (patch for patch in known if patch.id in new):
            self._cache.diff(patch, stack.tree)  # Refuses a path that must not be written.
        conflicts = stack.add_fitting([patch for patch in known[: last + 1] if patch.id in wanted])
        return [
            patch._replace(state="conflict", reason=conflicts[patch.id])
            if patch.id in conflicts
            else patch._replace(state="pending" if stack.placed[patch.id].changes else "upstream")
            for patch in patches
        ]
