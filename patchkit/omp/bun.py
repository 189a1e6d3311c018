"""Finding Bun, fetching it and other tools from npm, and running our own scripts with it."""

import json
import mmap
import os
import shlex
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from patchkit.base import progress
from patchkit.base.durable import replace_file
from patchkit.base.errors import PatchkitError
from patchkit.base.folders import cache_dir
from patchkit.base.hashing import digest
from patchkit.omp.install.on_path import real_command
from patchkit.omp.releases.clients import NPM_OPTIONS, ask_registry, empty_project, find_npm, isolating_options

SCRIPTS = Path(__file__).parent / "scripts"
# Bun would otherwise download a missing import, and read `.env` files.
QUIET_FLAGS = ["--no-install", "--no-env-file"]
_NEWEST_BUN = "bun@latest"
_COMPILED_BY_BUN = b"---- Bun! ----"
_TIMEOUT = 600
_INSTALL_BUN = "Install Bun (https://bun.com), or npm so that patchkit can fetch it."


def find_bun() -> Path:
    """Return the executable of the user's Bun. If they have none, fetch one from npm into the cache."""
    own_folder = Path(os.environ.get("BUN_INSTALL") or Path.home() / ".bun") / "bin"
    command = shutil.which("bun") or shutil.which("bun", path=own_folder)
    if command and (bun := _executable_behind(command)):
        return bun
    if _tool_folder(_NEWEST_BUN).exists() or find_npm():
        return fetch_bun()
    if bun := _compiled_omp_as_bun():
        return bun
    raise PatchkitError("Neither Bun nor npm is on PATH.", _INSTALL_BUN)


def fetch_bun() -> Path:
    """Return the executable of the newest Bun at the time when it was first fetched."""
    modules = fetch_tool(_NEWEST_BUN).parent
    # npm may bring several builds (glibc and musl), of which one runs here.
    for build in sorted(modules.glob("@oven/*/bin/bun*")):
        if bun := _executable_behind(str(build)):
            return bun
    raise PatchkitError(f"The Bun in {modules.parent} does not run.", f"Delete that folder, or: {_INSTALL_BUN}")


def _tool_folder(package: str) -> Path:
    return cache_dir() / "tools" / quote(package, safe="@")


def fetch_tool(package: str) -> Path:
    """Install an npm package (`name` or `name@version`) into the cache, once. Return its folder in `node_modules`."""
    folder, name = _tool_folder(package), package[0] + package[1:].partition("@")[0]
    if not folder.exists():
        with empty_project(folder.parent) as project:
            command: list[str | Path]
            if npm := find_npm():
                command = [npm, "install", "--ignore-scripts", "--include=optional", "--no-audit", *NPM_OPTIONS]
                command += ["--no-dry-run", "--no-global"]
            else:
                command = [find_bun(), "add", *isolating_options(project)]
            progress.step(f"Fetching {'Bun' if name == 'bun' else name} from npm")
            ask_registry([*command, package], project, f"fetch {package}")
            shutil.rmtree(project / "cache", ignore_errors=True)
            try:
                project.rename(folder)
            except OSError:
                if not folder.exists():  # Otherwise another run was first.
                    raise
    return folder / "node_modules" / name


def _compiled_omp_as_bun() -> Path | None:
    """If the user's `omp` was compiled by Bun, return a `bun` command that runs the Bun inside it."""
    command = real_command()
    if os.name == "nt" or not command or not command.stat().st_size:
        return None
    with command.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content[:2] == b"#!" or content.rfind(_COMPILED_BY_BUN) < 0:
            return None
    bun = cache_dir() / "omp-as-bun" / digest(os.fsencode(command))[:16] / "bun"
    preload = bun.with_name("as-bun.js")
    run = f"BUN_BE_BUN=1 exec {shlex.quote(str(command))}"
    # Commands such as `install` take no preload. The launcher and OMP name a script by its full path.
    script = f'#!/bin/sh\ncase $1 in /*) {run} --preload={shlex.quote(str(preload))} "$@";; esac\n{run} "$@"\n'
    for file, data in {preload: (SCRIPTS / preload.name).read_bytes(), bun: os.fsencode(script)}.items():
        if not os.access(file, os.X_OK) or file.read_bytes() != data:
            replace_file(file, data)
            file.chmod(0o755)
    return bun


@cache
def _executable_behind(command: str) -> Path | None:
    """Ask Bun where it lies: a version manager's shim would not work in an empty environment."""
    try:
        asked = [command, *QUIET_FLAGS, "--print", "process.execPath"]
        done = subprocess.run(asked, cwd=SCRIPTS, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return Path(os.fsdecode(done.stdout.strip()))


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
            "It needs a Bun that OMP accepts; `bun upgrade` gets the newest.",
        ) from None


def _run(command: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", timeout=_TIMEOUT, **options
        )
    except subprocess.TimeoutExpired:
        raise PatchkitError(f"{command[0]} did not finish within {_TIMEOUT} s.") from None
