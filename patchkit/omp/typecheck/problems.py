"""Type errors: which of them mean a crash, and which are the same error in two versions of a program."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

# TypeScript's error numbers, for code that throws whatever the values are.
_UNKNOWN_NAME = {2304, 2552, 2580, 2581, 2582, 2584, 2591, 2592, 2593, 2662, 2663, 18004}
_UNKNOWN_MODULE = {2307, 2882}
_UNKNOWN_EXPORT = {1192, 2305, 2459, 2460, 2613, 2614, 2724}
_TYPE_AS_VALUE = {1205, 1361, 1362, 1448, 2693, 2708}
_ASSIGNED_CONSTANT = {2588, 2632}
_USED_TOO_EARLY = {2377, 2448, 2449, 2450, 17009}
_CLASS_CALLED = {2348}
_CRASHES = (
    _UNKNOWN_NAME
    | _UNKNOWN_MODULE
    | _UNKNOWN_EXPORT
    | _TYPE_AS_VALUE
    | _ASSIGNED_CONSTANT
    | _USED_TOO_EARLY
    | _CLASS_CALLED
)
_UNKNOWN_PROPERTY = {2339, 2551}


class TypeProblem(NamedTuple):
    path: str
    line: int
    column: int
    code: int
    message: str
    # The text of the line, which identifies the error when lines shift.
    source: str
    crashes: bool

    def __str__(self) -> str:
        # A message may spell out a large type, and says the most at its ends.
        message = self.message if len(self.message) < 260 else f"{self.message[:120]} ... {self.message[-120:]}"
        return f"{self.path}:{self.line}: {message} (TS{self.code})"


def means_crash(code: int, message: str) -> bool:
    # Through `await import()` or `import * as`, a missing export is a missing property. Only the type's name tells.
    of_module = "on type 'typeof import(" in message or "; default: typeof import(" in message
    return code in _CRASHES or (code in _UNKNOWN_PROPERTY and of_module)


# From the surest match to the loosest. A message changes when a type that it spells out does; a line, when it is
# edited; and a path, when the file is moved.
_LIKENESSES: list[Callable[[TypeProblem], object]] = [
    lambda problem: (problem.path, problem.code, problem.message, problem.source),
    lambda problem: (problem.path, problem.code, problem.source),
    lambda problem: (problem.path, problem.code, problem.message),
    lambda problem: (problem.code, problem.message, problem.source),
]


def not_among(problems: Iterable[TypeProblem], known: Iterable[TypeProblem]) -> list[TypeProblem]:
    """Return the problems that are not known ones. Each known problem excuses one only."""
    problems, known = list(problems), list(known)
    for likeness in _LIKENESSES:
        problems, known = _unmatched(problems, known, likeness), _unmatched(known, problems, likeness)
    return problems


def _unmatched(
    problems: list[TypeProblem], others: list[TypeProblem], likeness: Callable[[TypeProblem], object]
) -> list[TypeProblem]:
    available = Counter(map(likeness, others))
    left = []
    for problem in problems:
        available[likeness(problem)] -= 1
        if available[likeness(problem)] < 0:
            left.append(problem)
    return left
