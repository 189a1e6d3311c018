"""The patches that a command may use: the manifest, for any release, and the contents that its recipes name."""

from contextlib import suppress
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import digest
from patchkit.manifest.load import load_manifest
from patchkit.manifest.locations import builtin_manifest
from patchkit.manifest.model import Manifest, Patch
from patchkit.store.store import Store


class Catalog:
    def __init__(self, path: Path | None) -> None:
        self.path = path  # None is the default manifest.
        self.stores: list[Store] = []  # They hold the contents of patches that the manifest no longer has.
        self._contents: dict[str, bytes] = {}
        self._manifests: dict[str, Manifest] = {}
        self._broken: set[str] = set()

    def manifest(self, version: str) -> Manifest:
        if version not in self._manifests:
            self._manifests[version] = self._load(version)
            self._contents |= self._manifests[version].contents
        return self._manifests[version]

    def _load(self, version: str) -> Manifest:
        return load_manifest(self.path, version)

    def assume(self, version: str, manifest: Manifest) -> None:
        """Go on as if the manifest said this, so that a change to it can be planned before it is saved."""
        self._manifests[version] = manifest

    def forget(self) -> None:
        """Read the manifest again, since it has been edited."""
        self._manifests.clear()

    def listed(self, version: str) -> list[Patch]:
        """The manifest's patches; none if it is broken, since taking patches out must not depend on it."""
        return [] if self.is_broken(version) else self.manifest(version).patches

    def is_broken(self, version: str) -> bool:
        if version not in self._broken:
            with suppress(PatchkitError):
                self.manifest(version)
                return False
            self._broken.add(version)
        return True

    def is_builtin(self, patch_id: str, version: str) -> bool:
        """Whether a patch's variant for a release is one that patchkit ships."""
        source = None if self.is_broken(version) else self.manifest(version).sources.get(patch_id)
        return source is not None and Path(source.manifest) == builtin_manifest().resolve()

    def offer(self, data: bytes) -> str:
        """Hold some content for the rest of the command, and return its hash."""
        self._contents[content := digest(data)] = data
        return content

    def holds(self, content: str) -> bool:
        return content in self._contents or any(store.has(content) for store in self.stores)

    def read(self, content: str) -> bytes:
        if content in self._contents or not self.stores:
            return self._contents[content]
        return next((store for store in self.stores if store.has(content)), self.stores[0]).read(content)
