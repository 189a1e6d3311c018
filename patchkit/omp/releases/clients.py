"""Running npm and Bun. Only they reach the registry, so that the user's mirror, login and proxy settings hold."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.redact import redact
from patchkit.omp.machine import full_folder, reporting_full
from patchkit.omp.releases import limits

Argv = Sequence[str | Path]

# `--json` whatever the user's own setting is. Each retry would be another wait.
NPM_OPTIONS = ["--json", "--fetch-retries=0", "--no-update-notifier", "--loglevel=error"]
# Unpacking even a small tarball as it arrives shows that its download is moving.
_BUN_SETTINGS = {"BUN_CONFIG_HTTP_RETRY_COUNT": "1", "BUN_INSTALL_STREAMING_MIN_SIZE": "1"}
_LONGEST_RUN_SECONDS = 1800
_LOOK_EVERY_SECONDS = 0.1
_WHOLE_REGISTRY = "registry"
_asking_npm = threading.Lock()


class NotPublished(Unavailable):
    """The registry has answered that it lacks this version."""


def find_npm() -> str | None:
    """Return npm, unless it is missing or the user's registry is set where only Bun looks."""
    folders = [os.environ.get("XDG_CONFIG_HOME") or Path.home(), Path.home()]
    settings = [path for folder in folders if (path := Path(folder, ".bunfig.toml")).is_file()]
    set_for_bun = os.environ.get("BUN_CONFIG_REGISTRY") or any(
        re.search(rb"(?m)^[^#\n]*\b(registry|scopes)\b", path.read_bytes()) for path in settings
    )
    return None if set_for_bun and shutil.which("bun") else shutil.which("npm")


def npm_settings() -> dict[str, Any]:
    """Return npm's settings, or none if npm is not the client."""
    if not (npm := find_npm()):
        return {}
    with _asking_npm:
        if limits.current.npm_settings is None:
            with empty_project() as project:
                said = run_client([npm, "config", "list", "--json"], project, "read npm's settings")
            limits.current.npm_settings = dict(json.loads(said))
        return limits.current.npm_settings


def isolating_options(scratch: Path) -> list[str]:
    """Return the options of a `bun install` that runs no scripts and shares no files with any other install."""
    return ["--ignore-scripts", "--linker=hoisted", f"--cache-dir={scratch / 'cache'}"]


@contextmanager
def empty_project(parent: Path | None = None) -> Iterator[Path]:
    """A throwaway project, so that no settings are picked up from the working directory."""
    with reporting_full(parent or Path(tempfile.gettempdir())):
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="patchkit-", dir=parent, ignore_cleanup_errors=True) as folder:
            Path(folder, "package.json").write_text("{}")
            yield Path(folder)


def run_client(argv: Argv, cwd: Path, purpose: str, env: Mapping[str, str] | None = None) -> str:
    """Run a package manager for as long as it takes, and return its output. `purpose` completes "Cannot ..."."""
    done = _run(argv, cwd, purpose, env or {}, lambda: None)
    if done.returncode:
        raise Unavailable(_complaint(done, purpose), limits.CHECK_SETTINGS)
    return done.stdout


def ask_registry(argv: Argv, project: Path, purpose: str, env: Mapping[str, str] | None = None) -> str:
    """As `run_client`, within the command's limits. Bun's cache must lie in `project`."""
    if reason := limits.recent_failure(_WHOLE_REGISTRY):
        raise Unavailable(f"Cannot {purpose}. {reason}", limits.CHECK_SETTINGS)
    watch = _Watch(project, purpose)
    watch.look()
    # BUN_INSTALL_CACHE_DIR would win over --cache-dir, and the user's cache may hold their edits.
    settings = {**_BUN_SETTINGS, "BUN_TMPDIR": str(project), "BUN_INSTALL_CACHE_DIR": None, **(env or {})}
    done = _run(argv, project, purpose, settings, watch.look)
    if not done.returncode:
        limits.forget_failure(_WHOLE_REGISTRY)
        return done.stdout
    report = _json_report(done.stdout)
    # As `npm pack` and `bun info` put it.
    if report.get("code") == "ETARGET" or "version" in report:
        raise NotPublished(f"Cannot {purpose}. The registry has no such version.", limits.CHECK_SETTINGS)
    watch.charge_silence()
    # Both clients print the system's code. Bun has no other way to pass it on, and has cleaned up by now.
    if re.search(r"\b(ENOSPC|EDQUOT)\b", done.stderr):
        raise full_folder(min(filter(Path.exists, watch.folders()), key=lambda at: shutil.disk_usage(at).free).parent)
    raise Unavailable(_complaint(done, purpose), limits.CHECK_SETTINGS)


