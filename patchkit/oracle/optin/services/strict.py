"""What the stand-ins share: their key, and a way to reject a request."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from patchkit.omp.wire import Request, Response, Service, json_response


class Rejected(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def key_for(service: str) -> str:
    """Each service has its own, so a key that goes astray is refused."""
    return f"{service}-stand-in-key"


def require(condition: object, message: str, status: int = 400) -> None:
    if not condition:
        raise Rejected(message, status)


def require_key(request: Request, service: str) -> None:
    presented = [request.headers.get("x-api-key"), request.headers.get("authorization", "").removeprefix("Bearer ")]
    require(key_for(service) in presented, "Invalid API key.", 401)


def require_known(fields: Mapping[str, Any], known: Collection[str]) -> None:
    unknown = sorted(fields.keys() - set(known))
    require(not unknown, f"Unknown fields: {unknown}")


def is_count(value: object, most: float = float("inf")) -> bool:
    return type(value) is int and 1 <= value <= most


def strictly(url_prefix: str, answer: Callable[[Request], Response]) -> Service:
    """Serve the POST requests to one address, and turn a rejection into its HTTP error."""

    def serve(request: Request) -> Response | None:
        if request.method != "POST" or not request.url.startswith(url_prefix):
            return None
        try:
            return answer(request)
        except Rejected as rejected:
            return json_response({"error": {"message": str(rejected)}}, rejected.status)

    return serve
