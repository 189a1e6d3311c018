"""`doctor --reply` and `doctor --live`."""

import json

import pytest

from patchkit.base.errors import PatchkitError
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import Response, json_response
from patchkit.oracle.doctor.diagnose import diagnose
from patchkit.oracle.home import ACCOUNT_ID, OAUTH_TOKEN
from patchkit.oracle.scenarios.replies import looked_in, message, opened, reply, searched, stream
from patchkit.oracle.scenarios.services import gateway
from patchkit.oracle.scenarios.services import home as user
from tests.support.toy import run_patchkit

A, B, C = (f"https://{name}.example/x" for name in "abc")
CITED = searched(), message("Cited.", A)


def kinds(found):
    return [finding["next"] or finding["kind"] for finding in found["findings"]]


@pytest.mark.real
def test_a_saved_reply_is_explained_layer_by_layer(real_omp, configure):
    install = real_omp("13.19.0")
    configure(user())
    found = diagnose(install, {}, None, stream(searched(), looked_in(C), message(f"[a]({A}) and [b]({B})")), None)
    assert found["reply"]["layers"] == {"citations": [], "links": [A, B], "actions": [C]}
    assert found["reply"]["calls"] == [
        {"type": "search", "url": None, "pattern": None, "queries": ["a query"]},
        {"type": "find_in_page", "url": C, "pattern": "a pattern", "queries": []},
    ]
    assert (found["reply"]["used"], kinds(found)) == (None, ["patchkit apply codex-layered-sources"])

    # With no backend to read it, the reference alone judges.
    configure(user(logged_in=False))
    assert kinds(diagnose(install, {}, None, stream(message("From memory.")), None)) == ["no-search"]
    misshapen = stream(
        {"type": "message", "content": [None, {"type": "output_text", "text": 7}]}, searched() | {"action": []}
    )
    assert kinds(diagnose(install, {}, None, b"data: null\n\n" + misshapen, None)) == ["no-sources"]
    with pytest.raises(PatchkitError, match="holds no server-sent events"):
        diagnose(install, {}, None, b"providers: {}", None)
    with pytest.raises(PatchkitError, match="matches, so nothing was sent"):
        diagnose(install, {}, None, None, "a query")


@pytest.mark.real
@pytest.mark.parametrize(("version", "patched"), [("18.2.3", False), ("19.9.4", True)])
def test_live_sends_one_search_with_the_entrys_own_key(real_omp, configure, home, version, patched):
    real_omp(version)
    if patched:
        assert run_patchkit("apply", "--no-verify").status == 0
    asked = []
    with stand_in(lambda request: asked.append(request) or reply(searched(), opened(A), message("None."))) as address:
        own = gateway("p", "any-id", baseUrl=f"{address}/v1", apiKey="!cat ~/key", headers={"X-Team": "TEAM"})
        other = gateway("other", baseUrl=f"{address}/v1", apiKey=f"!touch {home}/ran")
        configure(
            user(other, own, default="p/any-id"), {"key": "secret-from-command\n", "project/.env": "TEAM=${HOME}"}
        )
        run = run_patchkit("doctor", "--live", "--query", "何时")
    [request] = asked
    assert (request.url, request.headers["x-team"]) == ("/v1/responses", str(home))
    assert request.headers["authorization"] == "Bearer secret-from-command"
    assert (request.json["model"], request.json["tool_choice"]) == ("any-id", {"type": "web_search"})
    assert request.json["input"][0]["content"][0]["text"] == "何时"
    assert f"actions        1{', shown' * patched}\n{'':17}{A}" in run.out
    assert (run.status, (home / "ran").exists()) == (0 if patched else 1, False)


@pytest.mark.real
@pytest.mark.parametrize(
    ("response", "shown"),
    [
        (
            Response([rb'{"no": "ab\/secret-key", "k": "secret-query", "at": "\/secret-path\/v1"}'], 401),
            'status 401: {"no": "[secret]"',
        ),
        (Response([b"<html>"], content_type="text/html"), "invalid JSON"),
        (Response([], 302, location="/elsewhere"), "status 302"),
    ],
)
def test_a_gateways_failure_is_shown_without_keys(real_omp, configure, response, shown):
    install, asked = real_omp("19.9.4"), []
    with stand_in(lambda request: asked.append(request) or response) as address:
        configure(
            user(gateway("p", "gpt-5.4", baseUrl=f"{address}/secret-path/v1?k=secret-query&x=", apiKey="ab/secret-key"))
        )
        found = diagnose(install, {}, "p/gpt-5.4", None, "a query")
    assert (len(asked), kinds(found)) == (1, ["no-search"])
    assert shown in found["reply"]["error"]
    assert "secret-" not in json.dumps(found)


