"""Where published releases differ in what a search does."""

import re
from typing import NamedTuple

# The spans of releases that the reference was held against, both ends included.
_KNOWN = (((13, 19, 0), (18, 3, 4)), ((19, 9, 1), (19, 9, 4)))


class Release(NamedTuple):
    answers_from_deltas: bool  # streamed text stands in for a missing message
    forces_search: bool  # sends `tool_choice` to the official backend
    reads_links: bool  # has layers 1 and 2, with its own idea of where an address ends
    validates_models: bool  # discards a models.yml with an incomplete provider
    rejects_empty_reply: bool  # one with no answer, and no source that OMP itself finds
    resolves_commands: bool  # `!command` as a key; headers are resolved like keys
    forgives_cut_stream: bool  # an unfinished last event is no error
    command_reads_preference: bool
    unavailable_choice_fails: bool  # otherwise `--provider` gives way to the chain
    moves_official_backend: bool  # `openai-codex` may have another `baseUrl`
    maps_site_terms: bool  # `site:` in a query becomes a provider's own filter
    rejects_reply_without_search: bool
    merges_search_sources: bool  # with the citations; it also normalises them and drops `utm_source=openai`
    search_is_a_role: bool
    exa_is_lite: bool  # `exa.searchMode` asks for Exa's `lite` type by default
    has_gateway_path: bool  # the `openai` provider; a chain stands as written, and a reply with no source fails
    patched: bool = True  # False asks what the published release does, which is modelled only with `has_gateway_path`


def is_known(version: str) -> bool:
    return any(first <= _number(version) <= last for first, last in _KNOWN)


def _number(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def release_of(version: str) -> Release:
    """A release that is not known is taken to behave as its neighbour does."""
    number = _number(version)
    return Release(
        answers_from_deltas=number >= (14, 0, 5),
        forces_search=number >= (14, 3, 0),
        reads_links=number >= (14, 3, 0),
        validates_models=number >= (15, 1, 0),
        rejects_empty_reply=number >= (15, 10, 2),
        resolves_commands=number >= (15, 10, 12),
        forgives_cut_stream=number >= (16, 2, 0),
        command_reads_preference=number >= (16, 2, 6),
        unavailable_choice_fails=(14, 5, 13) <= number < (15, 4, 0) or number >= (17, 0, 5),
        moves_official_backend=number >= (17, 0, 5),
        maps_site_terms=number >= (17, 1, 2),
        rejects_reply_without_search=number >= (17, 2, 0),
        merges_search_sources=number >= (17, 2, 13),
        search_is_a_role=number >= (18, 2, 7),
        exa_is_lite=number >= (19, 0, 0),
        has_gateway_path=number >= (19, 0, 0),
    )
