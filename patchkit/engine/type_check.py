"""Which type errors fail a patch."""

from patchkit.base.errors import Unavailable
from patchkit.engine.snapshot import Snapshot
from patchkit.store.records import Record


def check_types(snapshot: Snapshot, record: Record) -> list[str]:
    """Return notes on the errors that pass. Raise CheckFailed, or Unavailable if the check cannot be had."""
    raise Unavailable("This patchkit has no type check.")
