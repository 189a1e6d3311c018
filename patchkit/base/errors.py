"""Errors as data. Only the command line shows them."""

from collections.abc import Iterable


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
    """Patched code does not parse, build, start or behave."""


class SourcesCannotRun(Finding):
    """A bundled release loses something when it runs from its sources, whatever the patches."""


class Unavailable(PatchkitError):
    """The registry cannot be reached, or lacks the release."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(known), n=1, cutoff=0)
    return f"the nearest is `{nearest[0]}`" if nearest else "there are none"
