"""Copies of the user's own work that patchkit was about to overwrite. Nothing ever removes them."""

import time
from pathlib import Path

from patchkit.base.durable import replace_file, sync
from patchkit.base.folders import make_state_dir
from patchkit.base.hashing import digest


def rescue(path: str, data: bytes, scratch: Path | None = None) -> Path:
    """Keep a copy under a relative path, and return where it is."""
    copy = make_state_dir() / "rescued" / f"{time.strftime('%Y-%m-%d')}-{digest(data)[:12]}" / path
    replace_file(copy, data, scratch)
    sync(copy.parents[1 : path.count("/") + 3])
    return copy


def saved_lines(rescued: dict[str, Path]) -> list[str]:
    return [f"Saved your edit of {path} as {copy}" for path, copy in rescued.items()]
