"""Fetch a diff from an https address."""

import re
import time
from http.client import HTTPException, HTTPResponse
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from patchkit import __version__
from patchkit.base import progress
from patchkit.base.errors import PatchkitError
from patchkit.base.redact import redact_address
from patchkit.diffs.parse import MAX_DIFF_BYTES

SILENCE_SECONDS = 30
TOTAL_SECONDS = 180
_BY_HAND = "Download it yourself, and import the file."
_REPOSITORY = r"https://(?:www\.)?github\.com/([\w.-]+/[\w.-]+)"
# A pull request is its net change, since its commits may hold merges. A commit's mail brings its subject and date.
_GITHUB_PAGES = (
    (r"/(?:commit|pull/\d+/(?:commits|changes))/([0-9a-f]{7,40})", r"https://github.com/\1/commit/\2.patch"),
    (r"/pull/(\d+)(?:/(?:files|changes|commits|checks))?", r"https://github.com/\1/pull/\2.diff"),
    (r"/compare/(.+)(?<!\.diff)(?<!\.patch)", r"https://github.com/\1/compare/\2.diff"),
    (r"/blob/(.+)", r"https://github.com/\1/raw/\2"),
)


def raw_address(address: str) -> str:
    """Return where the diff that a page of GitHub shows can be had as text. Other addresses stay."""
    page = re.split("[?#]", address)[0].rstrip("/")
    for pattern, replacement in _GITHUB_PAGES:
        if found := re.fullmatch(_REPOSITORY + pattern, page):
            return found.expand(replacement)
    return address


def download(address: str) -> bytes:
    shown = redact_address(address)
    try:
        _require_https(address, "Only https addresses can be imported, since a patch is code that you will run.")
        progress.step(f"Fetching {shown}")
        request = Request(address, headers={"User-Agent": f"patchkit/{__version__}"})
        with build_opener(HTTPSHandler, _HttpsRedirects).open(request, timeout=SILENCE_SECONDS) as response:
            return _body(response, shown)
    except HTTPError as error:
        error.close()
        problem = f"the server answers with status {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) else error
        problem = f"no answer in {SILENCE_SECONDS} seconds" if isinstance(cause, TimeoutError) else str(cause)
    raise PatchkitError(f"Cannot fetch {shown}: {problem}.", _BY_HAND)


def _require_https(address: str, message: str) -> None:
    parts = urlsplit(address)
    if parts.scheme != "https":
        raise PatchkitError(message, _BY_HAND)
    if parts.username is not None:
        raise PatchkitError("An address with a login in it cannot be imported.", _BY_HAND)


class _HttpsRedirects(HTTPRedirectHandler):
    def redirect_request(self, req, fp, code, msg, headers, newurl):  # type: ignore[no-untyped-def]
        fp.close()  # Or its body would be read, however long.
        _require_https(newurl, f"The server redirects to {redact_address(newurl)}, which is not an https address.")
        return super().redirect_request(req, fp, code, msg, headers, newurl)


def _body(response: HTTPResponse, shown: str) -> bytes:
    deadline = time.monotonic() + TOTAL_SECONDS
    body = bytearray()
    # `length` is what the server has announced and not yet sent.
    while len(body) + (response.length or 0) <= MAX_DIFF_BYTES:
        if time.monotonic() > deadline:
            raise PatchkitError(f"Cannot fetch {shown}: it takes over {TOTAL_SECONDS} seconds.", _BY_HAND)
        if not (chunk := response.read1(1 << 16)):
            if response.length:
                raise PatchkitError(f"Cannot fetch {shown}: the connection broke off.", "Run this again.")
            return bytes(body)
        body += chunk
    raise PatchkitError(f"{shown} is over the limit of {MAX_DIFF_BYTES >> 20} MiB.")
