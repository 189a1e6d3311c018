"""Puts one question to the user's own `omp`, with their model and their keys, and with no tools."""

import shutil
import subprocess
from collections.abc import Sequence

from patchkit.base.errors import PatchkitError
from patchkit.omp.bun import SCRIPTS
from patchkit.omp.machine import scratch_folder

_TIMEOUT_SECONDS = 900
_BARE = ["--no-tools", "--no-skills", "--no-rules", "--no-lsp", "--no-title", "--no-session"]


def ask_omp(command: Sequence[str], question: str) -> str:
    with scratch_folder() as folder:
        # Before 19, --no-tools leaves the tools of extensions and MCP servers. This project's extension blocks those.
        (extensions := folder / ".omp/extensions").mkdir(parents=True)
        shutil.copy(SCRIPTS / "no-tools.js", extensions)
        (folder / "task.md").write_text(question, "utf-8", "replace")
        try:
            done = subprocess.run(
                [*command, "-p", *_BARE, "@task.md", "Do as that file asks."],
                cwd=folder,
                stdin=subprocess.DEVNULL,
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
