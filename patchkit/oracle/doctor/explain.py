"""The second and third questions: did the backend search, and where are its sources?"""

from collections.abc import Collection, Mapping
from typing import Any

from patchkit.base.errors import PatchkitError
from patchkit.oracle.doctor.findings import Cause, Censor
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.reply import Reply
from patchkit.oracle.reference.sources import layers_of, result_of
from patchkit.oracle.reference.values import as_object, as_text, as_texts

MOST_BYTES = 16 << 20


def require_small(stream: bytes) -> bytes:
    if len(stream) > MOST_BYTES:
        raise PatchkitError(f"The reply is over the limit of {MOST_BYTES >> 20} MiB.")
    return stream


def explain_reply(
    reply: Reply, release: Release, live: Collection[str], censor: Censor
) -> tuple[dict[str, Any], list[Cause]]:
    layers, result = layers_of(reply, release), result_of(reply, release)
    published = layers.citations or (layers.links if release.reads_links else [])
    shown = result.sources if "codex-layered-sources" in live or result.error else published
    description = {
        "events": reply.events,
        "searched": reply.searched,
        "calls": [_describe_call(call, censor) for call in reply.calls],
        "layers": {name: list(map(censor, addresses)) for name, addresses in layers._asdict().items()},
        "used": layers.used if shown else None,
        "error": result.error and censor(result.error),
    }
    causes = []
    if result.error:
        causes.append(Cause("no-search", f"OMP takes this reply for a failure: {censor(result.error)}"))
    elif not reply.searched:
        causes.append(Cause("no-search", "The backend answered without searching: there is no web_search_call."))
    elif not result.sources:
        causes.append(Cause("no-sources", "The backend searched, but its reply has no address in any layer."))
    if result.sources and not shown:
        message = f"OMP shows none of the {layers.used}, because codex-layered-sources is not live."
        causes.append(Cause("no-sources", message, "patchkit apply codex-layered-sources"))
    return description, causes


def _describe_call(call: Mapping[str, Any], censor: Censor) -> dict[str, Any]:
    action = as_object(call.get("action"))
    queries = dict.fromkeys(filter(None, [as_text(action.get("query")), *as_texts(action.get("queries"))]))
    fields = {field: censor(as_text(action.get(field))) or None for field in ("type", "url", "pattern")}
    return {**fields, "queries": list(map(censor, queries))}
