"""`doctor`. Its only gateway is a stand-in on loopback."""

import json

import pytest

from patchkit.base.errors import PatchkitError
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import Response
from patchkit.oracle.doctor.diagnose import diagnose
from patchkit.oracle.drive import search_by_command
from patchkit.oracle.home import OAUTH_TOKEN, files_of
from patchkit.oracle.scenario import Search, Setup
from patchkit.oracle.scenarios.replies import looked_in, message, opened, refusal, reply, searched, stream
from patchkit.oracle.scenarios.services import gateway
from patchkit.oracle.scenarios.services import home as user
from tests.support.toy import run_patchkit, snapshot

APPLIED = dict.fromkeys(["codex-byok", "codex-layered-sources", "cli-search-preference"], "applied")
A, B, C = (f"https://{name}.example/x" for name in "abc")


@pytest.fixture
def settle(home, monkeypatch):
    """Make a set-up the user's own."""

    def make(setup: Setup) -> None:
        (home / ".omp/agent").mkdir(parents=True, exist_ok=True)
        for name, content in files_of(setup).items():
            (home / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for name, value in {**setup.env, "no_proxy": "*"}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(home)

    return make


def findings(version="14.9.9", states=APPLIED, choice=None, saved=None):
    return [
        (found["kind"], found["next"] or found["message"])
        for found in diagnose(version, states, choice, saved, None)["findings"]
    ]


def test_each_entry_has_its_reason(settle):
    unfit = gateway("chat", "m", api="openai-completions"), gateway("open", "m", apiKey=None, auth="none")
    settle(user(*unfit, gateway("p", "other", "m"), gateway("q", "m"), default="m:high", prefer="exa"))
    selection = diagnose("14.9.9", APPLIED, None, None, None)["selection"]
    assert {model["name"]: model["reason"] for model in selection["models"]} == {
        "chat/m": "its api is openai-completions, not openai-responses or openai-codex-responses",
        "open/m": "it has no apiKey",
        "p/other": "it is not the wanted model",
        "p/m": "it is the wanted model, less the thinking suffix",
        "q/m": "p/m takes precedence",
    }
    assert selection["chain"] == selection["command_chain"] == ["exa", "codex (p/m)"]
    assert selection["backend"]["url"] == "https://p.example/v1/responses"
    assert findings() == []


def test_needed_patches_that_are_not_live_are_named(settle):
    settle(user(gateway(), prefer="exa"))
    stale = dict.fromkeys(APPLIED, "not-live")
    selection = diagnose("14.9.9", stale, None, None, None)["selection"]
    assert (selection["chain"], selection["command_chain"]) == (["exa", "codex"], ["codex", "exa"])
    assert findings(states=stale, saved=stream(opened(A), message("No link."))) == [
        ("not-selected", "patchkit apply codex-byok"),
        ("not-selected", "patchkit apply cli-search-preference"),
        ("no-sources", "patchkit apply codex-layered-sources"),
    ]
    assert findings("18.2.3", stale, saved=stream(searched(A))) == [("not-selected", "patchkit apply codex-byok")]


@pytest.mark.parametrize(
    ("setup", "complaint"),
    [
        (user(gateway(), default="other", logged_in=False), "no gateway has the wanted model other"),
        (user(prefer="brave"), "brave is asked for, but is unavailable"),
        (user(gateway(apiKey="MY_UNSET_KEY")), "a variable that is not set"),
        (user(gateway(), gateway("lost", baseUrl=None)), "OMP discards all of models.yml: the provider lost"),
        (user()._replace(models="providers:\n  p: {apiKey: *sk-secret}"), "models.yml:2 is not valid YAML"),
    ],
)
def test_a_bad_setup_is_explained(settle, setup, complaint):
    settle(setup)
    [(_, text)] = findings("18.2.3")
    assert complaint in text
    assert "sk-secret" not in text


def test_a_patch_that_was_edited_by_hand_is_not_taken_for_missing(settle):
    settle(user(gateway()))
    assert findings(states=APPLIED | {"codex-byok": "modified"}) == [("not-selected", "patchkit verify codex-byok")]


def test_dashscope_is_told_from_other_gateways(settle):
    setup = user(gateway("alibaba", baseUrl="https://dashscope.aliyuncs.com/compatible-mode/v1"))
    settle(setup._replace(config={"dashscope": {"protocol": "native"}}))
    assert findings() == [("no-search", "patchkit apply dashscope-search")]
    states = APPLIED | {"dashscope-search": "applied"}
    found = diagnose("14.9.9", states, None, None, None)
    backend = found["selection"]["backend"]
    assert (found["findings"], backend["kind"], backend["forces_search"]) == ([], "dashscope", False)
    assert backend["url"].endswith(".com/api/v1/services/aigc/text-generation/generation")
    with pytest.raises(PatchkitError, match="does not model"):
        diagnose("14.9.9", states, None, stream(searched(A)), None)


@pytest.mark.parametrize("sites", [["example.org"], ["a..b"], 7])
def test_a_setting_that_stops_searches_is_named_if_its_patch_is_live(settle, sites):
    settle(user(gateway(baseUrl="http://[unclosed"))._replace(config={"dashscope": {"sites": sites}}))
    assert findings() == []
    [(_, text)] = findings(states=APPLIED | {"dashscope-search": "applied"})
    assert "dashscope.sites" in text


def test_a_provider_that_is_both_preferred_and_chosen_is_reported_once(settle):
    settle(user(prefer="brave"))
    assert findings(choice="brave") == [("not-selected", "brave is asked for, but is unavailable.")]


def test_a_header_in_model_overrides_is_a_secret_too(settle):
    settle(user(gateway("p", "m", modelOverrides={"m": {"headers": {"X-Key": "secret-override"}}})))
    shown = json.dumps(diagnose("14.9.9", APPLIED, None, stream(opened(f"{A}?secret-override")), None))
    assert f"{A}?[secret]" in shown


def test_files_are_found_where_omp_finds_them(settle, home, monkeypatch):
    settle(user(gateway("p", "one", "two")))
    (home / ".omp/agent").rename(home / "elsewhere")
    (home / "elsewhere/.env").write_text('OMP_CODEX_WEB_SEARCH_MODEL="two"\n')
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(home / "elsewhere"))
    assert diagnose("14.9.9", APPLIED, None, None, None)["selection"]["chain"][0] == "codex (p/two)"


