"""`verify` on real releases, stock and patched."""

import shlex
from itertools import product

import pytest
import yaml

from patchkit.engine.catalog import Catalog
from patchkit.oracle.reference.backend import OFFICIAL_URL
from patchkit.oracle.run import cases_of, run_scenarios
from patchkit.oracle.scenarios.services import EXA_URL
from tests.support.toy import run_patchkit, snapshot

pytestmark = pytest.mark.real
RELEASES = ["13.19.0", "14.9.9", "17.3.5", "18.2.3"]
DEFAULT_PATCHES = ["codex-byok", "codex-layered-sources", "cli-search-preference"]

# The scenarios that a published release fails, by what it lacks.
PAGES = {"no-web-link-leaves-actions", "open-page", "find-in-page", "repeated-actions", "tracked-action"}
PAGES |= {"limit-on-actions", "shown-by-omp-q"}
SEARCH_SOURCES = {"search-sources", "all-actions-in-order", "action-without-answer"}
LINKS = {"links-beat-actions", "links-and-search-sources", "links-before-bare-addresses", "links-in-reasoning"}
LINKS |= {"links-in-deltas", "link-with-tooltip", "parentheses", "only-web-schemes", "addresses-as-written"}
LINKS |= {"chinese-links", "chinese-bare-addresses", "repeated-links", "limit-on-links"}
PREFERENCE = {"preferred", "preferred-and-failing"}
LACKING = {
    "13.19.0": PAGES | SEARCH_SOURCES | LINKS | PREFERENCE,
    "14.9.9": PAGES | SEARCH_SOURCES | PREFERENCE,
    "17.3.5": PAGES,
    "18.2.3": PAGES,
}


def failures(run):
    return [scenario for scenario in run.json["scenarios"] if not scenario["passed"]]


@pytest.mark.parametrize("version", RELEASES)
def test_a_published_release_fails_exactly_where_it_lacks_something(real_omp, version):
    real_omp(version)
    manifest = Catalog(None).manifest(version)
    claimed = [entry["id"] for entry in yaml.safe_load(manifest.path.read_bytes())["patches"] if "upstream" in entry]
    run = run_patchkit("verify", "--json", *DEFAULT_PATCHES, *claimed)
    assert run.status == 1
    for scenario in run.json["scenarios"]:
        name, expected = scenario["scenario"], scenario["expected"]
        if scenario["patch"] == "codex-byok":
            upstreams = name == "official-provider-is-left-alone" or {*expected["route"]} <= {OFFICIAL_URL, EXA_URL}
            assert scenario["passed"] == upstreams, scenario
        elif scenario["patch"] in DEFAULT_PATCHES:
            assert scenario["passed"] == (name.removesuffix("-by-login") not in LACKING[version]), scenario
    # Each `upstream` range is a claim: inside it the whole suite passes, and outside it does not.
    assert claimed
    needed = {scenario["patch"] for scenario in failures(run)}
    for patch in {*DEFAULT_PATCHES, *claimed}:
        assert manifest.get(patch).upstream == (patch not in needed), patch
    # The few scenarios that `apply` runs are enough to see that a patch is missing.
    quick = {(suite, case.name) for suite, case in cases_of(sorted(needed), version) if case.quick}
    assert {each["patch"] for each in failures(run) if (each["suite"], each["scenario"]) in quick} == needed


def test_the_reference_foresees_what_the_newest_published_release_does(real_omp):
    """On unknown releases, that tells a patch's fault from a release's change."""
    install = real_omp("19.9.4")
    cases = cases_of(DEFAULT_PATCHES, install.version)
    outcomes = run_scenarios(install, [(suite, case._replace(expected=case.published)) for suite, case in cases])
    assert [outcome for outcome in outcomes if not outcome.passed] == []
    needed = {suite for suite, case in cases if case.published != case.expected}
    assert needed == {suite for suite, case in cases if case.published != case.expected and case.quick}
    assert needed == {patch for patch in DEFAULT_PATCHES if not Catalog(None).manifest("19.9.4").get(patch).upstream}


@pytest.mark.parametrize("version", [*RELEASES, "19.9.4"])
def test_a_patched_release_passes(real_omp, version):
    real_omp(version)
    assert run_patchkit("apply", "--no-verify").status == 0
    run = run_patchkit("verify", "--json")
    assert failures(run) == []
    assert run.status == 0
    assert {scenario["patch"] for scenario in run.json["scenarios"]} == set(DEFAULT_PATCHES)


@pytest.mark.parametrize(
    ("version", "patch"), [*product(["14.9.9"], DEFAULT_PATCHES), *product(["19.9.4"], DEFAULT_PATCHES[:2])]
)
def test_a_suite_needs_no_other_patch(real_omp, version, patch):
    """The scenarios that only vary the files take a process each, and run with all the patches above."""
    install = real_omp(version)
    assert run_patchkit("apply", "--no-verify", patch).status == 0
    cases = [(suite, case) for suite, case in cases_of([patch], install.version) if case.quick or case.cli is None]
    assert {outcome.passed for outcome in run_scenarios(install, cases)} == {True}


@pytest.mark.parametrize("version", ["13.19.0", "18.2.3", "19.9.4"])
def test_generated_cases(real_omp, version):
    real_omp(version)
    assert run_patchkit("apply", "--no-verify").status == 0
    run = run_patchkit("verify", "--fuzz", 200, "--seed", 1, "--json")
    assert failures(run) == []
    assert len(run.json["scenarios"]) == 255


def test_a_generated_case_can_fail_and_be_run_again(real_omp):
    real_omp("14.9.9")
    stock = run_patchkit("verify", "codex-layered-sources", "--fuzz", 30, "--seed", 1, "--json")
    assert stock.status == 1
    again = run_patchkit(*shlex.split(failures(stock)[-1]["again"])[1:], "--json")
    assert again.json["scenarios"] == failures(stock)[-1:]


def test_a_mismatch_is_shown_and_the_users_own_setup_plays_no_part(real_omp, home, monkeypatch):
    real_omp("14.9.9")
    agent = home / ".omp/agent"
    agent.mkdir(parents=True)
    (agent / "config.yml").write_text("providers: {webSearch: brave}")
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(agent))
    monkeypatch.setenv("PI_CODEX_WEB_SEARCH_MODEL", "mine/model")
    before = snapshot(home / ".omp")
    assert run_patchkit("apply", "--no-verify", "codex-byok").status == 0
    run = run_patchkit("verify", "--scenario", "first-candidate", "--scenario", "preferred")
    assert run.status == 1
    assert "passed  codex-byok " in run.out
    assert f'route:\n      expected ["{EXA_URL}"]\n      actual   ["{OFFICIAL_URL}"]\n' in run.out
    assert run.out.endswith("again: patchkit verify cli-search-preference --scenario preferred\n")
    assert snapshot(home / ".omp") == before
