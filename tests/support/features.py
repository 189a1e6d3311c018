"""What a bundled `omp` can do, each feature as a value that its sources must give too.

By hand: `python -m tests.support.features PACKAGE_FOLDER` switches a disposable install to its sources, and compares.
"""

import fcntl
import http.client
import json
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from click import unstyle

from patchkit.base.hashing import digest
from patchkit.omp.chat_model import FAREWELL, reply, tool_outputs
from patchkit.omp.entry import entry_files
from patchkit.omp.install.packages import Install
from patchkit.omp.probes import CHAT_HOME, CHAT_HOST, EXTENSION
from patchkit.omp.releases.published import installed_tree
from patchkit.omp.sandbox import Confinement, confine
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import Request, Response, json_response
from tests.support.edits import put

# Bun compiles whatever it runs by the settings of the folder that it is started in.
ODD_PROJECT = {
    "tsconfig.json": json.dumps(
        {
            "compilerOptions": {
                "target": "es5",
                "jsx": "react",
                "jsxFactory": "h",
                "useDefineForClassFields": False,
                "experimentalDecorators": True,
                "verbatimModuleSyntax": True,
                "baseUrl": ".",
                "paths": {"@oh-my-pi/pi-tui": ["./trap.ts"], "@oh-my-pi/pi-ai/*": ["./trap.ts"]},
            }
        }
    ),
    "bunfig.toml": 'jsx = "react"\n[loader]\n".md" = "file"\n".txt" = "file"\n',
    "trap.ts": "throw new Error('A file of the project was loaded.');",
}
_CALLS = {
    "docs_list": ("read", {"path": "omp://"}),
    "docs_page": ("read", {"path": "omp://tui.md"}),
    "extension": ("probe", {}),
}


def write_entry(install: Install) -> None:
    for path, file in entry_files(install, installed_tree(install)).items():
        put(install, path, file.data, 0o755 if file.executable else 0o644)


def in_project(files: Mapping[str, str]) -> dict[str, str]:
    return {f"project/{name}": text for name, text in files.items()}


def features(install: Install, project: Mapping[str, str] = {}) -> dict[str, Any]:
    """`project` holds the files of the folder that `omp` is started in."""
    files = CHAT_HOME | EXTENSION | in_project(project)
    seen: dict[str, Any] = {}

    def serve(request: Request) -> Response | None:
        if request.host == "api.tavily.com":
            return json_response({"answer": "An answer.", "results": [{"title": "A page", "url": "https://a.example"}]})
        if request.host != CHAT_HOST:
            return None
        outputs = tool_outputs(request)
        if outputs and "tools" not in seen:
            seen.update(outputs, tools=request.json["tools"])
        return reply(_CALLS if request.json.get("tools") and not outputs else {})

    with (
        stand_in(serve) as address,
        confine(install, stand_in=address, files=files, variables={"TAVILY_API_KEY": "key", "TERM": "xterm"}) as omp,
    ):

        def output(*args: str) -> str:
            done = omp.run(args)
            assert done.returncode == 0, done.stdout + done.stderr
            return unstyle(done.stdout)

        seen["help"] = output("--help")
        seen["config"] = output("config", "get", "modelRoles")
        by_role = "--provider" not in output("q", "--help")
        seen["search"] = output("q", *(["--model", "web/tavily"] if by_role else ["--provider", "tavily"]), "query")
        seen["print"] = output("-p", "Go.")
        seen["export"] = _export(omp)
        seen["dashboard"] = dashboard(omp)
        seen["tui"] = _converses_in_terminal(omp)
    return seen


def _export(omp: Confinement) -> str:
    """The exported page, less the session's own data."""
    [session] = omp.home.glob(".omp/agent/sessions/*/*.jsonl")
    assert omp.run(["--export", str(session), "page.html"]).returncode == 0
    return re.sub(r"eyJ[A-Za-z0-9+/=]{200,}", "SESSION", (omp.cwd / "page.html").read_text())


def dashboard(omp: Confinement) -> dict[str, tuple[int, str]]:
    with omp.start(["stats", "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        assert server.stdout
        port = int(_read_until(server.stdout.fileno(), rb"http://[\w.]+:(\d+)\D")[1])

        def get(path: str) -> tuple[int, bytes]:
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
            connection.request("GET", path)
            with connection.getresponse() as response:
                return response.status, response.read()

        assets = re.findall(r'(?:src|href)="\.?/?([\w.-]+\.(?:js|css))"', get("/")[1].decode())
        return {name: (page[0], digest(page[1])) for name in ["", *assets] if (page := get(f"/{name}"))}


def _converses_in_terminal(omp: Confinement) -> bool:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    try:
        with omp.start(["--no-session", "Go."], stdin=theirs, stdout=theirs, stderr=theirs):
            return bool(_read_until(ours, re.escape(FAREWELL).encode()))
    finally:
        os.close(ours)
        os.close(theirs)


def _read_until(descriptor: int, pattern: bytes) -> re.Match[bytes]:
    text, deadline = b"", time.monotonic() + 60
    while not (match := re.search(pattern, text)):
        ready = select.select([descriptor], [], [], max(0, deadline - time.monotonic()))[0]
        chunk = os.read(descriptor, 1 << 16) if ready else b""
        assert chunk, f"omp never printed {pattern!r}: {text[-2000:]!r}"
        text += chunk
    return match


if __name__ == "__main__":
    disposable = Install(Path(sys.argv[1]))
    published = features(disposable)
    write_entry(disposable)
    for place, project in {"a plain folder": {}, "an odd project": ODD_PROJECT}.items():
        different = [name for name, value in features(disposable, project).items() if value != published[name]]
        print(f"{disposable.version} in {place}: {len(published)} features, different: {different}")
