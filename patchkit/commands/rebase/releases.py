"""A release as the user names one: a version, a tarball or a folder."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.tree import MAIN, Tree, split_path
from patchkit.omp.install.disk import DiskTree
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.packs import tarball_files, write_pack
from patchkit.omp.releases.published import Published, registry_pack, release_folder, release_tree, tree_around


def _is_version(name: str) -> bool:
    return name[:1].isdigit() and "/" not in name


@contextmanager
def open_release(name: str) -> Iterator[Tree]:
    if os.path.isdir(name):
        try:
            tree = DiskTree.of_install(Install(Path(name)))
        except PatchkitError:  # Any folder of sources will do; it only has no siblings.
            tree = DiskTree(lambda: {MAIN: Path(name)})
        yield tree
    elif os.path.isfile(name):
        with tempfile.TemporaryDirectory(prefix="patchkit-") as scratch:
            yield tree_around(write_pack(Path(scratch, "release.pack"), tarball_files(Path(name))))
    elif _is_version(name):
        yield release_tree(name)
    else:
        raise PatchkitError(f"{name} is no version, tarball or folder.")


def version_named(name: str) -> str:
    if _is_version(name) and not os.path.exists(name):
        return name
    with open_release(name) as tree:
        try:
            return str(json.loads(tree["package.json"].data)["version"])
        except (KeyError, ValueError, TypeError):
            raise PatchkitError(f"{name} has no package.json that names a version.") from None


def open_published(name: str) -> tuple[Published, str]:
    """Return a release with its version, which a variant needs as its base."""
    version = version_named(name)
    if not os.path.exists(name):
        return release_tree(version), version
    with suppress(Unavailable):  # A base is the published release; the folder may have been patched.
        return tree_around(registry_pack(MAIN, version)), version
    with open_release(name) as tree:
        # Kept like an install's first-found files, since the new variant will have to be ported from it in turn.
        files = ((path, tree[path]) for path in takewhile(lambda path: split_path(path)[0] == MAIN, tree))
        return tree_around(write_pack(release_folder(version) / f"{MAIN}.named.found", files)), version
