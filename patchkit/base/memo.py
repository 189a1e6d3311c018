"""Results that are slow to work out, kept in the cache under a hash of all that decides them."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from patchkit import __version__
from patchkit.base.durable import replace_file
from patchkit.base.folders import cache_dir
from patchkit.base.hashing import digest

_KEPT_OF_EACH_KIND = 256


def _file(kind: str, key: object) -> Path:
    # Another patchkit, a second checkout included, may work out another result.
    return cache_dir() / kind / digest(json.dumps([key, __version__, __file__]).encode())


def recall(kind: str, key: object) -> Any:
    """Return what was remembered under a key, or None. Keys and values are anything that JSON can hold."""
    with suppress(OSError, ValueError):
        return json.loads(_file(kind, key).read_bytes())
    return None


def remember(kind: str, key: object, value: object) -> None:
    with suppress(OSError):  # A cache that cannot be written only costs time.
        replace_file(file := _file(kind, key), json.dumps(value).encode(), synced=False)
        if len(names := os.listdir(file.parent)) > _KEPT_OF_EACH_KIND:
            for old in sorted((file.parent / name for name in names), key=os.path.getmtime)[: len(names) // 2]:
                old.unlink()
