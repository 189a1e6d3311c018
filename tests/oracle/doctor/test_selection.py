"""Where `doctor` says that a search goes."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from patchkit.omp.sandbox import confine
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import json_response
from patchkit.oracle.doctor.diagnose import diagnose
from patchkit.oracle.drive import search_by_command
from patchkit.oracle.home import OAUTH_TOKEN, files_of
from patchkit.oracle.scenario import Search
from patchkit.oracle.scenarios.replies import message, opened, stream
from patchkit.oracle.scenarios.services import gateway
from patchkit.oracle.scenarios.services import home as user
from tests.support.toy import run_patchkit, snapshot

pytestmark = pytest.mark.real


def ask(install, choice=None):
    found = diagnose(install, {}, choice, None, None)
    return found["selection"], [finding["next"] or finding["message"] for finding in found["findings"]]


def edit(install, path, old, new):
    file = install.root / path
    text = file.read_text()
    assert old in text
    file.unlink()
    file.write_text(text.replace(old, new))


@pytest.mark.parametrize("version", ["13.19.0", "17.3.5", "18.2.9", "19.9.4"])
def test_the_chain_is_the_one_that_omp_walks(real_omp, configure, version):
    install = real_omp(version)
    keys = {f"{name}_API_KEY": "a-key" for name in ("BRAVE", "TAVILY", "JINA", "SYNTHETIC")}
    setup = user(gateway(), prefer="jina", env=keys)
    configure(setup)
    assert run_patchkit("apply", "--no-verify").status == 0
    found = run_patchkit("doctor", "--json").json
    assert found["findings"] == []
    # Every service refuses, so OMP walks the whole chain.
    seen = search_by_command(install, setup, [], Search("a query", lambda request: None))
    hosts = [request.host.replace("chatgpt", "codex") for request in seen.traffic]
    predicted = [name.split()[0] for name in found["selection"]["command_chain"] if name != "public"]
    walked = dict.fromkeys(name for host in hosts for name in [*predicted, "brave", "tavily"] if name in host)
    assert (predicted[0], list(walked)) == ("jina", predicted)


def test_each_entry_has_its_reason_and_missing_patches_are_named(real_omp, configure):
    real_omp("14.9.9")
    configure(
        user(
            gateway("chat", "m", api="openai-completions"),
            gateway("p", "other", "m"),
            gateway("q", "m"),
            default="m:high",
            prefer="exa",
        )
    )
    before = run_patchkit("doctor", "--json").json
    assert (before["selection"]["chain"], before["selection"]["command_chain"]) == (["exa", "codex"], ["codex", "exa"])
    assert [finding["next"] for finding in before["findings"]] == [
        "patchkit apply codex-byok",
        "patchkit apply cli-search-preference",
    ]
    assert before["selection"]["backend"]["key"] == "the login"

    assert run_patchkit("apply", "--no-verify").status == 0
    after = run_patchkit("doctor", "--json")
    selection = after.json["selection"]
    assert {model["name"]: model["reason"] for model in selection["models"]} == {
        "chat/m": "its api is openai-completions, not openai-responses or openai-codex-responses",
        "p/other": "it is not the wanted model",
        "p/m": "it is the wanted model, less the thinking suffix",
        "q/m": "p/m takes precedence",
    }
    assert selection["chain"] == selection["command_chain"] == ["exa", "codex (p/m)"]
    assert selection["backend"] == {
        "kind": "gateway",
        "url": "https://p.example/v1/responses",
        "key": "models.yml",
        "forces_search": True,
    }
    assert after.status == 0
    assert "the nearest is `codex`" in run_patchkit("doctor", "--provider", "codx").err


def test_a_chosen_model_that_omp_skips_is_named(real_omp, configure):
    install = real_omp("19.9.1")
    setup = user(gateway("p", "gpt-5.4", "qwen-plus"), default="p/gpt-5.4", logged_in=False)
    setup.config["providers"]["webKeyless"] = True
    configure(setup)
    selection, findings = ask(install, "p/gpt-5.4:high")
    assert (selection["chain"][:2], selection["command_chain"]) == (
        ["parallel", "openai (p/gpt-5.4)"],
        ["openai (p/gpt-5.4)"],
    )
    assert findings == []

    configure(setup, {"project/.omp/config.yml": "modelRoles: {web: p/qwen-plus}"})
    selection, findings = ask(install)
    assert selection["preference"] == {"setting": "modelRoles.web", "names": ["p/qwen-plus"]}
    assert findings == [
        "patchkit apply codex-byok",
        "p/qwen-plus is asked for, but is unavailable. OMP skips it, and sends the query to parallel.",
    ]


@pytest.mark.parametrize("version", ["14.9.9", "19.9.4"])
def test_variables_and_folders_are_those_that_omp_finds(real_omp, configure, home, monkeypatch, version):
    install = real_omp(version)
    files = {
        "project/.env.local": "BRAVE_API_KEY=a-key",
        "project/.env": "TAVILY_API_KEY=${SET}\nJINA_API_KEY=a${UNSET}",
    }
    setup = user(env={"SET": "a-key"})
    setup.config["retry"] = {"fallbackChains": {"web": ["web/tavily", "web/brave", "web/jina", "web/kagi"]}}
    configure(setup, files | {"project/bunfig.toml": 'preload = ["./missing.ts"]'})
    (home / ".omp/agent").rename(home / "elsewhere")
    if version == "19.9.4":
        (home / ".env").write_text(f"PI_CODING_AGENT_DIR={home / 'elsewhere'}")
    else:
        monkeypatch.setenv("PI_CODING_AGENT_DIR", str(home / "elsewhere"))
    before = snapshot(home)
    found = diagnose(install, {}, None, None, None)
    assert found["folder"] == str(home / "elsewhere")
    assert [name for name in found["selection"]["chain"] if name in ("tavily", "brave", "jina", "kagi")] == [
        "tavily",
        "brave",
        "jina",
    ]
    assert snapshot(home) == before


def test_a_users_own_search_patch_counts(real_omp, configure):
    install = real_omp("14.9.9")
    configure(user(gateway("p", "m"), logged_in=False))
    own = """class Mine extends SearchProvider {
        id = "mine"; label = "Mine"; isAvailable() { return true; } async search() { throw new Error("No."); } }"""
    edit(install, "src/web/search/provider.ts", "import type { SearchProvider }", "import { SearchProvider }")
    edit(
        install,
        "src/web/search/provider.ts",
        "const providers: SearchProvider[] = [];",
        f"{own}\nconst providers = [new Mine()];",
    )
    request = """await fetch("https://p.example/own", {method: "POST",
        headers: {authorization: "Bearer sk-secret-of-p"}, body: JSON.stringify({model: "m", input: params.query})});"""
    edit(install, "src/web/search/index.ts", "\tconst providers =\n", f"{request}\nconst providers =\n")
    selection, findings = ask(install)
    assert selection["chain"] == ["p.example (p/m)", "mine", "exa"]
    assert (selection["backend"]["url"], findings) == ("https://p.example/own", [])


def test_an_edit_that_the_bundle_does_not_run_does_not_count(real_omp, configure):
    install = real_omp("18.2.3")
    configure(user())
    edit(install, "src/web/search/providers/codex.ts", "return hasCodexSearch(authStorage);", "return false;")
    later = (install.root / "package.json").stat().st_mtime + 3600  # The cached install may be seconds old.
    os.utime(install.root / "src/web/search/providers/codex.ts", (later, later))
    assert "codex" not in ask(install)[0]["chain"]
    assert run_patchkit("doctor", "--json").json["selection"]["chain"][:2] == ["codex", "exa"]


def test_a_discovered_model_is_known_from_omps_cache(real_omp, configure, home):
    install = real_omp("19.9.4")
    setup = user(gateway("p", discovery={"type": "openai-models-list"}, models=None), logged_in=False)
    setup.config["modelRoles"]["web"] = "p/gpt-5.4"
    configure(setup)
    assert "patchkit doctor --live" in ask(install)[1]
    models = json_response({"data": [{"id": "gpt-5.4"}]})
    with (
        stand_in(lambda request: models if request.url == "https://p.example/v1/models" else None) as address,
        confine(install, stand_in=address, files=files_of(setup)) as omp,
    ):
        assert "gpt-5.4" in omp.run(["models", "p"]).stdout
        for file in (omp.home / ".omp/agent").glob("models.db*"):
            (home / ".omp/agent" / file.name).write_bytes(file.read_bytes())
    selection, findings = ask(install)
    assert selection["chain"][0] == selection["command_chain"][0] == "openai (p/gpt-5.4)"
    assert ([model["name"] for model in selection["models"] if model["matches"]], findings) == (["p/gpt-5.4"], [])


@pytest.mark.parametrize(
    ("version", "setup", "files", "complaint"),
    [
        ("14.9.9", user(), {".omp/agent/models.yaml": json.dumps({"providers": gateway()})}, "Rename it to models.yml"),
        ("14.9.9", user(gateway(), default="other", logged_in=False), {}, "no gateway has the wanted model other"),
        ("19.9.4", user(), {".omp/agent/config.yml": "a: [\nb: sk-secret"}, "config.yml:2 is not valid YAML"),
        (
            "19.9.4",
            user(gateway("p", "gpt-5.4", baseUrl="me:sk-secret@p.example"), chain=["p/gpt-5.4"]),
            {},
            "no http or",
        ),
        ("18.2.3", user(prefer="brave"), {}, "brave is asked for, but is unavailable. OMP skips it"),
        ("18.2.3", user(gateway(), gateway("lost", baseUrl=None)), {}, "OMP discards all of models.yml: "),
        ("18.2.3", user()._replace(models="providers:\n  p: {apiKey: *sk-secret}"), {}, "models.yml:2 is not valid"),
        (
            "19.9.4",
            user(gateway("p", "gpt-5.4", apiKey="MY_UNSET_KEY"), default="p/gpt-5.4"),
            {},
            "a variable that is not set",
        ),
    ],
)
def test_a_bad_setup_is_explained(real_omp, configure, version, setup, files, complaint):
    configure(setup, files)
    selection, [finding] = ask(real_omp(version))
    assert complaint in finding
    assert "sk-secret" not in json.dumps([selection, finding])


def test_what_a_changed_release_cannot_answer_is_said_and_the_rest_is_asked(real_omp, configure):
    install = real_omp("14.9.9")
    configure(user())
    edit(install, "src/cli/web-search-cli.ts", "function runSearchCommand(", "function searchFromCli(")
    edit(install, "src/commands/web-search.ts", "{ runSearchCommand,", "{ searchFromCli as runSearchCommand,")
    selection, findings = ask(install)
    assert (selection["chain"], selection["command_chain"]) == (["codex", "exa"], None)
    assert findings == [
        "OMP could not be asked where `omp q` searches: src/cli/web-search-cli.ts does not export runSearchCommand.",
    ]


@pytest.mark.parametrize("version", ["17.3.5", "19.9.4"])
def test_nothing_is_run_sent_written_or_shown_unasked(real_omp, configure, home, version):
    real_omp(version)
    assert run_patchkit("apply", "--no-verify").status == 0
    asked, command = [], f"!touch {home}/ran # secret-command"
    with stand_in(asked.append) as address:
        secretive = address.replace("//", "//me:secret-password@") + "/secret-in-path/v1?key=secret-in-query"
        headers = {"X": "secret-header", "Y": command, "Z": "search"}
        discovering = gateway("q", baseUrl=address, discovery={"type": "openai-models-list"})
        configure(
            user(
                gateway("p", "gpt-5.4", baseUrl=secretive, apiKey=command, headers=headers),
                discovering,
                default="p/gpt-5.4",
            )
        )
        with closing(sqlite3.connect(home / ".omp/agent/agent.db", isolation_level=None)) as store:
            store.execute(
                "INSERT INTO auth_credentials VALUES (2, 'kagi', 'api_key', ?, 0, 0, 0)", [json.dumps({"key": command})]
            )
        page = "https://research.example/x?k="
        (home / "reply.sse").write_bytes(stream(opened(f"{page}sk-secret-of-q\x1b[2J"), message("Hello.")))
        before = snapshot(home / ".omp"), snapshot(home / "project")
        run = run_patchkit("doctor", "--reply", str(home / "reply.sse"), *(["--json"] if version == "19.9.4" else []))
    assert f"{page}[secret]" in run.out
    assert address.replace("//", "//[secret]@") + "/[secret]/v1?key=[secret]" in run.out
    assert "a command" in run.out
    assert not any(text in run.out + run.err for text in ("secret-", OAUTH_TOKEN, "\x1b", "\\u001b"))
    assert (asked, (home / "ran").exists()) == ([], False)
    assert (snapshot(home / ".omp"), snapshot(home / "project")) == before
