"""A checked `apply` on an install that is gone afterwards, for `try`, `upgrade` and `rebase`."""

from collections.abc import Sequence
from typing import NamedTuple

from patchkit.engine.catalog import Catalog
from patchkit.engine.change import change_install
from patchkit.engine.checks import Suites
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.plan import Flags
from patchkit.engine.selection import PatchSelection
from patchkit.engine.snapshot import recorded_snapshot
from patchkit.manifest.model import Patch
from patchkit.store.records import NO_CHOICE


class Rehearsed(NamedTuple):
    failures: dict[str, str]  # Why each patch that does not work was left out, or is of no effect.
    wrote: bool = False
    passed: Sequence[str] = ()  # The keys of the checks.
    notes: Sequence[str] = ()


def apply_on_throwaway(managed: ManagedInstall, catalog: Catalog, patches: list[Patch], suites: Suites) -> Rehearsed:
    _, plan, operation, notes = change_install(
        managed,
        lambda: recorded_snapshot(managed, catalog),
        lambda _: PatchSelection(patches, NO_CHOICE),
        "try",
        Flags(keep_going=True, scan=False),
        suites,
    )
    idle = {
        each.patch.id: f"nothing of it can run: {why}" for each in plan.after.patches if (why := each.why_nothing_runs)
    }
    return Rehearsed({**plan.conflicts, **idle}, bool(plan.writes), operation.after.passed if operation else (), notes)
