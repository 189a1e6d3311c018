"""On a release that the reference does not know, a good patch never fails and a bad one never passes."""

import json

import pytest

from patchkit.omp.install.packages import Install
from patchkit.omp.outcome import BROKE_DOWN, Outcome
from patchkit.oracle.run import cases_of, run_scenarios
from patchkit.oracle.scenario import Scenario, Setup
from patchkit.oracle.unknown import controls_for, mark_unknown
from tests.support.edits import put, read
from tests.support.toy import run_patchkit

RIGHT, AS_FORESEEN, ODD = ({"route": [name], "leaks": []} for name in ("right", "as foreseen", "odd"))
OPENAI = "src/web/search/providers/openai.ts"


def scenario(foreseen: object = AS_FORESEEN, quick: bool = False) -> Scenario:
    return Scenario("a", Setup(), [], list, RIGHT, quick=quick, published=foreseen)


def outcome(actual: object, suite: str = "suite") -> Outcome:
    return Outcome(suite, "a", actual == RIGHT, RIGHT, actual)


@pytest.mark.parametrize(
    ("patched", "published", "foreseen", "verdict"),
    [
        (RIGHT, ODD, AS_FORESEEN, "passed"),
        (AS_FORESEEN, AS_FORESEEN, AS_FORESEEN, "failed"),  # The patch does nothing.
        (ODD, AS_FORESEEN, AS_FORESEEN, "failed"),
        (ODD, RIGHT, None, "failed"),  # It spoils what worked.
        ({**ODD, "leaks": ["a key"]}, ODD, None, "failed"),
        ({**ODD, "leaks": ["a key"]}, None, None, "failed"),
        ({BROKE_DOWN: "It crashed."}, ODD, None, "failed"),
        ({BROKE_DOWN: "It crashed."}, {BROKE_DOWN: "So did this."}, AS_FORESEEN, "unknown"),
        (ODD, ODD, AS_FORESEEN, "unknown"),
        (ODD, AS_FORESEEN, None, "unknown"),
        (ODD, None, AS_FORESEEN, "unknown"),  # The published release could not be had.
    ],
)
def test_verdicts(patched, published, foreseen, verdict):
    [judged] = mark_unknown([outcome(patched)], [scenario(foreseen)], {0: published} if published else {})
    assert [name for name in ("passed", "failed", "unknown") if getattr(judged, name)] == [verdict]


def test_a_change_in_the_basics_puts_its_own_suite_in_doubt():
    outcomes = [outcome(RIGHT), outcome(RIGHT), outcome(ODD), outcome(ODD, "other")]
    scenarios = [scenario(quick=True), scenario(), scenario(), scenario()]
    assert controls_for(outcomes, scenarios) == [0, 2, 3]
    judged = mark_unknown(outcomes, scenarios, {0: ODD, 2: AS_FORESEEN, 3: AS_FORESEEN})
    assert [each.unknown for each in judged] == [False, False, True, False]


def change(install: Install, path: str, old: str, new: str) -> None:
    source = read(install, path).decode()
    assert source.count(old) == 1
    put(install, path, source.replace(old, new).encode())


@pytest.mark.real
def test_a_future_release_that_orders_its_sources_anew(real_omp, tmp_path, monkeypatch):
    install = real_omp("19.9.4")
    # It ships no bundle, so that the edit below is what it runs as published.
    package = json.loads(read(install, "package.json")) | {"version": "19.99.0", "bin": {"omp": "src/cli.ts"}}
    put(install, "package.json", json.dumps(package).encode())
    found_first = "for (const source of consultedSources) addSource(source.url, source.title);"
    change(install, OPENAI, "const answerParts: string[] = [];", f"{found_first}\n\tconst answerParts: string[] = [];")
    # Its files must not stay in the cache that other tests share.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    future = Install(install.root)
    assert run_patchkit("--root", future.root, "apply", "--no-verify").status == 0
    names = ["citations-and-search-sources", "open-page", "open-page-by-login", "gateway"]
    cases = [case for case in cases_of(["codex-byok", "codex-layered-sources"], "19.99.0") if case[1].name in names]

    def not_passed() -> dict[str, str]:
        outcomes = run_scenarios(future, cases)
        return {each.scenario: "unknown" if each.unknown else "failed" for each in outcomes if not each.passed}

    assert not_passed() == {"citations-and-search-sources": "unknown"}
    change(future, "src/web/search/providers/codex-action-sources.ts", "[...listed, action]", "listed")
    assert not_passed() == {
        "citations-and-search-sources": "unknown",
        "open-page": "failed",
        "open-page-by-login": "failed",
    }
