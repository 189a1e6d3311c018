"""Finding Bun, or fetching it, and running our own scripts with it."""

import json
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from patchkit.base import progress
from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.folders import cache_dir

SCRIPTS = Path(__file__).parent / "scripts"
# Bun would otherwise download a missing import, and read `.env` files.
QUIET_FLAGS = ["--no-install", "--no-env-file"]
_TIMEOUT = 600
_INSTALL_BUN = "Install Bun (https://bun.com), or npm so that patchkit can fetch it."


def find_bun() -> Path:
    """Return the executable of the user's Bun. If they have none, fetch one from npm into the cache."""
    own_folder = Path(os.environ.get("BUN_INSTALL") or Path.home() / ".bun") / "bin"
    command = shutil.which("bun") or shutil.which("bun", path=own_folder)
    if command and (bun := _executable_behind(command)):
        return bun
    folder = cache_dir() / "bun"
    if not folder.exists():
        from patchkit.omp.install.binary import binary_as_bun

        if not shutil.which("npm") and (bun := binary_as_bun()):
            return bun
        _fetch(folder)
    if bun := _fetched_executable(folder):
        return bun
    raise PatchkitError(f"The Bun in {folder} does not run.", f"Delete that folder, or: {_INSTALL_BUN}")


@cache
def _executable_behind(command: str) -> Path | None:
    """Ask Bun where it lies: a version manager's shim would not work in an empty environment."""
    try:
        asked = [command, *QUIET_FLAGS, "--print", "process.execPath"]
        done = subprocess.run(asked, cwd=SCRIPTS, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return Path(os.fsdecode(done.stdout.strip()))


def _fetched_executable(folder: Path) -> Path | None:
    # npm may bring several builds (glibc and musl), of which one runs here.
    builds = sorted(folder.glob("node_modules/@oven/*/bin/bun*"))
    return next(filter(None, (_executable_behind(str(build)) for build in builds)), None)


def _fetch(folder: Path) -> None:
    npm = shutil.which("npm")
    if not npm:
        raise PatchkitError("Neither Bun nor npm is on PATH.", _INSTALL_BUN)
    progress.step("Fetching Bun from npm")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch, "bun")
        staged.mkdir()
        command = [npm, "install", "--prefix", str(staged), "--ignore-scripts", "--include=optional", "--no-audit"]
        done = _run([*command, "--fetch-retries=0", "bun"], cwd=staged, stdin=subprocess.DEVNULL)
        if done.returncode:
            raise Unavailable(f"npm could not fetch Bun:\n{done.stderr.strip()}", _INSTALL_BUN)
        try:
            staged.rename(folder)
        except OSError:
            if not folder.exists():  # Otherwise another run was first.
                raise


def empty_environment(home: Path) -> dict[str, str]:
    """Return the least that Bun needs: no key, proxy or setting of the user's."""
    link = home / ".bin" / ("bun.exe" if os.name == "nt" else "bun")
    search_path = [link.parent, find_bun().parent]
    # From npm, the executable is called bun.exe everywhere, and OMP starts helpers as `bun`.
    if os.name != "nt" and not link.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(find_bun())
    return {
        **{name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(home)),
        "PATH": os.pathsep.join([*map(str, search_path), os.defpath]),
        "DO_NOT_TRACK": "1",
        # A cache in a throwaway home is written and never read.
        "BUN_RUNTIME_TRANSPILER_CACHE_PATH": "0",
    }


def run_script(name: str, request: object, scratch: Path) -> Any:
    """Run one of our scripts, which reads JSON and prints JSON."""
    command = [str(find_bun()), *QUIET_FLAGS, str(SCRIPTS / name)]
    done = _run(command, cwd=scratch, env=empty_environment(scratch), input=json.dumps(request))
    try:
        return json.loads(done.stdout)
    except ValueError:
        said = done.stderr.strip()[-2000:]
        raise PatchkitError(
            f"Bun gave no answer in {name} (exit status {done.returncode}). {said}",
            "A rebuild needs about 500 MB of memory and a Bun that OMP accepts; `bun upgrade` gets the newest.",
        ) from None


def _run(command: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", timeout=_TIMEOUT, **options
        )
    except subprocess.TimeoutExpired:
        raise PatchkitError(f"{command[0]} did not finish within {_TIMEOUT} s.") from None
