"""Puts searches through the real `omp` entry point, and records what came of each."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote_plus

from patchkit.base.errors import CheckFailed
from patchkit.omp.chat_model import tool_outputs
from patchkit.omp.install.packages import Install
from patchkit.omp.sandbox import confine
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import Request, Response
from patchkit.oracle import chat
from patchkit.oracle.home import files_of
from patchkit.oracle.scenario import Search, Seen, Setup

_CONVERSATION = ["-p", "--mode", "json", "--no-session", "Search."]
_TIMEOUT = 120
# `omp q` prints them in spite of NO_COLOR.
_COLOURS = re.compile(r"\x1b\[[;?0-9]*[a-zA-Z]")


class _Router:
    """Plays the chat model, and hands every other request to the search that it belongs to."""

    def __init__(self, turns: Sequence[Sequence[Search]]) -> None:
        self.turns = [{f"call_{t}_{i}": search for i, search in enumerate(turn)} for t, turn in enumerate(turns)]
        self._coming = iter(self.turns)
        self._running = self.turns[0]
        self.traffic: list[Request] = []
        self.requests: dict[str, list[Request]] = defaultdict(list)
        self.tool: dict[str, Any] = {}
        self.outputs: dict[str, str] = {}

    def __call__(self, request: Request) -> Response | None:
        if tool := chat.offered_tool(request.json):
            # Each holds the whole history, so keeping their bodies would cost its square.
            self.traffic.append(request._replace(body=b""))
            self.tool, self.outputs = tool, tool_outputs(request) | self.outputs
            self._running = running = next(self._coming, {})
            return chat.turn(running)
        self.traffic.append(request)
        text = unquote_plus(request.url) + json.dumps(request.json, ensure_ascii=False)
        for call_id, search in self._running.items():
            holds_query = search.query in text
            if holds_query or len(self._running) == 1:
                response = search.serve(request)
                if holds_query or response:
                    self.requests[call_id].append(request)
                return response
        return None


def _run(install: Install, setup: Setup, args: Sequence[str], router: _Router) -> subprocess.CompletedProcess[str]:
    with (
        stand_in(router) as address,
        confine(install, stand_in=address, variables=setup.env, files=files_of(setup)) as confinement,
    ):
        return confinement.run(args, _TIMEOUT)


def search_by_command(install: Install, setup: Setup, options: Sequence[str], search: Search) -> Seen:
    """Run `omp q`."""
    router = _Router([[search]])
    done = _run(install, setup, ["q", *options, search.query], router)
    [call_id] = router.turns[0]
    text = _COLOURS.sub("", done.stdout + done.stderr)
    return Seen(router.requests[call_id], router.traffic, done.returncode != 0, text)


def search_in_conversation(install: Install, setup: Setup, turns: Sequence[Sequence[Search]]) -> list[Seen]:
    """Hold one conversation. The searches of a turn run at once, so their queries must tell them apart."""
    # An ordinary session first. Asking for the tool by name gives, on some releases, another wrapper around it.
    for options in ([], ["--tools", "web_search"]):
        router = _Router(turns)
        done = _run(install, chat.with_chat(setup), [*options, *_CONVERSATION], router)
        if router.tool:
            break
    # OMP joins the call's id and its item's with a bar.
    ends = {event["toolCallId"].partition("|")[0]: event for event in _tool_ends(done.stdout)}
    seen = []
    for call_id in (call_id for turn in router.turns for call_id in turn):
        if call_id not in ends:
            said = (done.stderr.strip() or done.stdout.strip())[-600:]
            raise CheckFailed(f"`omp -p` ended with status {done.returncode} before it had searched: {said}")
        end = ends[call_id]
        details = end["result"].get("details") or {}
        failed = bool(end.get("isError") or details.get("error"))
        text = router.outputs.get(call_id, "")
        seen.append(
            Seen(router.requests[call_id], router.traffic, failed, text, details, router.tool, end["toolCallId"])
        )
    return seen


def _tool_ends(output: str) -> Iterator[dict[str, Any]]:
    return (json.loads(line) for line in output.split("\n") if line.startswith('{"type":"tool_execution_end"'))
