"""The newest release that the user's package managers would install: they may be told to let releases age first."""

import os
import shutil
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatch
from pathlib import Path

from patchkit.base.errors import Unavailable
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.releases.clients import empty_project, npm_settings, run_client
from patchkit.omp.releases.registry import latest_version, release_dates


def newest_allowed(with_pnpm: bool) -> tuple[str, str]:
    """Return that release, and the newest of all. The strictest setting counts, since Bun installs the rehearsal."""
    with ThreadPoolExecutor() as pool:
        asked = [pool.submit(cutoff) for cutoff in (_bun_cutoff, _npm_cutoff, *[_pnpm_cutoff] * with_pnpm)]
        latest = latest_version()
        cutoff = min(filter(None, (answer.result() for answer in asked)), default=None)
    if not cutoff:
        return latest, latest
    dates = release_dates()
    aged = [version for version, date in dates.items() if datetime.fromisoformat(date) <= cutoff]
    if latest in aged or latest not in dates:
        return latest, latest
    if earlier := [version for version in aged if "-" not in version and _numbers(version) < _numbers(latest)]:
        return max(earlier, key=_numbers), latest
    raise Unavailable("No release of OMP is as old as your minimum release age asks.", "Lower that setting.")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.replace("+", "-").partition("-")[0].split(".")]


def _ago(**age: float) -> datetime:
    return datetime.now(UTC) - timedelta(**age)


def _bun_cutoff() -> datetime | None:
    for folder in filter(None, [os.environ.get("XDG_CONFIG_HOME"), Path.home()]):
        with suppress(OSError, ValueError):  # Bun reports a broken file itself.
            settings = tomllib.loads(Path(folder, ".bunfig.toml").read_text("utf-8-sig")).get("install", {})
            seconds = settings.get("minimumReleaseAge")
            return (
                _ago(seconds=seconds)
                if seconds and PACKAGE not in settings.get("minimumReleaseAgeExcludes", ())
                else None
            )
    return None


def _npm_cutoff() -> datetime | None:
    settings = npm_settings()
    if any(fnmatch(PACKAGE, pattern) for pattern in settings.get("min-release-age-exclude") or ()):
        return None
    if before := settings.get("before"):
        return datetime.fromisoformat(before)
    return _ago(days=days) if (days := settings.get("min-release-age")) else None


def _pnpm_cutoff() -> datetime | None:
    with empty_project() as project:
        command = [shutil.which("pnpm") or "pnpm", "config", "get", "minimumReleaseAge"]
        minutes = run_client(command, project, "read pnpm's settings").strip()
    return _ago(minutes=int(minutes)) if minutes.isdecimal() and int(minutes) else None
