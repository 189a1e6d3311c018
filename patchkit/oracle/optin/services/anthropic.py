"""Anthropic's Messages API with `web_search_20250305`, after the types of its Python SDK."""

from collections.abc import Sequence
from typing import Any

from patchkit.omp.wire import Request, Response, Service, json_response
from patchkit.oracle.optin.services.strict import is_count, require, require_key, require_known, strictly

_TOOL_FIELDS = ("type", "name", "max_uses", "allowed_domains", "blocked_domains", "user_location", "cache_control")


def anthropic(answer: str, found: Sequence[str], searches_wanted: int = 1) -> Service:
    """It returns `found` whatever the domain lists say, as a service that ignores them would."""

    def reply(request: Request) -> Response:
        require_key(request, "anthropic")
        require("anthropic-version" in request.headers, "anthropic-version: header is required")
        [tool] = request.json["tools"]
        _check(tool)
        results = [{"type": "web_search_result", "url": url, "title": "A page", "page_age": None} for url in found]
        # Past `max_uses` the status is still 200, and an object stands where the list of results would.
        exceeded = {"type": "web_search_tool_result_error", "error_code": "max_uses_exceeded"}
        contents = [results, *[[]] * (searches_wanted - 1)]
        blocks: list[dict[str, Any]] = [
            {"type": "web_search_tool_result", "content": content if use < tool.get("max_uses", use + 1) else exceeded}
            for use, content in enumerate(contents)
        ]
        citations = [{"type": "web_search_result_location", "url": url, "title": "A page"} for url in found]
        blocks.append({"type": "text", "text": answer, "citations": citations})
        usage = {"input_tokens": 1, "output_tokens": 1}
        return json_response({"id": "msg_0", "model": request.json["model"], "content": blocks, "usage": usage})

    return strictly("https://api.anthropic.com/v1/messages", reply)


def _check(tool: dict[str, Any]) -> None:
    require_known(tool, _TOOL_FIELDS)
    require((tool.get("type"), tool.get("name")) == ("web_search_20250305", "web_search"), "Unknown tool.")
    require(is_count(tool.get("max_uses", 1)), "max_uses: must be greater than 0")
    lists = [tool[name] for name in ("allowed_domains", "blocked_domains") if name in tool]
    require(len(lists) < 2, "allowed_domains cannot be used alongside blocked_domains")
    require(all(entries and not any("://" in entry for entry in entries) for entries in lists), "Invalid domain list.")
