"""What the three suites share: a user's set-up from dotted settings, and the scenario of a bad one."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from patchkit.oracle.optin.reference.settings import Settings, at_fault
from patchkit.oracle.optin.services.exa import exa_api
from patchkit.oracle.optin.services.strict import key_for
from patchkit.oracle.scenario import Scenario, Search, Seen, Setup, query_for

_KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "exa": "EXA_API_KEY", "kimi": "KIMI_SEARCH_API_KEY"}
_NO_WAITING = {
    "exa.searchDelayMs": 0,
    # A failed search would go on to each of these, which need no key.
    "providers.webSearchExclude": ["startpage", "duckduckgo", "ecosia", "google", "mojeek", "public"],
}


def setup_with(provider: str, settings: Settings, keyless: bool = False) -> Setup:
    """Return a user who prefers this provider, and has only its key."""
    config: dict[str, Any] = {}
    for name, value in {"providers.webSearch": provider, **_NO_WAITING, **settings}.items():
        *sections, key = name.split(".")
        place = config
        for section in sections:
            place = place.setdefault(section, {})
        place[key] = value
    return Setup(config, env={} if keyless else {_KEY_VARIABLES[provider]: key_for(provider)})


def sources_of(seen: Seen) -> list[str]:
    return [source["url"] for source in seen.details.get("response", {}).get("sources", [])]


def bad_settings(cases: Mapping[str, Settings]) -> list[Scenario]:
    """Each stops the search and is named, though a provider that works stands ready to hide it."""
    return [_bad_setting(f"bad-setting/{name}", written) for name, written in cases.items()]


def _bad_setting(name: str, written: Settings) -> Scenario:
    faults = at_fault(written)

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        named = [setting for setting in faults if setting in re.findall(r"[\w.]*\w", one.text)]
        return {"failed": one.failed, "named": named, "requests": len(one.requests)}

    search = Search(query_for(name), exa_api({"https://example.org/": "Text."}))
    expected = {"failed": bool(faults), "named": faults, "requests": 0 if faults else 1}
    return Scenario(name, setup_with("exa", written), [search], observe, expected, cli=[])
