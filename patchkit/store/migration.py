"""Reads what patchkit 0.1 stored. Its files stay as they are; only new ones have the new format."""

from typing import Any

Fields = dict[str, Any]


def from_format_1(content: Fields) -> Fields:
    """An operation's two states have changed their shape. A journal has none, and is the same."""
    return content | {side: _record(content[side]) for side in ("before", "after") if side in content}


def _record(old: Fields) -> Fields:
    return {
        **{key: old[key] for key in ("versions", "choice", "sources", "unconfirmed")},
        "patches": [_applied(each, bool(old["bundle"])) for each in old["patches"]],
        "wiped_patches": [_patch(each) for each in old["waiting"]],
        "entry": old["bundle"],
        "rebuilt": bool(old["bundle"]),
        "passed": [],  # It kept only the checks' names, which do not say what was checked.
    }


def _applied(old: Fields, rebuilt: bool) -> Fields:
    kept = {"patch": _patch(old["patch"]), "paths": old["paths"], "notes": old["notes"]}
    return kept | {"cannot_run": {}, "in_bundle": rebuilt and old["live"]}


def _patch(old: Fields) -> Fields:
    return {("in_tested_range" if key == "vouched" else key): value for key, value in old.items()}
