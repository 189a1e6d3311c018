"""One real search at the user's gateway. This is the only place where a key is resolved or sent."""

import json
import subprocess
from collections.abc import Mapping
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from patchkit import __version__
from patchkit.base import progress
from patchkit.base.errors import PatchkitError
from patchkit.oracle.doctor.explain import MOST_BYTES, require_small
from patchkit.oracle.doctor.findings import Censor
from patchkit.oracle.reference.backend import Entry, gateway_body, gateway_headers
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.reply import Reply, read_reply

_TIMEOUT = 120
_COMMAND_TIMEOUT = 10  # as in OMP


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *args: object, **kwargs: object) -> None:
        """A redirect would take the key to another host."""


def search_live(gateway: Entry, query: str, env: Mapping[str, str], release: Release, censor: Censor) -> Reply:
    """Return the gateway's reply. One that never came is a reply with an error."""
    if not gateway.url.startswith(("http://", "https://")):
        raise PatchkitError(f"The baseUrl of {gateway.name} is no http or https address. Nothing was sent.")
    headers = gateway_headers(gateway, env, release, lambda command: _run(command, gateway, env))
    censor.add(headers.values())
    usual = {"accept": "text/event-stream", "content-type": "application/json", "user-agent": f"patchkit/{__version__}"}
    body = {**gateway_body(gateway, query), "store": False, "instructions": "Search the web, and cite your sources."}
    if release.merges_search_sources:
        body["include"] = ["web_search_call.action.sources"]
    progress.step(f"Searching at {censor.address(gateway.url)}")
    try:
        request = Request(gateway.url, json.dumps(body).encode(), usual | headers)
        with build_opener(_NoRedirects).open(request, timeout=_TIMEOUT) as response:
            reply = read_reply(require_small(response.read(MOST_BYTES + 1)), release)
        return reply if reply.events else reply._replace(error=reply.error or "it holds no server-sent events")
    except HTTPError as refusal:
        with refusal:
            # Censored before it is cut, or half a key could stay.
            problem = f"status {refusal.code}: {censor(refusal.read(MOST_BYTES).decode(errors='replace'))[:300]}"
    except (ValueError, HTTPException) as error:
        # Their words may quote the address or a header.
        problem = f"the address, a header or the response is not valid HTTP ({type(error).__name__})"
    except OSError as error:
        problem = f"the gateway cannot be reached ({getattr(error, 'reason', error)})"
    return Reply(0, [], False, "", problem)


def _run(command: str, gateway: Entry, env: Mapping[str, str]) -> str:
    try:
        # The user wrote it as a shell command, and OMP runs it as one.
        done = subprocess.run(command, shell=True, env=env, capture_output=True, timeout=_COMMAND_TIMEOUT, check=True)
    except subprocess.SubprocessError as error:
        ending = f"exit status {error.returncode}" if isinstance(error, subprocess.CalledProcessError) else "too slow"
        raise PatchkitError(
            f"A `!command` of {gateway.name} in models.yml failed: {ending}. Nothing was sent."
        ) from None
    return done.stdout.decode(errors="replace")
