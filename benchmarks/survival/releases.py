"""The releases under test: fetch them with `npm pack` and read them into memory."""

import functools
import os
import subprocess
import tarfile
from pathlib import Path

from patchkit.base.tree import MAIN, SCOPE, join_path

Tree = dict[str, str]

TARBALLS = Path(os.environ.get("SURVIVAL_TARBALLS", Path(__file__).parents[2] / ".cache" / "tarballs"))
# (base, target) -> a later release, for checking patches that upstream absorbed.
PAIRS: dict[tuple[str, str], str | None] = {
    ("18.1.20", "18.1.21"): "18.2.3",
    ("18.2.0", "18.2.3"): "18.2.9",
    ("17.2.15", "17.3.5"): "18.1.16",
    ("18.2.3", "18.2.9"): "18.3.4",
    ("18.2.9", "18.3.4"): None,
    ("13.19.0", "14.9.9"): "17.2.15",
    ("17.3.5", "18.1.16"): "18.2.3",
}
# Most of the interface code left the main package for pi-tui between these two.
TUI_PAIRS: dict[tuple[str, str], str | None] = {("18.2.3+pi-tui", "18.2.9+pi-tui"): None}


def tarball(package: str, version: str) -> Path:
    """Return a package's tarball, downloading it if it is missing."""
    path = TARBALLS / f"oh-my-pi-{package}-{version}.tgz"
    if not path.exists():
        TARBALLS.mkdir(parents=True, exist_ok=True)
        command = ["npm", "pack", "--silent", f"{SCOPE}/{package}@{version}"]
        subprocess.run(command, cwd=TARBALLS, check=True, stdout=subprocess.DEVNULL)
    return path


@functools.cache
def load(release: str) -> Tree:
    """Return package.json and src/**/*.ts of a release, and of each sibling named after a `+`, sorted by path."""
    version, *siblings = release.split("+")
    tree: Tree = {}
    for package in (MAIN, *siblings):
        with tarfile.open(tarball(package, version)) as archive:
            for member in archive:
                path = member.name.removeprefix("package/")
                wanted = path == "package.json" or (path.startswith("src/") and path.endswith(".ts"))
                if wanted and (stream := archive.extractfile(member)):
                    tree[join_path(package, path)] = stream.read().decode()
    return dict(sorted(tree.items()))
