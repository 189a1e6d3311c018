"""What a release must be able to do from its sources. Each probe returns what went wrong, or None."""

import os
import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from patchkit.omp.chat_model import FAREWELL, reply, tool_outputs
from patchkit.omp.checks import last_words
from patchkit.omp.install.disk import DiskTree
from patchkit.omp.install.packages import Install
from patchkit.omp.sandbox import run_omp
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import Request, Response

CHAT_HOST = "chat.example"
CHAT_HOME = {
    ".omp/agent/config.yml": "modelRoles: {default: chat/model}\nstartup: {setupWizard: false, checkUpdate: false}\n",
    ".omp/agent/models.yml": "providers:\n"
    f"  chat: {{api: openai-responses, baseUrl: 'https://{CHAT_HOST}/v1', apiKey: key, models: [{{id: model}}]}}\n",
}
# Its imports are not installed beside it, so OMP has to lend it its own packages.
EXTENSION = {
    ".omp/agent/extensions/probe.ts": """
        import { formatBytes } from "@oh-my-pi/pi-utils";
        import { Type } from "@sinclair/typebox";
        export default function (pi) {
            pi.registerTool({
                name: "probe", label: "Probe", description: "Measures.", parameters: Type.Object({}),
                loadMode: "essential",
                execute: async () => ({ content: [{ type: "text", text: `Measured ${formatBytes(2048)}` }] }),
            });
        }"""
}


class Failure(NamedTuple):
    reason: str
    # A hang or a kill may be the machine's doing, and so is no verdict to remember.
    repeatable: bool = True


def _ended_badly(done: subprocess.CompletedProcess[str]) -> Failure:
    return Failure(f"`omp` ended {last_words(done)}", repeatable=done.returncode >= 0)


def _converse(
    install: Install, *, tool: str, arguments: Mapping[str, Any], files: Mapping[str, str], expected: str
) -> Failure | None:
    outputs: dict[str, str] = {}

    def serve(request: Request) -> Response | None:
        if request.host != CHAT_HOST:
            return None
        outputs.update(tool_outputs(request))
        return reply({"call_0": (tool, arguments)} if request.json.get("tools") and not outputs else {})

    with stand_in(serve) as address:
        done = run_omp(install, ["-p", "Go."], stand_in=address, files={**CHAT_HOME, **files})
    if done.returncode or FAREWELL not in done.stdout:
        return _ended_badly(done)
    output = str(outputs.get("call_0", "nothing"))
    return None if expected in output else Failure(f"the tool `{tool}` gave: {output[:300]}")


def _smoke_test(install: Install) -> Failure | None:
    def stamps() -> dict[str, int]:
        return {path: os.stat(str(install.locate(path))).st_mtime_ns for path in DiskTree.of_install(install)}

    before = stamps()
    done = run_omp(install, ["--smoke-test"], timeout=180)
    if lost := sorted(path for path, _ in before.items() - stamps().items()):
        return Failure(f"it deletes or rewrites {lost[0]}.")
    return _ended_badly(done) if done.returncode else None


PROBES: dict[str, Callable[[Install], Failure | None]] = {
    "a conversation with a tool call": partial(
        _converse,
        tool="read",
        arguments={"path": "note.txt"},
        files={"project/note.txt": "A note."},
        expected="A note.",
    ),
    "an extension": partial(_converse, tool="probe", arguments={}, files=EXTENSION, expected="Measured 2"),
    "`omp --smoke-test`": _smoke_test,
}
