"""The second and third questions: did the backend search, and where are its sources?"""

from collections.abc import Collection, Mapping
from typing import Any

from patchkit.base.errors import PatchkitError
from patchkit.oracle.doctor.answers import Attempt
from patchkit.oracle.doctor.findings import Cause, Censor
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.reply import Reply
from patchkit.oracle.reference.sources import Layers, layers_of, result_of
from patchkit.oracle.reference.values import as_object, as_text, as_texts

MOST_BYTES = 16 << 20
_LONGEST_ERROR = 400
_ACTIONS = ("search", "open_page", "find_in_page")


def require_small(stream: bytes) -> bytes:
    if len(stream) > MOST_BYTES:
        raise PatchkitError(f"The reply is over the limit of {MOST_BYTES >> 20} MiB.")
    return stream


def explain_reply(
    reply: Reply, verdict: Attempt | None, release: Release, live: Collection[str], censor: Censor
) -> tuple[dict[str, Any], list[Cause]]:
    """`verdict` is what OMP itself made of the reply, if it has a backend that would get it."""
    layers = layers_of(reply, release)
    if verdict:
        error, shown = verdict.error, verdict.sources
    else:
        # That a reply has no source is said below, in every release's case.
        error = result_of(reply, release._replace(has_gateway_path=False)).error
        reads_links = release.reads_links and not (release.has_gateway_path and reply.from_gateway)
        read = layers if "codex-layered-sources" in live else layers[: 2 if reads_links else 1]
        shown = [] if error else next(filter(None, read), [])
    searched = reply.searched
    if shown and not layers.used:
        # Another protocol than Responses, whose sources only OMP has read.
        layers, searched = layers._replace(citations=shown), True
    description = {
        "events": reply.events,
        "searched": searched,
        "calls": [_describe_call(call, censor) for call in reply.calls],
        "layers": {name: list(map(censor.public, addresses)) for name, addresses in layers._asdict().items()},
        "used": _layer_of(shown[0], layers) if shown else None,
        "error": error and censor(error)[:_LONGEST_ERROR],  # Censored before it is cut, or half a key could stay.
    }
    causes = []
    if error:
        mendable = reply.from_gateway and searched and not reply.error and "codex-byok" not in live
        message = f"OMP takes this reply for a failure: {description['error']}"
        causes.append(Cause("no-search", message, "patchkit apply codex-byok" if mendable else None))
    elif not searched:
        causes.append(Cause("no-search", "The backend answered without searching: there is no web_search_call."))
    elif not layers.used:
        causes.append(Cause("no-sources", "The backend searched, but its reply has no address in any layer."))
    if layers.used and not shown and not error:
        if "codex-layered-sources" in live:
            causes.append(Cause("no-sources", f"OMP shows none of the {layers.used}."))
        else:
            message = f"OMP shows none of the {layers.used}, because codex-layered-sources is not live."
            causes.append(Cause("no-sources", message, "patchkit apply codex-layered-sources"))
    return description, causes


def _layer_of(address: str, layers: Layers) -> str | None:
    return next((name for name, addresses in layers._asdict().items() if address in addresses), layers.used)


def _describe_call(call: Mapping[str, Any], censor: Censor) -> dict[str, Any]:
    action = as_object(call.get("action"))
    queries = dict.fromkeys(filter(None, [as_text(action.get("query")), *as_texts(action.get("queries"))]))
    fields = {field: as_text(action.get(field)) for field in ("type", "url", "pattern")}
    shown = {field: text if text in _ACTIONS else censor.public(text) or None for field, text in fields.items()}
    return {**shown, "queries": list(map(censor.public, queries))}
