"""The order in which a search tries the providers that have a stand-in: the gateways, the login and Exa."""

from typing import NamedTuple

from patchkit.oracle.reference.backend import OFFICIAL, Entry, can_search, choose_gateway, first_of
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.values import as_texts, setting


class ProviderAttempt(NamedTuple):
    provider: str
    gateway: Entry | None = None  # for `codex` and `openai`: the backend, if that is not OMP's own


_LOGIN, _EXA = ProviderAttempt("codex"), ProviderAttempt("exa")


class Situation(NamedTuple):
    """All that decides where a search goes. There is always a key for Exa."""

    release: Release
    config: object
    entries: list[Entry]
    wanted: str
    logged_in: bool
    chat_model: str = ""  # in a conversation


def chain(situation: Situation, choice: str | None = None) -> list[ProviderAttempt]:
    """Return a search's attempts. `choice` is the value of `--provider`, or of `--model` where search is a role."""
    release, config = situation.release, situation.config
    order = ["web/hosted", "exa"] if release.has_gateway_path else ["codex", "exa"]
    if choice:
        if _is_available(situation, attempt := _attempt_for(situation, choice)):
            return [attempt]
        return [] if release.unavailable_choice_fails else _walk(situation, order)
    first = first_of(setting(config, "providers.webSearch"))
    if release.search_is_a_role:
        first = first_of(setting(config, "modelRoles.web")) or first
        order = as_texts(setting(config, "retry.fallbackChains.web")) or order
    return _walk(situation, [first, *order])


def _walk(situation: Situation, names: list[str]) -> list[ProviderAttempt]:
    release, gateway = situation.release, choose_gateway(situation.entries, situation.wanted)
    attempts: list[ProviderAttempt] = []
    for name in names:
        attempt = _attempt_for(situation, name)
        if attempt == _LOGIN and release.has_gateway_path:
            if gateway and release.patched and not situation.logged_in:
                attempt = ProviderAttempt("openai", gateway)
        elif attempt == _LOGIN:
            if any(earlier.gateway for earlier in attempts):
                continue  # no second try through the login
            attempt = ProviderAttempt("codex", gateway)
        if attempt not in attempts and _is_available(situation, attempt):
            attempts.append(attempt)
    return attempts


def _attempt_for(situation: Situation, name: str) -> ProviderAttempt:
    """Return what a provider's id stands for or, where search is a role, a model's name."""
    release = situation.release
    if not release.search_is_a_role:
        return ProviderAttempt(name, choose_gateway(situation.entries, situation.wanted) if name == "codex" else None)
    name = situation.chat_model if name == "web/hosted" else name
    if "/" in name and (gateway := choose_gateway(situation.entries, name)) and can_search(gateway, release):
        return ProviderAttempt("openai" if release.has_gateway_path else "codex", gateway)
    return _LOGIN if name.startswith(f"{OFFICIAL}/") else ProviderAttempt(name.removeprefix("web/"))


def _is_available(situation: Situation, attempt: ProviderAttempt) -> bool:
    return bool(attempt.gateway) or attempt == _EXA or (attempt == _LOGIN and situation.logged_in)
