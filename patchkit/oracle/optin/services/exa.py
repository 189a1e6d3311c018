"""Exa's search API, after exa-py 2.30 and Exa's changelog, and its MCP server, after exa-mcp-server 3.4."""

import json
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import parse_qs, urlsplit

from patchkit.omp.wire import Request, Response, Service, json_response
from patchkit.oracle.optin.services.strict import is_count, require, require_key, require_known, strictly

_FILTERS = ("includeDomains", "excludeDomains", "startPublishedDate", "endPublishedDate")
_LITE_CONTENTS = ("text", "highlights")
_CONTENTS = (*_LITE_CONTENTS, "summary", "context", "livecrawl", "livecrawlTimeout", "maxAgeHours")
_TYPES = ("auto", "fast", "deep-lite", "deep", "deep-reasoning", "neural", "instant", "lite")
_ADVANCED = ("query", "numResults", "type", "maxAgeHours", "contextMaxCharacters", "textMaxCharacters", *_FILTERS)


def context_of(pages: Mapping[str, str], most: int) -> str:
    return "\n\n".join(pages.values())[:most]


def _results(pages: Mapping[str, str], asked: Collection[str], context_characters: int | None) -> dict[str, Any]:
    def contents(text: str) -> dict[str, Any]:
        forms = {"text": text, "summary": text, "highlights": [text]}
        return {name: form for name, form in forms.items() if name in asked}

    results = [{"title": "A page", "url": url, **contents(text)} for url, text in pages.items()]
    return {"results": results, **({"context": context_of(pages, context_characters)} if context_characters else {})}


def exa_api(pages: Mapping[str, str], delay: float = 0) -> Service:
    """`pages` holds each result's text by its address."""

    def reply(request: Request) -> Response:
        require_key(request, "exa")
        body = request.json
        contents = body.get("contents", {})
        require_known(body, ("query", "numResults", "type", "contents", *_FILTERS))
        require_known(contents, _LITE_CONTENTS if body.get("type") == "lite" else _CONTENTS)
        require(body.get("type", "auto") in _TYPES, "Invalid type.")
        require(contents.get("livecrawl", "auto") in ("always", "fallback", "never", "auto", "preferred"), "livecrawl")
        require(not {"livecrawl", "maxAgeHours"} <= contents.keys(), "livecrawl cannot be combined with maxAgeHours.")
        characters = contents.get("context", {}).get("maxCharacters")
        require("context" not in contents or is_count(characters), "Invalid context.")
        return json_response(_results(pages, contents, characters))._replace(delay=delay)

    return strictly("https://api.exa.ai/search", reply)


def exa_mcp(pages: Mapping[str, str], delay: float = 0) -> Service:
    def reply(request: Request) -> Response:
        name, arguments = request.json["params"]["name"], request.json["params"]["arguments"]
        [enabled] = parse_qs(urlsplit(request.url).query).get("tools", ["web_search_exa"])
        require(name in enabled.split(","), f"Tool {name} not found.")
        if name == "web_search_advanced_exa":
            require_known(arguments, _ADVANCED)
            require(arguments.get("type", "auto") in ("auto", "fast", "instant"), "Invalid type.")
            text = json.dumps(_results(pages, ["text"], arguments.get("contextMaxCharacters")))
        else:
            # The plain tool drops every argument but the query and the count.
            text = "\n\n".join(f"Title: A page\nURL: {url}\nText: {page}" for url, page in pages.items())
        message = {"jsonrpc": "2.0", "id": request.json["id"], "result": {"content": [{"type": "text", "text": text}]}}
        return Response([f"event: message\ndata: {json.dumps(message)}\n\n".encode()], delay=delay)

    return strictly("https://mcp.exa.ai/mcp", reply)
