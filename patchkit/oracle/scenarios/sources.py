"""`codex-layered-sources`. Every backend sends the same items, so it is all one whether `codex-byok` is applied."""

from collections.abc import Iterator
from functools import partial

from patchkit.oracle.reference.releases import release_of
from patchkit.oracle.scenario import Scenario
from patchkit.oracle.scenarios import replies
from patchkit.oracle.scenarios.expect import counting, reading
from patchkit.oracle.scenarios.replies import looked_in, message, opened, reply, searched
from patchkit.oracle.scenarios.services import Services, gateway_user, login_user

A, B, C, D = (f"https://{name}.example/page" for name in "abcd")
_WIKI = "https://wiki.example/Mercury_(planet)"
_PLAIN = message("No address here.")

_REPLIES: dict[str, list[replies.Item]] = {
    "citations-beat-links": [opened(D), message(f"See [a page]({C}).", A, B)],
    "citations-and-search-sources": [searched(C, A), message("Cited.", A, B)],
    "links-beat-actions": [opened(C), message(f"See [one]({A}) and [two]({B}).")],
    "links-and-search-sources": [searched(C), message(f"See [one]({A}).")],
    "links-before-bare-addresses": [searched(), message(f"First {A}, then [two]({B}), and {C}.")],
    "parentheses": [searched(), message(f"See [it]({_WIKI}) (or {A}), and ({_WIKI}_2_(moon)).")],
    "only-web-schemes": [
        searched(),
        message("[a](ftp://a.example/x) [b](mailto:b@b.example) [c](#c) http://d.example/x"),
    ],
    "no-web-link-leaves-actions": [opened(A), message("See [this](file:///etc/hosts).")],
    "link-with-tooltip": [searched(), message(f'See [one]({A} "A tooltip") and [two](<{B}>).')],
    "chinese-links": [searched(), message(f"见[文档]({A})。另见（[来源]({B})），以及[其他]({C})")],
    "chinese-bare-addresses": [searched(), message(f"来源：{A}，还有（{B}）。最后是{C}。")],
    "addresses-as-written": [searched(), message("See https://Upper.example and [城](https://zh.example/城市).")],
    "repeated-citations": [searched(), message("One.", B, A, B), message("Two.", A, C)],
    "repeated-links": [searched(), message(f"[x]({B}) {A} [y]({B}) {B} {A}")],
    "links-in-reasoning": [replies.reasoning(f"Reading {B} now."), searched(), message(f"See {A}")],
    "search-sources": [searched(B, A), _PLAIN],
    "open-page": [opened(A), _PLAIN],
    "find-in-page": [looked_in(A), _PLAIN],
    "all-actions-in-order": [opened(C), searched(B, A), looked_in(D), _PLAIN],
    "repeated-actions": [opened(B), looked_in(A), looked_in(B), opened(A), _PLAIN],
    "action-without-answer": [opened(A)],
    "action-without-address": [
        {"type": "web_search_call"},
        {"type": "web_search_call", "action": {"type": "open_page"}},
        _PLAIN,
    ],
    "tracked-citation": [searched(), message("Cited.", f"{A}?utm_source=openai", A)],
    "tracked-action": [opened(f"{A}?utm_source=openai"), looked_in(A), _PLAIN],
    "no-sources": [searched(), _PLAIN],
}
# Each has a repeat among its first two addresses, which must not use up the limit.
_LIMITED = {
    "limit-on-citations": [searched(), message("Cited.", A, A, B, C)],
    "limit-on-links": [searched(), message(f"[1]({A}) [2]({A}) [3]({B}) {C}")],
    "limit-on-actions": [opened(A), looked_in(A), opened(B), opened(C), _PLAIN],
}
_DELTAS = [opened(C), replies.delta(f"See [one]({A[:12]}"), replies.delta(f"{A[12:]}).")]
_QUICK = ("citations-beat-links", "links-beat-actions", "open-page")


def scenarios(version: str) -> Iterator[Scenario]:
    release = release_of(version)
    by_login = partial(reading, release=release, setup=login_user(release))
    for name, items in (_REPLIES | _LIMITED).items():
        limit, quick = 2 if name in _LIMITED else None, name in _QUICK
        services = Services(replies.as_published(release, *items), reply(*items))
        yield reading(name, release, gateway_user(release), services, limit=limit, quick=quick)
        # Where the two have a path each, they also share a conversation.
        quick &= release.has_gateway_path
        yield by_login(f"{name}-by-login", services=Services(None, reply(*items)), limit=limit, quick=quick)
    yield by_login("links-in-deltas-by-login", services=Services(None, reply(*_DELTAS)))
    services = Services(None, reply(*_LIMITED["limit-on-actions"]))
    yield counting("shown-by-omp-q", release, login_user(release), services, limit=2)
