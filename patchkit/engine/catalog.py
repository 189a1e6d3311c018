"""The patches that a command may use: the manifest, for any release, and the contents that its recipes name."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.base.hashing import digest
from patchkit.manifest.load import load_manifest
from patchkit.manifest.model import Manifest, Patch


class Catalog:
    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.contents: dict[str, bytes] = {}
        self.stored: Callable[[str], bytes] | None = None  # Reads the contents of patches that only a store knows.
        self._manifests: dict[str, Manifest] = {}
        self.broken: set[str] = set()  # The releases for which the manifest could not be read.

    def manifest(self, version: str) -> Manifest:
        if version not in self._manifests:
            self._manifests[version] = load_manifest(self.path, version)
            self.contents |= self._manifests[version].contents
        return self._manifests[version]

    def listed(self, version: str) -> list[Patch]:
        """The manifest's patches; none if it is broken, since taking patches out must not depend on it."""
        if version not in self.broken:
            with suppress(PatchkitError):
                return self.manifest(version).patches
            self.broken.add(version)
        return []

    def offer(self, data: bytes) -> str:
        """Hold some content for the rest of the command, and return its hash."""
        self.contents[content := digest(data)] = data
        return content

    def read(self, content: str) -> bytes:
        return self.stored(content) if self.stored and content not in self.contents else self.contents[content]
