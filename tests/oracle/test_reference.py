"""The reference against the rules themselves. Everywhere else, it is the reference that says what is right."""

import pytest

from patchkit.manifest import schema
from patchkit.oracle import suites
from patchkit.oracle.reference import backend
from patchkit.oracle.reference.chain import Situation, chain
from patchkit.oracle.reference.links import addresses_in
from patchkit.oracle.reference.releases import is_known, release_of
from patchkit.oracle.reference.reply import read_gateway_reply, read_reply
from patchkit.oracle.reference.sources import result_of
from patchkit.oracle.run import cases_of
from patchkit.oracle.scenarios import replies
from patchkit.oracle.scenarios.generated import generate
from patchkit.oracle.scenarios.replies import ending_with, message, one_body, opened, searched, stream
from patchkit.oracle.scenarios.services import gateway
from patchkit.oracle.suites import SUITES, affects_search

OLD, LINKS, MERGING, ROLES, GATEWAY_PATH = map(release_of, ["13.19.0", "14.9.9", "18.2.3", "18.2.9", "19.9.4"])
A, B, C = (f"https://{name}.example/x" for name in "abc")
PLAIN, CODEX = backend.RESPONSES_APIS
MODELS = {
    "providers": gateway("chat", "m", api="openai-completions") | gateway("p", "m", "v/m:free") | gateway("q", "m")
}


@pytest.mark.parametrize(
    ("version", "like"), [("18.10.0-canary.3", ROLES), ("19.4.0", GATEWAY_PATH), ("20.0.0", GATEWAY_PATH)]
)
def test_unknown_releases_are_taken_for_their_neighbours(version, like):
    assert not is_known(version)
    assert release_of(version) == like


@pytest.mark.parametrize(
    ("base", "api", "url"),
    [
        ("https://g.example", PLAIN, "https://g.example/v1/responses"),
        ("https://g.example/", CODEX, "https://g.example/v1/responses"),
        ("https://g.example/v1//", PLAIN, "https://g.example/v1/responses"),
        ("https://g.example/api/responses/", CODEX, "https://g.example/api/responses"),
        ("https://g.example/api/v3", PLAIN, "https://g.example/api/v3/responses"),
        ("https://g.example/backend-api", CODEX, "https://g.example/backend-api/codex/responses"),
        ("https://g.example/backend-api/codex", CODEX, "https://g.example/backend-api/codex/responses"),
    ],
)
def test_address_rule(base, api, url):
    assert backend.entries_of({"providers": gateway(baseUrl=base, api=api)}, OLD)[0].url == url


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        ("", "p/m"),
        ("m", "p/m"),
        ("q/m", "q/m"),
        ("q/m:high", "q/m"),
        ("v/m:free", "p/v/m:free"),
        ("q/m, p/m", "q/m"),
        ("chat/m", None),
        ("q/m:free", None),
    ],
)
def test_backend(wanted, chosen):
    name = backend.wanted_model({"modelRoles": {"default": wanted}}, {})
    found = backend.choose_gateway(backend.entries_of(MODELS, MERGING), name)
    assert (found and found.name) == chosen


@pytest.mark.parametrize(
    ("release", "preferred", "choice", "logged_in", "expected"),
    [
        (OLD, None, None, True, ["codex", "exa"]),
        (OLD, "exa", None, True, ["exa", "codex"]),
        (OLD, "brave", None, True, ["codex", "exa"]),
        (OLD, "exa", "codex", True, ["codex"]),
        (OLD, None, "codex", False, ["exa"]),
        (MERGING, None, "codex", False, []),
        (GATEWAY_PATH, None, None, True, ["exa"]),
    ],
)
def test_chain(release, preferred, choice, logged_in, expected):
    situation = Situation(release, {"providers": {"webSearch": preferred}}, [], "", logged_in)
    assert [attempt.provider for attempt in chain(situation, choice)] == expected


def test_as_a_role_the_gateway_takes_the_place_of_the_login():
    situation = Situation(ROLES, {}, backend.entries_of(MODELS, ROLES), "q/m", logged_in=True)
    assert [each.gateway.name if each.gateway else each.provider for each in chain(situation)] == ["q/m", "exa"]


