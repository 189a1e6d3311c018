"""A manifest's text, edited so that its comments, order and style stay."""

import io
import json
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString


class Document:
    """A manifest's text, loaded so that it can be written back as it was."""

    def __init__(self, raw: bytes) -> None:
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
        self._dash = dash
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

    @property
    def patches(self) -> list[Any]:
        return self.root.get("patches") or []

    def patch(self, patch_id: str) -> Any:
        """Return a patch's entry, which is added if it is missing."""
        return found_or_added(self.root, "patches", "id", patch_id)

    def remove(self, patch_id: str) -> None:
        index = [entry["id"] for entry in self.patches].index(patch_id)
        following = _trailing_comment(self.patches[index])
        del self.patches[index]
        # The comment above the next entry hangs on the end of this one.
        if following and index < len(self.patches):
            self.root["patches"].yaml_set_comment_before_after_key(index, before=following, indent=self._dash)
        if not self.patches:
            del self.root["patches"]

    @staticmethod
    def quoted(text: str) -> Any:
        return DoubleQuotedScalarString(text)

    def inline_list(self, items: list[str]) -> Any:
        sequence = self._yaml.seq(items)
        sequence.fa.set_flow_style()
        return sequence

    def dump(self) -> bytes:
        out = io.StringIO()
        self._yaml.dump(self.root, out)
        return (self._head + out.getvalue()).replace("\n", self._newline).encode(self._encoding)


def found_or_added(holder: Any, key: str, field: str, value: str | None) -> Any:
    if not holder.get(key):
        holder[key] = []
    for item in holder[key]:
        if item.get(field) == value:
            return item
    holder[key].append(added := {field: value} if value else {})
    return added


def _trailing_comment(node: Any) -> str:
    """The comment lines that follow a node's last line."""
    text = ""
    while isinstance(node, dict | list) and node:
        last = list(node)[-1] if isinstance(node, dict) else len(node) - 1
        tokens = [token for token in node.ca.items.get(last, []) if hasattr(token, "value")]  # type: ignore[union-attr]
        text, node = "".join(token.value for token in tokens) or text, node[last]
    return "\n".join(re.findall(r"\n *# ?(.*)", text))
