"""Stand-ins for a gateway, the official Codex backend and Exa, and a home that uses them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from patchkit.omp.wire import Request, Response, json_response
from patchkit.oracle.reference.backend import OFFICIAL_URL
from patchkit.oracle.scenario import Setup
from patchkit.oracle.scenarios.replies import message, reply, searched

EXA_URL = "https://api.exa.ai/search"
GATEWAY_MODEL = "codex-proxy/gpt-5.4(xhigh)"


class Services(NamedTuple):
    """What each service answers."""

    gateway: Response = reply(searched(), message("From the gateway.", "https://gateway-source.example/"))
    official: Response = reply(searched(), message("From the official backend.", "https://official-source.example/"))
    exa: Response = json_response({"results": [{"title": "A page", "url": "https://exa-source.example/"}]})

    def serve(self, request: Request) -> Response | None:
        return self.at(request.url) if request.method == "POST" else None

    def at(self, url: str) -> Response | None:
        """A gateway answers at any address of its own, so that a wrong one shows as such and not as a failure."""
        known = {OFFICIAL_URL: self.official, EXA_URL: self.exa}
        return known.get(url) or (self.gateway if is_gateway(url) else None)


def is_gateway(url: str) -> bool:
    return url.split("/")[2].partition(":")[0].endswith(".example")


def gateway(name: str = "codex-proxy", *models: str | Mapping[str, Any], **fields: Any) -> dict[str, Any]:
    """Return a provider for models.yml, with a host and a key of its own. A field set to None is left out."""
    provider = {
        "api": "openai-responses",
        "baseUrl": f"https://{name}.example/v1",
        "apiKey": f"sk-secret-of-{name}",
        "models": [{"id": model} if isinstance(model, str) else model for model in models or ["gpt-5.4(xhigh)"]],
        **fields,
    }
    return {name: {field: value for field, value in provider.items() if value is not None}}


def home(
    *providers: Mapping[str, Any],
    default: str | None = None,
    prefer: str | None = None,
    logged_in: bool = True,
    env: Mapping[str, str] = {},
) -> Setup:
    """Return a set-up. It always has a key for Exa, so that a search that falls back ends there."""
    config = {
        "modelRoles": {"default": default} if default else {},
        "providers": {"webSearch": prefer} if prefer else {},
        # Or searches that share a conversation would wait for one another.
        "exa": {"searchDelayMs": 0},
        # Or `search-guardrails` would refuse all but the first few.
        "web_search": {"maxSearches": 0},
    }
    models = {"providers": {name: fields for each in providers for name, fields in each.items()}} if providers else None
    return Setup(config, models, {"EXA_API_KEY": "secret-of-exa", **env}, logged_in)


# The usual user: chats through the gateway that is to search, and is logged in too.
WITH_GATEWAY = home(gateway(headers={"X-Team": "secret-team"}), default=GATEWAY_MODEL)
