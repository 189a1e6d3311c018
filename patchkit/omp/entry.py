"""The entry: a short file that takes the bundle's place, so that `omp` runs the patched sources."""

import json
import posixpath

from patchkit.base.tree import File, Tree, join_path, split_path
from patchkit.omp.install.packages import Install

SOURCE_ENTRY = "src/cli.ts"
_ENTRY = """#!/usr/bin/env bun
// Written by patchkit, so that omp runs its patched sources. `patchkit revert` puts the published file back.
const source = Bun.resolveSync(%s, import.meta.dir);
Bun.main = source;
await import(source);
"""


def is_dashboard_source(path: str) -> bool:
    """Whether this is the dashboard's browser code, which a bundled release ships ready-made."""
    return path.startswith(join_path("omp-stats", "src/client/"))


def is_source(path: str) -> bool:
    """Whether the switch from the bundle to the entry would make an edit of this path run."""
    package, inner = split_path(path)
    # The native addon is loaded from its files either way.
    if package.startswith("pi-natives") or is_dashboard_source(path):
        return False
    return inner.startswith("src/") or inner == "package.json" or path == "CHANGELOG.md"


def entry_files(install: Install, published: Tree) -> dict[str, File]:
    """The files that make a bundled release run its sources. The same release always gives the same bytes."""
    source = posixpath.relpath(SOURCE_ENTRY, posixpath.dirname(install.entry))
    return {install.entry: File((_ENTRY % json.dumps(f"./{source}")).encode(), executable=True)}
