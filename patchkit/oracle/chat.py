"""A stand-in chat model, on the Responses API. It calls `web_search` as it is told to."""

from collections.abc import Mapping
from typing import Any

from patchkit.omp.chat_model import reply
from patchkit.omp.wire import Response
from patchkit.oracle.scenario import Search, Setup

# Azure's API is the Responses API by another name, so this is no gateway. Its context is never full, so OMP never
# compacts it.
_PROVIDER = {
    "api": "azure-openai-responses",
    "baseUrl": "https://chat.example/v1",
    "auth": "none",
    "models": [{"id": "stand-in-chat", "contextWindow": 100_000_000}],
}


def with_chat(setup: Setup) -> Setup:
    """Make the stand-in the default model. A set-up that has a default already is answered at that model's address."""
    roles = setup.config.get("modelRoles", {})
    if "default" in roles:
        return setup
    if isinstance(setup.models, str):
        raise ValueError("A conversation needs a models.yml that can be added to.")
    models = setup.models or {}
    return setup._replace(
        config={**setup.config, "modelRoles": {**roles, "default": "stand-in/stand-in-chat"}},
        models={**models, "providers": {**models.get("providers", {}), "stand-in": _PROVIDER}},
    )


def offered_tool(body: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the search tool, if this is a request to the chat model."""
    tools = body.get("tools") or []
    return next((t for t in tools if t.get("type") == "function" and t.get("name") == "web_search"), None)


def turn(calls: Mapping[str, Search]) -> Response:
    """Reply with these calls, by id. With none, end the conversation."""
    return reply({key: ("web_search", {"query": search.query, **search.arguments}) for key, search in calls.items()})
