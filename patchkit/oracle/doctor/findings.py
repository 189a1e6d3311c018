"""What is wrong with a search, and how text from outside is made fit to show."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple
from urllib.parse import quote

_SHORTEST_SECRET = 4


class Cause(NamedTuple):
    kind: Literal["not-selected", "no-search", "no-sources"]
    message: str
    next: str | None = None


class Censor:
    """Takes keys and terminal controls out of addresses and of a gateway's words."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets: set[str] = set()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        # A header's value may be a scheme and a key, of which a gateway quotes only the key.
        words = {word for secret in secrets for word in [secret, *secret.split()[-1:]] if len(word) >= _SHORTEST_SECRET}
        self._secrets |= words | {quote(word, safe="") for word in words}

    def __call__(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "[secret]")
        return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)

    def address(self, url: str) -> str:
        """An address from models.yml may hold a key of its own, as a password or in its query."""
        return self(re.sub(r"\?.*", "?[secret]", re.sub(r"//.*@", "//[secret]@", url)))
