"""The manifest's shape, as a JSON Schema: validation walks it, and editors read the copy in the docs."""

from typing import Any

Schema = dict[str, Any]

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
DEFAULT_CHECK_TIMEOUT = 60
SUITES = [
    "codex-byok",
    "codex-layered-sources",
    "cli-search-preference",
    "search-guardrails",
    "search-provider-options",
    "dashscope-search",
]


def _text(description: str, **more: object) -> Schema:
    return {"type": "string", "description": description, **more}


def _list(description: str, items: Schema, **more: object) -> Schema:
    return {"type": "array", "description": description, "items": items, **more}


def _fields(required: list[str], **properties: Schema) -> Schema:
    return {"type": "object", "required": required, "properties": properties, "additionalProperties": False}


def _by_path(description: str, values: Schema) -> Schema:
    keys = {"type": "string", "format": "omp-path"}
    return {"type": "object", "description": description, "propertyNames": keys, "additionalProperties": values}


_ID = _text("a name of letters, digits, '.', '_' and '-'", pattern=ID_PATTERN)
_ANCHOR = _text("a piece of text that is not empty", pattern=r"\S")
_FILES = _by_path("New files: the path in OMP, and the file to copy there.", _text("A file.", format="file"))

_VARIANT = _fields(
    [],
    omp=_text("The releases that this variant is for. Default: any.", format="range"),
    base=_text("The release that the diff was made on, from which it is ported.", format="version"),
    diff=_text("The diff, relative to this manifest.", format="file"),
    files=_FILES,
    anchors=_by_path(
        "Text that must stand in a file.",
        _fields(
            [],
            before=_list("Each stands exactly once before the patch.", _ANCHOR),
            after=_list("Each stands in the result.", _ANCHOR),
        ),
    ),
)

_PATCH = _fields(
    ["id"],
    id=_ID,
    summary=_text("One line on what the patch does."),
    enabled={"type": "boolean", "description": "false makes the patch opt-in. Default: true."},
    partial={"type": "boolean", "description": "true leaves out the changes that conflict, and applies the rest."},
    requires=_list("Patches that must be applied first.", _ID),
    upstream=_text("The releases that do this already.", format="range"),
    verify=_list("The oracle's suites that prove the patch.", _text("A suite.", format="suite")),
    check=_fields(
        ["run"],
        run=_list("Your own command that proves the patch, word by word.", _text("A word."), minItems=1),
        timeout={"type": "number", "exclusiveMinimum": 0, "description": f"Seconds. Default: {DEFAULT_CHECK_TIMEOUT}."},
    ),
    files=_FILES,
    variants=_list("The patch's forms for different releases.", _VARIANT),
)

SCHEMA: Schema = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "patchkit manifest",
    **_fields(
        ["format"],
        format={"type": "number", "const": 1, "description": "The manifest format."},
        include=_list("Manifests whose patches come first.", _text("'builtin', or a file.", format="manifest")),
        verified=_text("The release that `patchkit try` uses by default.", format="version"),
        tested=_text("The releases on which this file's variants are known to fit as they are.", format="range"),
        patches=_list("The patches, in the order of applying.", _PATCH),
    ),
}
