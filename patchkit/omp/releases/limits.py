"""How long one command may wait for the registry, and what earlier commands have learnt about it."""

import os
import time
from typing import Any, NamedTuple

from patchkit.base import memo

SILENCE_SECONDS = 10
REMEMBERED_SECONDS = 3600
CHECK_SETTINGS = "Check the version, your connection and your registry settings."
_NO_LIMIT = float("inf")
_KIND = "registry-failures"


class Limits:
    """One command's. Its threads share them."""

    def __init__(self, ask_again: bool, silence: float, seconds: float) -> None:
        # Whether to make a request that has failed lately. Commands that mend things do; those that look do not.
        self.ask_again = ask_again
        # How long requests may go unanswered, and how much of that is left.
        self.silence = self.silence_left = silence
        # When even a download that is moving is stopped.
        self.deadline = time.monotonic() + seconds
        # Why requests of this very command have failed, by subject. It makes none twice.
        self.failures: dict[str, str] = {}
        # Whether a request has failed for a reason that may pass.
        self.had_trouble = False
        # npm is asked for them once, since it takes a third of a second to start.
        self.npm_settings: dict[str, Any] | None = None

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline


current = Limits(True, SILENCE_SECONDS, _NO_LIMIT)


def start_command(ask_again: bool = True, silence: float = SILENCE_SECONDS, seconds: float = _NO_LIMIT) -> None:
    global current
    current = Limits(ask_again, silence, seconds)


class Failure(NamedTuple):
    message: str
    # Whether even a command that mends things takes this answer's word for a while.
    final: bool = False


def _key(subject: str) -> list[str | None]:
    return [subject, *map(os.environ.get, ("HOME", "npm_config_registry", "BUN_CONFIG_REGISTRY"))]


def remember_failure(subject: str, failure: Failure) -> None:
    current.failures[subject] = failure.message
    if not current.out_of_time:  # That says nothing about the registry.
        memo.remember(_KIND, _key(subject), [time.time(), *failure])


def forget_failure(subject: str) -> None:
    current.failures.pop(subject, None)
    if memo.recall(_KIND, _key(subject)):
        memo.remember(_KIND, _key(subject), None)


def recent_failure(subject: str) -> str | None:
    """Return why a request failed lately, if this command is not to make it again."""
    if subject in current.failures:
        return current.failures[subject]
    when, message, final = memo.recall(_KIND, _key(subject)) or (0, None, False)
    is_recent = 0 <= time.time() - when < REMEMBERED_SECONDS
    return message if is_recent and (final or not current.ask_again) else None
