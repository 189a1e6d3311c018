"""Keeps the store bounded. Rescued hand edits lie outside what this touches."""

import os
import shutil
import time
from collections.abc import Iterator

from patchkit.hashing import content_of
from patchkit.store.records import Operation
from patchkit.store.store import Store

KEPT_RELEASES = 3
KEPT_BUNDLES = 5
DAYS_FOR_VANISHED_INSTALLS = 30


def _small_contents(operation: Operation) -> Iterator[str | None]:
    bundled = operation.before.bundle.keys() | operation.after.bundle.keys()
    for path, change in operation.writes.items():
        yield from () if path in bundled else map(content_of, change)
    for record in (operation.before, operation.after):
        yield from (content_of(mark) for change in record.sources.values() for mark in change)
        yield from (content_of(change.old) for change in record.bundle.values())
        for patch in (*(applied.patch for applied in record.patches), *record.waiting):
            yield from (patch.recipe.diff, *patch.recipe.files.values()) if patch.recipe else ()


def prune(store: Store) -> None:
    """Keep the operations of the releases patched last, and of their rebuilt bundles the ones used last."""
    releases: set[str] = set()
    bundles: set[frozenset[str | None]] = set()
    wanted: set[str | None] = set()
    for operation in store.operations():
        if len(releases) < KEPT_RELEASES:
            releases.add(operation.after.version)
        if operation.after.version not in releases:
            store.log_file(operation.number).unlink()
            continue
        wanted.update(_small_contents(operation))
        for record in (operation.after, operation.before):
            if record.bundle and len(bundles) < KEPT_BUNDLES:
                bundles.add(frozenset(content_of(change.new) for change in record.bundle.values()))
        if operation.rescued and len(bundles) < KEPT_BUNDLES:
            bundles.add(frozenset(content_of(operation.writes[path].old) for path in operation.rescued))
    wanted.update(*bundles)
    for content in store.objects_folder.glob("*"):
        if content.name not in wanted:
            content.unlink()
    cutoff = time.time() - DAYS_FOR_VANISHED_INSTALLS * 24 * 3600
    for other, head in store.neighbours():
        if not os.path.exists(head.root) and other.head_file.stat().st_mtime < cutoff:
            shutil.rmtree(other.folder, ignore_errors=True)
