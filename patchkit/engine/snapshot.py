"""An install as it stands at one moment. Planning reads nothing else."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import content_of, fingerprint, is_executable
from patchkit.base.tree import Changes, File
from patchkit.engine.catalog import Catalog
from patchkit.engine.continuity import first_record, surviving
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.on_disk import OnDisk
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.selection import known_patches, switched_on
from patchkit.manifest.model import Manifest, Patch
from patchkit.omp.entry import entry_files
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import Published, installed_tree
from patchkit.store.records import Change, Operation, Record
from patchkit.store.store import Store

if TYPE_CHECKING:
    from patchkit.engine.stack import Stack


class Snapshot(NamedTuple):
    """Files are hashed, fetched and parsed on first use, and then never change."""

    install: Install
    store: Store
    head: Operation | None  # The last operation.
    record: Record  # What it left, less what has been wiped since, plus any patch that was applied by hand.
    found: OnDisk
    published: Published
    patches: PatchCache

    @property
    def catalog(self) -> Catalog:
        return self.patches.catalog

    @property
    def manifest(self) -> Manifest:
        return self.catalog.manifest(self.install.version)

    @property
    def listed(self) -> list[Patch]:
        return self.catalog.listed(self.install.version)

    @property
    def known(self) -> list[Patch]:
        return known_patches(self.listed, self.record)

    @property
    def runs_sources(self) -> bool:
        """Whether `omp` starts from the sources now, and not from a bundle."""
        install = self.install
        if not install.bundled:
            return True
        if (ours := self.record.entry.get(install.entry)) and not self.record.rebuilt:
            return self.found(install.entry, ours) == ours.new
        # The store may have been lost, or the install copied. The size saves hashing a bundle.
        with suppress(OSError, PatchkitError):
            if os.path.getsize(install.root / install.entry) < 1 << 20:
                return content_of(self.found(install.entry)) == content_of(self.entry()[install.entry].new)
        return False

    def entry(self) -> dict[str, Change]:
        """The change that makes a bundled release run its sources."""
        return self.changes_to(dict(entry_files(self.install, self.published)))

    def changes_to(self, files: Changes) -> dict[str, Change]:
        """Describe files as changes to the published ones. `read` can then give their contents."""
        for file in filter(None, files.values()):
            self.catalog.offer(file.data)
        return {path: Change(self.published.fingerprint(path), fingerprint(files[path])) for path in sorted(files)}

    def can_read(self, content: str, path: str | None) -> bool:
        return self.catalog.holds(content) or bool(path and content_of(self.published.fingerprint(path)) == content)

    def read(self, content: str, path: str | None) -> bytes:
        """Return some content from the manifest or the store, or else from the published file at `path`."""
        if path and not self.catalog.holds(content) and self.can_read(content, path):
            return self.published[path].data
        return self.catalog.read(content)

    def new_stack(self) -> "Stack":
        from patchkit.engine.stack import Stack

        return Stack(self.patches, self.published, self.install.version)

    def after(self, operation: Operation) -> "Snapshot":
        """The install as an operation has just left it."""
        return self._replace(head=operation, record=operation.after, found=OnDisk(self.install))


def recorded_snapshot(managed: ManagedInstall, catalog: Catalog) -> Snapshot:
    """Take a snapshot that knows only the patches that patchkit applied."""
    install, store, found = managed.install, managed.store, OnDisk(managed.install)
    if head := store.head():
        record, predecessor = surviving(head.after, install, found), None
    else:
        record, predecessor = first_record(store, install, managed.on_path)
    catalog.stores = [store, *filter(None, [predecessor])]

    def originals() -> Changes:
        return {
            path: File(store.read(str(content_of(old))), is_executable(old)) if old else None
            for path, (old, _) in record.files.items()
        }

    published = installed_tree(install, originals)
    return Snapshot(install, store, head, record, found, published, PatchCache(catalog, install))


def take_snapshot(managed: ManagedInstall, catalog: Catalog, also: Collection[str] = ()) -> Snapshot:
    """Also find the patches that were applied by hand. Of the opt-in ones, only those in `also` are looked for."""
    snapshot = recorded_snapshot(managed, catalog)
    record, known = snapshot.record, snapshot.known
    sought = {*switched_on(record.choice._replace(off=[]), known), *also, *record.ids}
    # A newer form of an applied patch may be in place too: a `capture` that fails its check leaves it so.
    recorded = {applied.patch.id: applied.patch.recipe for applied in record.patches}
    unrecorded = [patch for patch in known if patch.id in sought and patch.recipe not in (None, recorded.get(patch.id))]
    suspects = [patch for patch in unrecorded if _may_be_in_place(snapshot, patch)]
    if not suspects:
        return snapshot
    from patchkit.engine.by_hand import with_patches_in_place

    stacks = snapshot.new_stack
    return snapshot._replace(record=with_patches_in_place(record, known, suspects, snapshot.install, stacks))


def _may_be_in_place(snapshot: Snapshot, patch: Patch) -> bool:
    try:
        paths = snapshot.patches.some_paths(patch, snapshot.published, snapshot.install.version)
    except PatchkitError:
        return False  # Reported by whatever tries to place it.
    for path in paths:
        published = snapshot.published.fingerprint(path)
        ours = snapshot.record.sources.get(path, Change(published, published))
        if snapshot.found(path, ours) not in ours:
            return True
    return False
