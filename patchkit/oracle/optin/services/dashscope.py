"""DashScope's three APIs, after its web search guide and its Python SDK 2.2.

Where the guide says that an option has no effect, this rejects it: a request that relies on one is wrong.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from patchkit.omp.wire import Request, Response, Service, event_stream, json_response
from patchkit.oracle.optin.services.strict import require, require_key, require_known, strictly

_ANY_STRATEGY = ("search_strategy", "enable_source")
_NOT_AGENTIC = (*_ANY_STRATEGY, "forced_search", "enable_citation", "citation_format", "enable_search_extension")
_SEARCH_OPTIONS = {
    "turbo": (*_NOT_AGENTIC, "freshness", "assigned_site_list"),
    "max": _NOT_AGENTIC,
    "agent": _ANY_STRATEGY,
    "agent_max": _ANY_STRATEGY,
}


class Script(NamedTuple):
    """What the model does."""

    answer: str
    found: Sequence[str]  # nothing, if it does not search
    extracted: Sequence[str] = ()  # pages read by web_extractor
    multimodal: bool = False
    ending: str = "whole"  # or "cut" or "error", or "page" for a sign-in page in the place of any reply
    # How a gateway passes it on: "body" (one JSON body, labelled as a stream); on the Responses API also "last-event"
    # (items only there) and "citations" (sources only in events of their own).
    form: str = "stream"
    search_info_in: str = ""  # where a gateway adds it to Chat Completions: "top", "delta" or "message"


def dashscope(responses_url: str, script: Script, keyless: bool = False) -> Service:
    def reply(request: Request) -> Response:
        if not keyless:
            require_key(request, "dashscope")
        if script.ending == "page":
            return Response([b"<html>Sign in.</html>"], content_type="text/html")
        if request.url == responses_url:
            return _responses(request.json, script)
        if request.url == responses_url.removesuffix("responses") + "chat/completions":
            return _chat(request.json, script)
        path = urlsplit(request.url).path
        require("/aigc/" in path, "No such address.", 404)
        kind = "multimodal" if script.multimodal else "text"
        require(path.endswith(f"/api/v1/services/aigc/{kind}-generation/generation"), "url error, please check url")
        return _native(request, script)

    return strictly(f"https://{urlsplit(responses_url).netloc}/", reply)


def _check_search(fields: dict[str, Any]) -> dict[str, Any]:
    require(fields.get("enable_search") is True, "Search is off.")
    options: dict[str, Any] = fields.get("search_options", {})
    strategy = options.get("search_strategy", "turbo")
    require(strategy in _SEARCH_OPTIONS, "Invalid search_strategy.")
    require_known(options, _SEARCH_OPTIONS[strategy])
    require(strategy != "agent_max" or fields.get("enable_thinking"), "agent_max needs thinking mode.")
    require(options.get("freshness", 7) in (7, 30, 180, 365), "Invalid freshness.")
    require(len(options.get("assigned_site_list", [])) <= 25, "At most 25 sites.")
    require(options.get("enable_source") or not options.get("enable_citation"), "enable_citation needs enable_source.")
    return options


def _search_info(script: Script) -> dict[str, Any]:
    results = [{"index": index, "title": "A page", "url": url} for index, url in enumerate(script.found, 1)]
    return {"search_info": {"search_results": results}}


def _pieces(text: str) -> Iterable[str]:
    """Short enough to split a citation mark."""
    return (text[start : start + 5] for start in range(0, len(text), 5))


def _mislabelled(content: object) -> Response:
    return Response([json.dumps(content).encode()])


def _native(request: Request, script: Script) -> Response:
    require_known(request.json, ("model", "input", "parameters"))
    parameters = request.json["parameters"]
    options = _check_search(parameters)
    require(request.headers.get("x-dashscope-sse") == "enable", "Non-streaming mode does not support Web Search")
    require(parameters.get("incremental_output") and parameters.get("result_format") == "message", "Wrong format.")
    content_type = list if script.multimodal else str
    require(all(isinstance(m["content"], content_type) for m in request.json["input"]["messages"]), "Invalid content.")

    def output(text: str, finish_reason: str) -> dict[str, Any]:
        message = {"role": "assistant", "content": [{"text": text}] if script.multimodal else text}
        return {"choices": [{"message": message, "finish_reason": finish_reason}]}

    found = _search_info(script) if options.get("enable_source") else {}
    if script.form == "body":
        return _mislabelled({"output": output(script.answer, "stop") | found})
    first = output("", "null") | found
    frames: list[dict[str, Any]] = [{"output": first}, *({"output": output(p, "null")} for p in _pieces(script.answer))]
    if script.ending != "cut":
        failure = {"code": "DataInspectionFailed", "message": "Output data may contain inappropriate content."}
        frames.append(failure if script.ending == "error" else {"output": output("", "stop")})
    stream = (f"id:{n}\nevent:result\n:HTTP_STATUS/200\ndata:{json.dumps(f)}\n\n" for n, f in enumerate(frames, 1))
    # A reader that stops at an error must not wait on what still comes.
    return Response(["".join(stream).encode(), *[b":keep-alive\n\n"] * 50])


def _chat(body: dict[str, Any], script: Script) -> Response:
    require("enable_citation" not in _check_search(body), "Chat Completions has no citations.")
    require(body.get("stream"), "Non-streaming mode does not support Web Search")
    added = {script.search_info_in: _search_info(script)}
    if "message" in added:
        message = {"role": "assistant", "content": script.answer, **added["message"]}
        return json_response({"choices": [{"message": message, "finish_reason": "stop"}]})
    frames: list[dict[str, Any]] = [{"choices": [{"delta": {"content": piece}}]} for piece in _pieces(script.answer)]
    if script.ending == "whole":
        last = {"choices": [{"delta": added.get("delta", {}), "finish_reason": "stop"}], **added.get("top", {})}
        frames.append(last)
    return Response([*(f"data: {json.dumps(frame)}\n\n".encode() for frame in frames), b"data: [DONE]\n\n"])


def _responses(body: dict[str, Any], script: Script) -> Response:
    tools = [tool["type"] for tool in body.get("tools", [])]
    require("web_search" in tools and set(tools) <= {"web_search", "web_extractor", "code_interpreter"}, "Bad tools.")
    require(len(tools) == 1 or body.get("enable_thinking"), "The companion tools need thinking mode.")
    choices = ["auto", "required"] if body.get("enable_thinking") is False else ["auto"]
    require(body.get("tool_choice", "auto") in choices, "tool_choice cannot be required or an object in thinking mode.")
    items: list[dict[str, Any]] = []
    if script.found:
        sources = [{"type": "url", "url": url} for url in script.found if script.form != "citations"]
        items.append({"type": "web_search_call", "action": {"type": "search", "query": "q", "sources": sources}})
    if "web_extractor" in tools:
        items.append({"type": "web_extractor_call", "goal": "Read.", "output": "Text.", "urls": script.extracted})
    items.append({"type": "message", "content": [{"type": "output_text", "text": script.answer, "annotations": []}]})
    if script.form == "body":
        return _mislabelled({"status": "completed", "output": items})
    events: list[dict[str, Any]] = [{"type": "response.created", "response": {"status": "queued", "output": []}}]
    if script.form == "citations":
        notes = ({"type": "url_citation", "url": url} for url in script.found)
        events += [{"type": "response.output_text.annotation.added", "annotation": note} for note in notes]
    if script.form != "last-event":
        events += [{"type": "response.output_item.done", "item": item} for item in items]
    if script.ending == "whole":
        events.append({"type": "response.completed", "response": {"status": "completed", "output": items}})
    elif script.ending == "error":
        events.append(
            {"type": "response.failed", "response": {"status": "failed", "error": {"message": "Overloaded."}}}
        )
    return Response([event_stream(events)])
