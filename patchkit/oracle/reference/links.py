"""The addresses in an answer's text."""

import re
from collections import Counter
from collections.abc import Iterator

from pywhatwgurl import URL

from patchkit.oracle.reference.releases import Release

_OPENERS = {")": "(", "]": "[", "}": "{"}
# Where OMP has no rule of its own, an address also ends at the punctuation of Chinese prose, which has no spaces.
_BARE = re.compile(r"https?://[^\s<>\"`“”‘’…—\u3001-\u3003\u3008-\u3011\u3014-\u301f！（），：；？]+")
_BARE_UP_TO_A_SPACE = re.compile(r"https?://\S+")


def addresses_in(text: str, release: Release) -> list[str]:
    """Return the targets of the markdown links, then the bare addresses."""
    links = list(_markdown_links(text))
    targets = [target for _, target, _ in links]
    if release.reads_links:
        # OMP looks for bare addresses inside the links too, so a link that prose touches is found twice.
        found = [_trim(address) for address in [*targets, *_BARE_UP_TO_A_SPACE.findall(text)]]
        return [normal for address in found if _is_web(address) and (normal := normalise(address))]
    ends, starts = [0, *(end for _, _, end in links)], [*(start for start, _, _ in links), len(text)]
    prose = " ".join(text[end:start] for end, start in zip(ends, starts, strict=True))
    # A target may stand in angle brackets, and a tooltip may follow it.
    found = [target.split()[0].strip("<>") for target in targets if target.strip()]
    return [address for address in [*found, *map(_trim, _BARE.findall(prose))] if _is_web(address)]


def normalise(address: str) -> str | None:
    """Return an address as a browser writes it, or None if it is none."""
    try:
        return URL(address).href
    except ValueError:
        return None


def without_tracking(address: str) -> str:
    if not normalise(address):
        return re.sub(r"[?&]utm_source=openai$", "", address)
    url = URL(address)
    if url.search_params.get("utm_source") == "openai":
        url.search_params.delete("utm_source")
    return url.href


def _is_web(address: str) -> bool:
    return re.match(r"https?://.", address) is not None


def _markdown_links(text: str) -> Iterator[tuple[int, str, int]]:
    """Yield where each `[title](target)` starts, its target, and where it ends."""
    closers = _closing_parentheses(text)
    position = 0
    while (start := text.find("[", position)) >= 0 and (title_end := text.find("]", start)) >= 0:
        position = title_end + 1
        if (end := closers.get(position)) is not None:
            yield start, text[position + 1 : end], end + 1
            position = end + 1


def _closing_parentheses(text: str) -> dict[int, int]:
    """Pair the parentheses of each line."""
    closers: dict[int, int] = {}
    unclosed: list[int] = []
    for mark in re.finditer(r"[()\n]", text):
        if mark[0] == "(":
            unclosed.append(mark.start())
        elif mark[0] == "\n":
            unclosed.clear()
        elif unclosed:
            closers[unclosed.pop()] = mark.start()
    return closers


def _trim(address: str) -> str:
    """Take off the sentence's punctuation, and closing brackets that the address did not open."""
    address = address.strip()
    counts, end = Counter(address), len(address)
    while end:
        last = address[end - 1]
        if last not in ".,!?;:'\"" and not (last in _OPENERS and counts[last] > counts[_OPENERS[last]]):
            break
        counts[last] -= 1
        end -= 1
    return address[:end]
