"""A Responses reply: the login's as OMP reads it, and a gateway's in any form that gateways send."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.values import as_object, as_objects, as_text, setting

Item = Mapping[str, Any]
_LAST_EVENTS = ("response.completed", "response.done", "response.incomplete")


class Reply(NamedTuple):
    events: int
    items: list[Item]  # the finished output items, in order
    searched: bool
    answer: str
    error: str | None  # why it is no finished response
    citations_apart: Sequence[Item] = ()  # those that came in events, and perhaps in none of `items`
    from_gateway: bool = False

    @property
    def calls(self) -> list[Item]:
        return [item for item in self.items if item.get("type") == "web_search_call"]


def read_reply(stream: bytes, release: Release) -> Reply:
    """Read a reply of the official backend."""
    events, error = _events(stream, release)
    return _reply(events, _streamed_items(events), error, release.answers_from_deltas)


def read_gateway_reply(body: bytes, release: Release) -> Reply:
    events, error = _events(body, release) if release.patched else ([], None)
    if not events and not error:
        events, error = _as_events(body)
    end = next((index for index, event in enumerate(events) if event.get("type") in _LAST_EVENTS), None)
    response: Item = {}
    if end is None:
        error = error or "the stream ended before the response did"
    else:
        events, response = events[: end + 1], as_object(events[end].get("response"))
        failed = response.get("error") or response.get("status") in ("failed", "cancelled", "queued", "in_progress")
        error = (as_text(setting(response, "error.message")) or "the response is not complete") if failed else None
    streamed, listed = _streamed_items(events), as_objects(response.get("output"))
    items = max(streamed, listed, key=len)
    items = items + [item for item in streamed + listed if item.get("type") not in {i.get("type") for i in items}]
    apart = [as_object(e.get("annotation")) for e in events if e.get("type") == "response.output_text.annotation.added"]
    apart += [note for item in streamed + listed for note in annotations_of(item)]
    reply = _reply(events, items, error, True)._replace(citations_apart=apart, from_gateway=True)
    if not release.has_gateway_path:
        return reply
    # That path leaves the reasoning out, and trims each part.
    texts = [part["text"].strip() for item in items if item.get("type") == "message" for part in text_parts(item)]
    return reply._replace(answer="\n\n".join(filter(None, texts)) or _streamed_text(events))


def _as_events(body: bytes) -> tuple[list[Item], str | None]:
    """One JSON body says what a stream's last event would."""
    try:
        response = as_object(json.loads(body))
    except (ValueError, RecursionError):
        response = {}
    if isinstance(response.get("output"), list):
        return [{"type": "response.completed", "response": response}], None
    return [], as_text(setting(response, "error.message")) or "it is not a response"


def _streamed_items(events: list[Item]) -> list[Item]:
    return [as_object(event.get("item")) for event in events if event.get("type") == "response.output_item.done"]


def _streamed_text(events: list[Item]) -> str:
    return "".join(as_text(e.get("delta")) for e in events if e.get("type") == "response.output_text.delta").strip()


def _reply(events: list[Item], items: list[Item], error: str | None, answers_from_deltas: bool) -> Reply:
    kinds = [as_text(part.get("type")) for part in [*events, *items]]
    searched = any(kind.startswith(("response.web_search_call", "web_search_call")) for kind in kinds)
    answer = "\n\n".join(part["text"] for item in items for part in text_parts(item)).strip()
    if not answer and answers_from_deltas:
        answer = _streamed_text(events)
    return Reply(len(events), items, searched, answer, error)


def annotations_of(item: Item, even_without_text: bool = False) -> list[Item]:
    if item.get("type") != "message":
        return []
    parts = as_objects(item.get("content")) if even_without_text else text_parts(item)
    return [note for part in parts for note in as_objects(part.get("annotations"))]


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
