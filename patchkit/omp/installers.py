"""What package managers do to a package as they install it, which is nobody's edit."""

import json
import os
import posixpath

from patchkit.base.hashing import Fingerprint, content_of, is_executable
from patchkit.base.tree import join_path, split_path
from patchkit.omp.releases.published import Published


def made_by_installer(found: dict[str, Fingerprint | None], published: Published) -> set[str]:
    """Return which of a package's differences come with a fresh install."""
    made = set()
    for path, mark in found.items():
        if mark and content_of(mark) == content_of(published.fingerprint(path)):
            if mode_is_free(published, path, mark):
                made.add(path)
        elif not mark and posixpath.basename(path) == ".gitignore":
            renamed = path.removesuffix(".gitignore") + ".npmignore"  # npm does this.
            if renamed in published:
                made.add(path)
            elif content_of(found.get(renamed)) == content_of(published.fingerprint(path)):
                made |= {path, renamed}
    return made


def mode_is_free(published: Published, path: str, mark: Fingerprint | None) -> bool:
    """Whether an installer could have given this mode: commands are made executable, and Windows has no such bit."""
    if os.name == "nt" or not mark or not is_executable(mark):
        return os.name == "nt"
    package, inner = split_path(path)
    commands = json.loads(published[join_path(package, "package.json")].data).get("bin", {})
    return inner in map(posixpath.normpath, [commands] if isinstance(commands, str) else commands.values())
