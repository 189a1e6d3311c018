"""The tools under test.

An adapter takes (base tree, patch file, target tree). It changes only the target, and returns
True for "the patch is now in the target" (applied or already there) or False for a refusal.
"""

import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

Adapter = Callable[[Path, Path, Path], bool]

_ENV = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}


def _run(cwd: Path, *command: str | Path, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    env = {**_ENV, "GIT_CEILING_DIRECTORIES": str(cwd.parent)}
    return subprocess.run(command, cwd=cwd, input=stdin, env=env, capture_output=True, timeout=120)


def _ok(cwd: Path, *command: str | Path) -> bool:
    return _run(cwd, *command).returncode == 0


def _sections(patch: Path) -> dict[str, str]:
    """Split a patch by file."""
    parts = re.split(r"(?m)^(?=diff --git )", patch.read_text())[1:]
    return {part.split()[2].removeprefix("a/"): part for part in parts}


def _patched_base(base: Path, patch: Path) -> Path:
    """Return a folder with the patched versions of the files that the patch touches."""
    mine = patch.parent / "mine"
    shutil.rmtree(mine, ignore_errors=True)
    for path in _sections(patch):
        (mine / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(base / path, mine / path)
    _run(mine, "git", "apply", patch).check_returncode()
    return mine


def git_apply(base: Path, patch: Path, target: Path) -> bool:
    """`git apply`, after the usual reverse check for "already there"."""
    return _ok(target, "git", "apply", "-R", "--check", patch) or _ok(target, "git", "apply", patch)


def gnu_patch(base: Path, patch: Path, target: Path) -> bool:
    """`patch -N` with default fuzz; "previously applied" for every file counts as already there."""
    done = _run(target, "patch", "-p1", "-N", "-t", "-r-", "--no-backup-if-mismatch", "-i", patch)
    return done.returncode == 0 or done.stdout.count(b"previously applied") == len(_sections(patch))


def git_merge(base: Path, patch: Path, target: Path) -> bool:
    """The engine of cherry-pick and rebase (ort, with rename detection), through `git merge-tree`."""

    def commit(branch: str, root: Path, preamble: str) -> bytes:
        out = f"commit refs/heads/{branch}\ncommitter a <a@b> 0 +0000\ndata 0\n{preamble}".encode()
        for file in sorted(root.rglob("*.*")):
            if file.is_file():
                data = file.read_bytes()
                out += f"M 100644 inline {file.relative_to(root)}\ndata {len(data)}\n".encode() + data + b"\n"
        return out

    repo = patch.parent / "repo"
    _run(patch.parent, "git", "init", "--bare", "--template=", repo).check_returncode()
    stream = commit("base", base, "") + commit("mine", _patched_base(base, patch), "from refs/heads/base\n")
    stream += commit("target", target, "from refs/heads/base\ndeleteall\n")
    options = ["-c", "core.compression=0", "-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none"]
    _run(repo, "git", *options, "fast-import", "--depth=0", stdin=stream).check_returncode()
    merged = _run(repo, "git", "merge-tree", "--write-tree", "target", "mine")
    if merged.returncode == 1:
        return False
    merged.check_returncode()
    tree = merged.stdout.decode().strip()
    for path in _run(repo, "git", "diff-tree", "-r", "--name-only", "target", tree).stdout.decode().splitlines():
        (target / path).write_bytes(_run(repo, "git", "cat-file", "blob", f"{tree}:{path}").stdout)
    return True


def patchkit(base: Path, patch: Path, target: Path) -> bool:
    """`patchkit rebase` prints the ported diff, which must then apply exactly. Only exit 1 is a refusal."""
    done = _run(patch.parent, sys.executable, "-m", "patchkit", "rebase", patch, "--from", base, "--onto", target)
    if done.returncode == 1 and b"Traceback" not in done.stderr:
        return False
    done.check_returncode()
    if done.stdout.strip():
        _run(target, "git", "apply", "-", stdin=done.stdout).check_returncode()
    return True


PEERS: dict[str, Adapter] = {
    "git-apply": git_apply,
    "gnu-patch": gnu_patch,
    "git-merge": git_merge,
    "patchkit": patchkit,
}


def resolve(spec: str) -> Adapter:
    """Accept a peer's name, `NAME=module:function`, or `NAME=command {base} {patch} {target}`."""
    name, _, how = spec.partition("=")
    if not how:
        return PEERS[name]
    if "{target}" not in how:
        module, function = how.split(":")
        adapter: Adapter = getattr(importlib.import_module(module), function)
        return adapter

    def command(base: Path, patch: Path, target: Path) -> bool:
        return _ok(target, *(word.format(base=base, patch=patch, target=target) for word in shlex.split(how)))

    return command
