"""A manifest's text, edited so that its comments, order and style stay."""

import io
import json
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

# A list's item, down to the last line that is indented further than its dash and is no comment.
_BLOCK_ENTRY = re.compile(r"( *)- .*\n(?:(?: *(?:#.*)?\n)*\1 +[^\s#].*\n)*")


class _AsTyped(VersionedResolver):
    """Every value is text, as when patchkit reads a manifest. Else `True` or `+1` would be written back changed."""

    @property
    def versioned_resolver(self) -> dict[str, list[tuple[str, re.Pattern[str]]]]:
        return {"": [("tag:yaml.org,2002:null", re.compile(""))]}


class Document:
    """A manifest's text, loaded so that it can be written back as it was."""

    def __init__(self, raw: bytes) -> None:
        self._yaml = YAML()
        self._yaml.Resolver = _AsTyped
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

    @property
    def patches(self) -> list[Any]:
        return self.root.get("patches") or []

    def patch(self, patch_id: str) -> Any:
        """Return a patch's entry, which is added if it is missing."""
        return found_or_added(self.root, "patches", "id", patch_id)

    def set_enabled(self, patch_id: str, enabled: bool) -> None:
        entry, word = self.patch(patch_id), str(enabled).lower()
        if "enabled" in entry or len(entry) == 1:
            entry["enabled"] = word
        else:
            entry.insert(1, "enabled", word)  # At the end, it would stand below the comment on the next entry.

    def remove(self, patch_id: str) -> None:
        """Cut out the entry's own lines, since the comments that follow it would go with its node."""
        self.root = self._yaml.load(text := self._text())
        index = [entry["id"] for entry in self.patches].index(patch_id)
        start = sum(len(line) + 1 for line in text.split("\n")[: self.patches[index].lc.line])
        lines = _BLOCK_ENTRY.match(text, start)
        if not lines or re.search(r"&\w", lines[0]):  # It shares a line, or another entry may refer to a part of it.
            del self.patches[index]
        else:
            self.root = self._yaml.load(text[:start] + text[lines.end() :])

    @staticmethod
    def quoted(text: str) -> Any:
        return DoubleQuotedScalarString(text)

    def inline_list(self, items: list[str]) -> Any:
        sequence = self._yaml.seq(items)
        sequence.fa.set_flow_style()
        return sequence

    def _text(self) -> str:
        out = io.StringIO()
        self._yaml.dump(self.root, out)
        return out.getvalue()

    def dump(self) -> bytes:
        return (self._head + self._text()).replace("\n", self._newline).encode(self._encoding)


def found_or_added(holder: Any, key: str, field: str, value: str | None) -> Any:
    if not holder.get(key):
        holder[key] = []
    for item in holder[key]:
        if item.get(field) == value:
            return item
    holder[key].append(added := {field: value} if value else {})
    return added
