"""The suite of `dashscope-search`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from patchkit.omp.wire import Request, Response, json_response
from patchkit.oracle.home import OAUTH_TOKEN
from patchkit.oracle.optin.common import bad_settings, config_of, sent_to, sources_of
from patchkit.oracle.optin.reference import dashscope as reference
from patchkit.oracle.optin.reference.settings import DEFAULTS, Settings
from patchkit.oracle.optin.services.dashscope import Script, dashscope
from patchkit.oracle.optin.services.strict import key_for
from patchkit.oracle.reference.backend import MODEL_VARIABLE, Entry
from patchkit.oracle.reference.releases import Release, release_of
from patchkit.oracle.scenario import LEAKS, Scenario, Search, Seen, Setup, query_for

_PROVIDER, _MODEL, _KEY = "alibaba", "qwen-plus", key_for("dashscope")
_FOUND = [
    "https://example.org/一",
    "https://example.org/b",
    "javascript:void(0)",
    "https://example.org/b",
    "http://c.test/",
]
_SEARCHES = Script("杭州明天多云。", _FOUND)
_FROM_MEMORY = _SEARCHES._replace(found=[])


class _User(NamedTuple):
    """Each is one run of `omp`."""

    written: Settings
    base_url: str = "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"
    # A proxy that needs no key, lists its models itself, and takes no `tool_choice` but `required`.
    open_proxy: bool = False

    @property
    def settings(self) -> Settings:
        return {**DEFAULTS, **self.written}

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc

    @property
    def responses_urls(self) -> list[str]:
        return Entry(_PROVIDER, _MODEL, "openai-responses", self.base_url, _KEY, {}).urls

    @property
    def setup(self) -> Setup:
        """The user is logged in to OpenAI too, so that there is a token that could go astray."""
        entry = {
            "api": "openai-responses",
            "baseUrl": self.base_url,
            "headers": {"X-DashScope-WorkSpace": "ws-example"},
        }
        keyed = {"apiKey": _KEY, "models": [{"id": _MODEL}]}
        compat = {"supportsNamedToolChoice": False}
        open_proxy = {"auth": "none", "discovery": {"type": "lm-studio"}, "compat": compat}
        model = f"{_PROVIDER}/{_MODEL}"
        routing = {"providers.webSearch": "codex", "modelRoles.web": model, "retry.fallbackChains.web": []}
        return Setup(
            config_of({**routing, "web_search.maxSearches": 0, **self.written}),
            models={"providers": {_PROVIDER: {**entry, **(open_proxy if self.open_proxy else keyed)}}},
            env={MODEL_VARIABLE: model},
            logged_in=True,
        )


_PLAIN = _User({})
_NATIVE = {"dashscope.protocol": "native"}
_TUNED = _User(
    {**_NATIVE, "dashscope.citations": True, "dashscope.freshnessDays": 180, "dashscope.sites": ["example.org", ""]}
)
_COMPANIONS = _User(
    {"dashscope.companionTools": ["web_extractor", "code_interpreter"]},
    "https://ws-example.cn-beijing.maas.aliyuncs.com/compatible-mode/v1/responses/",
)
_CHAT = _User(
    {"dashscope.protocol": "chat", "dashscope.gateways": [_PROVIDER], "dashscope.searchStrategy": "max"},
    "https://gateway.example/api/v3",
)
_OPEN_PROXY = _User({"dashscope.gateways": [_PROVIDER]}, "https://gateway.example/v1", open_proxy=True)
_BARE_HOST = _User({"dashscope.gateways": [_PROVIDER]}, "https://gateway.example")
_AGENT = _User({**_NATIVE, "dashscope.searchStrategy": "agent"}, "https://dashscope.aliyuncs.com")
_AGENT_MAX = _User(
    {**_NATIVE, "dashscope.searchStrategy": "agent_max"},
    "https://dashscope.aliyuncs.com/api/v2/apps/protocols/compatible-mode/v1",
)


def scenarios(version: str) -> Iterator[Scenario]:
    release = release_of(version)

    def search(name: str, user: _User, script: Script = _SEARCHES, **call: object) -> Scenario:
        return _search(name, release, user, script, call)

    never_asked = {"sent": [], LEAKS: [], "failed": True, "answer": None, "sources": []}
    yield search("responses/defaults", _PLAIN)._replace(quick=True, published=never_asked)
    yield search("responses/limit", _PLAIN, limit=2)
    yield search("responses/from-memory", _PLAIN, _FROM_MEMORY)
    yield search("responses/companions", _COMPANIONS, _SEARCHES._replace(extracted=["https://example.org/read"]))
    yield search("responses/open-proxy", _OPEN_PROXY)
    yield search("responses/bare-host", _BARE_HOST)
    for form in ("body", "last-event", "citations"):
        yield search(f"responses/as-{form}", _PLAIN, _SEARCHES._replace(form=form))
    for ending in ("cut", "error", "page"):
        yield search(f"responses/{ending}", _PLAIN, _SEARCHES._replace(ending=ending))
        yield search(f"native/{ending}", _TUNED, _SEARCHES._replace(ending=ending))
    yield search("native/options", _TUNED, _SEARCHES._replace(answer="Cloudy[ref_2], then rain[ref_5][ref_9]."))
    yield search("native/as-body", _TUNED, _SEARCHES._replace(form="body"))
    for recency in ("day", "week", "month", "year"):
        yield search(f"native/recency-{recency}", _TUNED, recency=recency)
    yield search("native/multimodal-model", _TUNED, _SEARCHES._replace(multimodal=True))
    yield search("native/from-memory", _TUNED, _FROM_MEMORY)
    yield search("native/unforced", _User({**_NATIVE, "dashscope.forcedSearch": False}), _FROM_MEMORY)
    yield search("native/agent", _AGENT, recency="week")
    yield search("native/agent_max", _AGENT_MAX, recency="week")
    for place in ("", "top", "delta", "message"):
        script = _SEARCHES._replace(search_info_in=place)
        yield search(f"chat/sources-in-{place or 'no-place'}", _CHAT, script, recency="week")
    yield search("chat/cut", _CHAT, _SEARCHES._replace(search_info_in="top", ending="cut"))
    yield _rejected_key()
    yield _other_gateway(_User(_NATIVE, "https://dashscope.aliyuncs.com.gateway.example/v1"))
    sites = [f"site{number}.test" for number in range(26)]
    yield from bad_settings(
        {
            "values": {**_NATIVE, "dashscope.freshnessDays": 14, "dashscope.sites": sites},
            "sites-without-turbo": {**_NATIVE, "dashscope.searchStrategy": "max", "dashscope.sites": ["example.org"]},
        }
    )


def _posted(user: _User, seen: Seen) -> list[Request]:
    return [request for request in sent_to(user.host, seen) if request.method == "POST"]


def _sent(request: Request) -> object:
    fields = request.json.get("parameters", request.json)
    search_fields = ("tools", "tool_choice", "enable_search", "enable_thinking", "search_options")
    return {
        "url": request.url,
        "model": request.json.get("model"),
        "workspace": request.headers.get("x-dashscope-workspace"),
        "has a key": "authorization" in request.headers,
        **{name: fields[name] for name in search_fields if name in fields},
    }


def _astray(seen: Seen, host: str) -> list[str]:
    """Return the addresses that were sent a credential of another host."""
    return [request.url for request in seen.traffic if (OAUTH_TOKEN if request.host == host else _KEY) in repr(request)]


def _search(name: str, release: Release, user: _User, script: Script, call: Mapping[str, Any]) -> Scenario:
    settings = user.settings
    # On the Responses API, the stand-in is at the last address that a search may try.
    urls = user.responses_urls[: None if settings["dashscope.protocol"] == "responses" else 1]
    service = dashscope(urls[-1], script, keyless=user.open_proxy)

    def serve(request: Request) -> Response | None:
        lists_models = request.url == f"{user.base_url}/models"
        return json_response({"data": [{"id": _MODEL}]}) if lists_models else service(request)

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        return {
            "sent": [_sent(request) for request in _posted(user, one)],
            LEAKS: _astray(one, user.host),
            "failed": one.failed,
            "answer": one.details.get("response", {}).get("answer"),
            "sources": sources_of(one),
        }

    fields = {"model": _MODEL, "workspace": "ws-example", "has a key": not user.open_proxy}
    fields |= reference.search_fields(settings, call, named_tool_choice=not user.open_proxy)
    kinds = [False, True] if script.multimodal else [False]
    reported = [] if settings["dashscope.protocol"] == "chat" and not script.search_info_in else script.found
    # Where OMP has a gateway path, it takes no answer without sources.
    unsourced = not reported and (release.has_gateway_path or reference.needs_a_search(settings))
    failed = script.ending != "whole" or unsourced
    expected = {
        "sent": [{"url": reference.address(settings, url, kind), **fields} for url in urls for kind in kinds],
        LEAKS: [],
        "failed": failed,
        "answer": None if failed else reference.with_links(script.answer, reported),
        "sources": [] if failed else reference.sources([*reported, *script.extracted], call),
    }
    return Scenario(name, user.setup, [Search(query_for(name), serve, call)], observe, expected)


def _rejected_key() -> Scenario:
    """An error may quote the key, and errors are shown to the chat model. Nor is OpenAI asked instead."""
    name, refusal = "credentials/quoted-in-an-error", json_response({"message": f"No access for {_KEY}."}, 400)

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        asked = [request.url for request in one.requests if "authorization" in request.headers]
        shown = ["the key, to the chat model"] if _KEY in one.text + repr(one.details) else []
        return {"asked": asked, "failed": one.failed, LEAKS: shown}

    search = Search(query_for(name), lambda request: refusal if request.host == _TUNED.host else None)
    asked = [reference.address(_TUNED.settings, url) for url in _TUNED.responses_urls]
    return Scenario(name, _TUNED.setup, [search], observe, {"asked": asked, "failed": True, LEAKS: []})


def _other_gateway(user: _User) -> Scenario:
    name, [url] = "other-gateways-are-left-alone", user.responses_urls
    ours = reference.is_dashscope(user.settings, _PROVIDER, user.base_url)

    def observe(seen: Sequence[Seen]) -> object:
        return [request.url for request in _posted(user, seen[0])]

    search = Search(query_for(name), dashscope(url, _SEARCHES))
    return Scenario(name, user.setup, [search], observe, [reference.address(user.settings, url) if ours else url])
