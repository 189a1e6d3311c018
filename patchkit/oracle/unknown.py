"""On a release that the reference does not know, a mismatch may be the release's doing. The published one tells."""

from collections.abc import Mapping, Sequence

from patchkit.omp.outcome import BROKE_DOWN, Outcome
from patchkit.oracle.reference.values import as_object
from patchkit.oracle.scenario import LEAKS, Scenario


def controls_for(outcomes: Sequence[Outcome], scenarios: Sequence[Scenario]) -> list[int]:
    """Return the indexes of the scenarios to run on the published release: the mismatches, and their suites' basics."""
    suites = {outcome.suite for outcome in outcomes if not outcome.passed}
    return [
        index
        for index, (outcome, scenario) in enumerate(zip(outcomes, scenarios, strict=True))
        if not outcome.passed or (outcome.suite in suites and scenario.quick and scenario.published is not None)
    ]


def mark_unknown(
    outcomes: Sequence[Outcome], scenarios: Sequence[Scenario], published: Mapping[int, object]
) -> list[Outcome]:
    """Call a mismatch unknown, unless the patches made things worse or the release behaves as the reference foresaw.

    `published` holds what the published release did in the controls, and is empty if it could not be had.
    """
    foreseeable = {index for index in published if scenarios[index].published is not None}
    surprises = {i for i in foreseeable if published[i] not in (scenarios[i].published, scenarios[i].expected)}
    # A change in the basics may show in a scenario only once the patch lets it get that far.
    in_doubt = {outcomes[index].suite for index in surprises if scenarios[index].quick}

    def is_unknown(index: int, outcome: Outcome) -> bool:
        if outcome.passed or _is_worse(outcome, published.get(index)):
            return False
        return index not in foreseeable or index in surprises or outcome.suite in in_doubt

    return [outcome._replace(unknown=is_unknown(index, outcome)) for index, outcome in enumerate(outcomes)]


def _is_worse(outcome: Outcome, published: object) -> bool:
    before, now = as_object(published), as_object(outcome.actual)
    breaks_down = BROKE_DOWN in now and published is not None and BROKE_DOWN not in before
    leaks = bool({*now.get(LEAKS, ())} - {*before.get(LEAKS, ())})
    return published == outcome.expected or breaks_down or leaks
