"""`codex-byok`. Every reply here has citations or no address at all, so that the other patches change nothing."""

from collections.abc import Iterator
from functools import partial

from patchkit.omp.wire import Response
from patchkit.oracle.reference.backend import MODEL_VARIABLE, OFFICIAL
from patchkit.oracle.reference.releases import Release, release_of
from patchkit.oracle.scenario import Scenario, Setup
from patchkit.oracle.scenarios import replies
from patchkit.oracle.scenarios.expect import routing
from patchkit.oracle.scenarios.replies import cut, message, refusal, reply, searched, stream
from patchkit.oracle.scenarios.services import GATEWAY_MODEL, WITH_GATEWAY, Services, gateway, home


def scenarios(version: str) -> Iterator[Scenario]:
    release = release_of(version)
    yield from _conversation(release)
    yield from _commands(release)
    for name, setup in _setups().items():
        yield routing(name, release, setup, quick=name == "no-models-file")


def _conversation(release: Release) -> Iterator[Scenario]:
    cited = message("答案在这里。", "https://source.example/一")
    whole = stream(searched(), cited)
    replies_by_name = {
        "gateway": Services().gateway,
        "status-500": refusal(500),
        "status-401": refusal(401),
        "status-429": refusal(429),
        "crlf": Response([whole.replace(b"\n", b"\r\n")]),
        "comments": Response([b": hello\n\n" + whole.replace(b"\ndata: ", b"\n: still here\nid: 1\ndata:")]),
        "split-everywhere": cut(whole.replace(b"\n", b"\r\n"), range(len(whole) // 2, len(whole))),
        "done-marker": Response([whole + b"data: [DONE]\n\n" + stream(replies.ERROR_EVENT)]),
        "no-last-blank-line": Response([whole[: whole.rindex(b"\n\nevent")]]),
        "cut-short": Response([whole[:-20]]),
        "error-in-mid-stream": reply(searched(), cited, replies.ERROR_EVENT),
        "response-failed": reply(searched(), cited, replies.FAILED_EVENT),
        "not-json": Response([b"data: <html>Bad gateway</html>\n\n" + whole]),
        "not-a-stream": Response([b"<html>Sign in</html>"], content_type="text/html"),
        "empty-answer": reply(searched()),
        "did-not-search": reply(message("From memory.")),
        "only-deltas": reply(searched(), replies.delta("Bit "), replies.delta("by bit.")),
    }
    for name, response in replies_by_name.items():
        quick = name in ("gateway", "status-500")
        yield routing(name, release, WITH_GATEWAY, Services(gateway=response), in_conversation=True, quick=quick)


def _commands(release: Release) -> Iterator[Scenario]:
    check = partial(routing, release=release, choice=GATEWAY_MODEL if release.search_is_a_role else "codex")
    logged_out = WITH_GATEWAY._replace(logged_in=False)
    yield check("chosen-without-login", setup=logged_out, quick=True)
    key, token = "sk-secret-key", "secret-token"
    two_keys = home(gateway(apiKey=key, headers={"X-Auth": f"Bearer {token}"}), default=GATEWAY_MODEL)
    yield check("chosen-and-failing", setup=two_keys, services=Services(gateway=refusal(400, f"Bad {key} {token}")))
    if release.search_is_a_role:
        two = home(gateway("first", "one"), gateway(), default="first/one")
        yield check("chosen-over-the-default", setup=two)
        yield routing("official-chosen", release, WITH_GATEWAY, choice=f"{OFFICIAL}/gpt-5.5")
        as_role = two._replace(config={**two.config, "modelRoles": {"default": "first/one", "web": GATEWAY_MODEL}})
        yield routing("named-as-the-role", release, as_role)
        yield routing("migrated-preference", release, home(gateway(), prefer="codex", logged_in=False))


def _setups() -> dict[str, Setup]:
    """Each needs a process of its own, so one serves several rules where it can."""
    first, second = gateway("first", "one", "shared"), gateway("second", "two", "shared")
    own_fields = {
        "id": "own",
        "api": "openai-codex-responses",
        "baseUrl": "https://own.example/api/responses/",
        "headers": {"X-Team": "secret-model-team"},
    }
    inherited = {"X-Team": "secret-provider-team", "X-Region": "secret-region"}
    unfit = gateway("chat-only", "one", api="openai-completions"), gateway("keyless", "one", apiKey=None, auth="none")
    return {
        "available-without-login": home(gateway(baseUrl="https://bare.example"), logged_in=False),
        "variable-beats-default": home(first, second, default="first/one", env={MODEL_VARIABLE: "second/two"}),
        "provider-settles-the-id": home(first, second, default="second/shared"),
        "bare-id-in-file-order": home(gateway("zero", "other"), second, first, default="shared"),
        "id-with-slash": home(
            first, gateway("hub", "vendor/big:free", baseUrl="https://hub.example/v1//"), default="vendor/big:free"
        ),
        "thinking-suffix": home(
            first, gateway("deep", "gpt-5.5", baseUrl="https://deep.example/openai/"), default="deep/gpt-5.5:high"
        ),
        "exact-id-beats-suffix": home(gateway("both", "gpt-5.5", "gpt-5.5:high"), default="both/gpt-5.5:high"),
        "other-suffix-is-no-match": home(first, default="first/one:free"),
        "first-of-a-list": home(first, second, default="second/two, first/one"),
        "rest-of-a-list-is-no-match": home(first, default="elsewhere/none,first/one"),
        "first-candidate": home(*unfit, second, first),
        "unfit-model-is-no-match": home(*unfit, second, default="one"),
        "model-overrides-provider": home(
            gateway("mixed", "plain", own_fields, api="openai-completions", headers=inherited)
        ),
        "key-of-the-model": home(gateway("mixed", {"id": "own", "apiKey": "sk-secret-of-the-model"})),
        "key-from-variable": home(gateway(apiKey="GATEWAY_KEY"), env={"GATEWAY_KEY": "sk-secret-from-variable"}),
        "key-from-unset-variable": home(gateway(apiKey="UNSET_GATEWAY_KEY")),
        "key-from-command": home(gateway(apiKey="!echo sk-secret-from-command")),
        "official-provider-is-left-alone": home(gateway(OFFICIAL, "gpt-5.5", api="openai-codex-responses")),
        "no-models-file": home(),
        "broken-models-file": home()._replace(models="providers: [unclosed\n"),
        "misshapen-models-file": home()._replace(models="providers: {a: null, b: {models: 7}}\n"),
        "rejected-models-file": home(first, gateway("lost", baseUrl=None)),
        "no-backend-at-all": home(first, default="elsewhere/none", logged_in=False),
    }
