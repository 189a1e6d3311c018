"""Adds a variant to the user's manifest, keeping its comments, order and style."""

import io
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from patchkit.base.durable import replace_file
from patchkit.base.errors import PatchkitError
from patchkit.base.folders import state_dir
from patchkit.manifest.load import load_manifest
from patchkit.manifest.locations import builtin_manifest, user_manifest
from patchkit.manifest.model import Anchors
from patchkit.manifest.schema import ID_PATTERN
from patchkit.store.rescue import rescue


class Variant(NamedTuple):
    base: str
    diff: bytes
    anchors: Anchors
    requires: list[str]  # Added to the patch's own.
    files: dict[str, str]  # New files that the diff does not hold, each with where it lies.


class Saved(NamedTuple):
    manifest: Path
    diff: Path
    other_bases: list[str]  # Of the patch's other variants in that manifest.
    replaced: Path | None  # The copy of the diff that stood there.


def require_id(patch_id: str) -> None:
    if not re.fullmatch(ID_PATTERN, patch_id):
        raise PatchkitError(f"{patch_id!r} cannot be a patch's id.", "Use letters, digits, '.', '_' and '-'.")


def editable_manifest(named: Path | None) -> Path:
    path = Path(os.path.realpath(named or user_manifest()))
    if path == builtin_manifest().resolve() and "shipped" in path.parts:
        raise PatchkitError("The built-in manifest cannot be added to.", "Leave out --manifest to use your own.")
    return path


@contextmanager
def _only_editor() -> Iterator[None]:
    import locket

    state_dir().mkdir(parents=True, exist_ok=True)
    with locket.lock_file(str(state_dir() / "manifest.lock")):
        yield


def save_variant(named: Path | None, patch_id: str, variant: Variant, summary: str | None = None) -> Saved:
    """Write a variant, in place of any with the same base. A missing manifest is created."""
    path = editable_manifest(named)
    with _only_editor():
        existed = path.exists()
        original = path.read_bytes() if existed else b"format: 1\n" + b"include: [builtin]\n" * (named is None)
        inherited = load_manifest(path, variant.base).get(patch_id) if existed else None
        document = _Document(original)
        entry = _found_or_added(document.root, "patches", "id", patch_id)
        if summary:
            entry["summary"] = summary
        known = inherited.requires if inherited else []
        if added := [name for name in variant.requires if name not in known]:
            entry.setdefault("requires", document.inline_list(known)).extend(added)
        fields = _found_or_added(entry, "variants", "base", document.quoted(variant.base))
        others = [other.get("diff") for each in document.root["patches"] for other in each.get("variants") or []]
        if not fields.get("diff") or others.count(fields["diff"]) > 1:
            names = (f"patches/{patch_id}/{variant.base}{f'-{n}' * (n > 1)}.diff" for n in count(1))
            fields["diff"] = next(name for name in names if not os.path.lexists(path.parent / name))
        files = {name: os.path.relpath(at, path.parent).replace(os.sep, "/") for name, at in variant.files.items()}
        anchors = {
            name: {side: [document.quoted(text) for text in texts] for side, texts in sides.items()}
            for name, sides in variant.anchors.items()
        }
        for key, value in (("files", files), ("anchors", anchors)):
            if not value:
                fields.pop(key, None)
            elif value != fields.get(key):
                fields[key] = value
        diff = Path(os.path.realpath(path.parent / os.path.expanduser(fields["diff"].replace("\\", "/"))))
        former = diff.read_bytes() if diff.exists() else variant.diff
        replaced = Path(rescue(state_dir(), f"{patch_id}.diff", former)) if former != variant.diff else None
        replace_file(diff, variant.diff)
        if (text := document.dump()) != original:
            mode = stat.S_IMODE(path.stat().st_mode) if existed else None
            replace_file(path, text)
            if mode:
                path.chmod(mode)
    other_bases = [str(other["base"]) for other in entry["variants"] if other is not fields and other.get("base")]
    return Saved(path, diff, other_bases, replaced)


def _found_or_added(holder: Any, key: str, field: str, value: str) -> Any:
    if not holder.get(key):
        holder[key] = []
    for item in holder[key]:
        if item.get(field) == value:
            return item
    holder[key].append(added := {field: value})
    return added


class _Document:
    """A manifest's text, loaded so that it can be written back as it was."""

    def __init__(self, raw: bytes) -> None:
        from ruamel.yaml import YAML

        self._yaml = YAML()
        self._yaml.preserve_quotes = True
        self._yaml.width = 1 << 20
        self._encoding = json.detect_encoding(raw)
        text = raw.decode(self._encoding)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        text = text.replace("\r\n", "\n")
        self._yaml.explicit_start = bool(re.search(r"(?m)^---", text))
        first_item = re.search(r"(?m)^( *)- +(?=\S)", text)
        dash, content = (len(first_item[1]), len(first_item[0])) if first_item else (2, 4)
        self._yaml.indent(mapping=2, sequence=content, offset=dash)
        # What stands before `---` is outside the document, and would not come back.
        head = re.match(r"(?:[ \t]*(?:#.*)?\n)*(?=---)", text)
        self._head = head[0] if head else ""
        self.root = self._yaml.load(text.removeprefix(self._head))
        # An id such as 1234 has been read as a number, which no id would equal.
        entries = self.root.get("patches") or []
        for entry, typed in zip(entries, YAML(typ="base").load(text).get("patches") or [], strict=True):
            if not isinstance(entry["id"], str):
                entry["id"] = typed["id"]

    @staticmethod
    def quoted(text: str) -> Any:
        from ruamel.yaml.scalarstring import DoubleQuotedScalarString

        return DoubleQuotedScalarString(text)

    def inline_list(self, items: list[str]) -> Any:
        sequence = self._yaml.seq(items)
        sequence.fa.set_flow_style()
        return sequence

    def dump(self) -> bytes:
        out = io.StringIO()
        self._yaml.dump(self.root, out)
        return (self._head + out.getvalue()).replace("\n", self._newline).encode(self._encoding)
