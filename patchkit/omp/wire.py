"""HTTP as a stand-in service sees it."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit


class Request(NamedTuple):
    url: str  # where OMP meant it to go
    method: str
    headers: Mapping[str, str]  # by lower-case name
    body: bytes

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def json(self) -> dict[str, Any]:
        """The body, or nothing if it is no JSON object."""
        try:
            content = json.loads(self.body)
        except ValueError:
            return {}
        return content if isinstance(content, dict) else {}


class Response(NamedTuple):
    chunks: Sequence[bytes]  # each is sent on its own
    status: int = 200
    content_type: str = "text/event-stream"
    delay: float = 0  # seconds before the status line
    location: str = ""  # of a redirect


# Answers a request, or returns None if it is not that service's. What nobody answers is refused.
Service = Callable[[Request], Response | None]


def json_response(content: object, status: int = 200) -> Response:
    return Response([json.dumps(content).encode()], status, "application/json")


def event_stream(events: Iterable[Mapping[str, Any]]) -> bytes:
    """Frame events as the Responses API does."""
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for e in events).encode()
