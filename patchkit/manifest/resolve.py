"""Joins a manifest with the ones that it includes, and resolves it for one release."""

from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion

from patchkit.base.errors import PatchkitError, did_you_mean
from patchkit.base.hashing import digest
from patchkit.manifest.locations import read_limited
from patchkit.manifest.model import Check, Patch, Recipe, Source
from patchkit.manifest.schema import DEFAULT_CHECK_TIMEOUT
from patchkit.manifest.validate import Entry, Validator
from patchkit.manifest.versions import choose_variant, contains

MAX_MANIFEST_BYTES = 4 << 20
MAX_INCLUDE_DEPTH = 100


class _Reader:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.read_files: dict[str, str] = {}
        self.verified: str | None = None
        self.patches: dict[str, Entry] = {}
        self.naming: dict[str, list[Path]] = {}
        self._joined: set[Path] = set()

    def read(self, path: Path, depth: int = 0) -> None:
        if depth > MAX_INCLUDE_DEPTH:
            raise PatchkitError(f"{path} is included over the limit of {MAX_INCLUDE_DEPTH} levels deep.")
        raw = read_limited(path, MAX_MANIFEST_BYTES)
        self.read_files[str(path)] = digest(raw)
        # Paths are relative to the real file, which a dotfiles manager may have linked here.
        if (path := path.resolve()) in self._joined:
            return
        self._joined.add(path)
        document = Validator(path, self.problems).read(raw) or Entry()
        for included in document.get("include", []):
            self.read(Path(included), depth + 1)
        self.verified = document.get("verified", self.verified)
        seen = set()
        for entry in document.get("patches", []):
            if "id" not in entry:
                continue
            if entry["id"] in seen:
                self.problems.append(f"{entry.where}: the id `{entry['id']}` is repeated")
            seen.add(entry["id"])
            self._add(entry, path, document.get("tested"))

    def _add(self, entry: Entry, path: Path, tested: str | None) -> None:
        """An entry with the id of an included patch overrides its fields and adds to its variants."""
        for name in (entry["id"], *entry.get("requires", [])):
            self.naming.setdefault(name, []).append(path)
        variants = entry.get("variants", [])
        for variant in variants:
            variant.update(manifest=str(path), tested=tested)
        if "check" in entry:
            entry["check"]["folder"] = str(path.parent)
        merged = self.patches.setdefault(entry["id"], Entry(variants=[]))
        merged.update(entry, variants=variants + merged["variants"])
        merged.where = entry.where

    def ordered(self) -> list[Entry]:
        """Return the patches in file order, but each after the ones that it requires."""
        placed: dict[str, Entry] = {}
        for first in self.patches:
            trail = [first]
            while trail:
                entry = self.patches[trail[-1]]
                needed = next((n for n in entry.get("requires", []) if n in self.patches and n not in placed), None)
                if needed in trail:
                    self.problems.append(f"{entry.where}: `requires` runs in a circle: {', '.join([*trail, needed])}")
                elif needed:
                    trail.append(needed)
                    continue
                placed[trail.pop()] = entry
        return list(placed.values())

    def check_entries(self) -> None:
        for name, entry in self.patches.items():
            for needed in entry.get("requires", []):
                if needed not in self.patches:
                    advice = did_you_mean(needed, self.patches.keys() - {name})
                    self.problems.append(f"{entry.where}: `{name}` requires the unknown patch `{needed}`; {advice}")
            if not entry["variants"]:
                self.problems.append(f"{entry.where}: `{name}` needs `variants`")
            for variant in entry["variants"]:
                if not (variant.typed & {"diff", "files"} or "files" in entry):
                    self.problems.append(f"{variant.where}: a variant needs `diff` or `files`")


def _for_release(entry: Entry, version: str) -> dict[str, Any]:
    upstream = "upstream" in entry and contains(entry["upstream"], version)
    variant = (None if upstream else choose_variant(entry["variants"], version)) or {}
    in_range = contains(variant.get("omp", ""), version)
    in_tested_range = bool(variant.get("tested")) and in_range and contains(variant["tested"], version)
    elsewhere = variant.get("base", version) != version or not in_range or bool(variant.get("tested"))
    recipe = Recipe(variant.get("base"), None, {}, variant.get("anchors", {}), entry.get("partial", False))
    check = entry.get("check")
    patch = Patch(
        id=entry["id"],
        summary=entry.get("summary", ""),
        enabled=entry.get("enabled", True),
        requires=entry.get("requires", []),
        verify=entry.get("verify", []),
        check=check and Check(check["run"], check.get("timeout", DEFAULT_CHECK_TIMEOUT), check["folder"]),
        upstream=upstream,
        recipe=recipe if variant else None,
        in_tested_range=in_tested_range,
        untested=elsewhere and not in_tested_range,
    )
    home = (variant or entry["variants"][0])["manifest"]
    source = Source(home, variant.get("diff"), entry.get("files", {}), variant.get("files", {}))
    return {"patch": patch.to_json(), "source": source._asdict()}


def _read(path: Path) -> tuple[_Reader, list[Entry]]:
    reader = _Reader()
    reader.read(path)
    reader.check_entries()
    entries = reader.ordered()
    if problems := list(dict.fromkeys(reader.problems)):
        count = "a problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise PatchkitError("\n  ".join([f"The manifest has {count}:", *problems]), "Mend it, and run this again.")
    return reader, entries


def _files_of(entry: Entry) -> list[str]:
    holders = (entry, *entry["variants"])
    return [name for holder in holders for name in (holder.get("diff"), *holder.get("files", {}).values()) if name]


def files_named(path: Path) -> dict[Path, set[str]]:
    """Every diff and file that a manifest or its includes name, with the ids of the patches that do."""
    users: dict[Path, set[str]] = {}
    for entry in _read(path)[1]:
        for name in _files_of(entry):
            users.setdefault(Path(name).resolve(), set()).add(entry["id"])
    return users


def manifests_naming(path: Path, patch_id: str) -> list[Path]:
    """Those of a manifest and its includes that have an entry for a patch, or that require it."""
    return _read(path)[0].naming.get(patch_id, [])


def resolve(path: Path, version: str) -> dict[str, Any]:
    """Return plain data, for the cache. The recipes lack their hashes, which are taken afresh on every run."""
    reader, entries = _read(path)
    try:
        patches = [_for_release(entry, version) for entry in entries]
    except InvalidVersion:
        raise PatchkitError(f"{version!r} is not a version.", "Name a release such as 18.2.3.") from None
    files = sorted({name for entry in entries for name in _files_of(entry)})
    return {"manifests": reader.read_files, "files": files, "verified": reader.verified, "patches": patches}
