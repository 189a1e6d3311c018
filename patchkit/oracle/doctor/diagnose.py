"""Tells the three causes of a bad search apart."""

from collections.abc import Mapping
from typing import Any

from patchkit.base import progress
from patchkit.base.errors import PatchkitError, did_you_mean
from patchkit.omp.install.packages import Install
from patchkit.omp.wire import Request, Response
from patchkit.oracle.doctor.answers import Attempt
from patchkit.oracle.doctor.ask import find_surroundings, rehearse
from patchkit.oracle.doctor.explain import explain_reply, require_small
from patchkit.oracle.doctor.files import file_causes, unknowns
from patchkit.oracle.doctor.findings import Censor
from patchkit.oracle.doctor.live import NoReply, Sender, requests_if_patched
from patchkit.oracle.doctor.selection import Backend, Selection
from patchkit.oracle.reference.backend import OFFICIAL, Entry
from patchkit.oracle.reference.releases import release_of
from patchkit.oracle.reference.reply import Reply, read_gateway_reply, read_reply

DEFAULT_QUERY = "What is the latest stable release of Python?"
_PATCHES = ("codex-byok", "codex-layered-sources", "cli-search-preference")
_LIVE_STATES = ("applied", "upstream", "unlisted", "outdated", "modified", "failed")
# At these, OMP may try another address of the same gateway. At others it could wait and retry.
_WRONG_ADDRESS = (400, 404)
_MOST_ADDRESSES = 3


def diagnose(
    install: Install, states: Mapping[str, str], choice: str | None, saved_reply: bytes | None, live_query: str | None
) -> dict[str, Any]:
    """Return the documented JSON object. `states` are the patches', as `status` gives them."""
    release, live = release_of(install.version), [patch for patch, state in states.items() if state in _LIVE_STATES]
    if saved_reply is not None:
        require_small(saved_reply)
    asked = _Examination(install, live, choice, live_query or DEFAULT_QUERY)
    known = asked.answers.options and asked.answers.options.providers
    if choice and known and choice not in known:
        raise PatchkitError(f"OMP {install.version} has no search provider `{choice}`; {did_you_mean(choice, known)}.")

    heard = None
    if saved_reply is not None:
        heard = asked.read_saved(saved_reply)
    elif live_query is not None:
        asked.discover_models()
        heard = asked.search_live()
    explanation, causes = explain_reply(*heard, release, live, asked.censor) if heard else (None, [])
    causes = [
        *file_causes(asked.answers, asked.censor),
        *asked.selection.causes(asked.censor),
        *causes,
        *unknowns(asked.answers, asked.censor),
    ]
    return {
        "version": install.version,
        "folder": asked.surroundings.folder,
        "patches": {patch: states.get(patch) for patch in _PATCHES},
        "selection": asked.selection.describe(asked.censor),
        "reply": explanation,
        "findings": [cause._asdict() for cause in causes],
    }


class _Examination:
    """OMP never has the network. It writes a request, and is run again with the reply."""

    def __init__(self, install: Install, live: list[str], choice: str | None, query: str) -> None:
        self._install, self._live, self._choice, self._query = install, live, choice, query
        self._release = release_of(install.version)
        self._replies: dict[str, Response] = {}
        self.surroundings = find_surroundings(install)
        self._ask()
        self.censor = Censor(self.answers, self.surroundings.env)
        self._sender = Sender(self.answers.commands, self.surroundings.env, self.censor)

    def _ask(self) -> None:
        self.answers = rehearse(self._install, self.surroundings, self._query, self._choice, self._replies)
        self.selection = Selection(self.answers, self.surroundings.env, self._release, self._live, self._choice)

    def _verdict(self, backend: Backend, request: Request, response: Response) -> Attempt | None:
        self._replies[request.url] = response
        answers = rehearse(self._install, self.surroundings, self._query, self._choice, self._replies)
        attempts: list[Attempt] = getattr(answers, backend.route) or []
        return next(iter(attempts[backend.position :]), None)

    def _read(self, body: bytes, gateway: Entry | None) -> Reply:
        return (read_gateway_reply if gateway and gateway.provider != OFFICIAL else read_reply)(body, self._release)

    def read_saved(self, body: bytes) -> tuple[Reply, Attempt | None]:
        backend, is_json = self.selection.backend, body.lstrip().startswith(b"{")
        gateway = backend.gateway if backend else self.selection.candidate
        reply = read_gateway_reply(body, self._release) if is_json else self._read(body, gateway)
        if not (is_json or b"data:" in body):
            raise PatchkitError("The reply holds no server-sent events, and is no JSON.", "Save a response's body.")
        response = Response([body], content_type="application/json") if is_json else Response([body])
        return reply, self._verdict(backend, backend.request, response) if backend and backend.request else None

    def discover_models(self) -> None:
        """Ask each gateway whose models OMP has not cached, as OMP would before it could search there."""
        gateways = self.selection.gateways
        unknown = [provider for provider, found in self.answers.discovered.items() if not found]
        for request in self.answers.other_requests:
            gateway = gateways.addressed_by(request)
            if gateway and gateway.provider in unknown and request.method == "GET" and request.url not in self._replies:
                progress.step(f"Asking {self.censor.address(request.url)} for its models")
                try:
                    self._replies[request.url] = self._sender.send(request, gateway, gateways)
                except NoReply as problem:
                    raise PatchkitError(f"The models of {gateway.provider} cannot be listed: {problem}.") from None
        if self._replies:
            self._ask()

    def search_live(self) -> tuple[Reply, Attempt | None]:
        backend, candidate = self.selection.backend, self.selection.candidate
        try:
            if backend and backend.gateway and backend.request:
                return self._search([backend.request], backend.gateway, backend)
            if candidate and not (backend and backend.gateway):
                requests = requests_if_patched(candidate, self._query, self.surroundings.env, self._release)
                return self._search(requests, candidate, None)
        except NoReply as problem:
            return _failure(str(problem))
        raise PatchkitError("No gateway in models.yml matches, so nothing was sent.", "`patchkit doctor` says why.")

    def _search(self, requests: list[Request], gateway: Entry, backend: Backend | None) -> tuple[Reply, Attempt | None]:
        verdict = None
        for _ in range(_MOST_ADDRESSES):
            request, *requests = requests
            progress.step(f"Searching at {self.censor.address(request.url)}")
            response = self._sender.send(request, gateway, self.selection.gateways)
            if backend and response.status in (200, *_WRONG_ADDRESS):
                verdict = self._verdict(backend, request, response)
                requests = [each for each in verdict.requests if each.url not in self._replies] if verdict else []
            if response.status not in _WRONG_ADDRESS or not requests:
                break
        [body] = response.chunks
        if response.status != 200:
            return _failure(f"status {response.status}: {body.decode(errors='replace')}")
        return self._read(body, gateway), verdict


def _failure(problem: str) -> tuple[Reply, None]:
    return Reply(0, [], False, "", problem), None
