"""The entry: a short file that takes the bundle's place, so that `omp` runs the patched sources."""

import json
import os
import posixpath
import re
from collections.abc import Callable

from patchkit.base.errors import SourcesCannotRun
from patchkit.base.tree import File, Tree, join_path, split_path
from patchkit.omp.bundled_releases import DOCS_FILE, workarounds_for
from patchkit.omp.install.disk import STAGING
from patchkit.omp.install.packages import Install

_TEMPLATE = os.path.join(os.path.dirname(__file__), "scripts", "entry.js")
_SHEBANG = b"#!/usr/bin/env bun"
# A JSON list of file names, a newline in either spelling, and their texts as gzip in base64.
_EMBEDDED_DOCS = rb'(\["[^\]\n"]+\.md"[^\]\n]*\])(?:\\n|\n)(H4sI[A-Za-z0-9+/]+={0,2})'
NO_SOURCES = "it does not ship src/cli.ts."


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


def source_entry(install: Install, exists: Callable[[str], bool]) -> str | None:
    """The source file that the bundle was built from."""
    namesake = f"src/{posixpath.splitext(posixpath.basename(install.entry))[0]}.ts"
    return next(filter(exists, ("src/cli.ts", namesake)), None)


def cannot_run(install: Install, loss: str) -> SourcesCannotRun:
    return SourcesCannotRun(
        f"OMP {install.version} cannot run from its sources, so no patch would take effect: {loss}",
        "Use another release of OMP for now, or a newer patchkit.",
    )


def entry_files(install: Install, published: Tree) -> dict[str, File]:
    """The files that make a bundled release run its sources. The same release always gives the same bytes."""
    if not (source := source_entry(install, published.__contains__)):
        raise cannot_run(install, NO_SOURCES)
    files = {}
    workarounds = workarounds_for(install.version)
    if any(row.extracts_docs for row in workarounds):
        if DOCS_FILE not in published and (docs := re.search(_EMBEDDED_DOCS, published[install.entry].data)):
            files[DOCS_FILE] = File(b"\n".join(docs.groups()))
        else:
            workarounds = [row for row in workarounds if not row.extracts_docs]
    release = {
        "root": "../" * install.entry.count("/"),
        "source": source,
        "staging": STAGING,
        "rewrites": [row.rewrite for row in workarounds if row.rewrite],
        "shieldedImports": [name for row in workarounds for name in row.shielded_imports],
    }
    # Upstream may give Bun options there.
    first_line = published[source].data.partition(b"\n")[0].rstrip()
    shebang = first_line if first_line.startswith(b"#!") else _SHEBANG
    with open(_TEMPLATE, encoding="utf-8") as template:
        script = template.read().replace("RELEASE", json.dumps(release), 1)
    return {install.entry: File(shebang + b"\n" + script.encode(), executable=True), **files}
