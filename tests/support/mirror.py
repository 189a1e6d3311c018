"""A private npm mirror on loopback that serves toy releases, so that real package managers are quick to test."""

import base64
import hashlib
import io
import json
import os
import subprocess
import tarfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import locket
import pytest

from patchkit.base.folders import cache_dir
from patchkit.base.tree import File, split_path
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.releases import limits
from tests.support.releases import CACHE, bun_folder, prefix_settings
from tests.support.toy import GREET, Files, Toy

TOKEN = "token-of-the-mirror"
PUBLISHED_AT = "2020-01-01T00:00:00.000Z"
# Answers as OMP does where patchkit asks, and shows what it was given.
CLI = """\
#!/usr/bin/env bun
import { greet } from "./greet";
import { version } from "../package.json";

const args = process.argv.slice(2);
if (args[0] === "--version") console.log(`omp/${version}`);
else if (args[0] === "cat") {
\tconsole.log(await Bun.stdin.text());
\tprocess.exit(7);
} else if (args[0] === "update" && process.env.TOY_UPDATE) {
\trequire("node:fs").renameSync(process.env.TOY_UPDATE, Bun.which("omp"));
} else if (args[0] === "wait") {
\tconsole.log(process.pid);
\tawait Bun.sleep(60_000);
} else console.log(JSON.stringify({ type: "ready", said: greet("you"), version, args, first: Bun.which("omp") }));
"""
HOWDY = {"src/greet.ts": GREET.replace('"hello"', '"howdy"')}
QUIET = {"src/loud.ts": "export function shout(text: string): string {\n\treturn text.toLowerCase();\n}\n"}
# A release on which HOWDY conflicts.
REWORDED = {"src/greet.ts": GREET.replace('"hello"', '"salut"')}


class Mirror(ThreadingHTTPServer):
    """Answers only those who bring the token.

    Its `trouble` may be "mute", "failing", "stalling" (a tarball stops halfway) or "slow" (it takes `slow_seconds`).
    """

    def __init__(self, toy: Toy) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.toy = toy
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"
        # The main package's, by version.
        self.tarballs: dict[str, bytes] = {}
        self.versions: dict[str, dict] = {}
        self.packages = {PACKAGE: (self.versions, self.tarballs)}
        self.dates: dict[str, str] = {}  # Of the releases that were not published at PUBLISHED_AT.
        self.requests: list[str] = []
        self.trouble, self.slow_seconds = "", 60.0
        self.closing = threading.Event()

    def publish(self, version: str, files: Files = {}) -> None:
        self.toy.publish(version, {"src/cli.ts": File(CLI.encode(), True), **files}, cached=False)
        by_package: dict[str, dict[str, File]] = {}
        for path, file in self.toy.releases[version].items():
            package, inner = split_path(path)
            by_package.setdefault(package, {})[inner] = file
        for tree in by_package.values():
            self.add_package(tree)

    def add_package(self, tree: dict[str, File]) -> None:
        description, packed = json.loads(tree["package.json"].data), io.BytesIO()
        name, version = description["name"], description["version"]
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, file in tree.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size, member.mode = len(file.data), 0o755 if file.executable else 0o644
                archive.addfile(member, io.BytesIO(file.data))
        versions, tarballs = self.packages.setdefault(name, ({}, {}))
        tarballs[version] = data = packed.getvalue()
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}"
        dist = {"tarball": f"{self.url}{name}/-/{name.rpartition('/')[2]}-{version}.tgz", "integrity": integrity}
        versions[version] = description | {"dist": dist}

    def answer(self, path: str) -> bytes | None:
        name, _, tarball = path.removeprefix("/").partition("/-/")
        versions, tarballs = self.packages.get(name, ({}, {}))
        if tarball or not versions:
            return tarballs.get(tarball.rpartition("-")[2].removesuffix(".tgz"))
        tags, times = {"latest": max(versions)}, dict.fromkeys(["created", *versions], PUBLISHED_AT) | self.dates
        return json.dumps({"name": name, "dist-tags": tags, "versions": versions, "time": times}).encode()


class _Handler(BaseHTTPRequestHandler):
    server: Mirror

    def do_GET(self) -> None:
        mirror, trouble = self.server, self.server.trouble
        mirror.requests.append(unquote(self.path))
        if trouble == "mute":
            mirror.closing.wait()
            return
        allowed = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        body = mirror.answer(unquote(self.path)) if allowed and trouble != "failing" else None
        self.send_response(503 if trouble == "failing" else 200 if body else 404 if allowed else 401)
        self.send_header("Content-Length", str(len(body := body or b"{}")))
        self.end_headers()
        if trouble not in ("slow", "stalling") or not self.path.endswith(".tgz"):
            self.wfile.write(body)
            return
        size = len(body) // 40 + 1
        with suppress(ConnectionError):  # The client has given up.
            for start in range(0, len(body), size):
                self.wfile.write(body[start : start + size])
                if mirror.closing.wait(None if trouble == "stalling" else mirror.slow_seconds / 40):
                    return

    def log_message(self, format: str, *args: object) -> None:
        pass