def test_a_reply_is_explained_layer_by_layer(settle):
    settle(user())
    saved = stream(searched(), looked_in(C), message(f"[a]({A}) and [b]({B})"))
    explained = diagnose("13.19.0", APPLIED, None, saved, None)["reply"]
    assert explained["layers"] == {"citations": [], "links": [A, B], "actions": [C]}
    assert explained["used"] == "links"
    assert explained["calls"] == [
        {"type": "search", "url": None, "pattern": None, "queries": ["a query"]},
        {"type": "find_in_page", "url": C, "pattern": "a pattern", "queries": []},
    ]
    assert [kind for kind, _ in findings(saved=stream(message("From memory.")))] == ["no-search"]
    assert [kind for kind, _ in findings(saved=stream(searched(), message("No link.")))] == ["no-sources"]
    misshapen = stream(
        {"type": "message", "content": [None, {"type": "output_text", "text": 7}]}, searched() | {"action": []}
    )
    assert [kind for kind, _ in findings(saved=misshapen + b"data: null\n\n")] == ["no-sources"]


def test_nothing_is_run_sent_written_or_shown_unasked(toy, settle, home):
    asked = []
    with stand_in(asked.append) as address:
        secretive = address.replace("//", "//me:secret-password@") + "/v1?key=secret-in-query"
        commanded = gateway(
            "p", baseUrl=secretive, apiKey="!touch ran # secret-command", headers={"X": "secret-header"}
        )
        settle(user(commanded, gateway("q")))
        (home / "reply.sse").write_bytes(stream(opened(f"{A}?k=sk-secret-of-q\x1b[2J"), message("Hello.")))
        toy.publish("18.2.3")
        toy.install("18.2.3")
        before = snapshot(home / ".omp")
        outputs = [toy.run("doctor", "--reply", "reply.sse", *form) for form in ([], ["--json"])]
    for run in outputs:
        assert run.status == 1
        assert f"{A}?k=[secret]" in run.out
        assert not any(text in run.out + run.err for text in ("secret-", OAUTH_TOKEN, "\x1b", "\\u001b"))
    shown = json.dumps(diagnose("18.2.3", APPLIED, None, None, None))
    assert "127.0.0.1" in shown and "secret-" not in shown
    assert (asked, snapshot(home / ".omp"), (home / "ran").exists()) == ([], before, False)


@pytest.mark.parametrize(
    ("response", "shown"),
    [
        (reply(searched(), message("Cited.", A)), f"citations      1, shown\n{'':17}{A}"),
        (
            refusal(401, "No such key: secret-from-command"),
            'status 401: {"error": {"message": "No such key: [secret]"}}',
        ),
        (Response([b"<html>"], content_type="text/html"), "it holds no server-sent events"),
        (Response([], 302, location="/elsewhere"), "status 302"),
    ],
)
def test_live_sends_one_search(toy, settle, response, shown):
    asked = []
    with stand_in(lambda request: asked.append(request) or response) as address:
        settle(user(gateway(baseUrl=address, apiKey="!echo secret-from-$(echo command)", headers={"X-Team": "blue"})))
        toy.publish("18.2.3")
        toy.install("18.2.3")
        run = toy.run("doctor", "--live", "--query", "何时")
    [request] = asked
    assert (request.url, request.headers["x-team"]) == ("/v1/responses", "blue")
    assert request.headers["authorization"] == "Bearer secret-from-command"
    assert request.json["tool_choice"] == {"type": "web_search"}
    assert request.json["input"][0]["content"][0]["text"] == "何时"
    assert shown in run.out
    assert "secret-" not in run.out + run.err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--live"], "No gateway in models.yml matches, so nothing was sent"),
        (["--reply", ".omp/agent/config.yml"], "holds no server-sent events"),
        (["--reply", "missing"], "No such file"),
        (["--provider", "codx"], "the nearest is `codex`"),
        (["--query", "x"], "--live"),
    ],
)
def test_bad_input(toy, settle, arguments, complaint):
    settle(user())
    run = toy.run("doctor", *arguments)
    assert run.status == 2
    assert complaint in run.err


@pytest.mark.real
@pytest.mark.parametrize("version", ["13.19.0", "18.2.3", "18.2.9"])
def test_the_chain_is_the_one_that_omp_walks(real_omp, settle, version):
    install = real_omp(version)
    keys = {f"{name}_API_KEY": "a-key" for name in ("BRAVE", "TAVILY", "JINA", "SYNTHETIC")}
    setup = user(gateway(), prefer="jina", env=keys)
    settle(setup)
    assert run_patchkit("apply", "--no-verify").status == 0
    predicted = [name.split()[0] for name in run_patchkit("doctor", "--json").json["selection"]["command_chain"]]
    # Every service refuses, so OMP walks the whole chain.
    seen = search_by_command(install, setup, [], Search("a query", lambda request: None))
    walked = [name for request in seen.traffic for name in predicted if name in request.host]
    assert list(dict.fromkeys(walked)) == [name for name in predicted if name != "public"]
