"""`codex-byok`. Every reply here has citations or no address at all, so that the other patches change nothing."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from patchkit.omp.wire import Response, json_response
from patchkit.oracle.reference.backend import MODEL_VARIABLE, OFFICIAL, entries_of
from patchkit.oracle.reference.releases import Release, release_of
from patchkit.oracle.scenario import Scenario, Setup
from patchkit.oracle.scenarios import replies
from patchkit.oracle.scenarios.expect import routing
from patchkit.oracle.scenarios.replies import cut, ending_with, message, one_body, refusal, reply, searched, stream
from patchkit.oracle.scenarios.services import (
    DISCOVERED,
    GATEWAY_MODEL,
    OFFICIAL_MODEL,
    WITH_GATEWAY,
    Services,
    gateway,
    gateway_user,
    home,
)

_CODEX_API = "openai-codex-responses"
_FIRST, _SECOND = gateway("first", "one", "shared"), gateway("second", "two", "shared")
_UNFIT = gateway("chat-only", "one", api="openai-completions")
_KEY_VARIABLE = {"GATEWAY_KEY": "sk-secret-from-variable"}


def scenarios(version: str) -> Iterator[Scenario]:
    release = release_of(version)
    yield from _replies(release)
    yield from _entries(release)
    yield from _choices(release)
    setups = _chains() if release.has_gateway_path else _selections()
    for name, setup in setups.items():
        yield routing(name, release, setup, quick=name in ("no-models-file", "in-place-of-the-login"))


def _replies(release: Release) -> Iterator[Scenario]:
    """Every form that a reply takes, in one conversation."""
    text, address = "答案在这里。", "https://source.example/一"
    cited, uncited = message(text, address), message(text)
    whole, body = stream(searched(), cited), one_body(searched(), cited)
    replies_by_name = {
        "gateway": Services().gateway,
        "status-500": refusal(500),
        "status-401": refusal(401),
        "crlf": Response([whole.replace(b"\n", b"\r\n")]),
        "comments": Response([b": hello\n\n" + whole.replace(b"\ndata: ", b"\n: still here\nid: 1\ndata:")]),
        "split-everywhere": cut(whole.replace(b"\n", b"\r\n"), range(len(whole) // 2, len(whole))),
        "done-marker": Response([whole + b"data: [DONE]\n\n" + stream(replies.ERROR_EVENT)]),
        "more-after-the-end": Response([whole, *[b": ping\n\n"] * 20]),
        "no-last-blank-line": Response([whole.rstrip()]),
        "cut-short": Response([whole[:-20]]),
        "cut-between-events": Response([whole[: whole.rindex(b"event:")]]),
        "error-in-mid-stream": reply(searched(), cited, replies.ERROR_EVENT),
        "response-failed": reply(searched(), cited, replies.FAILED_EVENT),
        "not-json": Response([b"data: <html>Bad gateway</html>\n\n" + whole]),
        "not-a-stream": Response([b"<html>Sign in</html>"], content_type="text/html"),
        "error-with-status-200": refusal(200),
        "json-of-another-kind": json_response({"choices": [{"message": {"content": text}}]}),
        "empty-answer": reply(searched()),
        "did-not-search": reply(message("From memory.")),
        "only-deltas": reply(searched(), replies.delta("Bit "), replies.delta("by bit."), replies.annotation(address)),
        "one-json-body": body,
        "mislabelled-json-body": body._replace(content_type="text/event-stream"),
        "items-only-at-the-end": ending_with([searched(), cited]),
        "items-sent-twice": ending_with([searched(), cited], searched(), cited),
        "message-only-at-the-end": ending_with([cited], searched()),
        "citations-only-at-the-end": ending_with([searched(), cited], searched(), uncited),
        "citations-in-events": reply(searched(), replies.annotation(address), uncited),
    }
    for name, response in replies_by_name.items():
        quick = name in ("gateway", "status-500", "one-json-body", "cut-between-events")
        yield routing(name, release, gateway_user(release), Services(response), in_conversation=True, quick=quick)
    quoting = reply({**replies.ERROR_EVENT, "message": "No such key: sk-secret-of-codex-proxy"})
    services = Services(quoting, gateway_host="codex-proxy.example")
    yield routing("error-quotes-the-key", release, gateway_user(release), services, in_conversation=True)


def _entries(release: Release) -> Iterator[Scenario]:
    """Every way to write a gateway's address and credentials."""
    own_fields = {
        "id": "own",
        "api": _CODEX_API,
        "baseUrl": "https://own.example/api/responses/",
        "headers": {"X-Team": "secret-model-team"},
    }
    inherited = {"X-Team": "secret-provider-team", "X-Region": "secret-region"}
    fields: dict[str, dict[str, Any]] = {
        "host-without-v1": {"baseUrl": "https://host-without-v1.example/"},
        "model-overrides-provider": {"models": [own_fields], "api": "openai-completions", "headers": inherited},
        "key-of-the-model": {"models": [{"id": "own", "apiKey": "sk-secret-own"}]},
        "key-from-variable": {"apiKey": "GATEWAY_KEY", "baseUrl": "https://key-from-variable.example/api/v3"},
        "key-from-unset-variable": {"apiKey": "UNSET_GATEWAY_KEY", "compat": {"supportsNamedToolChoice": False}},
        "key-from-command": {"apiKey": "!echo sk-secret-from-command"},
        "no-key-needed": {"apiKey": None, "auth": "none"},
        # OMP may then rest the gateway for some minutes, so no other scenario can share this one.
        "status-429": {},
        "codex-api": {"api": _CODEX_API, "baseUrl": "https://codex-api.example/backend-api"},
    }
    unusual = {"host-without-v1": Services(missing_path="/v1/responses"), "status-429": Services(refusal(429))}
    providers = {name: gateway(name, **own) for name, own in fields.items()}
    providers["official-provider-is-left-alone"] = gateway(OFFICIAL, "gpt-5.5", api=_CODEX_API)
    if not release.has_gateway_path:
        for name, provider in providers.items():
            yield routing(name, release, home(provider, env=_KEY_VARIABLE), unusual.get(name, Services()))
        return
    # A chain can hold them all, so one conversation serves. For each search, only one of them is up.
    providers["chat-model-searches"] = gateway("hosting", "qwen-plus")
    entries = {name: entries_of({"providers": provider}, release)[0] for name, provider in providers.items()}
    *named, chat_model = (entry.name for entry in entries.values())
    # That its models cannot be had must trouble no search.
    down = gateway("down", baseUrl="https://down.test/v1", models=None, discovery={"type": "openai-models-list"})
    setup = home(*providers.values(), down, default=chat_model, chain=[*named, "web/hosted"], env=_KEY_VARIABLE)
    for name, entry in entries.items():
        services = unusual.get(name, Services())._replace(gateway_host=entry.url.split("/")[2])
        yield routing(name, release, setup, services, in_conversation=True)


