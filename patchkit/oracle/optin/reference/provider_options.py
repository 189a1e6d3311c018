"""`search-provider-options`: what each service is sent."""

from collections.abc import Mapping, Sequence
from typing import Any

from patchkit.oracle.optin.reference.settings import Settings, covered, domains
from patchkit.oracle.reference.releases import Release


def _given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def anthropic_tool(settings: Settings, query_sites: Sequence[str] = ()) -> dict[str, Any]:
    """`query_sites` is the list that OMP itself derives from `site:`. It may only narrow the user's."""
    allowed = domains(settings["anthropic.searchAllowedDomains"])
    blocked = domains(settings["anthropic.searchBlockedDomains"])
    narrower = [site for site in query_sites if not allowed or covered(site, allowed)]
    return _given(
        type="web_search_20250305",
        name="web_search",
        max_uses=settings["anthropic.searchMaxUses"],
        allowed_domains=not blocked and (narrower or allowed),
        blocked_domains=blocked,
    )


def exa_api_options(settings: Settings, release: Release) -> dict[str, Any]:
    """Where OMP's own type is `lite`, it gives way, since Exa then takes neither of the other options."""
    characters = settings["exa.contextMaxCharacters"]
    contents = _given(
        livecrawl=settings["exa.livecrawl"] != "default" and settings["exa.livecrawl"],
        context=characters and {"maxCharacters": characters},
    )
    own_type = "lite" if release.exa_is_lite and not contents else "auto"
    return {"type": own_type if settings["exa.searchType"] == "default" else settings["exa.searchType"], **contents}


def exa_mcp_call(settings: Settings) -> dict[str, Any] | None:
    """Return the MCP tool and its options, or None if the server has no such search."""
    kind = "auto" if settings["exa.searchType"] == "default" else settings["exa.searchType"]
    if kind == "deep":
        return None
    options = _given(type=kind, contextMaxCharacters=settings["exa.contextMaxCharacters"])
    if options == {"type": "auto"} and settings["exa.livecrawl"] == "default":
        return {"name": "web_search_exa"}
    live = {"maxAgeHours": 0} if settings["exa.livecrawl"] == "preferred" else {}
    return {"name": "web_search_advanced_exa", **options, **live}


def kimi_body(settings: Settings, query: str, call: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "text_query": query,
        "limit": min(call.get("limit", settings["kimi.searchLimit"]), 20),
        "enable_page_crawling": settings["kimi.searchPageContent"],
        "timeout_seconds": settings["kimi.searchServerTimeoutSeconds"],
    }


def waits_for(settings: Settings, provider: str, seconds: float) -> bool:
    """Tell whether a reply that takes so long is still taken. Without a timeout of its own, OMP waits a minute."""
    return bool(seconds < (settings[f"{provider}.searchTimeoutSeconds"] or 60))
