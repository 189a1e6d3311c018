"""Stand-ins for a gateway, the official Codex backend and Exa, and a home that uses them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from patchkit.omp.wire import Request, Response, json_response
from patchkit.oracle.reference.backend import OFFICIAL, OFFICIAL_URL
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.scenario import Setup
from patchkit.oracle.scenarios.replies import message, refusal, reply, searched

EXA_URL = "https://api.exa.ai/search"
GATEWAY_MODEL = "codex-proxy/gpt-5.4(xhigh)"
OFFICIAL_MODEL = f"{OFFICIAL}/gpt-5.5"
# What every gateway lists, for a provider with `discovery`.
DISCOVERED = ["found-model"]


class Services(NamedTuple):
    """What each service answers."""

    gateway: Response | None = reply(searched(), message("From the gateway.", "https://gateway-source.example/"))
    official: Response = reply(searched(), message("From the official backend.", "https://official-source.example/"))
    exa: Response = json_response({"results": [{"title": "A page", "url": "https://exa-source.example/"}]})
    gateway_host: str = ""  # if only this gateway is up
    missing_path: str = ""  # where a gateway answers 404

    def serve(self, request: Request) -> Response | None:
        if request.method == "POST":
            return self.at(request.url)
        lists_models = is_gateway(request.url) and request.url.endswith("/v1/models")
        return json_response({"data": [{"id": model} for model in DISCOVERED]}) if lists_models else None

    def at(self, url: str) -> Response | None:
        """A gateway answers at any address of its own, so that a wrong one shows as such and not as a failure."""
        if not is_gateway(url):
            return {OFFICIAL_URL: self.official, EXA_URL: self.exa}.get(url)
        address = urlsplit(url)
        if self.gateway_host not in ("", address.hostname):
            return None
        return refusal(404) if address.path == self.missing_path else self.gateway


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
    chain: Sequence[str] = (),
    logged_in: bool = True,
    env: Mapping[str, str] = {},
) -> Setup:
    """Return a set-up. It always has a key for Exa, so that a search that falls back ends there.

    `chain` lists the models ahead of Exa in the `web` role.
    """
    roles = {"default": default, "web": next(iter(chain), None)}
    config = {
        "modelRoles": {role: model for role, model in roles.items() if model},
        # Or OMP would try to download a browser for the engines that need no key.
        "providers": {"webKeyless": False, **({"webSearch": prefer} if prefer else {})},
        **({"retry": {"fallbackChains": {"web": [*chain[1:], "web/exa"]}}} if chain else {}),
        # Or searches that share a conversation would wait for one another.
        "exa": {"searchDelayMs": 0},
        # Or `search-guardrails` would refuse all but the first few.
        "web_search": {"maxSearches": 0},
    }
    models = {"providers": {name: fields for each in providers for name, fields in each.items()}} if providers else None
    return Setup(config, models, {"EXA_API_KEY": "secret-of-exa", **env}, logged_in)


# The usual user: chats through the gateway that is to search, and is logged in too.
WITH_GATEWAY = home(gateway(headers={"X-Team": "secret-team"}), default=GATEWAY_MODEL)
# OMP's own models come and go. Written out, this one is there in any release.
LOGIN_PROVIDER = gateway(
    OFFICIAL,
    "gpt-5.5",
    api="openai-codex-responses",
    baseUrl="https://chatgpt.com/backend-api",
    apiKey=None,
    auth="oauth",
)
# Where OMP has a gateway path: an id that it skips as published, one that it takes, then the login.
_WITH_CHAIN = home(
    gateway("any-id", "qwen-plus", headers={"X-Team": "secret-of-the-team"}),
    gateway(),
    LOGIN_PROVIDER,
    chain=["any-id/qwen-plus", GATEWAY_MODEL, OFFICIAL_MODEL],
)


def gateway_user(release: Release) -> Setup:
    """Return a user whose searches go to a gateway first."""
    return _WITH_CHAIN if release.has_gateway_path else WITH_GATEWAY


def login_user(release: Release) -> Setup:
    """Return a user whose searches reach the login, at least when no gateway is up."""
    return _WITH_CHAIN if release.has_gateway_path else home()
