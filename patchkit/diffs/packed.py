"""Which files of a package's folder npm publishes."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from patchkit.base.tree import split_path

_NEVER_PACKED = ("*.gitignore", "*.npmignore", "*.npmrc", "*.DS_Store", "*.orig", "*bun.lock", "*package-lock.json")


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    """Whether a tree path matches, within its package."""
    return any(fnmatchcase(split_path(path)[1], pattern) for pattern in patterns)


def is_packed(path: str, description: Mapping[str, Any]) -> bool:
    """Whether a package.json's `files` takes a file in. The last entry that matches decides."""
    for entry in reversed(description.get("files", ["*"])):
        pattern = entry.removeprefix("!").removeprefix("./").rstrip("/")
        if matches(path, (pattern, f"{pattern}/*", pattern.replace("**/", ""))):
            return not entry.startswith("!") and not matches(path, _NEVER_PACKED)
    return False
