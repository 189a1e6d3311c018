"""Builds what a Responses backend sends."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

from patchkit.omp.wire import Response, event_stream, json_response
from patchkit.oracle.reference.releases import Release

Item = dict[str, Any]


def message(text: str, *cited: str) -> Item:
    notes = [{"type": "url_citation", "url": url, "title": "A page", "start_index": 0, "end_index": 1} for url in cited]
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text, "annotations": notes}],
    }


def reasoning(text: str) -> Item:
    return {"type": "reasoning", "summary": [{"type": "summary_text", "text": text}]}


def searched(*found: str) -> Item:
    return _call(type="search", query="a query", sources=[{"type": "url", "url": url} for url in found])


def opened(url: str) -> Item:
    return _call(type="open_page", url=url)


def looked_in(url: str) -> Item:
    return _call(type="find_in_page", url=url, pattern="a pattern")


def _call(**action: object) -> Item:
    return {"type": "web_search_call", "status": "completed", "action": action}


def is_event(item: Item) -> bool:
    return "." in item["type"] or item["type"] == "error"


def events(*items: Item) -> list[Mapping[str, Any]]:
    """Return the events of a whole response. Some of the items may be events already."""
    middle = [item if is_event(item) else {"type": "response.output_item.done", "item": item} for item in items]
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        *middle,
        {"type": "response.completed", "response": {"id": "resp_1", "status": "completed"}},
    ]


def stream(*items: Item) -> bytes:
    return event_stream(events(*items))


def reply(*items: Item) -> Response:
    return Response([stream(*items)])


def response_of(*items: Item) -> Item:
    return {"id": "resp_1", "object": "response", "status": "completed", "output": list(items)}


def one_body(*items: Item) -> Response:
    return json_response(response_of(*items))


def as_published(release: Release, *items: Item) -> Response:
    """A gateway's reply, in a form that this release reads with or without `codex-byok`."""
    return one_body(*items) if release.has_gateway_path else reply(*items)


def ending_with(listed: Iterable[Item], *streamed: Item) -> Response:
    """A stream whose last event lists items."""
    last = {"type": "response.completed", "response": response_of(*listed)}
    return Response([event_stream([*events(*streamed)[:-1], last])])


def annotation(url: str) -> Item:
    [note] = message("", url)["content"][0]["annotations"]
    return {"type": "response.output_text.annotation.added", "annotation": note}


def cut(data: bytes, places: Iterable[int]) -> Response:
    """Send `data` in pieces."""
    return Response([data[start:end] for start, end in pairwise([0, *sorted(set(places)), len(data)]) if end > start])


def refusal(status: int, reason: str = "The service says no.") -> Response:
    return json_response({"error": {"message": reason}}, status)


def delta(text: str) -> Item:
    return {"type": "response.output_text.delta", "delta": text}


ERROR_EVENT = {"type": "error", "code": "server_error", "message": "The backend broke off."}
FAILED_EVENT = {"type": "response.failed", "response": {"error": {"message": "The backend gave up."}}}
