"""What the opt-in patches change about where a search goes."""

from collections.abc import Collection
from contextlib import suppress

from patchkit.oracle.optin.reference import dashscope
from patchkit.oracle.optin.reference.settings import DEFAULTS, at_fault
from patchkit.oracle.reference.backend import Entry
from patchkit.oracle.reference.values import setting

DASHSCOPE = "dashscope-search"
# The patch that reads each section of config.yml.
_READERS = {
    "web_search": "search-guardrails",
    **dict.fromkeys(("anthropic", "exa", "kimi"), "search-provider-options"),
    "dashscope": DASHSCOPE,
}


def _written(config: object, patches: Collection[str]) -> dict[str, object]:
    names = (name for name in DEFAULTS if _READERS[name.partition(".")[0]] in patches)
    return {name: value for name in names if (value := setting(config, name)) is not None}


def bad_settings(config: object, live: Collection[str]) -> list[str]:
    """Return the settings over which a live patch refuses to search."""
    return at_fault(_written(config, live))


def dashscope_address(config: object, gateway: Entry) -> str | None:
    """Return where `dashscope-search` sends this gateway's searches, or None if it is not DashScope."""
    settings = DEFAULTS if bad_settings(config, [DASHSCOPE]) else DEFAULTS | _written(config, [DASHSCOPE])
    with suppress(ValueError):  # The baseUrl is no address.
        if dashscope.is_dashscope(settings, gateway.provider, gateway.base_url):
            return dashscope.address(settings, gateway.url.removesuffix("/responses"))
    return None