def _choices(release: Release) -> Iterator[Scenario]:
    """`omp q`, told where to search."""
    check = partial(routing, release=release, choice=GATEWAY_MODEL if release.search_is_a_role else "codex")
    key, token = "sk-secret-key", "secret-token"
    two_keys = home(gateway(apiKey=key, headers={"X-Auth": f"Bearer {token}"}), default=GATEWAY_MODEL)
    yield check("chosen-and-failing", setup=two_keys, services=Services(refusal(400, f"Bad {key} {token}")))
    if release.has_gateway_path:
        listing = gateway("listing", models=None, discovery={"type": "openai-models-list"})
        yield check("discovered-model", setup=home(listing), choice=f"listing/{DISCOVERED[0]}")
        return
    yield check("chosen-without-login", setup=WITH_GATEWAY._replace(logged_in=False), quick=True)
    if release.search_is_a_role:
        two = home(gateway("first", "one"), gateway(), default="first/one")
        yield check("chosen-over-the-default", setup=two)
        yield routing("official-chosen", release, WITH_GATEWAY, choice=OFFICIAL_MODEL)
        as_role = two._replace(config={**two.config, "modelRoles": {"default": "first/one", "web": GATEWAY_MODEL}})
        yield routing("named-as-the-role", release, as_role)
        yield routing("migrated-preference", release, home(gateway(), prefer="codex", logged_in=False))


def _selections() -> dict[str, Setup]:
    """Which backend `codex` takes. Each needs a process of its own, so one serves several rules where it can."""
    hub = gateway("hub", "vendor/big:free", baseUrl="https://hub.example/v1//")
    listing = gateway("listing", models=None, discovery={"type": "lm-studio"})  # a type that every release has
    deep = gateway("deep", "gpt-5.5", baseUrl="https://deep.example/openai/")
    return {
        "available-without-login": home(gateway(baseUrl="https://bare.example"), logged_in=False),
        "variable-beats-default": home(_FIRST, _SECOND, default="first/one", env={MODEL_VARIABLE: "second/two"}),
        "provider-settles-the-id": home(_FIRST, _SECOND, default="second/shared"),
        "bare-id-in-file-order": home(gateway("zero", "other"), _SECOND, _FIRST, default="shared"),
        "id-with-slash": home(_FIRST, hub, default="vendor/big:free"),
        "thinking-suffix": home(_FIRST, deep, default="deep/gpt-5.5:high"),
        "exact-id-beats-suffix": home(gateway("both", "gpt-5.5", "gpt-5.5:high"), default="both/gpt-5.5:high"),
        "other-suffix-is-no-match": home(_FIRST, default="first/one:free"),
        "first-of-a-list": home(_FIRST, _SECOND, default="second/two, first/one"),
        "rest-of-a-list-is-no-match": home(_FIRST, default="elsewhere/none,first/one"),
        "first-candidate": home(_UNFIT, _SECOND, _FIRST),
        "unfit-model-is-no-match": home(_UNFIT, _SECOND, default="one"),
        "discovered-model": home(_FIRST, listing, default=DISCOVERED[0]),
        "no-models-file": home(),
        "broken-models-file": home()._replace(models="providers: [unclosed\n"),
        "misshapen-models-file": home()._replace(models="providers: {a: null, b: {models: 7}}\n"),
        "rejected-models-file": home(_FIRST, gateway("lost", baseUrl=None)),
        "no-backend-at-all": home(_FIRST, default="elsewhere/none", logged_in=False),
    }


def _chains() -> dict[str, Setup]:
    """Where a chain stands as written, all that is left to choose is the gateway that replaces a missing login."""
    logged_out = partial(home, _UNFIT, _SECOND, _FIRST, prefer="codex", logged_in=False)
    return {
        "in-place-of-the-login": logged_out(default="first/shared:high, second/two"),
        "variable-beats-default": logged_out(default="first/one", env={MODEL_VARIABLE: "shared"}),
        "first-candidate": logged_out(),
        "no-backend-at-all": logged_out(default="chat-only/one"),
        "broken-models-file": home(prefer="codex")._replace(models="providers: [unclosed\n"),
    }
