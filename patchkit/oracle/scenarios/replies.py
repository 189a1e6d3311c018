"""Builds what a Responses backend sends."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

from patchkit.omp.wire import Response, event_stream, json_response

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


def events(*items: Item) -> list[Mapping[str, Any]]:
    """Return the events of a whole response. An item with a dot in its type is an event already."""
    middle = [
        i if "." in i["type"] or i["type"] == "error" else {"type": "response.output_item.done", "item": i}
        for i in items
    ]
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        *middle,
        {"type": "response.completed", "response": {"id": "resp_1", "status": "completed"}},
    ]


def stream(*items: Item) -> bytes:
    return event_stream(events(*items))


def reply(*items: Item) -> Response:
    return Response([stream(*items)])


def cut(data: bytes, places: Iterable[int]) -> Response:
    """Send `data` in pieces."""
    return Response([data[start:end] for start, end in pairwise([0, *sorted(set(places)), len(data)]) if end > start])


def refusal(status: int, reason: str = "The service says no.") -> Response:
    return json_response({"error": {"message": reason}}, status)


def delta(text: str) -> Item:
    return {"type": "response.output_text.delta", "delta": text}


ERROR_EVENT = {"type": "error", "code": "server_error", "message": "The backend broke off."}
FAILED_EVENT = {"type": "response.failed", "response": {"error": {"message": "The backend gave up."}}}
