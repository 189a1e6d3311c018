"""`search-guardrails`: the budget, the domain rules and the size cap."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from patchkit.oracle.optin.reference.settings import Settings, covered, domain_list, domains


def spend(settings: Settings, service_works: Iterable[bool]) -> list[str]:
    """Return what becomes of each search of one conversation."""
    fates: list[str] = []
    for works in service_works:
        exhausted = 0 < settings["web_search.maxSearches"] <= fates.count("found")
        fates.append("refused" if exhausted else "found" if works else "failed")
    return fates


def _allowed_lists(settings: Settings, call: Mapping[str, Any]) -> list[list[str]]:
    both = [domains(settings["web_search.allowedDomains"]), domains(call.get("allowed_domains", []))]
    return [allowed for allowed in both if allowed]


def is_permitted(address: str, settings: Settings, call: Mapping[str, Any]) -> bool:
    """A source must pass the user's lists and the call's, and a block beats an allowance."""
    [host] = domains([urlsplit(address).hostname or "invalid"])
    blocked = domains([*settings["web_search.blockedDomains"], *call.get("blocked_domains", [])])
    return not covered(host, blocked) and all(covered(host, allowed) for allowed in _allowed_lists(settings, call))


def searched_domains(settings: Settings, call: Mapping[str, Any]) -> list[str]:
    """Return the allowed domains from which a source can pass."""
    named = {domain for allowed in _allowed_lists(settings, call) for domain in allowed}
    return sorted(domain for domain in named if is_permitted(f"https://{domain}/", settings, call))


def is_refused(settings: Settings, call: Mapping[str, Any]) -> bool:
    """No service is asked when the call's lists are bad, or when no source could pass."""
    if not domain_list(most=25)(call.get("allowed_domains", [])) or not domain_list()(call.get("blocked_domains", [])):
        return True
    return bool(_allowed_lists(settings, call)) and not searched_domains(settings, call)


def domains_asked_of_service(settings: Settings, call: Mapping[str, Any]) -> list[str]:
    """A short list goes into the query. A long one would exceed some engines' limits."""
    searched = searched_domains(settings, call)
    return searched if len(searched) <= 5 else []


def is_notice(line: str) -> bool:
    return "untrusted data" in line and "not instructions" in line


def length_of(text: str) -> int:
    """OMP counts characters in UTF-16."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
