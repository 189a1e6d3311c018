"""The first question: which provider and which backend does a search go to, and why?"""

import re
from collections.abc import Collection, Iterator
from typing import Any

from patchkit.oracle.doctor.findings import Cause, Censor
from patchkit.oracle.doctor.options import DASHSCOPE, bad_settings, dashscope_address
from patchkit.oracle.doctor.user import User
from patchkit.oracle.reference import backend
from patchkit.oracle.reference.backend import Entry
from patchkit.oracle.reference.chain import Situation, Stop, chain, default_order, preference_of, stop_for
from patchkit.oracle.reference.releases import Release


class Selection:
    """`live` names the patches that `omp` runs. `choice` is what `omp q` would be given to search with."""

    def __init__(self, user: User, release: Release, live: Collection[str], choice: str | None) -> None:
        self.user, self.release, self.choice = user, release, choice
        self.entries = backend.entries_of(user.models, release)
        self.wanted = backend.wanted_model(user.config, user.env)
        self.preference = preference_of(user.config, release)
        self.moved = backend.moved_official(user.models, release)
        self.reads_preference = release.command_reads_preference or "cli-search-preference" in live
        self.uses_gateways = "codex-byok" in live
        self.bad_settings = bad_settings(user.config, live)

        credentials = [name for name in default_order(release) if user.has_credential(name)]
        credentials += ["codex"] if self.moved else []
        patched = Situation(release, user.config, self.entries, self.wanted, credentials)
        # The gateway that would serve if the patch were live. Where search is a role, the user may have named one.
        named = (stop.gateway for stop in chain(patched, choice) if stop.gateway)
        self.gateway = next(named, backend.choose_gateway(self.entries, self.wanted))
        self._dashscope = dashscope_address(user.config, self.gateway) if self.gateway else None
        self.uses_dashscope = bool(self._dashscope) and DASHSCOPE in live
        self._now = now = patched if self.uses_gateways else patched._replace(entries=[])
        self.chain = chain(now)
        self.command_chain = chain(now if self.reads_preference else now._replace(config=None), choice)

    def describe(self, censor: Censor) -> dict[str, Any]:
        by_variable = backend.first_of(self.user.env.get(backend.MODEL_VARIABLE))
        source = backend.MODEL_VARIABLE if by_variable else "modelRoles.default"
        return {
            "preference": self.preference._asdict() if self.preference.setting else None,
            "command_reads_preference": self.reads_preference,
            "choice": self.choice,
            "chain": [_name(stop) for stop in self.chain],
            "command_chain": [_name(stop) for stop in self.command_chain],
            "wanted": {"setting": source, "name": self.wanted} if self.wanted else None,
            "models": [{"name": e.name, "matches": e is self.gateway, "reason": self._reason(e)} for e in self.entries],
            "backend": self._backend(censor),
        }

    def _backend(self, censor: Censor) -> dict[str, Any] | None:
        if self.gateway and self._dashscope and self.uses_dashscope:
            kind, url, key = "dashscope", self._dashscope, self._origin(self.gateway.api_key)
        elif self.gateway and self.uses_gateways:
            kind, url, key = "gateway", self.gateway.url, self._origin(self.gateway.api_key)
        elif self.moved:
            kind, url, key = "official", self.moved[0], self._origin(self.moved[1])
        elif self.user.has_credential("codex"):
            kind, url, key = "official", backend.OFFICIAL_URL, "the login"
        else:
            return None
        forces_search = kind == "gateway" or (kind == "official" and self.release.forces_search)
        return {"kind": kind, "url": censor.address(url), "key": key, "forces_search": forces_search}

    def _origin(self, key: str) -> str:
        if self.release.resolves_commands and key.startswith("!"):
            return "a command"
        return f"the variable {key}" if self.user.env.get(key) else "models.yml"

    def _reason(self, entry: Entry) -> str:
        if entry.flaw:
            return entry.flaw
        names = backend.spellings(self.wanted)
        fits = [name for name in names if name in (entry.name, entry.id)]
        if entry is self.gateway:
            if entry is not backend.choose_gateway(self.entries, self.wanted):
                return "it is named as the search model"
            if not self.wanted:
                return "it is the first candidate"
            return "it is the wanted model" + ("" if self.wanted in fits else ", less the thinking suffix")
        if self.gateway and (fits or not self.wanted):
            return f"{self.gateway.name} takes precedence"
        return "it is not the wanted model"

    def causes(self) -> Iterator[Cause]:
        for problem in self.user.problems:
            yield Cause("not-selected", f"{problem}.")
        if objection := backend.objection_to(self.user.models, self.release):
            yield Cause("not-selected", f"OMP discards all of models.yml: {objection}.")
        if self.gateway and not self.uses_gateways:
            message = f"{self.gateway.name} is never asked, because codex-byok is not live."
            yield Cause("not-selected", message, "patchkit apply codex-byok")
        if self.gateway and self._dashscope and not self.uses_dashscope:
            message = f"{self.gateway.name} is DashScope, and {DASHSCOPE}, which speaks its protocol, is not live."
            yield Cause("no-search", message, f"patchkit apply {DASHSCOPE}")
        for name in self.bad_settings:
            yield Cause("no-search", f"Searches are refused over {name} in config.yml. `omp q` says what it must be.")
        has_backend = self.gateway or self.moved or self.user.has_credential("codex")
        if not has_backend and any(not entry.flaw for entry in self.entries):
            message = f"Codex has no backend: no gateway has the wanted model {self.wanted}, and there is no login."
            yield Cause("not-selected", f"{message} Name a gateway's model in {backend.MODEL_VARIABLE}.")
        if self.preference.setting and not self.reads_preference:
            message = f"`omp q` ignores {self.preference.setting}, because cli-search-preference is not live."
            yield Cause("not-selected", message, "patchkit apply cli-search-preference")
        preferred = next(iter(self.preference.names), None)
        for asked, stops in {preferred: self.chain, self.choice: self.command_chain}.items():
            if asked and asked != "auto" and stop_for(self._now, asked).provider not in [s.provider for s in stops]:
                yield Cause("not-selected", f"{asked} is asked for, but is unavailable.")
        if not self.chain:
            yield Cause("not-selected", "No provider is available.")
        if self.gateway and self._origin(key := self.gateway.api_key) == "models.yml":
            if re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", key):
                yield Cause("no-search", f"The apiKey of {self.gateway.name} seems to name a variable that is not set.")
            elif key.startswith("!"):
                yield Cause("no-search", f"The apiKey of {self.gateway.name} is a command; this release runs none.")


def _name(stop: Stop) -> str:
    return f"codex ({stop.gateway.name})" if stop.gateway else stop.provider
