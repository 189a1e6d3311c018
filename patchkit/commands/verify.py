"""`verify`: check the behaviour of patches, whether or not they are applied."""

import shlex
from collections.abc import Collection
from typing import NamedTuple

from patchkit.base.errors import PatchkitError, did_you_mean
from patchkit.commands.suites import WHOLE_SUITES
from patchkit.engine.catalog import Catalog
from patchkit.engine.managed import ManagedInstall
from patchkit.engine.runner import behaviour_of
from patchkit.engine.selection import known_patches, require_known, switched_on
from patchkit.engine.snapshot import recorded_snapshot
from patchkit.omp.outcome import Outcome
from patchkit.oracle.run import cases_of, run_scenarios
from patchkit.oracle.scenarios.generated import generate


class Fuzz(NamedTuple):
    replies: int
    seed: int


def verify_patches(
    managed: ManagedInstall, catalog: Catalog, ids: Collection[str], only: Collection[str], fuzz: Fuzz | None
) -> dict[str, list[Outcome]]:
    """Return the outcomes of each named patch, or of each enabled one. `only` names the scenarios to run."""
    install, snapshot = managed.install, managed.read_consistent(lambda: recorded_snapshot(managed, catalog))
    known = known_patches(snapshot.manifest.patches, snapshot.record)
    require_known(ids, [patch.id for patch in known])
    wanted = ids or switched_on(snapshot.record.choice, known)
    patches = [patch for patch in known if patch.id in wanted]
    suites = [suite for patch in patches for suite in patch.verify]
    cases = list(generate(suites, install.version, *fuzz)) if fuzz else cases_of(suites, install.version)
    commands = {patch.id: shlex.join(patch.check.run) for patch in patches if patch.check and not fuzz}

    if not (names := [scenario.name for _, scenario in cases] + list(commands.values())):
        raise PatchkitError(
            f"There is nothing to {'fuzz' if fuzz else 'verify'} for {', '.join(wanted) or 'no patch at all'}.",
            "--fuzz covers the three default patches." if fuzz else "Give the patch a `check` in its manifest.",
        )
    for name in only:
        if name not in names:
            raise PatchkitError(f"There is no scenario `{name}`; {did_you_mean(name, names)}.")

    running = only or set(names)
    cases = [(suite, case) for suite, case in cases if case.name in running]
    patches = [patch if commands.get(patch.id) in running else patch._replace(check=None) for patch in patches]
    outcomes = behaviour_of(install, patches, WHOLE_SUITES._replace(run=lambda *_: run_scenarios(install, cases)))
    return {patch_id: results for patch_id, results in outcomes.items() if results or not only}
