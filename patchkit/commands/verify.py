"""Checks the behaviour of patches, whether or not they are applied."""

import shlex
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import PatchkitError, did_you_mean
from patchkit.engine import choice
from patchkit.engine.workspace import Workspace
from patchkit.omp.outcome import Outcome
from patchkit.omp.user_check import run_check
from patchkit.oracle.run import cases_of, run_scenarios
from patchkit.oracle.scenarios.generated import generate


class Fuzz(NamedTuple):
    replies: int
    seed: int


def verify_patches(
    workspace: Workspace, ids: Collection[str] = (), only: Collection[str] = (), fuzz: Fuzz | None = None
) -> dict[str, list[Outcome]]:
    """Return the outcomes of each named patch, or of each enabled one. `only` names the scenarios to run."""
    workspace.recover()
    install = workspace.install
    known = choice.known_patches(workspace.manifest.patches, workspace.record)
    choice.require_known(ids, [patch.id for patch in known])
    wanted = ids or choice.switched_on(workspace.record.choice, known)
    patches = [patch for patch in known if patch.id in wanted]
    suites = [suite for patch in patches for suite in patch.verify]
    cases = list(generate(suites, install.version, *fuzz)) if fuzz else cases_of(suites, install.version)
    checks = {patch.id: patch.check for patch in patches if patch.check and not fuzz}

    names = [scenario.name for _, scenario in cases] + [shlex.join(check.run) for check in checks.values()]
    if not names:
        raise PatchkitError(
            f"There is nothing to {'fuzz' if fuzz else 'verify'} for {', '.join(wanted) or 'no patch at all'}.",
            "--fuzz covers the three default patches." if fuzz else "Give the patch a `check` in its manifest.",
        )
    for name in only:
        if name not in names:
            raise PatchkitError(f"There is no scenario `{name}`; {did_you_mean(name, names)}.")

    outcomes = run_scenarios(install, [(suite, case) for suite, case in cases if not only or case.name in only])
    by_patch = {patch.id: [outcome for outcome in outcomes if outcome.suite in patch.verify] for patch in patches}
    for patch_id, check in checks.items():
        if not only or shlex.join(check.run) in only:
            by_patch[patch_id].append(run_check(install, check.run, check.timeout, Path(check.folder)))
    return {patch_id: results for patch_id, results in by_patch.items() if results or not only}
