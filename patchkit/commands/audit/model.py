"""What an audit finds."""

from typing import NamedTuple

# The owners whose differences are not drift.
_EXPLAINED = ("patch", "rebuild")


class Difference(NamedTuple):
    path: str
    change: str  # edited, added, missing, mode, stale or version
    owner: str  # patch, rebuild, edit-on-patch, stray, stale-bundle, foreign-bundle, wrong-version or source
    patches: list[str]
    reason: str

    @property
    def drift(self) -> bool:
        return self.owner not in _EXPLAINED


class Audit(NamedTuple):
    checked: dict[str, str]  # Each package's version.
    unchecked: dict[str, str]  # Each package's reason.
    differences: list[Difference]
    confirmed: bool  # False if the files as first found stood in for published ones.

    @property
    def drift(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.drift]


def change_between(expected: str | None, found: str | None) -> str:
    """Name the change between two content hashes, None being no file."""
    if expected == found:
        return "mode"
    return "missing" if found is None else "added" if expected is None else "edited"
