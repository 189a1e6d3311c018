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


def make_state_dir() -> Path:
    """Only its owner may enter it, since a hand edit may hold a key."""
    (folder := state_dir()).mkdir(0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder


def cache_dir() -> Path:
    return _folder("XDG_CACHE_HOME", ".cache")
