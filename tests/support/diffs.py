"""Small trees for the tests of patchkit.diffs, on disk and in memory."""

import os
import subprocess
from pathlib import Path

from patchkit.base.tree import Changes, File, Tree
from patchkit.diffs.parse import parse_diff
from patchkit.diffs.place import apply_diff


def files(texts: dict[str, str | bytes]) -> dict[str, File]:
    return {path: File(text.encode() if isinstance(text, str) else text) for path, text in texts.items()}


def applied(diff: str | bytes, tree: Tree, **options: bool) -> Changes:
    return apply_diff(parse_diff(diff.encode() if isinstance(diff, str) else diff, tree), tree, **options)


def changes_between(old: Tree, new: Tree) -> Changes:
    return {path: new.get(path) for path in sorted({*old, *new}) if old.get(path) != new.get(path)}


def write_tree(folder: Path, tree: Tree) -> None:
    """Make a folder hold a tree and nothing else, apart from its .git."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in read_tree(folder):
        (folder / path).unlink()
    for path, file in tree.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(file.data)
        (folder / path).chmod(0o755 if file.executable else 0o644)


def read_tree(folder: Path) -> dict[str, File]:
    found = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.relative_to(folder).parts)
    return {p.relative_to(folder).as_posix(): File(p.read_bytes(), bool(p.stat().st_mode & 0o100)) for p in found}


def git(folder: Path, *args: str, stdin: bytes = b"") -> bytes:
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *args]
    done = subprocess.run(command, cwd=folder, input=stdin, env=environment, capture_output=True)
    assert done.returncode == 0 or ("--no-index" in args and done.returncode == 1), done.stderr
    return done.stdout


def commit(folder: Path, tree: Tree, message: str = "Change") -> None:
    write_tree(folder, tree)
    if not (folder / ".git").exists():
        git(folder, "init", "--template=")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--cleanup=verbatim", "-m", message)
