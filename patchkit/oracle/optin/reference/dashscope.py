"""`dashscope-search`: which gateways are DashScope, what they are sent, and what is made of the reply."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from patchkit.oracle.optin.reference.settings import Settings, covered, domains

_RECENCY_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_FRESHNESS_DAYS = (7, 30, 180, 365)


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


def search_fields(settings: Settings, call: Mapping[str, Any], named_tool_choice: bool) -> dict[str, Any]:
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
