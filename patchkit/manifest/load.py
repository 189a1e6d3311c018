"""Loads a manifest. Parsing YAML costs as much as all the rest of `status`, so the result is cached by content."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from patchkit import __version__
from patchkit.base.durable import replace_file
from patchkit.base.folders import cache_dir
from patchkit.base.hashing import content_of, digest, fingerprint_on_disk
from patchkit.manifest.locations import default_manifest, read_limited
from patchkit.manifest.model import Manifest, Patch, Source

_KEPT_RESULTS = 64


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
    cache = cache_dir() / "manifests" / digest(json.dumps([str(path), version, __version__, __file__]).encode())
    with suppress(OSError, ValueError, KeyError, TypeError):
        cached: dict[str, Any] = json.loads(cache.read_bytes())
        unchanged = all(content_of(fingerprint_on_disk(name)) == mark for name, mark in cached["manifests"].items())
        if unchanged and all(map(os.path.isfile, cached["files"])):
            return cached
    from patchkit.manifest.resolve import resolve

    resolved = resolve(path, version)
    with suppress(OSError):  # A cache that cannot be written only costs time.
        replace_file(cache, json.dumps(resolved).encode(), synced=False)
        for old in sorted(cache.parent.iterdir(), key=os.path.getmtime)[:-_KEPT_RESULTS]:
            old.unlink()
    return resolved