@pytest.mark.real
@pytest.mark.parametrize("version", ["18.2.3", "19.9.4"])
def test_a_moved_official_backend_gets_its_own_key_and_never_the_login(real_omp, configure, version):
    install, asked = real_omp(version), []
    with stand_in(lambda request: asked.append(request) or reply(*CITED)) as address:
        configure(user({"openai-codex": {"baseUrl": address}}, prefer="codex"))
        with pytest.raises(PatchkitError, match="nothing was sent"):
            diagnose(install, {}, None, None, "a query")
        assert asked == []
        configure(user({"openai-codex": {"baseUrl": address, "apiKey": "secret-own"}}, prefer="codex"))
        found = diagnose(install, {}, None, None, "a query")
    [request] = asked
    assert (request.url, request.headers["authorization"]) == ("/codex/responses", "Bearer secret-own")
    assert not any(part in str(request) for part in (OAUTH_TOKEN, ACCOUNT_ID))
    assert (found["selection"]["backend"]["kind"], found["reply"]["used"], kinds(found)) == (
        "official",
        "citations",
        [],
    )


@pytest.mark.real
def test_a_patch_that_would_send_the_login_to_a_gateway_is_not_followed(real_omp, configure):
    install, asked = real_omp("14.9.9"), []
    with stand_in(asked.append) as address:
        source = install.root / "src/web/search/providers/codex.ts"
        text = source.read_text().replace("https://chatgpt.com/backend-api", address)
        source.unlink()
        source.write_text(text)
        configure(user(gateway(baseUrl=address)))
        with pytest.raises(PatchkitError, match="a login or a key that is not its entry's own"):
            diagnose(install, {}, None, None, "a query")
    assert asked == []


@pytest.mark.real
def test_live_discovers_a_gateways_models_first(real_omp, configure):
    install, asked = real_omp("19.9.4"), []
    replies = {
        "/v1/models": json_response({"data": [{"id": "gpt-5.4"}]}),
        "/v1/responses": json_response({"output": CITED}),
    }
    with stand_in(lambda request: asked.append(request) or replies.get(request.url)) as address:
        own = gateway("p", baseUrl=f"{address}/v1", discovery={"type": "openai-models-list"}, models=None)
        setup = user(own, logged_in=False)
        setup.config["modelRoles"]["web"] = "p/gpt-5.4"
        configure(setup)
        found = diagnose(install, {}, None, None, "a query")
    assert [(r.url, r.headers["authorization"]) for r in asked] == [(url, "Bearer sk-secret-of-p") for url in replies]
    assert (found["reply"]["layers"]["citations"], kinds(found)) == ([A], [])


@pytest.mark.real
def test_dashscope_is_asked_in_its_own_protocol(real_omp, configure):
    real_omp("19.9.4")
    output = {
        "choices": [{"message": {"content": "Found."}, "finish_reason": "stop"}],
        "search_info": {"search_results": [{"index": 1, "title": "A page", "url": A}]},
    }
    asked = []

    def serve(request):
        asked.append(request.url.split("/")[-2])
        wrong = json_response({"code": "InvalidParameter", "message": "url error, please check url！"}, 400)
        return (
            Response([f"data: {json.dumps({'output': output})}\n\n".encode()]) if "multimodal" in request.url else wrong
        )

    with stand_in(serve) as address:
        setup = user(gateway("ali", "qwen-plus", baseUrl=f"{address}/compatible-mode/v1"), default="ali/qwen-plus")
        setup.config["dashscope"] = {"gateways": ["ali"], "protocol": "native"}
        configure(setup)
        assert run_patchkit("apply", "--no-verify").status == 0
        assert kinds(run_patchkit("doctor", "--json").json) == ["patchkit apply dashscope-search"]
        assert run_patchkit("apply", "dashscope-search", "--no-verify").status == 0
        found = run_patchkit("doctor", "--live", "--json").json
    assert asked == ["text-generation", "multimodal-generation"]
    assert (found["selection"]["backend"]["kind"], found["reply"]["layers"]["citations"], kinds(found)) == (
        "dashscope",
        [A],
        [],
    )

    setup.config["dashscope"]["sites"] = ["a..b"]
    configure(setup)
    assert "dashscope.sites" in run_patchkit("doctor").out


@pytest.mark.parametrize(
    ("arguments", "complaint"), [(["--reply", "missing"], "No such file"), (["--query", "x"], "--live")]
)
def test_bad_input(arguments, complaint):
    run = run_patchkit("doctor", *arguments)
    assert run.status == 2
    assert complaint in run.err
