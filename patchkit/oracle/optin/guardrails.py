"""The suite of `search-guardrails`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from patchkit.omp.wire import Request
from patchkit.oracle.optin.common import bad_settings, sent_to, setup_with, sources_of
from patchkit.oracle.optin.reference import guardrails as reference
from patchkit.oracle.optin.reference.settings import DEFAULTS, Settings
from patchkit.oracle.optin.services.anthropic import anthropic
from patchkit.oracle.optin.services.exa import exa_api
from patchkit.oracle.scenario import Scenario, Search, Seen, query_for

_FOUND = [
    "https://docs.example.com/guide",
    "https://notexample.com/guide",
    "https://EXAMPLE.com:8443/odd-spelling",
    "https://www.notexample.com./final-dot",
    "https://example.com.mirror.test/prefix",
    "https://example.org/via/example.com",
    "https://api.example.org/reference",
    "https://xn--bcher-kva.example/punycode",
]
# Scenarios with equal settings share a conversation, which must not run out of searches.
_BLOCKING = {"web_search.maxSearches": 0, "web_search.blockedDomains": ["example.com"]}
# OMP itself moves any result over 50 KB to a file, which would hide whether the cap works.
_ALLOWING_UNSPILLED = {
    "web_search.maxSearches": 0,
    "web_search.allowedDomains": [" ", "https://Example.org/", "*.example.com"],
    "tools.artifactSpillThreshold": 10_000,
}
_CHAIN = ["anthropic", "exa"]


def scenarios(version: str) -> Iterator[Scenario]:
    yield _budget("budget/ninth-search", {}, [True] * 9)
    yield _budget("budget/failures-are-free", {"web_search.maxSearches": 2}, [False, True, False, True, True])
    unfiltered = {"failed": False, "requests": 1, "asked for": [], "sources": _FOUND, "shown": _FOUND}
    yield _domains("domains/blocked", _BLOCKING, {})._replace(quick=True, published=unfiltered)
    yield _domains("domains/blocked-per-call", _BLOCKING, {"blocked_domains": ["notexample.com", "bücher.example"]})
    yield _domains("domains/allowed-per-call", _BLOCKING, {"allowed_domains": ["", "example.org", "example.com"]})
    yield _domains("domains/call-cannot-unblock", _BLOCKING, {"allowed_domains": ["docs.example.com"]})
    yield _domains("domains/nothing-passes", _BLOCKING, {"allowed_domains": ["elsewhere.test"]})
    yield _domains("domains/not-a-domain", _BLOCKING, {"blocked_domains": ["example.org/via"]})
    others = [f"site{number}.test" for number in range(24)]
    yield _domains("domains/25-allowed", _BLOCKING, {"allowed_domains": [*others, "example.org", "", " "]})
    yield _domains("domains/26-allowed", _BLOCKING, {"allowed_domains": [*others, "example.org", "example.net"]})
    yield _domains("domains/allowed", _ALLOWING_UNSPILLED, {})
    yield _domains(
        "domains/call-narrows", _ALLOWING_UNSPILLED, {"allowed_domains": ["api.example.org", "notexample.com"]}
    )
    yield _domains("domains/call-cannot-widen", _ALLOWING_UNSPILLED, {"allowed_domains": ["notexample.com"]})
    yield _quoted_pages()
    unmarked = {"failed": False, "in the description": False, "ends the result": False}
    yield _notice("notice/result", works=True)._replace(quick=True, published=unmarked)
    yield _notice("notice/error", works=False)
    yield _cap("cap/long-answer", _BLOCKING, "A long answer.\n" * 13_334)
    yield _cap("cap/long-line", _BLOCKING, "x" * 200_000)
    yield _cap("cap/long-line-unspilled", _ALLOWING_UNSPILLED, "x" * 200_000)
    yield _cap("cap/just-under", _ALLOWING_UNSPILLED, "x" * 99_000)
    # One of these two is cut in the middle of a surrogate pair.
    yield _cap("cap/emoji-even", _ALLOWING_UNSPILLED, "😀" * 100_000)
    yield _cap("cap/emoji-odd", _ALLOWING_UNSPILLED, "x" + "😀" * 100_000)
    yield _cap("cap/configured", {"web_search.maxCharacters": 2_000}, "x" * 3_000)
    yield _approval("prompt")
    yield _approval("deny")
    bad_values = {
        "web_search.maxSearches": "eight",
        "web_search.allowedDomains": [*others, "example.org", "example.net"],
        "web_search.blockedDomains": "example.com",
    }
    yield from bad_settings({"values": bad_values})


def _no_service(request: Request) -> None:
    return None


def _budget(name: str, written: Settings, service_works: Sequence[bool]) -> Scenario:
    def fate(seen: Seen) -> str:
        if not seen.failed:
            return "found"
        return "refused" if not seen.requests and "web_search.maxSearches" in seen.text else "failed"

    searches = [
        Search(query_for(f"{name}/{number}"), anthropic("An answer.", _FOUND) if works else _no_service)
        for number, works in enumerate(service_works)
    ]
    expected = reference.spend({**DEFAULTS, **written}, service_works)
    return Scenario(name, setup_with(_CHAIN, written), searches, lambda seen: [fate(one) for one in seen], expected)


def _domains(name: str, written: Settings, call: Mapping[str, Any]) -> Scenario:
    settings = {**DEFAULTS, **written}
    refused = reference.is_refused(settings, call)
    wanted = [] if refused else reference.domains_asked_of_service(settings, call)

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        sent = "".join(json.dumps(request.json) for request in one.requests)
        return {
            "failed": one.failed,
            "requests": len(sent_to("api.anthropic.com", one)),
            "asked for": [domain for domain in wanted if domain in sent],
            "sources": sources_of(one),
            # The answer links every source, and the citations repeat them.
            "shown": [url for url in _FOUND if url in one.text],
        }

    kept = [] if refused else [url for url in _FOUND if reference.is_permitted(url, settings, call)]
    expected = {"failed": refused, "requests": int(not refused), "asked for": wanted, "sources": kept, "shown": kept}
    answer = f"See {', '.join(f'[this]({url})' for url in _FOUND)}，或 {_FOUND[0]}。"
    search = Search(query_for(name), anthropic(answer, _FOUND), call)
    return Scenario(name, setup_with(_CHAIN, written), [search], observe, expected)


def _quoted_pages() -> Scenario:
    """Exa's answer is made of the pages' text, so a blocked page must not come through that way."""
    name, pages = "domains/quoted-pages", {url: f"The text of page {number}." for number, url in enumerate(_FOUND[:2])}
    kept = [text for url, text in pages.items() if reference.is_permitted(url, {**DEFAULTS, **_BLOCKING}, {})]

    def observe(seen: Sequence[Seen]) -> object:
        return [text for text in pages.values() if text in seen[0].text]

    return Scenario(name, setup_with(_CHAIN, _BLOCKING), [Search(query_for(name), exa_api(pages))], observe, kept)


def _ends_with_notice(text: str) -> bool:
    return reference.is_notice(text.rstrip().rpartition("\n")[2])


def _notice(name: str, works: bool) -> Scenario:
    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        described = any(map(reference.is_notice, one.tool["description"].split("\n")))
        return {"failed": one.failed, "in the description": described, "ends the result": _ends_with_notice(one.text)}

    search = Search(query_for(name), anthropic("An answer.", _FOUND) if works else _no_service)
    expected = {"failed": not works, "in the description": True, "ends the result": True}
    return Scenario(name, setup_with(_CHAIN, _BLOCKING), [search], observe, expected)


def _cap(name: str, written: Settings, answer: str) -> Scenario:
    limit = {**DEFAULTS, **written}["web_search.maxCharacters"]
    source = "https://example.org/source"
    # OMP cuts a spilled result further, by its own rules.
    spilled = written is _BLOCKING

    def observe(seen: Sequence[Seen]) -> object:
        text = seen[0].text
        length = reference.length_of(text)
        return {
            "within the cap": length <= limit,
            "keeps what fits": spilled or answer in text or length >= limit - 1,
            "whole answer": answer in text,
            "half a character": any("\ud800" <= character <= "\udfff" or character == "\ufffd" for character in text),
            "source": source in text,
            "ends with the notice": _ends_with_notice(text),
        }

    expected = {
        "within the cap": True,
        "keeps what fits": True,
        "whole answer": reference.length_of(answer) < limit,
        "half a character": False,
        "source": True,
        "ends with the notice": True,
    }
    search = Search(query_for(name), anthropic(answer, [source]))
    return Scenario(name, setup_with(_CHAIN, written), [search], observe, expected)


def _approval(policy: str) -> Scenario:
    """OMP's own from 15.5.0, and the patch's before. `omp -p` has nobody to ask, so both policies stop the search."""
    name = f"approval/{policy}"
    setup = setup_with(_CHAIN, {"tools.approval.web_search": policy})

    def observe(seen: Sequence[Seen]) -> object:
        return {"failed": seen[0].failed, "requests": len(seen[0].requests)}

    search = Search(query_for(name), anthropic("An answer.", _FOUND))
    return Scenario(name, setup, [search], observe, {"failed": True, "requests": 0})
