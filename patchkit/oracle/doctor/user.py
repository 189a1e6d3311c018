"""The user's real OMP configuration. Nothing here writes, or runs a command."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import yaml
from dotenv import dotenv_values

from patchkit.oracle.reference.values import setting

# A provider's key is in `<NAME>_API_KEY` or stored under its name. These have other variables and logins too.
_OTHER_CREDENTIALS = {
    "anthropic": ("ANTHROPIC_SEARCH_API_KEY", "ANTHROPIC_OAUTH_TOKEN"),
    "gemini": ("google-gemini-cli", "google-antigravity"),
    "kimi": ("MOONSHOT_SEARCH_API_KEY", "KIMI_SEARCH_API_KEY", "kimi-code"),
    "ollama": ("OLLAMA_CLOUD_API_KEY", "ollama-cloud"),
    "perplexity": ("PERPLEXITY_COOKIES",),
    "searxng": ("SEARXNG_ENDPOINT",),
    "xai": ("xai-oauth",),
}


class User(NamedTuple):
    folder: Path
    config: object
    models: object
    env: Mapping[str, str]
    logins: set[str]  # the providers in OMP's credential store
    problems: list[str]  # files that could not be read

    def has_credential(self, provider: str) -> bool:
        if provider == "codex":
            return "openai-codex" in self.logins
        if provider == "searxng" and setting(self.config, "searxng.endpoint"):
            return True
        names = (provider, f"{provider.upper()}_API_KEY", *_OTHER_CREDENTIALS.get(provider, ()))
        return any(name in self.logins or self.env.get(name) for name in names)


def read_user() -> User:
    """Look where OMP looks."""
    profile = os.environ.get("OMP_PROFILE", os.environ.get("PI_PROFILE", "")).strip()
    inner = Path("profiles", profile) if profile not in ("", "default") else Path()
    root = Path.home() / (os.environ.get("PI_CONFIG_DIR") or ".omp") / inner
    named = None if inner.parts else os.environ.get("PI_CODING_AGENT_DIR")
    folder = Path(named) if named else root / "agent"
    data = Path(os.environ.get("XDG_DATA_HOME") or os.devnull, "omp", inner)

    problems: list[str] = []
    config, models = (_read_yaml(folder, name, problems) for name in ("config", "models"))
    env: dict[str, str] = {}
    for place in (Path.home(), root, folder, Path.cwd()):
        env |= _read_env(place / ".env", problems)
    env |= {name: value for name, value in os.environ.items() if value}
    logins = _read_logins((data if data.is_dir() and not named else folder) / "agent.db", problems)
    return User(folder, config, models, env, logins, problems)


def _read_yaml(folder: Path, name: str, problems: list[str]) -> object:
    for path in (folder / f"{name}.yml", folder / f"{name}.yaml"):
        try:
            return yaml.safe_load(path.read_bytes())
        except FileNotFoundError:
            continue
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            # The parser's own words quote the file, keys and all.
            mark = getattr(error, "problem_mark", None)
            problems.append(f"{path}{f':{mark.line + 1}' if mark else ''} is not valid YAML")
            break
    return None


def _read_env(path: Path, problems: list[str]) -> dict[str, str]:
    try:
        values = {name: value for name, value in dotenv_values(path, interpolate=False).items() if value}
    except ValueError:
        problems.append(f"{path} is not UTF-8")
        return {}
    # In these files, OMP takes OMP_X for PI_X.
    return values | {f"PI_{name[4:]}": value for name, value in values.items() if name.startswith("OMP_")}


def _read_logins(path: Path, problems: list[str]) -> set[str]:
    if not path.exists():
        return set()
    # Even a reader creates SQLite's side files, unless it is told that nobody is writing.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as store:
            store.row_factory = sqlite3.Row
            rows = [dict(row) for row in store.execute("SELECT * FROM auth_credentials")]
    except sqlite3.Error as error:
        problems.append(f"{path} cannot be read ({error})")
        return set()
    return {row["provider"] for row in rows if not row.get("disabled_cause")}
