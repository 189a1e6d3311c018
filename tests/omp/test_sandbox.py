"""Confinement, seen from inside by small programs that stand in for `omp`. They aim only at the tests' own servers."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from patchkit.base.errors import CheckFailed, PatchkitError
from patchkit.omp import sandbox as confined
from patchkit.omp.bun import SCRIPTS, find_bun
from patchkit.omp.install.packages import PACKAGE, Install
from patchkit.omp.sandbox import confine, run_omp
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import json_response
from tests.support.edits import put

pytestmark = pytest.mark.usefixtures("registry_access")


@pytest.fixture
def program(tmp_path):
    def make(source):
        (tmp_path / "package.json").write_text(json.dumps({"name": PACKAGE, "version": "1.0.0"}))
        put(install := Install(tmp_path), "src/cli.ts", source.encode())
        return install

    return make


@pytest.fixture
def server():
    requests = []
    with stand_in(lambda request: requests.append(request) or json_response("served")) as address:
        yield address, requests


def test_nothing_of_the_users_gets_in(program, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    (tmp_path / ".env").write_text("FROM_FILE=secret")
    monkeypatch.chdir(tmp_path)
    install = program(
        "const given = await Bun.file(`${require('os').homedir()}/a/b`).text();"
        "console.log(JSON.stringify({ ...process.env, given, stdin: await Bun.stdin.text() }));"
    )
    done = run_omp(install, [], variables={"ASKED": "yes"}, files={"a/b": "text"})
    seen = json.loads(done.stdout)
    assert "secret" not in done.stdout
    assert (seen["ASKED"], seen["given"], seen["stdin"]) == ("yes", "text", "")
    assert not Path(seen["HOME"]).exists()


WAYS_OUT = """
const address = process.env.ADDRESS;
const ways = {
    fetch: () => fetch(address),
    webSocket: () => new WebSocket(address.replace("http", "ws")),
    http: () => new Promise((resolve, reject) => require("node:http").get(address, resolve).on("error", reject)),
    socket: () => Bun.connect({ hostname: "127.0.0.1", port: Number(new URL(address).port), socket: { data() {} } }),
};
for (const [name, way] of Object.entries(ways)) {
    try { await way(); console.log(name, "got out"); } catch (error) { console.log(error.message); }
}
if (Bun.isMainThread && !process.argv[2]) {
    Bun.spawnSync(["bun", import.meta.path, "child"], { stdout: "inherit" });
    new Worker(import.meta.path);
}
"""


def test_every_way_out_is_refused_in_workers_and_children_too(program, server, tmp_path, monkeypatch):
    address, requests = server
    monkeypatch.setattr(confined, "_PRELOAD", shutil.copytree(SCRIPTS, tmp_path / "a user's scripts") / "confine.js")
    lines = run_omp(program(WAYS_OUT), [], variables={"ADDRESS": address}).stdout.splitlines()
    assert [line.startswith("patchkit allows no connection") for line in lines] == [True] * 12, lines
    assert requests == []


def test_a_stand_in_takes_requests_with_their_address(program, server):
    address, requests = server
    install = program(
        'const request = new Request("https://a.example/b?c", { method: "POST", body: "d", headers: { e: "f" } });'
        "console.log(await (await fetch(request)).json());"
    )
    assert run_omp(install, [], stand_in=address).stdout == "served\n"
    assert [(r.url, r.method, r.body, r.headers["e"]) for r in requests] == [
        ("https://a.example/b?c", "POST", b"d", "f")
    ]


def test_a_stand_in_must_be_on_loopback(program):
    with pytest.raises(PatchkitError, match="loopback"):
        run_omp(program(""), [], stand_in="http://a.example")


def test_a_timeout_ends_the_children_too(program):
    install = program(
        "Bun.spawn([\"bun\", \"-e\", \"setInterval(() => require('fs').appendFileSync('pulse', '.'), 5)\"]);"
        "await Bun.sleep(60_000);"
    )
    with confine(install) as omp:
        with pytest.raises(CheckFailed, match="did not finish within 2 s"):
            omp.run([], timeout=2)
        time.sleep(0.1)
        pulse = (omp.cwd / "pulse").read_text()
        time.sleep(0.2)
        assert (omp.cwd / "pulse").read_text() == pulse


def test_bun_comes_from_npm_when_it_is_missing(program, tmp_path, monkeypatch, home):
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("npm", "node"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))
    assert find_bun().is_relative_to(home / ".cache/patchkit")
    monkeypatch.setenv("PATH", os.devnull)
    assert run_omp(program("console.log(6 * 7)"), []).stdout == "42\n"


def test_without_bun_and_npm_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(PatchkitError, match="Neither Bun nor npm"):
        find_bun()
