"""Puts one question to the user's own `omp`, with their model and their keys, and with no tools."""

import subprocess
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.omp.bun import SCRIPTS, find_bun
from patchkit.omp.install.on_path import commands_on_path
from patchkit.omp.install.packages import Install
from patchkit.omp.machine import scratch_folder

_TIMEOUT_SECONDS = 900
_BARE = ["--no-tools", "--no-skills", "--no-rules", "--no-lsp", "--no-title", "--no-session"]
# Before 19, --no-tools leaves the tools of extensions and MCP servers. Named here, it loads whatever the settings are.
_GUARD = ["--extension", str(SCRIPTS / "no-tools.js")]
_BAD_USAGE = 2


def ask_omp(install: Install | None, question: str) -> str:
    """Ask an install, by default the `omp` on PATH."""
    if not (command := [find_bun(), install.root / install.entry] if install else commands_on_path()[:1]):
        raise PatchkitError("There is no omp on PATH to ask.")
    with scratch_folder() as folder:
        (folder / "task.md").write_text(question, "utf-8", "replace")
        done = _ask([*command, "-p", *_BARE, *_GUARD], folder)
        # A release in which --no-tools loads no extension at all refuses to be given one.
        if done.returncode == _BAD_USAGE:
            done = _ask([*command, "-p", *_BARE], folder)
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip())[-600:]
        raise PatchkitError(f"omp ended with exit status {done.returncode}: {said}", "See that `omp -p hello` answers.")
    return done.stdout


def _ask(command: list[str | Path], folder: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [*command, "@task.md", "Do as that file asks."],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise PatchkitError(f"omp gave no answer in {_TIMEOUT_SECONDS // 60} minutes.") from None
