"""Makes a scenario of a set-up and some replies: the reference says what must be sent and returned."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any
from urllib.parse import urlsplit

from patchkit.omp.wire import Request
from patchkit.oracle.chat import with_chat
from patchkit.oracle.home import ACCOUNT_ID, OAUTH_TOKEN
from patchkit.oracle.reference import backend
from patchkit.oracle.reference.chain import Situation, Stop, chain
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.reply import read_reply
from patchkit.oracle.reference.sources import Result, result_of
from patchkit.oracle.reference.values import as_objects, setting
from patchkit.oracle.scenario import Scenario, Search, Seen, Setup, query_for
from patchkit.oracle.scenarios.services import EXA_URL, Services

_ALL_WELL = Services()
_OFFICIAL_HOST = urlsplit(backend.OFFICIAL_URL).hostname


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
    route, result = _predict(release, setup, services, choice)
    expected = {
        "route": [_url(stop, setup, release) for stop in route],
        "requests": [_request(stop, setup, release, query) for stop in route if stop.provider == "codex"],
        "leaks": [],
        "result": _shown(result, route[-1].provider if route else "")
        if in_conversation
        else {"failed": bool(result.error)},
    }
    header_names = {name.lower() for entry in backend.entries_of(setup.models, release) for name in entry.headers}

    def observe(seen: Sequence[Seen]) -> object:
        [search] = seen
        served = [request for request in search.requests if services.serve(request)]
        # How often OMP tries one address is its own affair.
        sent = [next(repeats) for _, repeats in groupby(served, lambda request: request.url)]
        return {
            "route": [request.url for request in sent],
            "requests": [_sent(request, header_names, setup, release) for request in sent if request.url != EXA_URL],
            "leaks": _leaks(setup, release, search),
            "result": _returned(search) if in_conversation else {"failed": search.failed},
        }

    options = ["--model" if release.search_is_a_role else "--provider", choice] if choice else []
    cli = None if in_conversation else options
    return Scenario(name, setup, [Search(query, services.serve)], observe, expected, cli, quick=quick)


def reading(
    name: str, release: Release, setup: Setup, services: Services, *, limit: int | None = None, quick: bool = False
) -> Scenario:
    """Check only what the tool makes of a reply, whichever backend sent it."""
    setup = with_chat(setup)
    route, result = _predict(release, setup, services, None, limit)
    search = Search(query_for(name), services.serve, {"limit": limit} if limit else {})
    expected = _shown(result, route[-1].provider)
    return Scenario(name, setup, [search], lambda seen: _returned(seen[0]), expected, quick=quick)


def counting(name: str, release: Release, setup: Setup, services: Services, limit: int) -> Scenario:
    """Check how many sources `omp q` shows. It does not print their whole addresses."""
    _, result = _predict(release, setup, services, None, limit)

    def observe(seen: Sequence[Seen]) -> object:
        return {"sources": [int(count) for count in re.findall(r"(\d+) sources?\b", seen[0].text)[:1]]}

    search = Search(query_for(name), services.serve)
    return Scenario(name, setup, [search], observe, {"sources": [len(result.sources)]}, ["--limit", str(limit)])


def _predict(
    release: Release, setup: Setup, services: Services, choice: str | None, limit: int | None = None
) -> tuple[list[Stop], Result]:
    """Walk the chain. Providers with no stand-in are refused, so they change nothing and are left out."""
    has_codex = setup.logged_in or backend.moved_official(setup.models, release)
    wanted = backend.wanted_model(setup.config, setup.env)
    credentials = ["exa", "codex"] if has_codex else ["exa"]
    stops = chain(
        Situation(release, setup.config, backend.entries_of(setup.models, release), wanted, credentials), choice
    )
    route, result = [], Result("", [], "no provider is available")
    for stop in (stop for stop in stops if stop.provider in ("codex", "exa")):
        route.append(stop)
        response = services.at(_url(stop, setup, release))
        if not response or response.status != 200:
            result = Result("", [], "refused")
        elif stop.provider == "exa":
            found = Request(EXA_URL, "", {}, b"".join(response.chunks)).json["results"]
            result = Result("", [page["url"] for page in found][: limit or None])
        else:
            result = result_of(read_reply(b"".join(response.chunks), release), release, limit)
        if not result.error:
            break
    return route, result


def _url(stop: Stop, setup: Setup, release: Release) -> str:
    if stop.provider == "exa":
        return EXA_URL
    moved = backend.moved_official(setup.models, release)
    return stop.gateway.url if stop.gateway else moved[0] if moved else backend.OFFICIAL_URL


def _request(stop: Stop, setup: Setup, release: Release, query: str) -> dict[str, Any]:
    if stop.gateway:
        headers = backend.gateway_headers(stop.gateway, setup.env, release, lambda run: run.removeprefix("echo "))
        return {"headers": headers, **backend.gateway_body(stop.gateway, query)}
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
    if request.url == _url(Stop("codex"), setup, release):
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
    for entry in backend.entries_of(setup.models, release):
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
