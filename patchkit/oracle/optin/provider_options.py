"""The suite of `search-provider-options`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from patchkit.omp.wire import Service
from patchkit.oracle.optin.common import bad_settings, sent_to, setup_with, sources_of
from patchkit.oracle.optin.reference import provider_options as reference
from patchkit.oracle.optin.reference.settings import DEFAULTS, Settings
from patchkit.oracle.optin.services.anthropic import anthropic
from patchkit.oracle.optin.services.exa import context_of, exa_api, exa_mcp
from patchkit.oracle.optin.services.kimi import kimi
from patchkit.oracle.reference.releases import release_of
from patchkit.oracle.reference.values import as_object
from patchkit.oracle.scenario import Scenario, Search, Seen, query_for

# Longer than the 240 characters that OMP shows of a source.
_PAGES = {f"https://docs.example.org/{word}": f"About {word}. " * 40 + "The end." for word in ("one", "two", "three")}
_ALLOWING = {"anthropic.searchMaxUses": 2, "anthropic.searchAllowedDomains": ["https://example.org", "a.test/blog"]}
_BLOCKING = {"anthropic.searchBlockedDomains": ["example.com", ""]}
_EXA = {"exa.livecrawl": "preferred", "exa.contextMaxCharacters": 700}
_KIMI = {"kimi.searchPageContent": True, "kimi.searchLimit": 2, "kimi.searchServerTimeoutSeconds": 45}
_TIMEOUTS = {"exa.searchTimeoutSeconds": 3, "kimi.searchTimeoutSeconds": 3}
# Each of these is one run of `omp`. Some releases try Exa without a key only when it comes first.
_CHAIN = ["exa", "anthropic", "kimi"]
_TUNED = {**_ALLOWING, **_EXA, **_KIMI, "exa.searchType": "deep"}
_IMPATIENT = {**_BLOCKING, **_EXA, **_TIMEOUTS}
_IMPATIENT_KEYLESS = {**_EXA, **_TIMEOUTS, "exa.searchType": "fast"}


def scenarios(version: str) -> Iterator[Scenario]:
    # As published, OMP ignores the settings, and so sends what it would with none.
    yield (plain := _anthropic("anthropic/defaults", version, {}))
    yield _anthropic("anthropic/allowed", version, _TUNED)._replace(quick=True, published=plain.expected)
    yield _anthropic("anthropic/allowed-and-site-within", version, _TUNED, "docs.example.org")
    yield _anthropic("anthropic/allowed-and-site-outside", version, _TUNED, "example.net")
    yield _anthropic("anthropic/blocked", version, _IMPATIENT)
    yield _anthropic("anthropic/blocked-and-site", version, _IMPATIENT, "example.org")
    yield (plain := _exa_api("exa/defaults", version, {}))
    published = {**as_object(plain.expected), "context reaches the model": False}
    yield _exa_api("exa/options", version, _TUNED)._replace(quick=True, published=published)
    yield _exa_api("exa/options-without-a-type", version, _IMPATIENT)
    yield _exa_mcp("exa-mcp/defaults", {})
    yield _exa_mcp("exa-mcp/options", _IMPATIENT_KEYLESS)
    yield _exa_mcp("exa-mcp/deep-needs-a-key", {"exa.searchType": "deep"})
    yield _kimi("kimi/defaults", {}, {})
    published = {**as_object(_kimi("kimi/options", {}, {}).expected), "names the call": [False]}
    yield _kimi("kimi/options", _TUNED, {})._replace(quick=True, published=published)
    yield _kimi("kimi/limit-of-the-call", _TUNED, {"limit": 50})
    for case, delay in (("in-time", 0), ("too-late", 8)):
        yield _timeout(f"exa/{case}", "exa", _IMPATIENT, exa_api(_PAGES, delay), delay)
        yield _timeout(f"exa-mcp/{case}", "exa", _IMPATIENT_KEYLESS, exa_mcp(_PAGES, delay), delay, keyless=["exa"])
        yield _timeout(f"kimi/{case}", "kimi", _IMPATIENT, kimi(_PAGES, delay), delay)
    yield from bad_settings(
        {"both-lists": {**_ALLOWING, **_BLOCKING}, "values": {"exa.livecrawl": "sometimes", "kimi.searchLimit": 21}}
    )


def _anthropic(name: str, version: str, written: Settings, site: str = "") -> Scenario:
    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        tools = [request.json.get("tools") for request in sent_to("api.anthropic.com", one)]
        return {"tools": tools, "sources": sources_of(one)}

    derived = [site] if site and release_of(version).maps_site_terms else []
    tool = reference.anthropic_tool({**DEFAULTS, **written}, derived)
    found = [f"https://{site}/page"] if site else list(_PAGES)
    # Claude wants more searches than `max_uses` grants. What it found before must survive that.
    serve = anthropic("An answer.", found, searches_wanted=3)
    search = Search(query_for(name), serve, {"query": f"{query_for(name)} site:{site}"} if site else {})
    return Scenario(name, setup_with(_CHAIN, written), [search], observe, {"tools": [[tool]], "sources": found})


def _exa_result(seen: Seen, settings: Settings) -> dict[str, Any]:
    context = context_of(_PAGES, settings["exa.contextMaxCharacters"])
    return {"sources": sources_of(seen), "context reaches the model": context in seen.text}


def _exa_api(name: str, version: str, written: Settings) -> Scenario:
    settings = {**DEFAULTS, **written}

    def options_in(body: Mapping[str, Any]) -> object:
        contents = {
            key: value for key, value in body.get("contents", {}).items() if key not in ("summary", "highlights")
        }
        return {"type": body.get("type"), **contents}

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        return {
            "sent": [options_in(request.json) for request in sent_to("api.exa.ai", one)],
            **_exa_result(one, settings),
        }

    expected = {
        "sent": [reference.exa_api_options(settings, release_of(version))],
        "sources": list(_PAGES),
        "context reaches the model": True,
    }
    return Scenario(name, setup_with(_CHAIN, written), [Search(query_for(name), exa_api(_PAGES))], observe, expected)


def _exa_mcp(name: str, written: Settings) -> Scenario:
    settings = {**DEFAULTS, **written}

    def options_in(call: Mapping[str, Any]) -> object:
        options = ("type", "livecrawl", "maxAgeHours", "contextMaxCharacters")
        return {"name": call["name"], **{key: value for key, value in call["arguments"].items() if key in options}}

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        sent = [options_in(request.json["params"]) for request in sent_to("mcp.exa.ai", one)]
        return {"sent": sent, "names the setting": "exa.searchType" in one.text, **_exa_result(one, settings)}

    call = reference.exa_mcp_call(settings)
    expected = {
        "sent": [call] if call else [],
        "names the setting": not call,
        "sources": list(_PAGES) if call else [],
        "context reaches the model": True,
    }
    # Old releases report only the last failure of a chain.
    setup = setup_with(_CHAIN if call else ["exa"], written, keyless=["exa"])
    return Scenario(name, setup, [Search(query_for(name), exa_mcp(_PAGES))], observe, expected)


def _kimi(name: str, written: Settings, call: Mapping[str, Any]) -> Scenario:
    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        requests = sent_to("api.kimi.com", one)
        return {
            "sent": [request.json for request in requests],
            "names the call": [request.headers.get("x-msh-tool-call-id") == one.call_id for request in requests],
            "sources": sources_of(one),
            "pages shown": [url for url, text in _PAGES.items() if text in one.text],
        }

    body = reference.kimi_body({**DEFAULTS, **written}, query_for(name), call)
    found = list(_PAGES)[: body["limit"]]
    shown = found if body["enable_page_crawling"] else []
    expected = {"sent": [body], "names the call": [True], "sources": found, "pages shown": shown}
    return Scenario(name, setup_with(_CHAIN, written), [Search(query_for(name), kimi(_PAGES), call)], observe, expected)


def _timeout(
    name: str, provider: str, written: Settings, serve: Service, delay: float, keyless: Collection[str] = ()
) -> Scenario:
    expected = list(_PAGES) if reference.waits_for({**DEFAULTS, **written}, provider, delay) else []
    search = Search(query_for(name), serve)
    return Scenario(name, setup_with(_CHAIN, written, keyless), [search], lambda seen: sources_of(seen[0]), expected)
