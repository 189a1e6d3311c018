"""Holds one manifest file against the schema, and notes every problem with its line.

It works on YAML's nodes, not on loaded values, so `18.10` and `no` stay the text that was typed.
"""

import math
import os
import re
from pathlib import Path
from typing import Any

import yaml

from patchkit.base.errors import did_you_mean
from patchkit.manifest.locations import builtin_manifest
from patchkit.manifest.schema import SCHEMA, SUITES, Schema
from patchkit.manifest.versions import parse_range, parse_version

MAX_VALUES = 500_000
MAX_DEPTH = 32
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NODES = {"object": (yaml.MappingNode, "a mapping"), "array": (yaml.SequenceNode, "a list")}


class Entry(dict[str, Any]):
    """A mapping that knows where it was written."""

    where: str
    typed: set[str]  # Its keys, those with a faulty value included.


class Validator:
    def __init__(self, path: Path, problems: list[str]) -> None:
        self.path = path
        self.problems = problems

    def read(self, raw: bytes, schema: Schema = SCHEMA) -> Entry | None:
        """Return the file's valid parts."""
        try:
            _refuse_bombs(raw)
            root = yaml.compose(raw, _LOADER)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            source = raw.split(b"\n")[line - 1 : line]
            tabs = " (indent with spaces, not tabs)" if source and source[0].lstrip(b" ").startswith(b"\t") else ""
            self.problems.append(f"{self.path}:{line}: {' '.join(filter(None, [error.context, error.problem]))}{tabs}")
            return None
        except yaml.reader.ReaderError as error:
            line = raw.count(b"\n", 0, error.position) + 1
            self.problems.append(f"{self.path}:{line}: this is not UTF-8 text ({error.reason})")
            return None
        if root is None:
            self.problems.append(f"{self.path}:1: the file is empty; a manifest starts with `format: 1`")
            return None
        document: Entry | None = self._value(root, schema, "the manifest")
        return document

    def _where(self, node: yaml.Node) -> str:
        return f"{self.path}:{node.start_mark.line + 1}"

    def _value(self, node: yaml.Node, schema: Schema, name: str) -> Any:
        kind, wording = _NODES.get(schema["type"], (yaml.ScalarNode, "a single value"))
        try:
            if not isinstance(node, kind):
                raise ValueError(f"must be {wording}")
            if isinstance(node, yaml.MappingNode):
                return self._mapping(node, schema, name)
            if isinstance(node, yaml.SequenceNode):
                if len(node.value) < schema.get("minItems", 0):
                    raise ValueError("must not be empty")
                items = [self._value(item, schema["items"], f"an entry of {name}") for item in node.value]
                return [item for item in items if item is not None]
            return self._scalar(node.value, schema)
        except ValueError as error:
            self.problems.append(f"{self._where(node)}: {name} {error}")
            return None

    def _mapping(self, node: yaml.MappingNode, schema: Schema, name: str) -> Entry:
        entry = Entry()
        entry.where, entry.typed = self._where(node), set()
        seen = set()
        known = schema.get("properties", {})
        for key_node, value_node in node.value:
            key = self._value(key_node, schema.get("propertyNames", {"type": "string"}), "a key")
            if key is None:
                continue
            if key in seen:
                self.problems.append(f"{self._where(key_node)}: the key `{key}` is repeated")
            elif not (inner := known.get(key, schema["additionalProperties"])):
                self.problems.append(f"{self._where(key_node)}: unknown key `{key}`; {did_you_mean(key, known)}")
            elif value_node.value == "" and value_node.tag.endswith(":null"):
                seen.add(key)
                continue  # A key with nothing after it is as good as absent.
            elif (value := self._value(value_node, inner, f"`{key}`")) is not None:
                entry[key] = value
            seen.add(key)
            entry.typed.add(key)
        missing = [key for key in schema.get("required", []) if key not in entry.typed]
        self.problems += [f"{entry.where}: {name} needs `{key}`" for key in missing]
        return entry

    def _scalar(self, text: str, schema: Schema) -> object:
        if schema["type"] == "boolean":
            if (value := yaml.SafeLoader.bool_values.get(text.lower())) is None:
                raise ValueError(f"must be true or false, not {text!r}")
            return value
        if schema["type"] == "number":
            number = float(text) if re.fullmatch(r"\d+(\.\d+)?", text) else 0
            if number != schema.get("const", number):
                raise ValueError(f"must be {schema['const']}, not {text!r}; a newer format needs a newer patchkit")
            if not 0 < number < math.inf:
                raise ValueError(f"must be a number above 0, not {text!r}")
            return number
        if "\0" in text or not re.search(schema.get("pattern", "").replace("$", r"\Z"), text):
            raise ValueError(f"must be {schema['description']}, not {text!r}")
        return self._formatted(text, schema["format"]) if "format" in schema else text

    def _formatted(self, text: str, form: str) -> str:
        if form in ("version", "range"):
            parse, example = (parse_range, ">=14,<18.2") if form == "range" else (parse_version, "18.2.3")
            try:
                parse(text.strip())
            except ValueError:
                raise ValueError(f'must be a {form} such as "{example}", not {text!r}') from None
            return text.strip()
        if form == "suite":
            if text not in SUITES:
                raise ValueError(f"names no suite of the oracle: {text!r}; {did_you_mean(text, SUITES)}")
            return text
        text = text.replace("\\", "/")
        if form == "omp-path":
            parts = text.removeprefix("./").split("/")
            if ":" in parts[0] or {"", ".", ".."} & set(parts):
                raise ValueError(f"must be a path inside OMP's package, not {text!r}")
            return "/".join(parts)
        if form == "manifest" and text == "builtin":
            return str(builtin_manifest())
        location = os.path.join(self.path.parent, os.path.expanduser(text))
        if not os.path.isfile(location):
            raise ValueError(f"names a file that does not exist: {location}")
        return location


def _refuse_bombs(raw: bytes) -> None:
    """Count the values that aliases stand for, without expanding any."""
    sizes: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    total: float = 0
    for event in yaml.parse(raw, _LOADER):
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = math.inf  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        total += 1
        if total > MAX_VALUES or len(opened) > MAX_DEPTH:
            problem = f"over the limit of {MAX_VALUES:,} values (aliases expanded) or {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
