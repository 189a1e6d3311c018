"""The user's folders. They follow XDG on every platform, so that one dotfiles repository serves all machines."""

import os
from pathlib import Path


def _folder(variable: str, default: str) -> Path:
    base = os.environ.get(variable, "")
    return (Path(base) if os.path.isabs(base) else Path.home() / default) / "patchkit"


def config_dir() -> Path:
    return _folder("XDG_CONFIG_HOME", ".config")


def state_dir() -> Path:
    return _folder("XDG_STATE_HOME", ".local/state")


def cache_dir() -> Path:
    return _folder("XDG_CACHE_HOME", ".cache")
