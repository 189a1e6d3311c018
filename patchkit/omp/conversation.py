"""Puts one question to the user's own `omp`, with their model and their keys, and with no tools."""

import subprocess
from collections.abc import Sequence

from patchkit.base.errors import PatchkitError
from patchkit.omp.bun import SCRIPTS
from patchkit.omp.machine import scratch_folder

_TIMEOUT_SECONDS = 900
_BARE = ["--no-tools", "--no-extensions", "--no-skills", "--no-rules", "--no-lsp", "--no-title", "--no-session"]


def ask_omp(command: Sequence[str], question: str) -> str:
    # Before 19, --no-tools leaves the tools of MCP servers, which the extension then blocks.
    argv = [*command, "-p", *_BARE, "--extension", str(SCRIPTS / "no-tools.js"), "Do as the text above asks."]
    with scratch_folder() as folder:
        try:
            done = subprocess.run(
                argv,
                cwd=folder,
                input=question,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise PatchkitError(f"omp gave no answer in {_TIMEOUT_SECONDS // 60} minutes.") from None
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip())[-600:]
        raise PatchkitError(f"omp ended with exit status {done.returncode}: {said}", "See that `omp -p hello` answers.")
    return done.stdout
