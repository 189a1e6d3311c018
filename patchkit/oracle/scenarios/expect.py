"""Makes a scenario of a set-up and some replies: the reference says what must be sent and returned."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from patchkit.omp.wire import Request, Response
from patchkit.oracle.chat import with_chat
from patchkit.oracle.home import ACCOUNT_ID, OAUTH_TOKEN
from patchkit.oracle.reference import backend
from patchkit.oracle.reference.chain import ProviderAttempt, Situation, chain
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.reply import read_gateway_reply, read_reply
from patchkit.oracle.reference.sources import Result, result_of
from patchkit.oracle.reference.values import as_objects, setting
from patchkit.oracle.scenario import LEAKS, Scenario, Search, Seen, Setup, query_for
from patchkit.oracle.scenarios.services import DISCOVERED, EXA_URL, Services

_ALL_WELL = Services()
_OFFICIAL_HOST = urlsplit(backend.OFFICIAL_URL).hostname


class _Hop(NamedTuple):
    url: str
    attempt: ProviderAttempt


def routing(
    name: str,
    release: Release,
    setup: Setup,
    services: Services = _ALL_WELL,
    *,
    choice: str | None = None,
    in_conversation: bool = False,
    quick: bool = False,
) -> Scenario:
    """Check where a search goes, what it carries there, that no secret goes elsewhere, and what comes of it."""
    setup = with_chat(setup) if in_conversation else setup
    query = query_for(name)

    def expect(release: Release) -> object:
        route, result = _predict(release, setup, services, choice, in_conversation)
        return {
            "route": [hop.url for hop in route],
            "requests": [_request(hop.attempt, setup, release, query) for hop in route if hop.url != EXA_URL],
            LEAKS: [],
            "result": _shown(result, _provider(route)) if in_conversation else {"failed": bool(result.error)},
        }

    header_names = {name.lower() for entry in _entries(setup, release) for name in entry.headers}

    def observe(seen: Sequence[Seen]) -> object:
        [search] = seen
        # OMP also asks a gateway for its models, and puts questions of its own to the chat model.
        served = [request for request in search.requests if query.encode() in request.body and services.serve(request)]
        # How often OMP tries one address is its own affair.
        sent = [next(repeats) for _, repeats in groupby(served, lambda request: request.url)]
        return {
            "route": [request.url for request in sent],
            "requests": [_sent(request, header_names, setup, release) for request in sent if request.url != EXA_URL],
            LEAKS: _leaks(setup, release, search),
            "result": _returned(search) if in_conversation else {"failed": search.failed},
        }

    options = ["--model" if release.search_is_a_role else "--provider", choice] if choice else []
    cli = None if in_conversation else options
    scenario = Scenario(name, setup, [Search(query, services.serve)], observe, None, cli, quick=quick)
    return _expecting(scenario, release, expect)


def reading(
    name: str, release: Release, setup: Setup, services: Services, *, limit: int | None = None, quick: bool = False
) -> Scenario:
    """Check only what the tool makes of a reply, whichever backend sent it."""
    setup = with_chat(setup)

    def expect(release: Release) -> object:
        route, result = _predict(release, setup, services, None, True, limit)
        return _shown(result, _provider(route))

    search = Search(query_for(name), services.serve, {"limit": limit} if limit else {})
    scenario = Scenario(name, setup, [search], lambda seen: _returned(seen[0]), None, quick=quick)
    return _expecting(scenario, release, expect)


def counting(name: str, release: Release, setup: Setup, services: Services, limit: int) -> Scenario:
    """Check how many sources `omp q` shows. It does not print their whole addresses."""

    def expect(release: Release) -> object:
        return {"sources": [len(_predict(release, setup, services, None, False, limit)[1].sources)]}

    def observe(seen: Sequence[Seen]) -> object:
        return {"sources": [int(count) for count in re.findall(r"(\d+) sources?\b", seen[0].text)[:1]]}

    search = Search(query_for(name), services.serve)
    return _expecting(Scenario(name, setup, [search], observe, None, ["--limit", str(limit)]), release, expect)


def _expecting(scenario: Scenario, release: Release, expect: Callable[[Release], object]) -> Scenario:
    published = expect(release._replace(patched=False)) if release.has_gateway_path else None
    return scenario._replace(expected=expect(release), published=published)


def _entries(setup: Setup, release: Release) -> list[backend.Entry]:
    return backend.entries_of(setup.models, release, DISCOVERED)


def _predict(
    release: Release,
    setup: Setup,
    services: Services,
    choice: str | None,
    in_conversation: bool,
    limit: int | None = None,
) -> tuple[list[_Hop], Result]:
    """Walk the chain. Addresses with no stand-in are refused, so they change nothing and are left out."""
    situation = Situation(
        release,
        setup.config,
        _entries(setup, release),
        backend.wanted_model(setup.config, setup.env),
        setup.logged_in or bool(backend.moved_official(setup.models, release)),
        backend.wanted_model(setup.config, {}) if in_conversation else "",
    )
    route, result = [], Result("", [], "no provider is available")
    for attempt in chain(situation, choice):
        for url in _urls(attempt, setup, release):
            if response := services.at(url):
                route.append(_Hop(url, attempt))
                result = _result(attempt, response, release, limit)
                if response.status != 404:
                    break
        if not result.error:
            break
    return route, result


def _result(attempt: ProviderAttempt, response: Response, release: Release, limit: int | None) -> Result:
    body = b"".join(response.chunks)
    if response.status != 200:
        return Result("", [], "refused")
    if attempt.provider == "exa":
        return Result("", [page["url"] for page in json.loads(body)["results"]][: limit or None])
    return result_of((read_gateway_reply if attempt.gateway else read_reply)(body, release), release, limit)


def _provider(route: Sequence[_Hop]) -> str:
    return route[-1].attempt.provider if route else ""


def _urls(attempt: ProviderAttempt, setup: Setup, release: Release) -> list[str]:
    if gateway := attempt.gateway:
        return gateway.urls if release.patched else [gateway.base_url.rstrip("/") + "/responses"]
    return [EXA_URL if attempt.provider == "exa" else _official_url(setup, release)]


def _official_url(setup: Setup, release: Release) -> str:
    moved = backend.moved_official(setup.models, release)
    return moved[0] if moved else backend.OFFICIAL_URL


def _request(attempt: ProviderAttempt, setup: Setup, release: Release, query: str) -> dict[str, Any]:
    if attempt.gateway:
        headers = backend.gateway_headers(attempt.gateway, setup.env, release, lambda run: run.removeprefix("echo "))
        as_published = {} if release.patched else {"stream": None, "input": query}
        return {"headers": headers, **backend.gateway_body(attempt.gateway, query), **as_published}
    if moved := backend.moved_official(setup.models, release):
        headers = {"authorization": f"Bearer {moved[1]}"}
    else:
        headers = {"authorization": f"Bearer {OAUTH_TOKEN}", "chatgpt-account-id": ACCOUNT_ID}
    return {"headers": headers, "forces_search": release.forces_search}


def _sent(request: Request, configured: set[str], setup: Setup, release: Release) -> dict[str, Any]:
    """Return what the contract speaks of. The rest of a request is each release's own."""
    names = {"authorization", "chatgpt-account-id", *configured}
    headers = {name: value for name, value in request.headers.items() if name in names}
    body = request.json
    if request.url == _official_url(setup, release):
        return {"headers": headers, "forces_search": "tool_choice" in body}
    tools = [{"type": tool.get("type")} for tool in as_objects(body.get("tools"))]
    return {
        "headers": headers,
        **{key: body.get(key) for key in ("model", "stream", "input", "tool_choice")},
        "tools": tools,
    }


