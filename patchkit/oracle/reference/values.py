"""Reading parsed YAML and JSON that may have any shape. What has the wrong type counts as absent."""

from collections.abc import Mapping
from typing import Any


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_object(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def as_objects(value: object) -> list[Mapping[str, Any]]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []


def as_texts(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def setting(config: object, path: str) -> Any:
    """Return the value at a dotted path."""
    for key in path.split("."):
        config = as_object(config).get(key)
    return config
