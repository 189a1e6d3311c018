"""A stand-in chat model, on the Responses API. It calls `web_search` as it is told to."""

import json
from collections.abc import Mapping
from typing import Any

from patchkit.omp.wire import Request, Response, event_stream
from patchkit.oracle.scenario import Search, Setup

# Azure's API is the Responses API by another name, so this is no gateway. Its context is never full, so OMP never
# compacts it.
_PROVIDER = {
    "api": "azure-openai-responses",
    "baseUrl": "https://chat.example/v1",
    "auth": "none",
    "models": [{"id": "stand-in-chat", "contextWindow": 100_000_000}],
}
_FAREWELL = {
    "type": "message",
    "id": "msg_0",
    "role": "assistant",
    "content": [{"type": "output_text", "text": "Done."}],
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


def tool_outputs(request: Request) -> dict[str, str]:
    """Return the text that the chat model is sent for each call so far."""
    items = request.json.get("input", [])
    return {item["call_id"]: item["output"] for item in items if item.get("type") == "function_call_output"}


def turn(calls: Mapping[str, Search]) -> Response:
    """Reply with these calls, by id. With none, end the conversation."""
    events: list[dict[str, Any]] = []
    for index, item in enumerate([_call(call_id, search) for call_id, search in calls.items()] or [_FAREWELL]):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        if calls:
            about = {"output_index": index, "item_id": item["id"], "arguments": item["arguments"]}
            events.append({"type": "response.function_call_arguments.done", **about})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": {"id": "resp_0", "status": "completed"}})
    return Response([event_stream(events)])


def _call(call_id: str, search: Search) -> dict[str, Any]:
    arguments = json.dumps({"query": search.query, **search.arguments})
    return {
        "type": "function_call",
        "id": f"fc_{call_id}",
        "call_id": call_id,
        "name": "web_search",
        "arguments": arguments,
    }