@pytest.fixture
def mirror(tmp_path: Path, home: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Mirror]:
    """Releases 1.0.0 and 1.1.0, named in ~/.npmrc, and the patches `howdy` and `quiet` in the user's manifest."""
    for name in list(os.environ):
        if name.lower().startswith(("npm_config_", "bun_config_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", os.pathsep.join([str(bun_folder()), *without_omp(os.get_exec_path())]))
    toy = Toy(tmp_path)
    toy.manifest = home / ".config/patchkit/manifest.yaml"
    toy.manifest.parent.mkdir(parents=True)
    with Mirror(toy) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        (home / ".npmrc").unlink(missing_ok=True)
        (home / ".npmrc").write_text(
            f"registry={server.url}\n{server.url.removeprefix('http:')}:_authToken={TOKEN}\n"
            "audit=false\nupdate-notifier=false\n"
        )
        server.publish("1.0.0")
        server.publish("1.1.0", {"src/greet.ts": f"// Reviewed.\n{GREET}"})
        toy.version = "1.0.0"
        toy.add_patch("howdy", HOWDY)
        toy.add_patch("quiet", QUIET)
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def _fresh_limits() -> None:
    """Each test waits for the registry as a new command would."""
    limits.start_command()


def without_omp(folders: list[str]) -> list[str]:
    return [folder for folder in folders if not Path(folder, "omp").exists()]


def install_toy(version: str, prefix: Path, monkeypatch: pytest.MonkeyPatch, manager: str = "bun") -> None:
    """Install or upgrade globally, as a user would, with `prefix/bin` on PATH."""
    if str(prefix / "bin") not in os.get_exec_path():
        monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
    if manager == "pnpm":
        monkeypatch.setenv("PNPM_HOME", str(prefix))
    environment = os.environ | prefix_settings(prefix, manager)
    command = [manager, "add", "--global", f"{PACKAGE}@{version}"]
    done = subprocess.run(command, env=environment, cwd=Path.home(), capture_output=True, text=True)
    assert done.returncode == 0, done


def compile_toy(toy: Toy, version: str, binary: Path) -> None:
    """Make a release into one executable, as OMP's default installer gives it."""
    toy.install(version)
    binary.parent.mkdir(parents=True, exist_ok=True)
    binary.unlink(missing_ok=True)
    command = ["bun", "build", "--compile", toy.root / "src/cli.ts", "--outfile", binary]
    subprocess.run(command, executable=bun_folder() / "bun", cwd=binary.parent, check=True, capture_output=True)


def omp(*arguments: str) -> tuple[dict, str]:
    """Type `omp`. Return what the toy says, and all of stderr."""
    done = subprocess.run(["omp", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done
    return json.loads(done.stdout), done.stderr


def sandboxes_go() -> bool:
    """They are deleted in the background."""
    deadline = time.monotonic() + 120
    while (left := any((cache_dir() / "sandboxes").iterdir())) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not left


def only_on_path(monkeypatch: pytest.MonkeyPatch, folder: Path, *programs: str) -> None:
    """Leave nothing on PATH but these programs."""
    folder.mkdir()
    for program in programs:
        (folder / program).symlink_to(next(p for f in os.get_exec_path() if (p := Path(f, program)).exists()))
    monkeypatch.setenv("PATH", str(folder))


@pytest.fixture(params=[("npm", "node"), ("bun",)], ids=["npm", "bun"])
def one_client(request: pytest.FixtureRequest, mirror: Mirror, monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    only_on_path(monkeypatch, tmp_path / "only", *request.param)


@pytest.fixture(scope="session")
def npm_tools() -> Path:
    """A `node_modules` with pnpm, and the maker of npm's shims for Windows. Taken from npm once."""
    folder = CACHE / "tools"
    folder.mkdir(parents=True, exist_ok=True)
    with locket.lock_file(CACHE / "tools.lock"):
        if not (folder / "package-lock.json").exists():
            subprocess.run(["npm", "install", "--prefix", folder, "pnpm@12", "cmd-shim@7"], check=True)
    return folder / "node_modules"
