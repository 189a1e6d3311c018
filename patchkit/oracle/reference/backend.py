"""Which gateway a search uses, and what it sends there."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from patchkit.oracle.reference.releases import Release
from patchkit.oracle.reference.values import as_object, as_objects, as_text, as_texts, setting

OFFICIAL = "openai-codex"
OFFICIAL_URL = "https://chatgpt.com/backend-api/codex/responses"
MODEL_VARIABLE = "PI_CODEX_WEB_SEARCH_MODEL"
RESPONSES_APIS = ("openai-responses", "openai-codex-responses")
_THINKING_LEVELS = ("inherit", "off", "minimal", "low", "medium", "high", "xhigh", "max", "auto")


class Entry(NamedTuple):
    """A model in models.yml, with what it inherits from its provider."""

    provider: str
    id: str
    api: str
    base_url: str
    api_key: str
    headers: Mapping[str, str]
    keyless: bool = False  # `auth: none`
    named_tool_choice: bool = True

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"

    @property
    def flaw(self) -> str | None:
        """Why it is no candidate, if it is none."""
        if self.provider == OFFICIAL:
            return f"OMP itself handles the provider {OFFICIAL}"
        if self.api not in RESPONSES_APIS:
            return f"its api is {self.api or 'not set'}, not {' or '.join(RESPONSES_APIS)}"
        if not self.base_url:
            return "it has no baseUrl"
        return None if self.api_key or self.keyless else "it has no apiKey, and no `auth: none`"

    @property
    def url(self) -> str:
        return self.urls[0]

    @property
    def urls(self) -> list[str]:
        """Where a search goes. Each after the first is tried if the one before answers 404."""
        base = self.base_url.rstrip("/")
        if base.endswith("/responses"):
            return [base]
        codex_style = self.api == "openai-codex-responses" and not base.endswith("/codex")
        as_chat = base + ("/codex/responses" if codex_style else "/responses")
        return [as_chat] if urlsplit(base).path else [f"{base}/v1/responses", as_chat]


def entries_of(models: object, release: Release, discovered: Sequence[str] = ()) -> list[Entry]:
    """Return every model of a parsed models.yml, in file order. A provider with `discovery` also has these ids."""
    entries: list[Entry] = []
    if objection_to(models, release):
        return entries
    for name, content in as_object(setting(models, "providers")).items():
        provider = as_object(content)
        found = [{"id": each} for each in discovered if provider.get("discovery")]
        for model in [*as_objects(provider.get("models")), *found]:
            api, base_url, key = (as_text(model.get(f) or provider.get(f)) for f in ("api", "baseUrl", "apiKey"))
            layers = (provider, model, as_object(provider.get("modelOverrides")).get(model["id"]))
            headers, compat = (
                {str(k): value for layer in layers for k, value in as_object(setting(layer, field)).items()}
                for field in ("headers", "compat")
            )
            entries.append(
                Entry(
                    str(name),
                    model["id"],
                    api,
                    base_url,
                    key if release.patched else as_text(provider.get("apiKey")),
                    {header: as_text(value) for header, value in headers.items()},
                    keyless=provider.get("auth") == "none",
                    named_tool_choice=compat.get("supportsNamedToolChoice") is not False,
                )
            )
    return entries


def can_search(entry: Entry, release: Release) -> bool:
    """As published, the gateway path takes only GPT-5 and later."""
    if release.patched:
        return not entry.flaw
    generation = re.match(r"gpt-(\d+)", entry.id)
    return entry.api == "openai-responses" and bool(entry.api_key and generation and int(generation[1]) >= 5)


def objection_to(models: object, release: Release) -> str | None:
    """Return why OMP discards a whole models.yml, as far as the fields that a search uses go."""
    for name, provider in as_object(setting(models, "providers")).items():
        if not isinstance(provider, Mapping) or not isinstance(provider.get("models", []), list):
            return f"the provider {name} must be a mapping, with its models in a list"
        for model in provider.get("models", []):
            if not as_text(setting(model, "id")):
                return f"a model of {name} has no id, or one that is not text"
            if not release.validates_models:
                continue
            if not as_text(provider.get("baseUrl")):
                return f"the provider {name} has models and no baseUrl"
            if not as_text(provider.get("apiKey")) and provider.get("auth") not in ("none", "oauth"):
                return f"the provider {name} has models, no apiKey and no `auth: none`"
            if not (provider.get("api") or model.get("api")):
                return f"{name}/{model['id']} has no api"
    return None


def wanted_model(config: object, env: Mapping[str, str]) -> str:
    """Return the name of the model to search with, or "" if the user has named none."""
    return first_of(env.get(MODEL_VARIABLE)) or first_of(setting(config, "modelRoles.default"))


def first_of(models: object) -> str:
    """Return the first entry of a list, which may be written with commas."""
    names = (name.strip() for entry in [as_text(models), *as_texts(models)] for name in entry.split(","))
    return next(filter(None, names), "")


def choose_gateway(entries: list[Entry], wanted: str) -> Entry | None:
    candidates = [entry for entry in entries if not entry.flaw]
    if not wanted:
        return next(iter(candidates), None)
    for name in spellings(wanted):
        for entry in candidates:
            if name in (entry.name, entry.id):
                return entry
    return None


def spellings(wanted: str) -> list[str]:
    """Return the names that a wanted model matches, the better one first."""
    stem, colon, suffix = wanted.rpartition(":")
    return [wanted, stem] if colon and suffix in _THINKING_LEVELS else [wanted]


def moved_official(models: object, release: Release) -> tuple[str, str] | None:
    """Return the address and key that OMP itself uses in place of the login, if models.yml gives it some."""
    provider = as_object(setting(models, f"providers.{OFFICIAL}"))
    base = as_text(provider.get("baseUrl")).rstrip("/")
    url = base.removesuffix("/codex/responses").removesuffix("/codex") + "/codex/responses"
    if release.moves_official_backend and base and url != OFFICIAL_URL:
        return url, as_text(provider.get("apiKey"))
    return None


def resolve(value: str, env: Mapping[str, str], release: Release, run: Callable[[str], str]) -> str:
    """Return the secret that a configured value stands for. `run` gives a shell command's output."""
    if release.resolves_commands and value.startswith("!"):
        return run(value[1:]).strip()
    return env.get(value) or value


def gateway_headers(
    entry: Entry, env: Mapping[str, str], release: Release, run: Callable[[str], str]
) -> dict[str, str]:
    """Return the headers that the user's entry calls for, by lower-case name."""
    headers = {
        name.lower(): resolve(value, env, release, run) if release.resolves_commands else value
        for name, value in entry.headers.items()
    }
    if entry.api_key:
        headers["authorization"] = f"Bearer {resolve(entry.api_key, env, release, run)}"
    return headers


def gateway_body(entry: Entry, query: str) -> dict[str, Any]:
    return {
        "model": entry.id,
        "stream": True,
        "input": [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": query}]}],
        "tools": [{"type": "web_search"}],
        "tool_choice": {"type": "web_search"} if entry.named_tool_choice else "required",
    }
