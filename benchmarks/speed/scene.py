"""What the parts of the benchmark share: the release, and small patches to it."""

import itertools
import os
from pathlib import Path

import yaml

from patchkit.base.tree import File
from patchkit.diffs.write import write_diff
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import release_tree
from tests.support.releases import clone_release

RELEASE, EARLIER = "19.9.4", "18.2.3"
FIRST, SECOND = "src/commands/stats.ts", "src/commands/update.ts"
_serial = itertools.count()


def install_on_path(version: str, prefix: Path) -> Install:
    os.environ |= {"PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}", "BUN_INSTALL": str(prefix)}
    return clone_release(version, prefix)


def new_line() -> str:
    """Code that no earlier run has seen, so that nothing is taken from a cache."""
    return f"globalThis.console.assert({next(_serial)} < {os.getpid()}e9);\n"


def append(file: Path, text: str) -> None:
    """Installed files are hard links, so they are replaced."""
    content = file.read_text()
    file.unlink()
    file.write_text(content + text)


def small_diff(path: str, version: str = RELEASE) -> bytes:
    """Add a line in the middle of a file, after its imports."""
    published = release_tree(version)
    head, mark, rest = published[path].data.partition(b"\nexport ")
    imports, end, between = head.rpartition(b'";\n')
    return write_diff(published, {path: File(imports + end + new_line().encode() + between + mark + rest)})


def write_manifest(folder: Path, diffs: dict[str, bytes], base: str = RELEASE, **more: object) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, diff in diffs.items():
        (folder / f"{name}.diff").write_bytes(diff)
    patches = [{"id": name, "variants": [{"base": base, "diff": f"{name}.diff"}]} for name in diffs]
    (folder / "manifest.yaml").write_text(yaml.safe_dump({"format": 1, "patches": patches, **more}))
    return folder / "manifest.yaml"


def conflicting_diff() -> bytes:
    """Change lines of the earlier release that the newest has changed too."""
    old, new = release_tree(EARLIER), release_tree(RELEASE)
    changes = {}
    for path in ("src/sdk.ts", "src/main.ts", "src/session/agent-session.ts"):
        kept, lines = set(new[path].data.split(b"\n")), old[path].data.split(b"\n")
        gone = [at for at, line in enumerate(lines) if line not in kept and line.endswith(b");")][:5]
        changes[path] = File(b"\n".join(b"void 0, " + line if at in gone else line for at, line in enumerate(lines)))
    return write_diff(old, changes)
