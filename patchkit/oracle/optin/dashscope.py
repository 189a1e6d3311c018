"""The suite of `dashscope-search`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from patchkit.omp.wire import Request, json_response
from patchkit.oracle.home import OAUTH_TOKEN
from patchkit.oracle.optin.common import bad_settings, config_of, sources_of
from patchkit.oracle.optin.reference import dashscope as reference
from patchkit.oracle.optin.reference.settings import DEFAULTS, Settings
from patchkit.oracle.optin.services.dashscope import Script, dashscope
from patchkit.oracle.optin.services.strict import key_for
from patchkit.oracle.scenario import Scenario, Search, Seen, Setup, query_for

_PROVIDER, _MODEL, _KEY = "alibaba", "qwen-plus", key_for("dashscope")
_SHARED_HOST = "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"
_WORKSPACE_HOST = "https://ws-example.cn-beijing.maas.aliyuncs.com/compatible-mode/v1"
_PROXY = "https://gateway.example/qwen/v1"
_FOUND = [
    "https://example.org/一",
    "https://example.org/b",
    "javascript:void(0)",
    "https://example.org/b",
    "http://c.test/",
]
_SEARCHES = Script("杭州明天多云。", _FOUND)
_FROM_MEMORY = _SEARCHES._replace(found=[])
_NATIVE = {"dashscope.protocol": "native"}
_TUNED = {
    **_NATIVE,
    "dashscope.citations": True,
    "dashscope.freshnessDays": 180,
    "dashscope.sites": ["example.org", ""],
}
_CHAT = {"dashscope.protocol": "chat", "dashscope.gateways": [_PROVIDER], "dashscope.searchStrategy": "max"}


def scenarios(version: str) -> Iterator[Scenario]:
    yield _search("responses/defaults", {})._replace(quick=True)
    yield _search("responses/limit", {}, call={"limit": 2})
    yield _search("responses/from-memory", {}, _FROM_MEMORY)
    companions = {"dashscope.companionTools": ["web_extractor", "code_interpreter"]}
    reads_a_page = _SEARCHES._replace(extracted=["https://example.org/read"])
    yield _search("responses/companions", companions, reads_a_page, base_url=_WORKSPACE_HOST)
    for ending in ("cut", "error"):
        yield _search(f"responses/{ending}", {}, _SEARCHES._replace(ending=ending))
        yield _search(f"native/{ending}", _TUNED, _SEARCHES._replace(ending=ending))
    yield _search("native/options", _TUNED, _SEARCHES._replace(answer="Cloudy[ref_2], then rain[ref_5][ref_9]."))
    for recency in ("day", "week", "month", "year"):
        yield _search(f"native/recency-{recency}", _TUNED, call={"recency": recency})
    yield _search("native/multimodal-model", _TUNED, _SEARCHES._replace(multimodal=True))
    yield _search("native/from-memory", _TUNED, _FROM_MEMORY)
    yield _search("native/unforced", {**_NATIVE, "dashscope.forcedSearch": False}, _FROM_MEMORY)
    for strategy in ("agent", "agent_max"):
        yield _search(f"native/{strategy}", {**_NATIVE, "dashscope.searchStrategy": strategy}, call={"recency": "week"})
    for place in ("", "top", "delta", "message"):
        script = _SEARCHES._replace(search_info_in=place)
        yield _search(f"chat/sources-in-{place or 'no-place'}", _CHAT, script, {"recency": "week"}, _PROXY)
    yield _rejected_key()
    yield _other_gateway("https://dashscope.aliyuncs.com.gateway.example/v1")
    yield from bad_settings(
        {
            "freshness": {**_NATIVE, "dashscope.freshnessDays": 14},
            "too-many-sites": {**_NATIVE, "dashscope.sites": [f"site{number}.test" for number in range(26)]},
            "sites-without-turbo": {**_NATIVE, "dashscope.searchStrategy": "max", "dashscope.sites": ["example.org"]},
        }
    )


def _setup(written: Settings, base_url: str) -> Setup:
    """The user is logged in to OpenAI too, so that there is a token that could go astray."""
    entry = {
        "api": "openai-responses",
        "baseUrl": base_url,
        "apiKey": _KEY,
        "headers": {"X-DashScope-WorkSpace": "ws-example"},
        "models": [{"id": _MODEL}],
    }
    return Setup(
        config_of({"providers.webSearch": "codex", "web_search.maxSearches": 0, **written}),
        models={"providers": {_PROVIDER: entry}},
        env={"PI_CODEX_WEB_SEARCH_MODEL": f"{_PROVIDER}/{_MODEL}"},
        logged_in=True,
    )


def _sent(request: Request) -> object:
    fields = request.json.get("parameters", request.json)
    search_fields = ("tools", "tool_choice", "enable_search", "enable_thinking", "search_options")
    return {
        "url": request.url,
        "model": request.json.get("model"),
        "workspace": request.headers.get("x-dashscope-workspace"),
        **{name: fields[name] for name in search_fields if name in fields},
    }


def _astray(seen: Seen, base_url: str) -> list[str]:
    """Return the addresses that were sent a credential of another host."""
    return [
        request.url
        for request in seen.traffic
        if (OAUTH_TOKEN if f"//{request.host}/" in base_url else _KEY) in repr(request)
    ]


def _search(
    name: str, written: Settings, script: Script = _SEARCHES, call: Mapping[str, Any] = {}, base_url: str = _SHARED_HOST
) -> Scenario:
    settings = {**DEFAULTS, **written}

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        return {
            "sent": [_sent(request) for request in one.requests if f"//{request.host}/" in base_url],
            "astray": _astray(one, base_url),
            "failed": one.failed,
            "answer": one.details.get("response", {}).get("answer"),
            "sources": sources_of(one),
        }

    fields = {"model": _MODEL, "workspace": "ws-example", **reference.search_fields(settings, call)}
    tries = [False, True] if script.multimodal else [False]
    failed = script.ending != "whole" or (not script.found and reference.needs_a_search(settings))
    reported = [] if settings["dashscope.protocol"] == "chat" and not script.search_info_in else script.found
    expected = {
        "sent": [{"url": reference.address(settings, base_url, multimodal), **fields} for multimodal in tries],
        "astray": [],
        "failed": failed,
        "answer": None if failed else reference.with_links(script.answer, reported),
        "sources": [] if failed else reference.sources([*reported, *script.extracted], call),
    }
    search = Search(query_for(name), dashscope(base_url, script), call)
    return Scenario(name, _setup(written, base_url), [search], observe, expected)


def _rejected_key() -> Scenario:
    """An error may quote the key, and errors are shown to the chat model. Nor is OpenAI asked instead."""
    name, refusal = "credentials/quoted-in-an-error", json_response({"message": f"No access for {_KEY}."}, 400)

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        asked = [request.url for request in one.requests if "authorization" in request.headers]
        return {"asked": asked, "failed": one.failed, "key shown": _KEY in one.text + repr(one.details)}

    search = Search(query_for(name), lambda request: refusal if f"//{request.host}/" in _SHARED_HOST else None)
    expected = {"asked": [reference.address({**DEFAULTS, **_TUNED}, _SHARED_HOST)], "failed": True, "key shown": False}
    return Scenario(name, _setup(_TUNED, _SHARED_HOST), [search], observe, expected)


def _other_gateway(base_url: str) -> Scenario:
    name, settings = "other-gateways-are-left-alone", {**DEFAULTS, **_NATIVE}
    ours = reference.is_dashscope(settings, _PROVIDER, base_url)
    expected = [reference.address(settings, base_url) if ours else f"{base_url}/responses"]

    def observe(seen: Sequence[Seen]) -> object:
        return [request.url for request in seen[0].requests if f"//{request.host}/" in base_url]

    search = Search(query_for(name), dashscope(base_url, _SEARCHES))
    return Scenario(name, _setup(_NATIVE, base_url), [search], observe, expected)
