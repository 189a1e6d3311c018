"""Which ports have a type error that their patch did not have on its base. Ports of different files share a check."""

import functools
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from patchkit.base.tree import Changes
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import Published, installed_tree
from patchkit.omp.typecheck import TypeProblem, new_type_errors, not_among

from .cases import Case, installed

_SYNTAX_ERRORS = range(1000, 2000)  # TypeScript's codes


class Port(NamedTuple):
    case: Case
    changes: Changes  # on the target

    @property
    def key(self) -> str:
        return f"{self.case.name}-{_digest(self.changes)}"


def _digest(changes: Changes) -> str:
    return hashlib.sha256(repr(sorted(changes.items())).encode()).hexdigest()[:16]


def _batches(ports: list[Port]) -> list[list[Port]]:
    batches: list[tuple[set[str], list[Port]]] = []
    for port in ports:
        batch = next((batch for batch in batches if batch[0].isdisjoint(port.changes)), None)
        if batch is None:
            batches.append(batch := (set(), []))
        batch[0].update(port.changes)
        batch[1].append(port)
    return [batch for _, batch in batches]


def _signatures(problems: list[TypeProblem]) -> set[tuple[object, ...]]:
    return {(problem.path, problem.code, problem.message) for problem in problems}


class Judge:
    """Remembers its verdicts in a folder, by content."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def new_errors(self, ports: list[Port]) -> dict[str, list[str]]:
        """Return the new errors of each port, by its key."""
        ports = list({port.key: port for port in ports}.values())
        groups = defaultdict(list)
        for port in ports:
            if port.changes and not (self._folder / port.key).exists():
                groups[port.case.target].append(port)
        patches = {(port.case.commit, port.case.base): port.case for group in groups.values() for port in group}
        known = set()
        for base in sorted({case.base for case in patches.values()}):
            for batch in _batches([Port(case, case.changes) for case in patches.values() if case.base == base]):
                known |= _signatures(self._check(base, batch))
        for batch in (batch for target in sorted(groups) for batch in _batches(groups[target])):
            found = dict(self._search(batch, known))
            for port in batch:
                (self._folder / port.key).write_text(json.dumps(found.get(port.key, [])))
        return {port.key: json.loads((self._folder / port.key).read_text()) if port.changes else [] for port in ports}

    def _search(self, batch: list[Port], known: set[tuple[object, ...]]) -> Iterator[tuple[str, list[str]]]:
        """Split a batch only for errors that no patch has on its base. A verdict of "broken" is from the port alone."""
        target = batch[0].case.target
        problems = self._check(target, batch)
        if not (unexplained := _signatures(problems) - known):
            return
        if len(batch) == 1:
            case = batch[0].case
            yield batch[0].key, list(map(str, not_among(problems, self._check(case.base, [Port(case, case.changes)]))))
            return
        suspects = [port for port in batch if any(path in port.changes for path, _, _ in unexplained)]
        for port in suspects:
            yield from self._search([port], known)
            unexplained -= _signatures(self._check(target, [port]))
        rest = [port for port in batch if port not in suspects] if unexplained else []
        for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
            yield from self._search(half, known)

    def _check(self, version: str, batch: list[Port]) -> list[TypeProblem]:
        changes = {path: file for port in batch for path, file in port.changes.items()}
        saved = self._folder / f"{version}-{_digest(changes)}"
        if not saved.exists():
            saved.write_text(json.dumps(new_type_errors(*_release(version), changes)))
        problems = [TypeProblem(*row) for row in json.loads(saved.read_text())]
        # An error of syntax stops the check, and would hide the type errors of all the other ports.
        unparsable = {problem.path for problem in problems if problem.code in _SYNTAX_ERRORS}
        others = [port for port in batch if unparsable.isdisjoint(port.changes)]
        return problems + self._check(version, others) if 0 < len(others) < len(batch) else problems


@functools.cache
def _release(version: str) -> tuple[Install, Published]:
    return (install := installed(version)), installed_tree(install)
