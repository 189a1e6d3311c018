"""What a scenario is: a user's set-up, some searches, what to observe of them, and what the reference expects."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from patchkit.omp.wire import Request, Service

# The key under which an observation lists the secrets that went astray.
LEAKS = "leaks"


class Setup(NamedTuple):
    """One user's home and environment."""

    config: Mapping[str, Any] = {}  # config.yml
    models: Mapping[str, Any] | str | None = None  # models.yml: its content, its raw text, or no file
    env: Mapping[str, str] = {}
    logged_in: bool = False  # to the official Codex backend


class Search(NamedTuple):
    query: str
    serve: Service
    arguments: Mapping[str, Any] = {}  # of the tool call, beside the query


class Seen(NamedTuple):
    """What came of one search."""

    requests: Sequence[Request]  # those that were answered or that hold the query, in order
    traffic: Sequence[Request]  # every request of the whole process
    failed: bool  # the exit status of `omp q`, or an error from the tool
    text: str  # the output of `omp q`, or the tool's text as the chat model was sent it
    details: Mapping[str, Any] = {}  # the tool result's
    tool: Mapping[str, Any] = {}  # as offered to the chat model: `description`, `parameters`
    call_id: str = ""


class Scenario(NamedTuple):
    """It passes when `observe`, given one `Seen` per search, returns `expected`. Both are plain JSON values."""

    name: str
    setup: Setup
    searches: Sequence[Search]
    observe: Callable[[Sequence[Seen]], object]
    expected: object
    # None: a chat model calls the tool. Else the options of `omp q`, which is run for the one search.
    cli: Sequence[str] | None = None
    # Scenarios with equal set-ups and one search each share a conversation, unless they ask for their own.
    alone: bool = False
    quick: bool = False  # `apply` runs it
    published: object = None  # what `observe` returns with no patch applied, if the reference can tell


def query_for(name: str) -> str:
    """Return a query peculiar to a name. It has no digits, since old releases rewrite what looks like a year."""
    return "probe " + f"{zlib.crc32(name.encode()):08x}".translate(str.maketrans("0123456789", "ghijklmnop"))
