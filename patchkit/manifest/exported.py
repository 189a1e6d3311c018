"""The file that `export` writes and `import` reads: a YAML list of patches, and then the diff of each.

The diffs stand outside the YAML, which could not hold every byte, and no line of a diff can look like a divider.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from patchkit.base.errors import PatchkitError
from patchkit.manifest.schema import SCHEMA
from patchkit.manifest.validate import Validator

_GREETING = "# Patches for OMP. To add them to your own: patchkit import FILE\n"
_KEY = "patchkit-export"
_END = "=== end ===\n"
_PATCH = SCHEMA["properties"]["patches"]["items"]
_VARIANT = _PATCH["properties"]["variants"]["items"]
_FIELDS = {key: _PATCH["properties"][key] for key in ("id", "summary", "requires", "partial", "verify", "check")} | {
    key: _VARIANT["properties"][key] for key in ("base", "anchors")
}
_SCHEMA = SCHEMA | {
    "required": [_KEY, "patches"],
    "properties": {
        _KEY: SCHEMA["properties"]["format"],
        "patches": {"type": "array", "minItems": 1, "items": _PATCH | {"properties": _FIELDS}},
    },
}


class Exported(NamedTuple):
    fields: dict[str, Any]  # As in a manifest, with those of its one variant.
    diff: bytes


def write_exported(patches: list[Exported]) -> bytes:
    # Through JSON, since PyYAML writes no subclass of dict, and makes aliases of whatever is shared.
    listed = json.loads(json.dumps([{key: value for key, value in each.fields.items() if value} for each in patches]))
    head = yaml.safe_dump({_KEY: 1, "patches": listed}, sort_keys=False, allow_unicode=True, width=1 << 20)
    diffs = (f"=== diff of {patch.fields['id']} ===\n".encode() + patch.diff for patch in patches)
    return b"".join([(_GREETING + head).encode(), *diffs, _END.encode()])


def is_exported(text: str) -> bool:
    return bool(re.search(rf"(?m)^{_KEY}:", text[:2000]))


def read_exported(text: str, name: str) -> list[Exported]:
    """Return the patches in their order: each after the ones that it requires."""
    head, *rest = re.split(r"(?m)^=== (?:diff of (\S+)|end) ===\r?(?:\n|\Z)", text)
    problems: list[str] = []
    document = Validator(Path(name), problems).read(_encoded(head), _SCHEMA)
    if problems or not document:
        raise PatchkitError("\n  ".join([f"{name} is not as `patchkit export` writes it:", *problems]))
    ids = [entry["id"] for entry in document["patches"]]
    if rest[::2] != [*ids, None] or rest[-1].strip() or len(set(ids)) < len(ids):
        raise PatchkitError(
            f"{name} does not hold one diff for each of its patches, and then `{_END.strip()}`.",
            "It may have been cut off, or added to. Get it again.",
        )
    return [Exported(dict(entry), _encoded(diff)) for entry, diff in zip(document["patches"], rest[1::2], strict=False)]


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
