"""What OMP has answered. The scripts in `scripts/` write it; a part that could not be asked is None."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from patchkit.omp.wire import Request


class Attempt(NamedTuple):
    """One provider's turn in a search."""

    provider: str
    model: str | None  # `provider/id`, where search is a model role
    requests: list[Request]  # those that search; a command's placeholder stands for its output
    error: str | None
    sources: list[str]
    needs_network: bool  # it asked for something else first, such as a fresh token


class Credential(NamedTuple):
    provider: str
    login: bool  # or else a key
    values: list[str]


class ModelsFile(NamedTuple):
    path: str
    found: bool
    error: str | None  # why OMP discards it
    content: object


class Options(NamedTuple):
    """Those of `omp q`."""

    takes_model: bool  # search is a model role
    providers: list[str] | None


class Answers(NamedTuple):
    documents: Mapping[str, object]  # each settings file, by its path
    unparsed: list[str]
    commands: Mapping[str, str]  # the user's `!command`s, by their placeholders
    credentials: list[Credential]
    models: ModelsFile | None
    options: Options | None
    settings: Mapping[str, object]  # by dotted name, as OMP has merged and migrated them
    chat_model: str | None
    discovered: Mapping[str, list[dict[str, str]]]  # the models of each provider with `discovery`
    meanings: Mapping[str, str | None]  # the model that each of the user's selectors comes to
    session: list[Attempt] | None
    session_error: str | None
    command: list[Attempt] | None  # of a plain `omp q`
    chosen: list[Attempt] | None  # of `omp q` with the explicit choice, if there is one
    other_requests: list[Request]
    unasked: Mapping[str, str]  # why, for each part


def read_answers(raw: Mapping[str, Any]) -> Answers:
    def requests(written: list[dict[str, Any]]) -> list[Request]:
        return [Request(**{**each, "body": each["body"].encode(errors="replace")}) for each in written]

    def attempts(part: str) -> list[Attempt] | None:
        if part not in raw:
            return None
        return [Attempt(**{**each, "requests": requests(each["requests"])}) for each in raw[part]]

    return Answers(
        documents=raw["documents"],
        unparsed=raw["unparsed"],
        commands=raw["commands"],
        credentials=[Credential(**each) for each in raw.get("credentials", [])],
        models=ModelsFile(**raw["models"]) if "models" in raw else None,
        options=Options(**raw["options"]) if "options" in raw else None,
        settings=raw.get("settings", {}).get("values", {}),
        chat_model=raw.get("settings", {}).get("chat_model"),
        discovered=raw.get("settings", {}).get("discovered", {}),
        meanings=raw.get("meanings", {}),
        session=attempts("session"),
        session_error=raw.get("session_error"),
        command=attempts("command"),
        chosen=attempts("chosen"),
        other_requests=requests(raw["other_requests"]),
        unasked=raw["unasked"],
    )
