"""The three layers of sources, and what a reply comes to."""

from collections.abc import Iterable
from typing import NamedTuple

from patchkit.oracle.reference.links import addresses_in, without_tracking
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.reply import Item, Reply, annotations_of
from patchkit.oracle.reference.values import as_object, as_objects, as_text

_GATEWAY_PATH_LIMIT = 10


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
    on_gateway_path = _on_gateway_path(reply, release)
    if on_gateway_path:
        # It takes addresses as they are written, and puts what a search found after all the citations.
        release = release._replace(reads_links=False, merges_search_sources=False)
    citations = []
    for item in reply.items:
        citations += _cited(annotations_of(item, even_without_text=on_gateway_path))
        citations += _merged(item) if release.merges_search_sources else []
    citations += _cited(reply.citations_apart)
    if on_gateway_path:
        citations += [address for call in reply.calls for address in _found(call)]

    def distinct(addresses: Iterable[str]) -> list[str]:
        present = filter(None, addresses)
        return list(dict.fromkeys(map(without_tracking, present) if release.merges_search_sources else present))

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
    on_gateway_path = _on_gateway_path(reply, release)
    read = layers if release.patched else layers[: 1 if on_gateway_path else 2]
    sources: list[str] = next(filter(None, read), [])
    if release.has_gateway_path and not sources:
        return Result("", [], "it holds no source")
    return Result(reply.answer, sources[: limit or (_GATEWAY_PATH_LIMIT if on_gateway_path else None)])


def _on_gateway_path(reply: Reply, release: Release) -> bool:
    return reply.from_gateway and release.has_gateway_path


def _cited(annotations: Iterable[Item]) -> list[str]:
    return [as_text(note.get("url")) for note in annotations if note.get("type") == "url_citation"]


def _found(call: Item) -> list[str]:
    return [as_text(source.get("url")) for source in as_objects(as_object(call.get("action")).get("sources"))]


def _merged(item: Item) -> list[str]:
    """Return what OMP itself takes from a search call. It knows more places and spellings than the API has."""
    if item.get("type") != "web_search_call":
        return []
    groups = (as_object(item.get("action")).get("sources"), item.get("sources"), item.get("results"))
    return [as_text(s.get("url") or s.get("source_website_url")) for group in groups for s in as_objects(group)]


def _visited(call: Item) -> list[str]:
    action = as_object(call.get("action"))
    return [as_text(action.get("url"))] if action.get("type") in ("open_page", "find_in_page") else _found(call)
