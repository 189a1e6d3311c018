"""The providers that a search tries, in order."""

from collections.abc import Collection
from typing import NamedTuple

from patchkit.oracle.reference.backend import OFFICIAL, Entry, can_search, choose_gateway, first_of
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.values import as_texts, setting

# These need no key, and so are always tried.
_ENGINES = "startpage duckduckgo ecosia google mojeek"
_FIRST_ORDER = "tavily perplexity brave jina kimi anthropic gemini codex zai exa parallel kagi synthetic searxng"
_MIDDLE = "perplexity gemini anthropic codex xai zai exa tinyfish jina kagi tavily firecrawl brave kimi"
_SECOND_ORDER = f"{_MIDDLE} parallel synthetic ollama searxng {_ENGINES} public"
_ROLE_ORDER = f"parallel {_MIDDLE} synthetic ollama searxng {_ENGINES} public"
_HOSTED = "hosted"  # the chat model
_GATEWAY_PATH_ORDER = f"parallel {_HOSTED} exa firecrawl searxng {_ENGINES} public"
# These are tried without a key when the user names them.
_KEYLESS_IF_NAMED = ("exa", "perplexity", "parallel", "firecrawl", "public")
# Where search is a role, the providers whose models have another prefix than `web/`.
_PREFIXES = {OFFICIAL: "codex", "google": "gemini", "google-antigravity": "gemini", "xai-oauth": "xai"}


class ProviderAttempt(NamedTuple):
    provider: str
    gateway: Entry | None = None  # for `codex` and `openai`: the backend, if that is not OMP's own


_LOGIN = ProviderAttempt("codex")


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
    chat_model: str = ""  # in a conversation


def default_order(release: Release) -> list[str]:
    if release.has_gateway_path:
        return _GATEWAY_PATH_ORDER.split()
    if release.search_is_a_role:
        return _ROLE_ORDER.split()
    return (_SECOND_ORDER if release.has_second_order else _FIRST_ORDER).split()


def preference_of(config: object, release: Release) -> Preference:
    if release.search_is_a_role and (role := first_of(setting(config, "modelRoles.web"))):
        return Preference("modelRoles.web", [role])
    if release.has_order_setting and (order := as_texts(setting(config, "providers.webSearchOrder"))):
        return Preference("providers.webSearchOrder", order)
    if (first := setting(config, "providers.webSearch")) in [*default_order(release), "codex"]:
        return Preference("providers.webSearch", [first])
    return Preference("", [])


def chain(situation: Situation, choice: str | None = None) -> list[ProviderAttempt]:
    """Return a search's attempts. `choice` is the value of `--provider`, or of `--model` where search is a role."""
    release, config = situation.release, situation.config
    order = default_order(release)
    if choice and choice != "auto":
        attempt = attempt_for(situation, choice)
        if _is_available(situation, attempt, named=True):
            return [attempt]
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


def _walk(situation: Situation, names: list[str], named: list[str]) -> list[ProviderAttempt]:
    release, gateway = situation.release, choose_gateway(situation.entries, situation.wanted)
    attempts: list[ProviderAttempt] = []
    for name in names:
        attempt = attempt_for(situation, name)
        if attempt == _LOGIN and release.has_gateway_path:
            if gateway and release.patched and "codex" not in situation.credentials:
                attempt = ProviderAttempt("openai", gateway)
        elif attempt == _LOGIN:
            if any(earlier.gateway for earlier in attempts):
                continue  # no second try through the login
            attempt = ProviderAttempt("codex", gateway)
        if attempt not in attempts and _is_available(situation, attempt, name in named):
            attempts.append(attempt)
    return attempts


def attempt_for(situation: Situation, name: str) -> ProviderAttempt:
    """Return what a provider's id stands for or, where search is a role, a model's name."""
    if not situation.release.search_is_a_role:
        return ProviderAttempt(name, choose_gateway(situation.entries, situation.wanted) if name == "codex" else None)
    if name.removeprefix("web/") == _HOSTED:
        name = situation.chat_model
    prefix, slash, model = name.partition("/")
    if slash and (gateway := choose_gateway(situation.entries, name)) and can_search(gateway, situation.release):
        return ProviderAttempt("openai" if situation.release.has_gateway_path else "codex", gateway)
    return ProviderAttempt(model if prefix == "web" else _PREFIXES.get(prefix, prefix))


def _is_available(situation: Situation, attempt: ProviderAttempt, named: bool) -> bool:
    exa_switches = (setting(situation.config, f"exa.{name}") for name in ("enabled", "enableSearch"))
    if attempt.provider == "exa" and False in exa_switches:
        return False
    if attempt.gateway or attempt.provider in situation.credentials or attempt.provider in _ENGINES.split():
        return True
    if situation.release.exa_needs_key:
        return named and attempt.provider in _KEYLESS_IF_NAMED
    return attempt.provider == "exa"
