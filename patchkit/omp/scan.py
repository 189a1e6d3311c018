"""Compares an installed package with its published files, by content."""

import errno
from collections.abc import Callable

from patchkit.base.hashing import Fingerprint, fingerprint_on_disk
from patchkit.base.tree import join_path
from patchkit.omp.install.disk import walk
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import Published


def differences(
    install: Install, published: Published, package: str, wanted: Callable[[str], bool] = bool
) -> dict[str, Fingerprint | None]:
    """Return what stands at each wanted path that was changed, added, removed or re-moded.

    What is no file, such as a dangling link, stands as None.
    """
    folder, pack = install.loaded[package].folder, published.pack(package)
    assert pack is not None
    prefix, location = join_path(package, ""), f"{folder}/"
    found = {}
    for inner in {*pack, *walk(folder)}:
        if wanted(prefix + inner):
            mark = _fingerprint(location + inner)
            if not mark or mark != pack.fingerprint(inner):
                found[prefix + inner] = mark
    return dict(sorted(found.items()))


def _fingerprint(location: str) -> Fingerprint | None:
    try:
        return fingerprint_on_disk(location)
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENXIO):  # A link to itself, or a socket.
            return None
        raise