def _shown(result: Result, provider: str) -> Mapping[str, object]:
    return (
        {"failed": True} if result.error else {"provider": provider, "answer": result.answer, "sources": result.sources}
    )


def _returned(search: Seen) -> Mapping[str, object]:
    response = search.details.get("response", {})
    sources = [source.get("url") for source in as_objects(response.get("sources"))]
    result = Result(
        (response.get("answer") or "").strip(), list(map(str, sources)), "failed" if search.failed else None
    )
    return _shown(result, response.get("provider"))


def _leaks(setup: Setup, release: Release, search: Seen) -> list[str]:
    """Name each secret that reached a host that it does not belong to, or the output."""
    owners = {OAUTH_TOKEN: {_OFFICIAL_HOST}, ACCOUNT_ID: {_OFFICIAL_HOST}}
    for entry in _entries(setup, release):
        addresses = (entry.base_url, setting(setup.models, f"providers.{entry.provider}.baseUrl"))
        for secret in filter(None, [entry.api_key, *entry.headers.values()]):
            value = setup.env.get(secret, secret).split()[-1]  # less `!echo` or `Bearer`
            owners.setdefault(value, set()).update(urlsplit(address).hostname for address in addresses if address)
    leaks = {f"{secret} was shown" for secret in owners if secret in search.text}
    for request in search.traffic:
        text = " ".join([request.url, *request.headers.values(), request.body.decode(errors="replace")])
        leaks |= {
            f"{s} went to {request.host}" for s, hosts in owners.items() if s in text and request.host not in hosts
        }
    return sorted(leaks)
