"""What the three suites share: a user's set-up from dotted settings, and the scenario of a bad one."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from patchkit.omp.wire import Request
from patchkit.oracle.optin.reference.settings import Settings, at_fault
from patchkit.oracle.optin.services.exa import exa_api
from patchkit.oracle.optin.services.strict import key_for
from patchkit.oracle.scenario import Scenario, Search, Seen, Setup, query_for

_KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "exa": "EXA_API_KEY", "kimi": "KIMI_SEARCH_API_KEY"}
# Where search is a model role. OMP takes part of an id for a model, so this outlives any one Haiku.
_MODELS = {"anthropic": "haiku", "exa": "web/exa", "kimi": "web/kimi"}
_NO_WAITING = {
    "exa.searchDelayMs": 0,
    # A failed search would go on to each of these, which need no key.
    "providers.webSearchExclude": ["startpage", "duckduckgo", "ecosia", "google", "mojeek", "public"],
}


def config_of(settings: Settings) -> dict[str, Any]:
    """Return config.yml's content, from settings by their dotted names."""
    config: dict[str, Any] = {}
    for name, value in {**_NO_WAITING, **settings}.items():
        *sections, key = name.split(".")
        place = config
        for section in sections:
            place = place.setdefault(section, {})
        place[key] = value
    return config


def setup_with(chain: Sequence[str], settings: Settings, keyless: Collection[str] = ()) -> Setup:
    """Return a user who searches through these providers, in the words of old and new releases at once.

    A search's stand-in serves one of them and the others fail, so one `omp` can run the scenarios of all.
    """
    first, *rest = (_MODELS[provider] for provider in chain)
    routing = {"providers.webSearch": chain[0], "modelRoles.web": first, "retry.fallbackChains.web": rest}
    keys = {_KEY_VARIABLES[provider]: key_for(provider) for provider in chain if provider not in keyless}
    return Setup(config_of({**routing, **settings}), env=keys)


def sent_to(host: str, seen: Seen) -> list[Request]:
    return [request for request in seen.requests if request.host == host]


def sources_of(seen: Seen) -> list[str]:
    return [source["url"] for source in seen.details.get("response", {}).get("sources", [])]


def bad_settings(cases: Mapping[str, Settings]) -> list[Scenario]:
    """Bad settings stop the search and are all named, though a provider that works stands ready to hide it."""
    return [_bad_setting(f"bad-setting/{name}", written) for name, written in cases.items()]


def _bad_setting(name: str, written: Settings) -> Scenario:
    faults = at_fault(written)

    def observe(seen: Sequence[Seen]) -> object:
        [one] = seen
        named = [setting for setting in faults if setting in re.findall(r"[\w.]*\w", one.text)]
        return {"failed": one.failed, "named": named, "requests": len(one.requests)}

    search = Search(query_for(name), exa_api({"https://example.org/": "Text."}))
    expected = {"failed": bool(faults), "named": faults, "requests": 0 if faults else 1}
    return Scenario(name, setup_with(["exa"], written), [search], observe, expected, cli=[])
