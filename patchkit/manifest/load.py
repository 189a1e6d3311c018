"""Loads a manifest. Parsing YAML costs as much as all the rest of `status`, so the result is cached by content."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from patchkit.base.hashing import content_of, digest, fingerprint_on_disk
from patchkit.base.memo import recall, remember
from patchkit.manifest.locations import default_manifest, read_limited
from patchkit.manifest.model import Manifest, Patch, Source


def load_manifest(path: Path | None, version: str) -> Manifest:
    """Return the manifest at `path`, or the default one, as it applies to a release."""
    path = Path(os.path.realpath(path or default_manifest()))
    resolved = _resolved(path, version)
    manifest = Manifest(path, resolved["verified"], [], {}, {})

    def take(location: str) -> str:
        data = read_limited(location)
        manifest.contents[content := digest(data)] = data
        return content

    for entry in resolved["patches"]:
        patch, source = Patch.from_json(entry["patch"]), Source(**entry["source"])
        if patch.recipe:
            files = {name: take(location) for name, location in (source.shared_files | source.variant_files).items()}
            patch = patch._replace(recipe=patch.recipe._replace(diff=source.diff and take(source.diff), files=files))
        manifest.patches.append(patch)
        manifest.sources[patch.id] = source
    return manifest


def _resolved(path: Path, version: str) -> dict[str, Any]:
    key = [str(path), version]
    if (cached := recall("manifests", key)) and _still_holds(cached):
        return dict(cached)
    from patchkit.manifest.resolve import resolve

    resolved = resolve(path, version)
    remember("manifests", key, resolved)
    return resolved


def _still_holds(cached: dict[str, Any]) -> bool:
    with suppress(OSError, KeyError, TypeError):
        unchanged = all(content_of(fingerprint_on_disk(name)) == mark for name, mark in cached["manifests"].items())
        return unchanged and all(map(os.path.isfile, cached["files"]))
    return False
