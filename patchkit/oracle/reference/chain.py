"""The providers that a search tries, in order."""

from collections.abc import Collection
from typing import NamedTuple

from patchkit.oracle.reference.backend import Entry, choose_gateway, first_of
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.values import as_texts, setting

# These need no key, and so are always tried.
_ENGINES = "startpage duckduckgo ecosia google mojeek"
_FIRST_ORDER = "tavily perplexity brave jina kimi anthropic gemini codex zai exa parallel kagi synthetic searxng"
_MIDDLE = "perplexity gemini anthropic codex xai zai exa tinyfish jina kagi tavily firecrawl brave kimi"
_SECOND_ORDER = f"{_MIDDLE} parallel synthetic ollama searxng {_ENGINES} public"
_ROLE_ORDER = f"parallel {_MIDDLE} synthetic ollama searxng {_ENGINES} public"
# These are tried without a key when the user names them.
_KEYLESS_IF_NAMED = ("exa", "perplexity", "parallel", "firecrawl", "public")
# Where search is a role, the providers whose models have another prefix than `web/`.
_PREFIXES = {"openai-codex": "codex", "google": "gemini", "google-antigravity": "gemini", "xai-oauth": "xai"}


class Stop(NamedTuple):
    provider: str
    gateway: Entry | None = None  # for `codex`: its backend, if that is not OMP's own


class Preference(NamedTuple):
    setting: str  # "" if there is none
    names: list[str]


class Situation(NamedTuple):
    """All that decides where a search goes."""

    release: Release
    config: object
    entries: list[Entry]
    wanted: str
    credentials: Collection[str]  # the providers that have a key or a login


def default_order(release: Release) -> list[str]:
    if release.search_is_a_role:
        return _ROLE_ORDER.split()
    return (_SECOND_ORDER if release.has_second_order else _FIRST_ORDER).split()


def preference_of(config: object, release: Release) -> Preference:
    if release.search_is_a_role and (role := first_of(setting(config, "modelRoles.web"))):
        return Preference("modelRoles.web", [role])
    if release.has_order_setting and (order := as_texts(setting(config, "providers.webSearchOrder"))):
        return Preference("providers.webSearchOrder", order)
    if (first := setting(config, "providers.webSearch")) in default_order(release):
        return Preference("providers.webSearch", [first])
    return Preference("", [])


def chain(situation: Situation, choice: str | None = None) -> list[Stop]:
    """Return the stops of a search. `choice` is the value of `--provider`, or of `--model` where search is a role."""
    release, config = situation.release, situation.config
    order = default_order(release)
    if choice and choice != "auto":
        stop = stop_for(situation, choice)
        if _is_available(situation, stop, named=True):
            return [stop]
        return [] if release.unavailable_choice_fails else _walk(situation, order, named=[])
    preference = preference_of(config, release)
    # OMP migrates an old preference to a full list, and so takes every provider as named.
    migrated = release.has_order_setting and preference.setting == "providers.webSearch"
    migrated |= release.search_is_a_role and preference.setting == "providers.webSearchOrder"
    fallbacks = setting(config, "retry.fallbackChains.web")
    if release.search_is_a_role and isinstance(fallbacks, list):
        order, migrated = as_texts(fallbacks), True
    excluded = as_texts(setting(config, "providers.webSearchExclude")) if release.has_second_order else []
    names = [name for name in [*preference.names, *order] if name not in excluded]
    return _walk(situation, names, named=names if migrated else preference.names)


def _walk(situation: Situation, names: list[str], named: list[str]) -> list[Stop]:
    gateway = choose_gateway(situation.entries, situation.wanted)
    stops: list[Stop] = []
    for name in names:
        stop = stop_for(situation, name)
        if stop == Stop("codex") and any(earlier.gateway for earlier in stops):
            continue  # no second try through the login
        if stop == Stop("codex"):  # Where search is a role, the gateway stands ahead of the official models.
            stop = Stop("codex", gateway)
        if stop not in stops and _is_available(situation, stop, name in named):
            stops.append(stop)
    return stops


def stop_for(situation: Situation, name: str) -> Stop:
    """Return what a provider's id stands for or, where search is a role, a model's name."""
    if not situation.release.search_is_a_role:
        return Stop(name, choose_gateway(situation.entries, situation.wanted) if name == "codex" else None)
    prefix, slash, model = name.partition("/")
    if slash and (gateway := choose_gateway(situation.entries, name)):
        return Stop("codex", gateway)
    return Stop(model if prefix == "web" else _PREFIXES.get(prefix, prefix))


def _is_available(situation: Situation, stop: Stop, named: bool) -> bool:
    if stop.provider == "exa" and False in (setting(situation.config, f"exa.{s}") for s in ("enabled", "enableSearch")):
        return False
    if stop.gateway or stop.provider in situation.credentials or stop.provider in _ENGINES.split():
        return True
    if situation.release.exa_needs_key:
        return named and stop.provider in _KEYLESS_IF_NAMED
    return stop.provider == "exa"
