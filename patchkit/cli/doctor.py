"""`patchkit doctor`."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import click

from patchkit.cli.common import Options, command, finish, open_install
from patchkit.commands.doctor import examine
from patchkit.engine.catalog import Catalog
from patchkit.oracle.doctor.diagnose import DEFAULT_QUERY
from patchkit.oracle.doctor.explain import MOST_BYTES

_SHOWN_ADDRESSES = 10
_REQUESTS = {
    True: "the web_search tool, forced by tool_choice",
    False: "the web_search tool, which the model may skip: no tool_choice",
    None: "not seen: OMP would renew the login first",
}


@command("doctor")
@click.option("--provider", "--model", "choice", metavar="NAME", help="Explain `omp q` with this explicit choice.")
@click.option("--reply", type=click.File("rb"), metavar="FILE", help="Explain a saved reply, layer by layer.")
@click.option("--live", is_flag=True, help="Send one real search to your gateway, and explain its reply.")
@click.option("--query", metavar="TEXT", help="What --live searches for.")
def doctor(options: Options, choice: str | None, reply: BinaryIO | None, live: bool, query: str | None) -> None:
    """Explain where a search goes, and which sources it shows.

    Asks the installed OMP, on a copy of your real configuration. Changes nothing and prints no key. Exits with 1 if it
    finds a cause for a bad search, or could not ask.
    """
    if (reply and live) or (query and not live):
        raise click.UsageError("Give either --reply, or --live with or without --query.")
    saved = reply.read(MOST_BYTES + 1) if reply else None
    live_query = (query or DEFAULT_QUERY) if live else None
    found = examine(open_install(options), Catalog(options.manifest), choice, saved, live_query)
    finish(options, found, _lines(found), not found["findings"])


def _lines(found: dict[str, Any]) -> Iterator[str]:
    yield f"OMP {found['version']}, configured in {found['folder']}"
    yield _heading("Where does a search go?")
    yield from _selection(found["selection"])
    yield _heading("Does the backend search?")
    if backend := found["selection"]["backend"]:
        own = backend["kind"] == "dashscope"
        yield _row("request", "as the dashscope settings say" if own else _REQUESTS[backend["forces_search"]])
    if reply := found["reply"]:
        yield from _reply(reply)
    else:
        yield _row("reply", "none to look at; give --live or --reply FILE")
    yield _heading("Findings" if found["findings"] else "No findings")
    for finding in found["findings"]:
        yield _row(finding["kind"], click.style(finding["message"], fg="yellow"))
        if finding["next"]:
            yield _row("", f"next: {finding['next']}")


def _selection(selection: dict[str, Any]) -> Iterator[str]:
    preference, wanted, backend = selection["preference"], selection["wanted"], selection["backend"]
    yield _row(
        "preference", f"{', '.join(preference['names'])}, from {preference['setting']}" if preference else "none"
    )
    yield _row("in a session", _chain(selection["chain"]))
    same = selection["chain"] and selection["command_chain"] == selection["chain"]
    yield _row("in omp q", "the same" if same else _chain(selection["command_chain"]))
    yield _row("wanted model", f"{wanted['name']}, from {wanted['setting']}" if wanted else "none")
    for model in selection["models"]:
        yield _row("match" if model["matches"] else "no match", f"{model['name']}: {model['reason']}")
    key = f"the key from {backend['key']}" if backend and backend["key"] else "no key"
    yield _row("codex backend", f"{backend['url']}, with {key}" if backend else "none")


def _chain(providers: list[str] | None) -> str:
    return "unknown" if providers is None else ", ".join(providers) or "no provider"


def _reply(reply: dict[str, Any]) -> Iterator[str]:
    yield _row("reply", f"{reply['events']} events, {'with' if reply['searched'] else 'without'} a web_search_call")
    for call in reply["calls"]:
        quoted = [f'"{text}"' for text in [*call["queries"], call["pattern"]] if text]
        yield _row(call["type"] or "call", " ".join(filter(None, [call["url"], *quoted])))
    yield _heading("Which sources does it show?")
    for layer, addresses in reply["layers"].items():
        yield _row(layer, f"{len(addresses)}{', shown' * (layer == reply['used'])}")
        yield from (_row("", address) for address in addresses[:_SHOWN_ADDRESSES])
        if len(addresses) > _SHOWN_ADDRESSES:
            yield _row("", "... (--json has them all)")


def _heading(text: str) -> str:
    return "\n" + click.style(text, bold=True)


def _row(label: str, text: str) -> str:
    return f"  {label:14} {text}".rstrip()