class _Watch:
    """Tells a download that is moving from a request that gets no answer, by whether the client writes anything.

    The clients' own timeouts will not do: neither covers a connection that is never accepted.
    """

    def __init__(self, project: Path, purpose: str) -> None:
        self._project, self._purpose = project, purpose
        self._limits = limits.current
        self._allowed = self._limits.silence_left
        self._last_write = time.time()

    def folders(self) -> list[Path]:
        """Where downloads arrive."""
        with suppress(PatchkitError):
            if cache := npm_settings().get("cache"):
                return [self._project, Path(cache, "_cacache", "tmp")]
        return [self._project]

    def _silence(self) -> float:
        self._last_write = max(self._last_write, *map(_last_change, self.folders()))
        return time.time() - self._last_write

    def charge_silence(self) -> None:
        """Requests that wait side by side spend the same seconds."""
        self._limits.silence_left = min(self._limits.silence_left, self._allowed - self._silence())

    def look(self) -> None:
        """Raise if the command can wait no longer."""
        if self._limits.out_of_time:
            raise Unavailable(
                f"Cannot {self._purpose}. The registry is too slow to wait for now.", limits.CHECK_SETTINGS
            )
        # The folders are large, so they are walked only when the time would otherwise be up.
        if self._allowed <= 0 or (time.time() - self._last_write >= self._allowed and self._silence() >= self._allowed):
            self._limits.silence_left = 0
            reason = f"The registry gave no answer in {self._limits.silence:g} s."
            limits.remember_failure(_WHOLE_REGISTRY, limits.Failure(reason))
            raise Unavailable(f"Cannot {self._purpose}. {reason}", limits.CHECK_SETTINGS)


def _last_change(folder: Path) -> float:
    latest = 0.0
    for parent, _, names in os.walk(folder):
        for name in (os.curdir, *names):
            with suppress(OSError):  # The client has moved it meanwhile.
                found = os.lstat(os.path.join(parent, name))
                # On Windows, the ctime is when a file was made.
                latest = max(latest, found.st_mtime if os.name == "nt" else found.st_ctime)
    return latest


def _run(
    argv: Argv, cwd: Path, purpose: str, env: Mapping[str, str | None], look: Callable[[], None]
) -> subprocess.CompletedProcess[str]:
    """Run a client, and call `look`, which may raise, for as long as it runs. A variable that is None is left out."""
    # Bun puts BUN_OPTIONS ahead of its subcommand, and may then take that for a script.
    variables = {**os.environ, "NO_COLOR": "1", "BUN_OPTIONS": "", **env}
    with subprocess.Popen(
        argv,
        cwd=cwd,
        env={name: value for name, value in variables.items() if value is not None},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as client:
        try:
            started = time.monotonic()
            while time.monotonic() - started < _LONGEST_RUN_SECONDS:
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = client.communicate(timeout=_LOOK_EVERY_SECONDS)
                    return subprocess.CompletedProcess(argv, client.returncode, stdout, stderr)
                look()
        finally:
            client.kill()
    raise Unavailable(f"Cannot {purpose} within {_LONGEST_RUN_SECONDS} s.", limits.CHECK_SETTINGS)


def _json_report(output: str) -> dict[str, Any]:
    """Return the fields of the error that a client has printed as JSON."""
    with suppress(ValueError):
        if isinstance(report := json.loads(output), dict) and "error" in report:
            return report["error"] if isinstance(report["error"], dict) else report
    return {}


def _complaint(done: subprocess.CompletedProcess[str], purpose: str) -> str:
    lines = [line.strip() for line in (done.stderr.strip() or done.stdout).splitlines() if line.strip()]
    errors = [re.sub(r"^(npm )?error:? (notarget )?", "", line) for line in lines if "error" in line.lower()]
    said = _json_report(done.stdout).get("summary") or "; ".join((errors or lines)[:2])
    # A registry's path may hold a token of any look, and `purpose` names the package.
    said = re.sub(r"(https?://[^/\s]+)/\S*", r"\1", redact(" ".join(said.split())))
    return f"Cannot {purpose}. {Path(done.args[0]).stem} says: {said}"
