"""The `omp` commands on PATH, and what each one starts."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.folders import state_dir
from patchkit.omp.install.packages import PACKAGE, Install, read_package_json

LAUNCHER_START = b"#!/bin/sh\n# patchkit's launcher for omp"
NAMES = ("omp.exe", "omp.cmd") if os.name == "nt" else ("omp",)
_LONGEST_SHIM = 1 << 16


class Original(NamedTuple):
    """The `omp` that the user installed."""

    command: Path
    install: Install | None  # None for a compiled binary.


def _start_of(command: Path, size: int) -> bytes:
    try:
        with open(command, "rb") as stream:
            return stream.read(size)
    except OSError:
        return b""


def is_launcher(command: Path) -> bool:
    return _start_of(command, len(LAUNCHER_START)) == LAUNCHER_START


def launcher_link() -> Path:
    """A symlink that remembers where the launcher was put."""
    return state_dir() / "launcher" / "omp"


def installed_launcher() -> Path | None:
    link = launcher_link()
    return Path(os.path.normpath(link.parent.resolve() / link.readlink())) if is_launcher(link) else None


def shell_word(path: str | Path, home: str = "HOME") -> str:
    """Quote a path for a shell in which the variable `home` names the home folder, wherever that may move."""
    import shlex

    if Path(path).is_relative_to(Path.home()):
        return f'"${home}"/{shlex.quote(str(Path(path).relative_to(Path.home())))}'
    return shlex.quote(str(path))


def path_advice(folder: Path) -> str:
    return f"""Run `export PATH={shell_word(folder)}:"$PATH"`, and end your shell's profile with that line."""


def launcher_is_first() -> bool:
    """Whether typing `omp` starts the launcher that goes with this user's state."""
    first = commands_on_path()[:1]
    return bool(first) and is_launcher(launcher_link()) and first[0].samefile(launcher_link())


def commands_on_path() -> list[Path]:
    """Return every `omp` on PATH, in the shell's order."""
    candidates = (os.path.join(folder, name) for folder in os.get_exec_path() for name in NAMES)
    return [Path(path).absolute() for path in candidates if os.access(path, os.X_OK) and os.path.isfile(path)]


def real_command() -> Path | None:
    """Return the first `omp` on PATH that is not our launcher."""
    return next((command for command in commands_on_path() if not is_launcher(command)), None)


def identify(command: Path) -> Original:
    """See through a command, be it a symlink (npm, Bun), a shim (pnpm, Windows) or a compiled binary."""
    target = Path(os.path.realpath(command))
    is_script = target.suffix in (".cmd", ".js", ".ts") or _start_of(target, 2) == b"#!"
    entry = _shim_target(target) if is_script else _sidecar_target(target)
    if install := (is_script and _package_around(target)) or (entry and _package_around(entry)):
        return Original(command, install)
    # Nix puts a script in front of its binaries.
    if is_script and not target.is_relative_to("/nix/store"):
        raise PatchkitError(
            f"The omp on PATH, {command}, is a script that names no install of OMP.",
            f"Name the folder of {PACKAGE} with --root.",
        )
    return Original(command, None)


def _package_around(entry: Path) -> Install | None:
    """Return the package of `src/cli.ts` or `dist/cli.js`."""
    root = Path(os.path.realpath(entry)).parent.parent
    if (root / "package.json").is_file() and (root.as_posix().endswith(f"/{PACKAGE}") or _is_omp(root)):
        return Install(root)
    return None


def _is_omp(folder: Path) -> bool:
    try:
        return read_package_json(folder).get("name") == PACKAGE
    except PatchkitError:
        return False


def _shim_target(shim: Path) -> Path | None:
    if shim.suffix in (".js", ".ts"):
        return None
    text = os.fsdecode(_start_of(shim, _LONGEST_SHIM)).replace("\\", "/")
    quoted = rf"""(?:(["'])|\s)((?(1)[^"'\n]|[^"'\s])*{PACKAGE}/(?:src|dist)/cli\.[jt]s)"""
    for line in text.splitlines():
        if not line.lstrip().startswith("#") and PACKAGE in line and (match := re.search(quoted, line)):
            inside = re.sub(r"^(\$basedir\w*|%~?dp0%?)/*", "", match[2])
            return shim.parent / os.path.expanduser(os.path.expandvars(inside))
    return None


def _sidecar_target(executable: Path) -> Path | None:
    """Bun's shim for Windows reads its target from a file beside it, relative to the folder above."""
    sidecar = _start_of(executable.with_suffix(".bunx"), _LONGEST_SHIM)
    # A binary that has replaced the shim leaves the sidecar behind.
    if not sidecar or executable.stat().st_size > 1 << 20:
        return None
    target = sidecar.decode("utf-16-le", "replace").partition('"')[0]
    return executable.parent.parent / target.replace("\\", "/")
