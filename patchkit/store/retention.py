"""Keeps the store bounded. Rescued hand edits lie outside what this touches."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from patchkit.base.hashing import content_of
from patchkit.store.records import Operation
from patchkit.store.store import Store

KEPT_RELEASES = 3
KEPT_OPERATIONS = 10_000
DAYS_FOR_VANISHED_INSTALLS = 30


def _contents(operation: Operation) -> Iterator[str | None]:
    yield from (content_of(mark) for change in operation.writes.values() for mark in change)
    yield from operation.before.contents()
    yield from operation.after.contents()


def prune(store: Store) -> None:
    """Keep the log back to where one release too many begins."""
    releases: set[str] = set()
    wanted: set[str | None] = set()
    oldest = 0
    for operation in islice(store.operations(), KEPT_OPERATIONS):
        releases.add(operation.after.version)
        if len(releases) > KEPT_RELEASES:
            break
        oldest = operation.number
        wanted.update(_contents(operation))
    # The log goes first, so that a prune that is cut short leaves no entry without its contents.
    for number in reversed(store.archived()):
        if number < oldest:
            store.log_file(number).unlink()
    for content in store.objects_folder.glob("*"):
        if content.name not in wanted:
            content.unlink()
    _drop_vanished(store)


def _drop_vanished(store: Store) -> None:
    import shutil

    cutoff = time.time() - DAYS_FOR_VANISHED_INSTALLS * 24 * 3600
    bin_ = store.folder / "dropped"
    shutil.rmtree(bin_, ignore_errors=True)
    for other in store.neighbours():
        with suppress(OSError):  # Another run is dropping it too.
            if other.vanished and os.path.getmtime(other.folder) < cutoff:
                other.folder.rename(bin_)  # At once: half a store would read as a damaged one.
                shutil.rmtree(bin_)
