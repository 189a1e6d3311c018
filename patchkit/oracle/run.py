"""Runs suites, in as few OMP processes as their scenarios allow."""

import importlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice

from patchkit.base import progress
from patchkit.base.errors import CheckFailed, PatchkitError, Unavailable
from patchkit.omp.bun import find_bun
from patchkit.omp.install.copy import copy_of
from patchkit.omp.install.packages import Install
from patchkit.omp.outcome import BROKE_DOWN, Outcome
from patchkit.omp.releases.published import release_tree
from patchkit.omp.sandbox import side_by_side
from patchkit.oracle.drive import search_by_command, search_in_conversation
from patchkit.oracle.reference.releases import is_known
from patchkit.oracle.scenario import Scenario, Search, Seen
from patchkit.oracle.suites import SUITES
from patchkit.oracle.unknown import controls_for, mark_unknown

# OMP prints a whole turn again for each call in it, and sends the whole history again for each turn.
_CALLS_PER_TURN = 16
_CALLS_PER_CONVERSATION = 256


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
    progress.step(f"Checking behaviour: {len(cases)} scenarios")
    scenarios = [s._replace(expected=_as_json(s.expected), published=_as_json(s.published)) for _, s in cases]
    outcomes = [
        Outcome(suite, scenario.name, scenario.expected == actual, scenario.expected, actual)
        for (suite, _), scenario, actual in zip(cases, scenarios, _observe_all(install, scenarios), strict=True)
    ]
    if is_known(install.version) or not (controls := controls_for(outcomes, scenarios)):
        return outcomes
    progress.step(f"OMP {install.version} is new to patchkit: comparing with the published release")
    published: dict[int, object] = {}
    with suppress(Unavailable), copy_of(install, release_tree(install.version)) as copy:
        published.update(zip(controls, _observe_all(copy, [scenarios[index] for index in controls]), strict=True))
    return mark_unknown(outcomes, scenarios, published)


def _share_processes(scenarios: Sequence[Scenario]) -> list[list[int]]:
    """Return the indexes of the scenarios that each process runs, the slowest process first."""
    groups: dict[object, list[int]] = {}
    for index, scenario in enumerate(scenarios):
        shares = scenario.cli is None and not scenario.alone and len(scenario.searches) == 1
        groups.setdefault(json.dumps(scenario.setup) if shares else index, []).append(index)
    size = _CALLS_PER_CONVERSATION
    cut = [group[start : start + size] for group in groups.values() for start in range(0, len(group), size)]
    return sorted(cut, key=lambda group: (scenarios[group[0]].cli is not None, -len(group)))


def _observe_all(install: Install, scenarios: Sequence[Scenario]) -> list[object]:
    """Return what `omp` does in each scenario."""
    groups = _share_processes(scenarios)
    runs = side_by_side([partial(_observe, install, [scenarios[index] for index in group]) for group in groups])
    actual = dict(zip(chain(*groups), chain(*runs), strict=True))
    return [_as_json(actual[index]) for index in range(len(scenarios))]


def _as_json(value: object) -> object:
    """So that a tuple equals a list."""
    return json.loads(json.dumps(value))


def _observe(install: Install, group: Sequence[Scenario]) -> list[object]:
    try:
        seen = iter(_drive(install, group))
        return [scenario.observe(list(islice(seen, len(scenario.searches)))) for scenario in group]
    except CheckFailed as error:
        reason = error.message
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        # A release that we have never seen may give its events and requests any shape.
        reason = f"omp sent or printed something of a shape that patchkit does not know ({error!r})."
    return [{BROKE_DOWN: reason}] * len(group)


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
