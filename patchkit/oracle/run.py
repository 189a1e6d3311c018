"""Runs suites, in as few OMP processes as their scenarios allow."""

import importlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from patchkit import progress
from patchkit.errors import CheckFailed, PatchkitError
from patchkit.oracle.drive import search_by_command, search_in_conversation
from patchkit.oracle.outcome import BROKE_DOWN, Outcome
from patchkit.oracle.scenario import Scenario, Search, Seen
from patchkit.oracle.suites import SUITES
from patchkit.runtime.bun import find_bun
from patchkit.runtime.install import Install

# OMP prints a whole turn again for each call in it, and sends the whole history again for each turn.
_CALLS_PER_TURN = 16
_CALLS_PER_CONVERSATION = 256
# Each takes a core and some 300 MB.
_MOST_PROCESSES = 4


def cases_of(suites: Sequence[str], version: str) -> list[tuple[str, Scenario]]:
    """Return the scenarios of some suites, each with its suite's name."""
    modules = {suite: importlib.import_module(f"patchkit.oracle.{SUITES[suite]}") for suite in suites}
    return [(suite, scenario) for suite, module in modules.items() for scenario in module.scenarios(version)]


def check_behaviour(install: Install, suites: Sequence[str], quick: bool = False) -> list[Outcome]:
    """Hold `omp` to the named suites, or to the few scenarios of each that show whether its patch is live."""
    cases = cases_of(suites, install.version)
    return run_scenarios(install, [(suite, scenario) for suite, scenario in cases if scenario.quick or not quick])


def run_scenarios(install: Install, cases: Sequence[tuple[str, Scenario]]) -> list[Outcome]:
    """Run scenarios, each given with its suite's name, and return their outcomes in the same order."""
    if not cases:
        return []
    if install.bare:
        raise PatchkitError(
            f"{install.root} lacks OMP's dependencies, so it cannot be run.",
            f"`patchkit try {install.version}` checks that release in a sandbox.",
        )
    find_bun()  # once, before the threads all ask for it
    scenarios = [scenario for _, scenario in cases]
    groups = _share_processes(scenarios)
    progress.step(f"Checking behaviour: {len(cases)} scenarios in {len(groups)} runs of omp")
    actual: dict[int, object] = {}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_PROCESSES))
    try:
        observations = pool.map(lambda group: _observe(install, [scenarios[index] for index in group]), groups)
        for count, (group, observed) in enumerate(zip(groups, observations, strict=True), 1):
            actual.update(zip(group, observed, strict=True))
            if count % 10 == 0 and count < len(groups):
                progress.step(f"{count} of {len(groups)} runs done")
    finally:
        pool.shutdown(cancel_futures=True)
    outcomes = []
    for index, (suite, scenario) in enumerate(cases):
        # As JSON, so that a tuple equals a list.
        expected, got = json.loads(json.dumps([scenario.expected, actual[index]]))
        outcomes.append(Outcome(suite, scenario.name, expected == got, expected, got))
    return outcomes


def _share_processes(scenarios: Sequence[Scenario]) -> list[list[int]]:
    """Return the indexes of the scenarios that each process runs, the slowest process first."""
    groups: dict[object, list[int]] = {}
    for index, scenario in enumerate(scenarios):
        shares = scenario.cli is None and not scenario.alone and len(scenario.searches) == 1
        groups.setdefault(json.dumps(scenario.setup) if shares else index, []).append(index)
    size = _CALLS_PER_CONVERSATION
    cut = [group[start : start + size] for group in groups.values() for start in range(0, len(group), size)]
    return sorted(cut, key=lambda group: (scenarios[group[0]].cli is not None, -len(group)))


def _observe(install: Install, group: Sequence[Scenario]) -> list[object]:
    try:
        seen = iter(_drive(install, group))
    except CheckFailed as error:
        return [{BROKE_DOWN: error.message}] * len(group)
    return [scenario.observe(list(islice(seen, len(scenario.searches)))) for scenario in group]


def _drive(install: Install, group: Sequence[Scenario]) -> list[Seen]:
    first = group[0]
    if first.cli is not None:
        [search] = first.searches
        return [search_by_command(install, first.setup, first.cli, search)]
    # One scenario's searches follow one another; those of different scenarios need not.
    width = _CALLS_PER_TURN if len(group) > 1 else 1
    turns: list[list[Search]] = []
    for search in (search for scenario in group for search in scenario.searches):
        if turns and len(turns[-1]) < width and not any(_alike(search, other) for other in turns[-1]):
            turns[-1].append(search)
        else:
            turns.append([search])
    return search_in_conversation(install, first.setup, turns)


def _alike(one: Search, other: Search) -> bool:
    return one.query in other.query or other.query in one.query
