"""The three layers of sources, and what a reply comes to."""

from collections.abc import Iterable
from typing import NamedTuple

from patchkit.oracle.reference.links import addresses_in, without_tracking
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.reply import Item, Reply, text_parts
from patchkit.oracle.reference.values import as_object, as_objects, as_text


class Layers(NamedTuple):
    """In order of precedence. Each has no repeats."""

    citations: list[str]
    links: list[str]
    actions: list[str]

    @property
    def used(self) -> str | None:
        return next((name for name, addresses in self._asdict().items() if addresses), None)


class Result(NamedTuple):
    answer: str
    sources: list[str]
    error: str | None = None


def layers_of(reply: Reply, release: Release) -> Layers:
    def distinct(addresses: Iterable[str]) -> list[str]:
        found = filter(None, addresses)
        return list(dict.fromkeys(map(without_tracking, found) if release.merges_search_sources else found))

    citations = []
    for item in reply.items:
        citations += _cited(item) + (_merged(item) if release.merges_search_sources else [])
    actions = [address for call in reply.calls for address in _visited(call)]
    return Layers(distinct(citations), distinct(addresses_in(reply.answer, release)), distinct(actions))


def result_of(reply: Reply, release: Release, limit: int | None = None) -> Result:
    if reply.error:
        return Result("", [], reply.error)
    if release.rejects_reply_without_search and not reply.searched:
        return Result("", [], "it holds no web_search_call")
    layers = layers_of(reply, release)
    # Layer 3 does not rescue such a reply, since no patch changes when the chain goes on.
    if release.rejects_empty_reply and not reply.answer and not layers.citations:
        return Result("", [], "it holds no answer")
    sources: list[str] = next(filter(None, layers), [])
    return Result(reply.answer, sources[: limit or None])


def _cited(item: Item) -> list[str]:
    parts = text_parts(item) if item.get("type") == "message" else []
    notes = [note for part in parts for note in as_objects(part.get("annotations"))]
    return [as_text(note.get("url")) for note in notes if note.get("type") == "url_citation"]


def _merged(item: Item) -> list[str]:
    """Return what OMP itself takes from a search call. It knows more places and spellings than the API has."""
    if item.get("type") != "web_search_call":
        return []
    groups = (as_object(item.get("action")).get("sources"), item.get("sources"), item.get("results"))
    return [as_text(s.get("url") or s.get("source_website_url")) for group in groups for s in as_objects(group)]


def _visited(call: Item) -> list[str]:
    action = as_object(call.get("action"))
    if action.get("type") in ("open_page", "find_in_page"):
        return [as_text(action.get("url"))]
    return [as_text(source.get("url")) for source in as_objects(action.get("sources"))]
