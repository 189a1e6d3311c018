"""What is wrong with a search, and how text from outside is made fit to show."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from patchkit.base.redact import redact, redact_address, redact_known, secrets_in_address
from patchkit.oracle.doctor.answers import Answers

_SECRET_NAME = re.compile(r"(?i)(api_?key|token|secret|password|cookies)$")


class Cause(NamedTuple):
    kind: Literal["not-selected", "no-search", "no-sources", "unknown"]
    message: str
    next: str | None = None


class Censor:
    """Takes the user's keys, and terminal controls, out of addresses and of OMP's and a gateway's words."""

    def __init__(self, answers: Answers, env: Mapping[str, str]) -> None:
        written = [value for content in answers.documents.values() for value in _secrets_in(content)]
        self.secrets = {
            *(env.get(value) or value for value in written),
            *(value for credential in answers.credentials for value in credential.values),
            *(value for name, value in env.items() if _SECRET_NAME.search(name)),
        }

    def __call__(self, text: str) -> str:
        return _printable(redact(text, self.secrets))

    def public(self, text: str) -> str:
        """For what a search has found."""
        return _printable(redact_known(text, self.secrets))

    def address(self, url: str) -> str:
        """For a backend's own address."""
        return self(redact_address(url))


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def _secrets_in(content: object, name: str = "", in_headers: bool = False) -> Iterator[str]:
    """Yield each key and header value as it is written, whatever the shape of the file."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield from _secrets_in(value, key, name == "headers")
    elif isinstance(content, list):
        for value in content:
            yield from _secrets_in(value, name, in_headers)
    elif name == "baseUrl":
        yield from secrets_in_address(str(content))
    elif (in_headers or _SECRET_NAME.search(name)) and type(content) in (str, int):
        yield str(content)
