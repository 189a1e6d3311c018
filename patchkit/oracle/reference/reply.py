"""A Responses stream, read as the `codex` provider reads it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.values import as_object, as_objects, as_text, setting

Item = Mapping[str, Any]


class Reply(NamedTuple):
    events: int
    items: list[Item]  # the finished output items, in order
    searched: bool
    answer: str
    error: str | None  # what ended the stream early

    @property
    def calls(self) -> list[Item]:
        return [item for item in self.items if item.get("type") == "web_search_call"]


def read_reply(stream: bytes, release: Release) -> Reply:
    events, error = _events(stream, release)
    items = [as_object(event.get("item")) for event in events if event.get("type") == "response.output_item.done"]
    kinds = [as_text(part.get("type")) for part in [*events, *items]]
    searched = any(kind.startswith(("response.web_search_call", "web_search_call")) for kind in kinds)
    answer = "\n\n".join(part["text"] for item in items for part in text_parts(item)).strip()
    if not answer and release.answers_from_deltas:
        answer = "".join(
            as_text(e.get("delta")) for e in events if e.get("type") == "response.output_text.delta"
        ).strip()
    return Reply(len(events), items, searched, answer, error)


def text_parts(item: Item) -> list[Item]:
    """Return the parts of an item that belong to the answer. A summary of the reasoning does."""
    field, kind = ("summary", "summary_text") if item.get("type") == "reasoning" else ("content", "output_text")
    parts = as_objects(item.get(field)) if item.get("type") in ("reasoning", "message") else []
    return [part for part in parts if part.get("type") == kind and as_text(part.get("text"))]


def _events(stream: bytes, release: Release) -> tuple[list[Item], str | None]:
    events: list[Item] = []
    for data, finished in _frames(stream.decode("utf-8-sig", errors="replace")):
        if data == "[DONE]":
            break
        try:
            event = as_object(json.loads(data))
        except (ValueError, RecursionError):
            if not finished and release.forgives_cut_stream and data.startswith(("{", "[")):
                break
            return events, f"event {len(events) + 1} is not JSON"
        events.append(event)
        if event.get("type") in ("error", "response.failed"):
            places = ("message", "error.message", "response.error.message")
            return events, next(filter(None, (as_text(setting(event, p)) for p in places)), event["type"])
    return events, None


def _frames(text: str) -> Iterator[tuple[str, bool]]:
    """Yield the data of each server-sent event, and whether a blank line closed it."""
    blocks = text.replace("\r\n", "\n").split("\n\n")
    for number, block in enumerate(blocks, 1):
        if data := "\n".join(re.findall(r"^data: ?(.*)$", block, re.MULTILINE)):
            yield data, number < len(blocks)
