"""The suite of `search-provider-options`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from patchkit.omp.wire import Service
from patchkit.oracle.optin.common import bad_settings, setup_with, sources_of
from patchkit.oracle.optin.reference import provider_options as reference
from patchkit.oracle.optin.reference.settings import DEFAULTS, Settings
from patchkit.oracle.optin.services.anthropic import anthropic
from patchkit.oracle.optin.services.exa import context_of, exa_api, exa_mcp
from patchkit.oracle.optin.services.kimi import kimi
from patchkit.oracle.reference.releases import release_of
from patchkit.oracle.scenario import Scenario, Search, Seen, query_for

# Longer than the 240 characters that OMP shows of a source.
_PAGES = {f"https://docs.example.org/{word}": f"About {word}. " * 40 + "The end." for word in ("one", "two", "three")}
_ALLOWING = {"anthropic.searchMaxUses": 2, "anthropic.searchAllowedDomains": ["https://example.org", "a.test/blog"]}
_BLOCKING = {"anthropic.searchBlockedDomains": ["example.com", ""]}
_EXA = {"exa.livecrawl": "preferred", "exa.contextMaxCharacters": 700}
_KIMI = {"kimi.searchPageContent": True, "kimi.searchLimit": 2, "kimi.searchServerTimeoutSeconds": 45}


def scenarios(version: str) -> Iterator[Scenario]:
    yield _anthropic("anthropic/defaults", version, {})
    yield _anthropic("anthropic/allowed", version, _ALLOWING)
    yield _anthropic("anthropic/allowed-and-site-within", version, _ALLOWING, "docs.example.org")
    yield _anthropic("anthropic/allowed-and-site-outside", version, _ALLOWING, "example.net")
    yield _anthropic("anthropic/blocked", version, _BLOCKING)
    yield _anthropic("anthropic/blocked-and-site", version, _BLOCKING, "example.org")
    yield _exa_api("exa/defaults", {})
    yield _exa_api("exa/options", {**_EXA, "exa.searchType": "deep"})
    yield _exa_mcp("exa-mcp/defaults", {})
    yield _exa_mcp("exa-mcp/options", {**_EXA, "exa.searchType": "fast"})
    yield _exa_mcp("exa-mcp/deep-needs-a-key", {"exa.searchType": "deep"})
    yield _kimi("kimi/defaults", {}, {})
    yield _kimi("kimi/options", _KIMI, {})._replace(quick=True)
    yield _kimi("kimi/limit-of-the-call", _KIMI, {"limit": 50})
    for name, provider, service in (("exa", "exa", exa_api), ("exa-mcp", "exa", exa_mcp), ("kimi", "kimi", kimi)):
        for case, delay in (("in-time", 0), ("too-late", 6)):
            yield _timeout(f"{name}/{case}", provider, service(_PAGES, delay), delay, keyless=service is exa_mcp)
    yield from bad_settings(
        {
            "both-lists": {**_ALLOWING, **_BLOCKING},
            "livecrawl": {"exa.livecrawl": "sometimes"},
            "limit": {"kimi.searchLimit": 21},
        }
    )


def _anthropic(name: str, version: str, written: Settings, site: str = "") -> Scenario:
    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        return {"tools": [request.json.get("tools") for request in one.requests], "sources": sources_of(one)}

    derived = [site] if site and release_of(version).maps_site_terms else []
    tool = reference.anthropic_tool({**DEFAULTS, **written}, derived)
    # Claude wants more searches than `max_uses` grants. What it found before must survive that.
    serve = anthropic("An answer.", list(_PAGES), searches_wanted=3)
    search = Search(query_for(name), serve, {"query": f"{query_for(name)} site:{site}"} if site else {})
    expected = {"tools": [[tool]], "sources": list(_PAGES)}
    return Scenario(name, setup_with("anthropic", written), [search], observe, expected)


def _exa_result(seen: Seen, settings: Settings) -> dict[str, Any]:
    context = context_of(_PAGES, settings["exa.contextMaxCharacters"])
    return {"sources": sources_of(seen), "context reaches the model": context in seen.text}


def _exa_api(name: str, written: Settings) -> Scenario:
    settings = {**DEFAULTS, **written}

    def options_in(body: Mapping[str, Any]) -> object:
        contents = {key: value for key, value in body.get("contents", {}).items() if key != "summary"}
        return {"type": body.get("type"), **contents}

    def observe(seen: Sequence[Seen]) -> object:
        return {"sent": [options_in(request.json) for request in seen[0].requests], **_exa_result(seen[0], settings)}

    expected = {
        "sent": [reference.exa_api_options(settings)],
        "sources": list(_PAGES),
        "context reaches the model": True,
    }
    return Scenario(name, setup_with("exa", written), [Search(query_for(name), exa_api(_PAGES))], observe, expected)


def _exa_mcp(name: str, written: Settings) -> Scenario:
    settings = {**DEFAULTS, **written}

    def options_in(call: Mapping[str, Any]) -> object:
        options = ("type", "livecrawl", "maxAgeHours", "contextMaxCharacters")
        return {"name": call["name"], **{key: value for key, value in call["arguments"].items() if key in options}}

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        sent = [options_in(request.json["params"]) for request in one.requests if request.host == "mcp.exa.ai"]
        return {"sent": sent, "names the setting": "exa.searchType" in one.text, **_exa_result(one, settings)}

    call = reference.exa_mcp_call(settings)
    expected = {
        "sent": [call] if call else [],
        "names the setting": not call,
        "sources": list(_PAGES) if call else [],
        "context reaches the model": True,
    }
    setup = setup_with("exa", written, keyless=True)
    return Scenario(name, setup, [Search(query_for(name), exa_mcp(_PAGES))], observe, expected)


def _kimi(name: str, written: Settings, call: Mapping[str, Any]) -> Scenario:
    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        return {
            "sent": [request.json for request in one.requests],
            "names the call": [request.headers.get("x-msh-tool-call-id") == one.call_id for request in one.requests],
            "sources": sources_of(one),
            "pages shown": [url for url, text in _PAGES.items() if text in one.text],
        }

    body = reference.kimi_body({**DEFAULTS, **written}, query_for(name), call)
    found = list(_PAGES)[: body["limit"]]
    shown = found if body["enable_page_crawling"] else []
    expected = {"sent": [body], "names the call": [True], "sources": found, "pages shown": shown}
    return Scenario(name, setup_with("kimi", written), [Search(query_for(name), kimi(_PAGES), call)], observe, expected)


def _timeout(name: str, provider: str, serve: Service, delay: float, keyless: bool) -> Scenario:
    written = {f"{provider}.searchTimeoutSeconds": 2}
    expected = list(_PAGES) if reference.waits_for({**DEFAULTS, **written}, provider, delay) else []
    search = Search(query_for(name), serve)
    return Scenario(name, setup_with(provider, written, keyless), [search], lambda seen: sources_of(seen[0]), expected)
