"""`dashscope-search`: which gateways are DashScope, what they are sent, and what is made of the reply.

`request` and `read_reply` are a whole client, less the connection and the credentials.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from patchkit.oracle.optin.reference.settings import Settings, covered, domains
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.reply import annotations_of, read_events, read_gateway_reply
from patchkit.oracle.reference.values import as_object, as_objects, as_text, as_texts, setting

_RECENCY_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_FRESHNESS_DAYS = (7, 30, 180, 365)


class Request(NamedTuple):
    url: str
    headers: dict[str, str]  # beside the gateway's own
    body: dict[str, Any]


class Reply(NamedTuple):
    answer: str = ""
    sources: Sequence[str] = ()
    searched: bool = False
    error: str | None = None  # why it is no finished reply


def is_dashscope(settings: Settings, provider: str, base_url: str) -> bool:
    host = urlsplit(base_url).hostname or ""
    shared_host = re.fullmatch(r"(.+\.)?dashscope(-[a-z]+)?\.aliyuncs\.com", host)
    return bool(shared_host) or covered(host, ["maas.aliyuncs.com"]) or provider in settings["dashscope.gateways"]


def address(settings: Settings, responses_url: str, multimodal: bool = False) -> str:
    """Return where a search goes, given where `codex-byok` would send it."""
    base = responses_url.removesuffix("/responses")
    if settings["dashscope.protocol"] == "native":
        for ending in ("/api/v1", "/v1", "/compatible-mode", "/api/v2/apps/protocols"):
            base = base.removesuffix(ending)
        return f"{base}/api/v1/services/aigc/{'multimodal' if multimodal else 'text'}-generation/generation"
    if settings["dashscope.protocol"] == "chat":
        return base.replace("/api/v2/apps/protocols/", "/") + "/chat/completions"
    return responses_url


def request(
    settings: Settings,
    responses_url: str,
    model: str,
    query: str,
    multimodal: bool = False,
    named_tool_choice: bool = True,
) -> Request:
    """Return a search. Where `is_multimodal` holds for its reply, it is to be sent again with `multimodal`."""
    url, fields = address(settings, responses_url, multimodal), search_fields(settings, {}, named_tool_choice)
    messages = [{"role": "user", "content": [{"text": query}] if multimodal else query}]
    if settings["dashscope.protocol"] == "native":
        parameters = {"result_format": "message", "incremental_output": True, **fields}
        body = {"model": model, "input": {"messages": messages}, "parameters": parameters}
        return Request(url, {"x-dashscope-sse": "enable"}, body)
    place = "input" if settings["dashscope.protocol"] == "responses" else "messages"
    return Request(url, {}, {"model": model, place: messages, "stream": True, **fields})


def is_multimodal(settings: Settings, reply: bytes) -> bool:
    """These words are DashScope's only sign that a model lives at the native API's other address."""
    return settings["dashscope.protocol"] == "native" and b"url error" in reply


def search_fields(settings: Settings, call: Mapping[str, Any], named_tool_choice: bool = True) -> dict[str, Any]:
    """Return the fields of the request that concern search."""
    if settings["dashscope.protocol"] == "responses":
        companions = settings["dashscope.companionTools"]
        tools = [{"type": name} for name in ["web_search", *companions]]
        if companions:
            return {"tools": tools, "enable_thinking": True}
        if settings["dashscope.forcedSearch"] and not named_tool_choice:
            return {"tools": tools, "enable_thinking": False, "tool_choice": "required"}
        return {"tools": tools}
    strategy = settings["dashscope.searchStrategy"]
    thinking = {"enable_thinking": True} if strategy == "agent_max" else {}
    return {"enable_search": True, "search_options": _search_options(settings, strategy, call), **thinking}


def _search_options(settings: Settings, strategy: str, call: Mapping[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {"enable_source": True}
    if strategy != "turbo":
        options["search_strategy"] = strategy
    if strategy in ("turbo", "max"):
        options["forced_search"] = settings["dashscope.forcedSearch"]
    if settings["dashscope.citations"]:
        options |= {"enable_citation": True, "citation_format": "[ref_<number>]"}
    days = _RECENCY_DAYS[call["recency"]] if "recency" in call else settings["dashscope.freshnessDays"]
    if strategy == "turbo" and days:
        options["freshness"] = min(window for window in _FRESHNESS_DAYS if window >= days)
    if sites := domains(settings["dashscope.sites"]):
        options["assigned_site_list"] = sites
    return options


def read_reply(settings: Settings, body: bytes, release: Release) -> Reply:
    """Read a reply whose status was 200. Citation marks stay as they came."""
    read = _read_responses if settings["dashscope.protocol"] == "responses" else _read_completion
    reply = read(body, release)
    return Reply(error=reply.error) if reply.error else reply._replace(sources=sources(reply.sources, {}))


def _read_responses(body: bytes, release: Release) -> Reply:
    # On every release, the model's reasoning is no part of the answer.
    reply = read_gateway_reply(body, release._replace(has_gateway_path=True))
    pages = [*(note for item in reply.items for note in annotations_of(item)), *reply.citations_apart]
    for item in reply.items:
        pages += as_objects(setting(item, "action.sources")) + [{"url": url} for url in as_texts(item.get("urls"))]
    searched = reply.searched or any(item.get("type") == "web_extractor_call" for item in reply.items)
    return Reply(reply.answer, [as_text(page.get("url")) for page in pages], searched, reply.error)


def _read_completion(body: bytes, release: Release) -> Reply:
    frames, error = read_events(body, release)
    if not frames and not error:
        try:
            frames = [as_object(json.loads(body))]
        except (ValueError, RecursionError):
            error = "it is not a reply"
    answer, finished, found = "", False, []
    for frame in frames:
        if frame.get("error") or frame.get("code"):
            return Reply(error=as_text(setting(frame, "error.message") or frame.get("message")) or "it is an error")
        completion = as_object(frame.get("output")) or frame
        choice = as_object(next(iter(as_objects(completion.get("choices"))), None))
        message = as_object(choice.get("delta") or choice.get("message"))
        content = message.get("content")
        answer += content if isinstance(content, str) else "".join(as_text(p.get("text")) for p in as_objects(content))
        for holder in (completion, message):
            found += [as_text(page.get("url")) for page in as_objects(setting(holder, "search_info.search_results"))]
        finished |= choice.get("finish_reason") not in (None, "null")
    return Reply(answer, found, bool(found), error or (None if finished else "it ended before the answer did"))


def sources(found: Sequence[str], call: Mapping[str, Any]) -> list[str]:
    """Web addresses in first-seen order, without repeats, up to the call's limit."""
    web = dict.fromkeys(url for url in found if url.lower().startswith(("http://", "https://")))
    return list(web)[: call.get("limit")]


def with_links(answer: str, found: Sequence[str]) -> str:
    """Each citation mark becomes a link to the result with its number."""
    for number, url in enumerate(found, 1):
        answer = answer.replace(f"[ref_{number}]", f"[ref_{number}]({url})")
    return answer


def needs_a_search(settings: Settings) -> bool:
    """Tell whether an answer from memory is a failure. Chat Completions cannot show that it searched."""
    return bool(settings["dashscope.forcedSearch"]) and settings["dashscope.protocol"] != "chat"
