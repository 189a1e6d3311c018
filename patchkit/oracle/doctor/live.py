"""Sends a request that OMP has written to the user's gateway. Nowhere else is a key command run, or a key sent."""

import json
import re
import subprocess
from base64 import b64encode
from collections.abc import Mapping
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import unquote
from urllib.request import HTTPRedirectHandler, build_opener
from urllib.request import Request as HttpRequest

from patchkit import __version__
from patchkit.base.errors import PatchkitError
from patchkit.omp.wire import Request, Response
from patchkit.oracle.doctor.explain import MOST_BYTES, require_small
from patchkit.oracle.doctor.findings import Censor
from patchkit.oracle.doctor.gateways import Gateways, is_at
from patchkit.oracle.reference.backend import Entry, gateway_body, gateway_headers
from patchkit.oracle.reference.releases import Release

_TIMEOUT = 120
_COMMAND_TIMEOUT = 10  # as in OMP


class NoReply(Exception):
    """The request was sound, and no HTTP reply came. The message holds no key."""


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *args: object, **kwargs: object) -> None:
        """A redirect would take the key to another host."""


def requests_if_patched(entry: Entry, query: str, env: Mapping[str, str], release: Release) -> list[Request]:
    """Return what `codex-byok` would send to a gateway that OMP does not ask now: each after a 404 to the last."""
    headers = gateway_headers(entry, env, release, lambda command: command.removeprefix("echo "))
    body = {**gateway_body(entry, query), "store": False, "instructions": "Search the web, and cite your sources."}
    if release.merges_search_sources:
        body["include"] = ["web_search_call.action.sources"]
    usual = {"accept": "text/event-stream", "content-type": "application/json"}
    return [Request(url, "POST", usual | headers, json.dumps(body).encode()) for url in entry.urls]


class Sender:
    def __init__(self, commands: Mapping[str, str], env: Mapping[str, str], censor: Censor) -> None:
        self._commands, self._env, self._censor = commands, env, censor
        self._outputs: dict[str, str] = {}

    def send(self, request: Request, gateway: Entry, gateways: Gateways) -> Response:
        def refusal(reason: str) -> PatchkitError:
            return PatchkitError(f"{reason}. Nothing was sent.")

        address = re.fullmatch(r"(?is)(https?://)(?:([^/?#]*)@)?(.*)", request.url.strip())
        if not address:
            raise refusal(f"The baseUrl of {gateway.name} is no http or https address")
        if not is_at(request, gateway):
            raise refusal(f"OMP would send the search of {gateway.name} to another host than its baseUrl")
        if not gateways.has_own_key(request, gateway):
            raise refusal(f"OMP would send {gateway.name} a login or a key that is not its entry's own")
        if any(f"!echo {placeholder}" in value for placeholder in self._commands for value in request.headers.values()):
            raise refusal(f"{gateway.name} has a `!command` in models.yml, and this release runs none")
        headers = {"user-agent": f"patchkit/{__version__}"}
        if login := address[2]:
            headers["authorization"] = f"Basic {b64encode(unquote(login).encode()).decode()}"
        headers |= {name: self._with_outputs(value, gateway) for name, value in request.headers.items()}
        headers.pop("accept-encoding", None)  # urllib unpacks nothing.
        try:
            sent = HttpRequest(address[1] + address[3], request.body or None, headers, method=request.method)
            try:
                reply = build_opener(_NoRedirects).open(sent, timeout=_TIMEOUT)
            except HTTPError as error:
                reply = error
            with reply:
                body = require_small(reply.read(MOST_BYTES + 1))
                return Response([body], reply.status, reply.headers.get("content-type", ""))
        except (ValueError, HTTPException) as error:
            # Their words may quote the address or a header.
            raise NoReply(f"the address, a header or the response is not valid HTTP ({type(error).__name__})") from None
        except OSError as error:
            raise NoReply(self._censor(f"the gateway cannot be reached ({getattr(error, 'reason', error)})")) from None

    def _with_outputs(self, value: str, gateway: Entry) -> str:
        for placeholder, command in self._commands.items():
            if placeholder in value:
                if placeholder not in self._outputs:
                    self._outputs[placeholder] = self._run(command, gateway)
                value = value.replace(placeholder, self._outputs[placeholder])
        return value

    def _run(self, command: str, gateway: Entry) -> str:
        try:
            # The user wrote it as a shell command, and OMP runs it as one.
            done = subprocess.run(command, shell=True, env=self._env, capture_output=True, timeout=_COMMAND_TIMEOUT)
        except subprocess.TimeoutExpired:
            problem = "too slow"
        else:
            output = done.stdout.decode(errors="replace").strip()
            if output and not done.returncode:
                self._censor.secrets.add(output)
                return output
            problem = f"exit status {done.returncode}" if done.returncode else "no output"
        raise PatchkitError(f"A `!command` of {gateway.name} in models.yml failed: {problem}. Nothing was sent.")