@pytest.mark.parametrize(
    ("release", "items", "sources"),
    [
        (OLD, [opened(C), message(f"[b]({B})", A)], [A]),
        (OLD, [opened(C), message(f"{A} and [b]({B})")], [B, A]),
        (OLD, [opened(C), searched(A, C), message("None.")], [C, A]),
        (LINKS, [searched(C), message(f"[b]({B})")], [B]),
        (MERGING, [searched(C), message(f"[b]({B})")], [C]),
        (GATEWAY_PATH, [opened(C), message("None.")], [C]),
        (MERGING, [searched(C), message("Cited.", f"{A}?utm_source=openai")], [C, A]),
    ],
)
def test_layers(release, items, sources):
    assert result_of(read_reply(stream(*items), release), release).sources == sources


@pytest.mark.parametrize(("logged_in", "second"), [(True, "codex"), (False, "q/m")])
def test_with_a_gateway_path_the_chain_stands_as_written(logged_in, second):
    config = {"modelRoles": {"web": "p/m"}, "retry": {"fallbackChains": {"web": ["openai-codex/any", "web/exa"]}}}
    situation = Situation(GATEWAY_PATH, config, backend.entries_of(MODELS, GATEWAY_PATH), "q/m", logged_in)
    assert [each.gateway.name if each.gateway else each.provider for each in chain(situation)] == ["p/m", second, "exa"]


@pytest.mark.parametrize("release", [OLD, MERGING, GATEWAY_PATH])
def test_a_gateways_reply_counts_in_any_form(release):
    def result(*chunks):
        return result_of(read_gateway_reply(b"".join(chunks), release), release)

    cited, uncited = message("Said.", A), message("Said.")
    forms = [
        one_body(searched(), cited),
        ending_with([searched(), cited]),
        ending_with([searched(), cited], searched(), cited),
        ending_with([], searched(), replies.annotation(A), uncited),
    ]
    assert [result(*form.chunks) for form in forms] == [("Said.", [A], None)] * len(forms)
    whole = stream(searched(), cited)
    assert result(whole[: whole.rindex(b"event:")]).error == "the stream ended before the response did"
    assert result(b"<html>").error == result(b"{}").error == "it is not a response"


def test_where_an_address_ends():
    text = f"({A}_(b)). 见{B}。"
    assert addresses_in(text, OLD) == [f"{A}_(b)", B]
    assert addresses_in(text, LINKS) == [f"{A}_(b)", f"{B}%E3%80%82"]


def test_streams():
    whole = stream(searched(), message("答案", A))
    dressed = b": hello\r\n\r\n" + whole.replace(b"\n", b"\r\n") + b"data: [DONE]\r\n\r\ndata: junk\r\n\r\n"
    assert read_reply(dressed, OLD) == read_reply(whole, OLD)
    assert read_reply(whole, OLD).answer == "答案"
    assert read_reply(stream(replies.ERROR_EVENT), OLD).error == "The backend broke off."
    assert read_reply(whole[:-9], OLD).error
    assert not read_reply(whole[:-9], MERGING).error


@pytest.mark.parametrize("version", ["13.19.0", "18.2.3", "18.2.9", "19.9.4"])
@pytest.mark.parametrize("suite", SUITES)
def test_scenarios_can_be_named_and_some_are_quick(suite, version):
    scenarios = [scenario for _, scenario in cases_of([suite], version)]
    assert len({scenario.name for scenario in scenarios}) == len(scenarios)
    assert any(scenario.quick for scenario in scenarios)


def test_a_generated_case_depends_on_its_seed_alone():
    def expected(count, seed):
        return {scenario.name: scenario.expected for _, scenario in generate(SUITES, "18.2.3", count, seed)}

    few, many = expected(20, 1), expected(200, 1)
    assert few == {name: many[name] for name in few} != expected(20, 2)


@pytest.mark.parametrize(
    ("path", "affects"),
    [
        ("src/web/search/index.ts", True),
        ("src/cli/web-search-cli.ts", True),
        ("src/prompts/tools/web-search.md", True),
        ("src/config/model-registry.ts", True),
        ("src/tools/output-meta.ts", True),
        ("src/commands/launch.ts", True),
        ("src/a-folder-of-tomorrow/file.ts", True),
        ("node_modules/@oh-my-pi/pi-ai/src/auth-retry.ts", True),
        ("src/cli/command-help.ts", False),
        ("src/commands/stats.ts", False),
        ("src/modes/theme/dark.json", False),
        ("src/tools/bash.ts", False),
        ("README.md", False),
        ("node_modules/@oh-my-pi/pi-tui/src/tui.ts", False),
    ],
)
def test_which_files_bear_on_search(path, affects):
    assert affects_search(path) == affects


def test_a_manifest_may_name_exactly_the_suites_that_there_are() -> None:
    assert list(suites.SUITES) == schema.SUITES
