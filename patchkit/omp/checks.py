"""The checks that every change gets: its files parse, and `omp` starts."""

import json
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from patchkit.base.errors import CheckFailed
from patchkit.base.tree import join_path
from patchkit.omp.bun import run_script
from patchkit.omp.install.packages import Install
from patchkit.omp.machine import scratch_folder
from patchkit.omp.sandbox import run_omp

_LOADERS = {
    **dict.fromkeys((".ts", ".mts", ".cts"), "ts"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "js"),
    ".tsx": "tsx",
    ".jsx": "jsx",
}
_PROBLEMS_SHOWN = 10
OPEN_A_SESSION = ["--mode", "rpc", "--model", "patchkit/idle", "--no-session"]
# A session needs a model. This one is never asked anything.
IDLE_MODEL = {
    ".omp/agent/models.yml": "providers:\n"
    "  patchkit: {api: openai-completions, baseUrl: 'https://model.invalid/v1', apiKey: none, models: [{id: idle}]}\n"
}


def check_syntax(install: Install, paths: Iterable[str]) -> None:
    """Fail unless the code among these paths parses and, on a runnable install, its relative imports resolve."""
    files = [Path(location) for location in map(install.locate, paths) if location and os.path.isfile(location)]
    problems = [problem for file in files if (problem := _json_problem(file))]
    # Declarations never run, and Bun's parser rejects valid ones.
    runnable = [file for file in files if file.suffix in _LOADERS and not file.stem.endswith(".d")]
    if code := [{"file": str(file), "loader": _LOADERS[file.suffix]} for file in runnable]:
        with scratch_folder() as scratch:
            problems += run_script("syntax.js", {"files": code, "resolveImports": not install.bare}, scratch)
    if problems:
        raise _failure(install, problems)


def _json_problem(file: Path) -> dict[str, Any] | None:
    # TypeScript's own settings may hold comments.
    if file.suffix == ".json" and not file.name.startswith(("tsconfig", "jsconfig")):
        try:
            json.loads(file.read_bytes())
        except ValueError as error:
            return {"file": str(file), "line": getattr(error, "lineno", None), "message": getattr(error, "msg", error)}
    return None


def check_starts(install: Install) -> None:
    """Fail unless `omp` gets as far as a session that awaits a prompt. `--version` would load hardly any code."""
    done = run_omp(install, OPEN_A_SESSION, files=IDLE_MODEL)
    if done.returncode or not re.search(r'"type":\s*"ready"', done.stdout):
        raise CheckFailed(f"`omp` does not start {last_words(done)}")


def last_words(done: subprocess.CompletedProcess[str]) -> str:
    """How a failed `omp` ended, and what it said."""
    # Bun quotes the source around an error, and the bundle's lines are megabytes long.
    said = [line[:200] for line in (done.stderr or done.stdout).splitlines() if not re.match(r"[\s\d]*([|^]|$)", line)]
    return "\n  ".join([f"(exit status {done.returncode}):", *(said[:_PROBLEMS_SHOWN] or ["it printed nothing"])])


def _failure(install: Install, problems: list[dict[str, Any]]) -> CheckFailed:
    """Word Bun's complaints, naming each file by its tree path."""
    lines = [f"{_place(install, problem)}: {problem['message']}" for problem in problems[:_PROBLEMS_SHOWN]]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"and {len(problems) - _PROBLEMS_SHOWN} more")
    return CheckFailed("\n  ".join(["The patched code does not load:", *lines]))


def _place(install: Install, problem: dict[str, Any]) -> str:
    name = problem["file"]
    # The main package comes last: under npm, its siblings lie inside it.
    for package, folder in reversed(install.packages.items()):
        if Path(name).is_relative_to(folder):
            name = join_path(package, Path(name).relative_to(folder).as_posix())
            break
    return f"{name}:{problem['line']}" if problem["line"] else name
