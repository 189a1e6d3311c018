"""Errors as data. Only the command line shows them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

NOTHING_CHANGED = "Nothing was changed."
_LISTED = 20


class PatchkitError(Exception):
    """Bad input or an unusable environment."""

    exit_status = 2

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class Finding(PatchkitError):
    """The input was fine and the answer is no: a conflict, a failed check, a refusal to overwrite."""

    exit_status = 1


class Conflict(Finding):
    """A patch has no provable place in a release."""


class CheckFailed(Finding):
    """Patched code does not parse, type-check, start or behave."""

    check = ""  # Its name.
    culprit: str | None = None  # The patch at fault, if the check can tell.


class UncapturedEdits(Finding):
    """Going on would overwrite, or switch on, edits that no patch holds."""

    def __init__(self, headline: str, paths: Iterable[str], hint: str) -> None:
        self.paths = list(paths)
        super().__init__("\n  ".join([headline, *capped(self.paths)]), hint)


class SourcesCannotRun(Finding):
    """A bundled release loses something when it runs from its sources, whatever the patches."""


class Unavailable(PatchkitError):
    """The registry cannot be reached, or lacks the release."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(known), n=1, cutoff=0)
    return f"the nearest is `{nearest[0]}`" if nearest else "there are none"


def capped(lines: list[str]) -> list[str]:
    """Keep a listing short enough to read."""
    return lines[:_LISTED] + [f"and {len(lines) - _LISTED} more"] * (len(lines) > _LISTED)


@contextmanager
def annotate_errors(standing: Callable[[], str] = lambda: NOTHING_CHANGED) -> Iterator[None]:
    """Give any error, and Ctrl-C, a note that says how things stand. The innermost note counts."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        # A failed check says so in its own words.
        if not getattr(error, "__notes__", None) and not isinstance(error, CheckFailed):
            error.add_note(standing())
        raise


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say in any error which patch or file it is about."""
    try:
        yield
    except PatchkitError as error:
        error.message = f"{name}: {error.message}"
        raise
