"""Which checks a state has to pass. Each has a key, a hash of all that it depends on, under which a pass is kept."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from patchkit.base.hashing import digest
from patchkit.manifest.model import Patch
from patchkit.omp.install.packages import Install
from patchkit.omp.outcome import Outcome
from patchkit.omp.proved import needs_proof
from patchkit.store.records import Record

PARSES, TYPES, STARTS, SOURCES, ORACLE, OWN = "parses", "types", "starts", "sources", "oracle", "check"


class Suites(NamedTuple):
    """The named suites of scenarios that a patch may ask for. The engine knows no more of them than this."""

    depend_on: Callable[[str], bool]  # Whether a change to this path could alter their results.
    run: Callable[[Install, Sequence[str]], list[Outcome]]


class Check(NamedTuple):
    kind: str
    subject: str  # The suite, or the patch whose own command it is.
    key: str

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.subject}" if self.subject else self.kind

    def concerns(self, patch: Patch) -> bool:
        return not self.subject or self.subject in (patch.verify if self.kind == ORACLE else [patch.id])


def checks_for(install: Install, record: Record, suites: Suites) -> list[Check]:
    """List them from the one whose failure says most. A bare tarball cannot be run, so it is only parsed."""
    if not record.sources:
        return []

    def check(kind: str, subject: str, *inputs: object) -> Check:
        return Check(kind, subject, _hash([kind, subject, record.version, *inputs]))

    everything = _hash(sorted(record.files.items()))
    checks = [check(PARSES, "", everything, install.bare)]
    if install.bare:
        return checks
    if record.entry and needs_proof(install):
        checks.append(Check(SOURCES, "", ""))  # Its verdict is kept for the release, and not in any record.
    checks += [check(STARTS, "", everything), check(TYPES, "", everything)]
    for suite in dict.fromkeys(suite for applied in record.patches for suite in applied.patch.verify):
        own = {path for applied in record.patches if suite in applied.patch.verify for path in applied.paths}
        inputs = [item for item in sorted(record.sources.items()) if item[0] in own or suites.depend_on(item[0])]
        checks.append(check(ORACLE, suite, inputs, record.entry))
    patches = [applied.patch for applied in record.patches]
    return checks + [check(OWN, patch.id, everything, patch.check) for patch in patches if patch.check]


def failure_key(patch: Patch, version: str) -> str:
    """What a failure is kept under: it holds until the patch, its checks or the release change, under any id."""
    return _hash([patch.recipe, patch.verify, patch.check, version])


def _hash(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True).encode())
