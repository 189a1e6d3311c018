"""Port one file, or a few, given as text."""

from patchkit.port.changes import Ported, port_changes
from tests.support.diffs import changes_between, files

PATH = "src/a.ts"


def trees(*sides: str | dict[str, str]) -> tuple:
    """Turn the base, the patched base and the target into the arguments of a port."""
    base, patched, target = (files(side if isinstance(side, dict) else {PATH: side}) for side in sides)
    return changes_between(base, patched), base, target


def port(*sides: str | dict[str, str]) -> Ported:
    return port_changes(*trees(*sides))


def merged(*sides: str | dict[str, str]) -> str:
    return port(*sides).changes[PATH].data.decode()
