"""The first question: which provider and which backend does a search go to, and why?

OMP has said where. The reference adds why an entry of models.yml was passed over, and what `codex-byok` would change.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from patchkit.omp.wire import Request
from patchkit.oracle.doctor.answers import Answers, Attempt
from patchkit.oracle.doctor.findings import Cause, Censor
from patchkit.oracle.doctor.gateways import Gateways, keys_in
from patchkit.oracle.optin.reference.dashscope import is_dashscope
from patchkit.oracle.reference import backend
from patchkit.oracle.reference.backend import Entry
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.values import as_text, as_texts, setting

_DASHSCOPE = "dashscope-search"


class Backend(NamedTuple):
    """The attempt whose request and reply doctor explains."""

    route: str  # the field of `Answers` that holds it
    position: int
    attempt: Attempt
    gateway: Entry | None

    @property
    def request(self) -> Request | None:
        return next(iter(self.attempt.requests), None)


class Selection:
    """`live` names the patches that `omp` runs. `choice` is what `omp q` was given to search with."""

    def __init__(
        self, answers: Answers, env: Mapping[str, str], release: Release, live: Collection[str], choice: str | None
    ) -> None:
        self._answers, self._live, self._choice = answers, live, choice
        self._is_role = answers.options.takes_model if answers.options else release.search_is_a_role
        self.gateways = Gateways(answers, env, release)
        self._entries = self.gateways.entries
        by_variable = backend.first_of(env.get(backend.MODEL_VARIABLE))
        self._wanted = by_variable or backend.first_of(answers.settings.get("modelRoles.default"))
        self._wanted_setting = backend.MODEL_VARIABLE if by_variable else "modelRoles.default"
        self._preference_setting, self._preferred = self._preference()

        backends = list(self._backends())
        self.backend = min(backends, key=lambda each: (each.route != "chosen", not each.gateway), default=None)
        self._asked = {each.gateway.name for each in backends if each.gateway}
        # The gateway that the rules of `codex-byok` name, whether or not OMP asks it.
        self._named = self._first_match([choice, *self._preferred[:1]] if self._is_role else [])
        chat = self._first_match([answers.chat_model] if release.has_gateway_path else [])
        self.candidate = self._named or chat or backend.choose_gateway(self._entries, self._wanted)
        # Where the user's chain stands as written, the patch adds a gateway only in place of a missing login.
        names_login = not backends and any(name.startswith(f"{backend.OFFICIAL}/") for name in self._preferred)
        self._patch_would_ask = bool(self._named or chat or names_login or not release.has_gateway_path)

    def _first_match(self, names: list[str | None]) -> Entry | None:
        return next(filter(None, (backend.choose_gateway(self._entries, name) for name in names if name)), None)

    def _preference(self) -> tuple[str | None, list[str]]:
        for name in ["modelRoles.web"] if self._is_role else ["providers.webSearchOrder", "providers.webSearch"]:
            value = self._answers.settings.get(name)
            names = [each.strip() for each in as_texts(value) or as_text(value).split(",")]
            if names := [each for each in names if each not in ("", "auto")]:
                return name, names
        return None, []

    def _backends(self) -> Iterator[Backend]:
        for route in ("chosen", "session", "command"):
            for position, attempt in enumerate(getattr(self._answers, route) or []):
                gateway = self.gateways.behind(attempt)
                if gateway or attempt.provider == "codex":
                    yield Backend(route, position, attempt, gateway)

    def _names(self, attempts: list[Attempt] | None) -> list[str] | None:
        def name(attempt: Attempt) -> str:
            gateway = self.gateways.behind(attempt)
            own = gateway and gateway.provider != backend.OFFICIAL
            return f"{attempt.provider} ({gateway.name})" if gateway and own else attempt.provider

        return None if attempts is None else list(dict.fromkeys(map(name, attempts)))

    @property
    def _command_reads_preference(self) -> bool:
        command, session = self._names(self._answers.command), self._names(self._answers.session)
        return self._is_role or not (self._preferred and command and session) or command[0] == session[0]

    def _is_dashscope(self, provider: str, base_url: str) -> bool:
        written = (setting(content, "dashscope.gateways") for content in self._answers.documents.values())
        settings = {"dashscope.gateways": [name for names in written for name in as_texts(names)]}
        with suppress(ValueError):  # The baseUrl is no address.
            return is_dashscope(settings, provider, base_url)
        return False

    def describe(self, censor: Censor) -> dict[str, Any]:
        answers = self._answers
        match = (self.backend and self.backend.gateway) or self.candidate
        return {
            "preference": {"setting": self._preference_setting, "names": self._preferred} if self._preferred else None,
            "command_reads_preference": self._command_reads_preference,
            "choice": self._choice,
            "chain": self._names(answers.session),
            "command_chain": self._names(answers.chosen if self._choice else answers.command),
            "wanted": {"setting": self._wanted_setting, "name": self._wanted} if self._wanted else None,
            "models": [self._describe_entry(entry, match.name if match else None) for entry in self._entries],
            "backend": self._describe_backend(censor),
        }

    def _describe_entry(self, entry: Entry, match: str | None) -> dict[str, Any]:
        fits = [name for name in backend.spellings(self._wanted) if name in (entry.name, entry.id)]
        by_the_rules = entry == backend.choose_gateway(self._entries, self._wanted)
        if entry.name != match and entry.name in self._asked:
            reason = f"it is asked too, but {match} comes first"
        elif entry.name != match and entry == self._named:
            reason = "it is named as the search model, but OMP skips it"
        elif entry.name != match:
            in_the_running = match and (fits or not self._wanted)
            reason = entry.flaw or (f"{match} takes precedence" if in_the_running else "it is not the wanted model")
        elif entry == self._named:
            reason = "it is named as the search model"
        elif not (self._asked or self._patch_would_ask):
            reason = "it could search, if modelRoles.web named it"
        elif not by_the_rules:
            reason = "OMP searches with it" if self._asked else "it is the chat model"
        elif self._wanted:
            reason = "it is the wanted model" + ("" if self._wanted in fits else ", less the thinking suffix")
        else:
            reason = "it is the first candidate"
        return {"name": entry.name, "matches": entry.name == match, "reason": reason}

    def _describe_backend(self, censor: Censor) -> dict[str, Any] | None:
        if not self.backend:
            return None
        request, gateway = self.backend.request, self.backend.gateway
        if not request:
            # The login has expired, and OMP would renew it first.
            renews = self.backend.attempt.needs_network and not gateway
            unseen = {"kind": "official", "url": backend.OFFICIAL_URL, "key": "the login", "forces_search": None}
            return unseen if renews else None
        kind = "gateway" if gateway and gateway.provider != backend.OFFICIAL else "official"
        if gateway and _DASHSCOPE in self._live and self._is_dashscope(gateway.provider, gateway.base_url):
            kind = "dashscope"
        return {
            "kind": kind,
            "url": censor.address(request.url),
            "key": self.gateways.key_origin(request, gateway) if gateway else "the login",
            "forces_search": request.json.get("tool_choice") not in (None, "auto", "none"),
        }

    def causes(self, censor: Censor) -> Iterator[Cause]:
        if (session := self._answers.session) is None:
            return
        passed_over = self._named.name not in self._asked if self._named else not self._asked
        if self.candidate and passed_over and self._patch_would_ask and "codex-byok" not in self._live:
            message = f"{self.candidate.name} is never asked, because codex-byok is not live."
            yield Cause("not-selected", message, "patchkit apply codex-byok")
        if not session:
            said = censor(self._answers.session_error or "nothing")
            yield Cause("not-selected", f"A search asks no provider. OMP says: {said}")
            return
        if not (self._is_role or self.candidate or self.backend) and any(not entry.flaw for entry in self._entries):
            message = f"Codex has no backend: no gateway has the wanted model {self._wanted}, and there is no login."
            yield Cause("not-selected", f"{message} Name a gateway's model in {backend.MODEL_VARIABLE}.")
        if not self._command_reads_preference:
            message = f"`omp q` ignores {self._preference_setting}, because cli-search-preference is not live."
            yield Cause("not-selected", message, "patchkit apply cli-search-preference")
        yield from self._skipped_choices()
        yield from self._backend_causes(censor)

    def _skipped_choices(self) -> Iterator[Cause]:
        preferred = next(iter(self._preferred), None)
        for asked, attempts in {self._choice: self._answers.chosen, preferred: self._answers.session}.items():
            if not asked or attempts is None or (attempts and self._serves(attempts[0], asked)):
                continue
            names = self._names(attempts)
            outcome = f"OMP skips it, and sends the query to {names[0]}" if names else "The search fails"
            yield Cause("not-selected", f"{asked} is asked for, but is unavailable. {outcome}.")

    def _serves(self, attempt: Attempt, asked: str) -> bool:
        if not self._is_role:
            return asked in ("auto", attempt.provider)
        names = backend.spellings(asked)
        # OMP matches loosely, and so may take another model for one of the user's own.
        if own := [entry.name for entry in self._entries if entry.name in names or entry.id in names]:
            return attempt.model in own or any(f"{attempt.model}".endswith(f"/{name}") for name in names)
        if asked == "web/hosted":
            return not f"{attempt.model}".startswith("web/")
        in_place_of_login = asked.startswith(f"{backend.OFFICIAL}/") and bool(self.gateways.behind(attempt))
        return in_place_of_login or attempt.model in (*names, self._answers.meanings.get(asked))

    def _backend_causes(self, censor: Censor) -> Iterator[Cause]:
        gateway = (self.backend and self.backend.gateway) or self.candidate
        if gateway and _DASHSCOPE not in self._live and self._is_dashscope(gateway.provider, gateway.base_url):
            message = f"{gateway.name} is DashScope, and {_DASHSCOPE}, which speaks its protocol, is not live."
            yield Cause("no-search", message, f"patchkit apply {_DASHSCOPE}")
        if not self.backend:
            return
        attempt, request, gateway = self.backend.attempt, self.backend.request, self.backend.gateway
        if not request and not attempt.needs_network:
            name = gateway.name if gateway else attempt.provider
            yield Cause("no-search", f"{name} fails before any request. OMP says: {censor(attempt.error or 'nothing')}")
        if not (request and gateway):
            return
        if not re.match(r"(?i)\s*https?://", request.url):
            yield Cause("no-search", f"The baseUrl of {gateway.name} is no http or https address.")
        if gateway.api_key in keys_in(request):
            if re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", gateway.api_key):
                yield Cause("no-search", f"The apiKey of {gateway.name} seems to name a variable that is not set.")
            elif gateway.api_key.startswith("!"):
                yield Cause("no-search", f"The apiKey of {gateway.name} is a command; this release runs none.")
