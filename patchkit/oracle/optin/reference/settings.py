"""The opt-in patches' settings, by their dotted names: the defaults, and which values are good."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

Settings = Mapping[str, Any]
Rule = Callable[[Any], bool]


def domains(written: Iterable[str]) -> list[str]:
    """Return a list of domains as it counts: without blanks, repeats, case, scheme or wildcard."""
    bare = (re.sub(r"^(https?://)?(\*?\.)?|\.?/*$", "", entry.strip().lower()) for entry in written)
    return list(dict.fromkeys(entry.encode("idna").decode() for entry in bare if entry))


def covered(host: str, by: Iterable[str]) -> bool:
    """A domain covers the hosts whose labels end in its own."""
    labels = host.split(".")
    return any(labels[-len(domain.split(".")) :] == domain.split(".") for domain in by)


def _whole(least: int, most: int) -> Rule:
    return lambda value: type(value) is int and least <= value <= most


def _among(*choices: object) -> Rule:
    return lambda value: type(value) is type(choices[0]) and value in choices


def _list_of(good: Rule) -> Rule:
    return lambda value: isinstance(value, list) and all(isinstance(entry, str) and good(entry) for entry in value)


def domain_list(most: float = float("inf"), paths: bool = False) -> Rule:
    pattern = r"[\w-]+(\.[\w-]+)*" + (r"(/\S*)?" if paths else "")

    def well_formed(entry: str) -> bool:
        try:
            return all(re.fullmatch(pattern, domain) for domain in domains([entry]))
        except UnicodeError:  # A label is empty or too long.
            return False

    return lambda value: _list_of(well_formed)(value) and len(domains(value)) <= most


_DECLARED: dict[str, tuple[Any, Rule]] = {
    "web_search.maxSearches": (8, _whole(0, 1_000_000)),
    "web_search.allowedDomains": ([], domain_list(most=25)),
    "web_search.blockedDomains": ([], domain_list()),
    "web_search.maxCharacters": (100_000, _whole(1_000, 10_000_000)),
    "anthropic.searchMaxUses": (0, _whole(0, 1_000)),
    "anthropic.searchAllowedDomains": ([], domain_list(paths=True)),
    "anthropic.searchBlockedDomains": ([], domain_list(paths=True)),
    "exa.searchType": ("default", _among("default", "auto", "fast", "deep")),
    "exa.livecrawl": ("default", _among("default", "fallback", "preferred")),
    "exa.contextMaxCharacters": (0, _whole(0, 1_000_000)),
    "exa.searchTimeoutSeconds": (25, _whole(1, 300)),
    "kimi.searchPageContent": (False, _among(True, False)),
    "kimi.searchLimit": (10, _whole(1, 20)),
    "kimi.searchServerTimeoutSeconds": (30, _whole(1, 300)),
    "kimi.searchTimeoutSeconds": (0, _whole(0, 300)),
    "dashscope.gateways": ([], _list_of(lambda entry: True)),
    "dashscope.protocol": ("responses", _among("responses", "native", "chat")),
    "dashscope.companionTools": ([], _list_of(_among("web_extractor", "code_interpreter"))),
    "dashscope.searchStrategy": ("turbo", _among("turbo", "max", "agent", "agent_max")),
    "dashscope.forcedSearch": (True, _among(True, False)),
    "dashscope.citations": (False, _among(True, False)),
    "dashscope.freshnessDays": (0, _among(0, 7, 30, 180, 365)),
    "dashscope.sites": ([], domain_list(most=25)),
}
DEFAULTS = {name: default for name, (default, _) in _DECLARED.items()}


def at_fault(written: Settings) -> list[str]:
    """Return the settings that stop a search: bad in themselves, or of no use beside the others."""
    if bad := [name for name, (_, good) in _DECLARED.items() if name in written and not good(written[name])]:
        return bad
    settings = {**DEFAULTS, **written}
    protocol, strategy = settings["dashscope.protocol"], settings["dashscope.searchStrategy"]
    usable = {
        "anthropic.searchAllowedDomains": not settings["anthropic.searchBlockedDomains"],
        "dashscope.companionTools": protocol == "responses",
        "dashscope.searchStrategy": protocol != "responses",
        "dashscope.citations": protocol == "native" and strategy in ("turbo", "max"),
        "dashscope.freshnessDays": protocol != "responses" and strategy == "turbo",
        "dashscope.sites": protocol != "responses" and strategy == "turbo",
    }
    return [name for name, applies in usable.items() if settings[name] != DEFAULTS[name] and not applies]
