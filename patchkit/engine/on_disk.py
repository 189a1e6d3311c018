"""What stands on disk at each path, hashed when it is first asked for and never again."""

from collections.abc import Mapping

from patchkit.base.hashing import Fingerprint, fingerprint_on_disk, overlook_mode
from patchkit.omp.install.packages import Install


class OnDisk:
    def __init__(self, install: Install) -> None:
        self._install = install
        self._found: dict[str, Fingerprint | None] = {}

    def __call__(self, path: str, known: tuple[Fingerprint | None, ...] = ()) -> Fingerprint | None:
        """The mode counts only if the `known` forms of the file differ in it."""
        if path not in self._found:
            location = self._install.locate(path)
            self._found[path] = fingerprint_on_disk(location) if location else None
        return overlook_mode(self._found[path], *known)

    def note(self, found: Mapping[str, Fingerprint | None]) -> None:
        """Take over what a scan has hashed."""
        self._found = {**found, **self._found}
