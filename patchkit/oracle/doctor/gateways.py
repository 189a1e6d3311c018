"""Tells from a request which entry of models.yml it is for, and whether it carries that entry's own key."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from patchkit.omp.wire import Request
from patchkit.oracle.doctor.answers import Answers, Attempt
from patchkit.oracle.reference.backend import OFFICIAL_URL, Entry, entries_of
from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.values import as_object, as_objects, as_text, setting

_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
# What OMP sends for `auth: none`.
_NO_KEY = "N/A"


class Gateways:
    def __init__(self, answers: Answers, env: Mapping[str, str], release: Release) -> None:
        # OMP has judged the file already.
        self._release = release._replace(validates_models=False)
        self._answers, self._env = answers, env
        written = as_object(setting(answers.models and answers.models.content, "providers"))
        self._providers = {name: self._with_discovered(name, as_object(entry)) for name, entry in written.items()}
        self.entries = entries_of({"providers": self._providers}, self._release)

    def _with_discovered(self, name: str, provider: Mapping[str, Any]) -> Mapping[str, Any]:
        listed = as_objects(provider.get("models"))
        ids = {model.get("id") for model in listed}
        found = [model for model in self._answers.discovered.get(name, []) if model["id"] not in ids]
        return {**provider, "models": [*listed, *found]}

    def _named(self, provider: str, model_id: str) -> Entry:
        """The provider need not list the model: it may only move OMP's own models to another address."""
        unlisted = {**self._providers[provider], "models": [{"id": model_id or "any"}]}
        entries = [*self.entries, *entries_of({"providers": {provider: unlisted}}, self._release)]
        return next((entry for entry in entries if (entry.provider, entry.id) == (provider, model_id)), entries[-1])

    def behind(self, attempt: Attempt) -> Entry | None:
        request = next(iter(attempt.requests), None)
        if request and request.url == OFFICIAL_URL:
            return None
        if attempt.model:
            provider, _, model_id = attempt.model.partition("/")
            gateway = self._named(provider, model_id) if provider in self._providers else None
            return gateway if gateway and gateway.base_url else None
        return request and self.addressed_by(request)

    def addressed_by(self, request: Request) -> Entry | None:
        """Of several entries at one host, it is the one whose key, model and path the request has."""

        def fit(gateway: Entry) -> tuple[bool, ...]:
            listed = gateway in self.entries
            return self.has_own_key(request, gateway), listed, request.url.startswith(gateway.base_url.rstrip("/"))

        named = (self._named(provider, as_text(request.json.get("model"))) for provider in self._providers)
        return max((gateway for gateway in named if is_at(request, gateway)), key=fit, default=None)

    def has_own_key(self, request: Request, gateway: Entry) -> bool:
        """Whether all the keys in a request are the entry's, and nothing in it is from a login."""
        text = " ".join([request.url, *request.headers.values(), request.body.decode()])
        if any(value in text for stored in self._answers.credentials if stored.login for value in stored.values):
            return False
        written = [gateway.api_key, *gateway.headers.values(), *self._stored_keys(gateway)]
        own = {_bare(spelling) for value in written for spelling in self._spellings(value)}
        return set(keys_in(request)) <= own

    def key_origin(self, request: Request, gateway: Entry) -> str | None:
        if (key := next(keys_in(request), None)) is None:
            return None
        if key in self._answers.commands:
            return "a command"
        if key == self._env.get(gateway.api_key, "").strip():
            return f"the variable {gateway.api_key}"
        if key == _bare(gateway.api_key):
            return "models.yml"
        return "OMP's stored keys" if key in self._stored_keys(gateway) else "outside its entry"

    def _stored_keys(self, gateway: Entry) -> list[str]:
        stored = (each for each in self._answers.credentials if each.provider == gateway.provider and not each.login)
        return [value for each in stored for value in each.values]

    def _spellings(self, written: str) -> list[str]:
        """A value may be sent as it is, or name a variable, or be a command."""
        return [written, self._env.get(written, ""), written.removeprefix("!echo ")]


def is_at(request: Request, gateway: Entry) -> bool:
    return bool(gateway.base_url) and _origin(request.url) == _origin(gateway.base_url)


def keys_in(request: Request) -> Iterator[str]:
    keys = (_bare(request.headers.get(name, "")) for name in _KEY_HEADERS)
    return (key for key in keys if key not in ("", _NO_KEY))


def _bare(value: str) -> str:
    return re.sub(r"^Bearer( |$)", "", value.strip()).strip()


def _origin(address: str) -> str:
    """The address may be malformed."""
    return re.sub(r"(?s)(?<![:/])[/?#].*", "", address.strip()).lower()
