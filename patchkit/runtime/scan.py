"""Compares an installed package with its published files, by content."""

from collections.abc import Callable

from patchkit.hashing import Fingerprint, fingerprint_on_disk
from patchkit.runtime.disk import walk
from patchkit.runtime.install import Install
from patchkit.runtime.published import Published
from patchkit.tree import join_path


def differences(
    install: Install, published: Published, package: str, wanted: Callable[[str], bool] = bool
) -> dict[str, Fingerprint | None]:
    """Return what stands at each wanted path that was changed, added, removed or re-moded."""
    folder, pack = install.packages[package], published.pack(package)
    assert pack is not None
    prefix = join_path(package, "")
    found = {}
    for inner in {*pack, *walk(folder)}:
        if wanted(prefix + inner) and (mark := fingerprint_on_disk(f"{folder}/{inner}")) != pack.fingerprint(inner):
            found[prefix + inner] = mark
    return dict(sorted(found.items()))
