"""The two halves of a stand-in chat model, on the Responses API: it calls tools, and reads what they gave."""

import json
from collections.abc import Mapping
from typing import Any

from patchkit.omp.wire import Request, Response, event_stream

FAREWELL = "Done."


def tool_outputs(request: Request) -> dict[str, str]:
    """Return the text that the chat model is sent for each call so far."""
    items = request.json.get("input", [])
    return {item["call_id"]: item["output"] for item in items if item.get("type") == "function_call_output"}


def reply(calls: Mapping[str, tuple[str, Mapping[str, Any]]], text: str = FAREWELL) -> Response:
    """Reply with these calls, each a tool and its arguments, by id. With none, end the conversation with `text`."""
    items: list[dict[str, Any]] = [
        {"type": "function_call", "id": f"fc_{key}", "call_id": key, "name": tool, "arguments": json.dumps(arguments)}
        for key, (tool, arguments) in calls.items()
    ]
    part = {"type": "output_text", "text": text}
    events: list[dict[str, Any]] = []
    for index, item in enumerate(items or [{"type": "message", "id": "msg_0", "role": "assistant", "content": [part]}]):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        if calls:
            about = {"output_index": index, "item_id": item["id"], "arguments": item["arguments"]}
            events.append({"type": "response.function_call_arguments.done", **about})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": {"id": "resp_0", "status": "completed"}})
    return Response([event_stream(events)])
