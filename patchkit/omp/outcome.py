"""The result of one scenario or check command."""

import json
from collections.abc import Iterator
from typing import NamedTuple

# The only key of `actual` when OMP crashed or hung, so that there was nothing to observe.
BROKE_DOWN = "broke_down"


class Outcome(NamedTuple):
    suite: str
    scenario: str
    passed: bool
    expected: object
    actual: object
    # The release is one that the reference does not know, and the mismatch may be the release's own doing.
    unknown: bool = False

    @property
    def failed(self) -> bool:
        return not self.passed and not self.unknown

    def differences(self) -> list[str]:
        """Say where the actual differs from the expected, in lines for people."""
        if isinstance(self.actual, dict) and self.actual.keys() == {BROKE_DOWN}:
            return [self.actual[BROKE_DOWN]]
        return list(_differences("", self.expected, self.actual))


def _differences(place: str, expected: object, actual: object) -> Iterator[str]:
    if expected == actual:
        return
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        for key in expected:
            yield from _differences(f"{place}.{key}" if place else key, expected[key], actual[key])
        return
    if place:
        yield f"{place}:"
    for label, value in (("expected", expected), ("actual  ", actual)):
        text = json.dumps(value, ensure_ascii=False)
        yield f"  {label} {text if len(text) <= 1000 else text[:1000] + '... (--json has it all)'}"
