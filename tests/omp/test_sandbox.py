"""Confinement, seen from inside by small programs that stand in for `omp`. They aim only at the tests' own servers."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from patchkit.base.errors import CheckFailed, PatchkitError
from patchkit.omp import sandbox as confined
from patchkit.omp.bun import SCRIPTS, find_bun
from patchkit.omp.install.packages import PACKAGE, Install
from patchkit.omp.sandbox import confine, run_omp, side_by_side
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


def test_omp_reaches_its_own_servers_and_no_others(program, server):
    address, requests = server
    install = program("""
        const answer = { fetch: () => new Response("own") }, unix = `${process.env.TMPDIR}/a.sock`;
        const { port } = Bun.serve({ ...answer, hostname: "127.0.0.1", port: 0 });
        Bun.serve({ ...answer, unix });
        for (const request of [[`http://127.0.0.1:${port}/`], ["http://a/", { unix }], [process.env.ADDRESS]])
            console.log(await fetch(...request).then(reply => reply.text(), () => "refused"));
        process.exit();""")
    assert run_omp(install, [], variables={"ADDRESS": address}).stdout.split() == ["own", "own", "refused"]
    assert requests == []


def test_a_stand_in_must_be_on_loopback(program):
    with pytest.raises(PatchkitError, match="loopback"):
        run_omp(program(""), [], stand_in="http://a.example")


@pytest.mark.slow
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


def test_a_failure_among_nested_jobs_ends_its_own_neighbours_and_no_others(program):
    install = program("await Bun.sleep(Number(process.argv[2]));")
    neighbour_runs, statuses = threading.Event(), []

    def neighbour():
        with confine(install) as omp, omp.start(["60000"]) as process:
            neighbour_runs.set()
            statuses.append(process.wait())

    def fail():
        neighbour_runs.wait()
        raise CheckFailed("the real failure")

    def bystander():
        with confine(install) as omp, omp.start(["60000"]) as process:
            with pytest.raises(CheckFailed, match="the real failure"):
                side_by_side([fail, lambda: side_by_side([neighbour])])
            return process.poll()

    assert side_by_side([bystander]) == [None]
    assert statuses == [-signal.SIGKILL]


def test_trouble_with_the_machine_does_not_wait_for_earlier_jobs(program):
    def no_loopback():
        raise PatchkitError("no loopback")

    with pytest.raises(PatchkitError, match="no loopback"):
        side_by_side([lambda: run_omp(program("await Bun.sleep(60_000);"), [], timeout=30), no_loopback])


def in_python(code, install, before=(), **options):
    """Start a stand-in for patchkit, in which `install` is known."""
    imports = (
        "import sys; from pathlib import Path; from patchkit.omp.install.packages import Install\n"
        "from patchkit.omp import checks, sandbox, user_check\ninstall = Install(Path(sys.argv[1]))\n"
    )
    return subprocess.Popen([*before, sys.executable, "-c", imports + code, install.root], text=True, **options)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_patchkit(program, tmp_path, monkeypatch, ending):
    """Each process holds a pipe open, so the pipe ends when the last of them does."""
    os.mkfifo(pipe := tmp_path / "pipe")
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    install = program(f"""
        const daemon = () => Bun.spawn([process.execPath, Bun.main, "daemon"], {{ detached: true }});
        if (process.argv[2] !== "daemon") daemon();
        require("fs").writeSync(require("fs").openSync({json.dumps(str(pipe))}, "w"), "runs\\n");
        if (process.argv[2] === "daemon") await Bun.sleep(100_000);
        for (const end = Date.now() + 100_000; Date.now() < end; ) Bun.sleepSync(100);""")
    command = ["sh", "-c", f"exec >{pipe}; sleep 100 & echo runs; wait"]
    jobs = f"lambda: checks.check_starts(install), lambda: user_check.run_check(install, {command}, 100, install.root)"
    patchkit = in_python(f"sandbox.side_by_side([{jobs}])", install, stderr=subprocess.DEVNULL)
    with pipe.open() as held:
        assert [held.readline() for _ in range(3)] == ["runs\n"] * 3
        patchkit.send_signal(ending)
        patchkit.wait(30)
        assert select.select([held], [], [], 30)[0] and held.read() == ""
    deadline = time.monotonic() + 30
    while any(temporary.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limits", "source"),
    [
        ("size=1m", ""),
        ("nr_inodes=4", ""),
        ("size=32m", "await Bun.write('large', new Uint8Array(40 << 20));"),
    ],
)
def test_a_full_temporary_folder_is_not_a_failed_check(program, tmp_path, monkeypatch, limits, source):
    (small := tmp_path / "small").mkdir()
    monkeypatch.setenv("TMPDIR", str(small))
    mounted = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o {limits} none "$TMPDIR" && exec "$@"', "sh"]
    said = in_python("checks.check_starts(install)", program(source), mounted, stderr=subprocess.PIPE).communicate()[1]
    assert said.endswith(f"PatchkitError: The temporary folder {small} is full.\n")


@pytest.mark.slow
def test_a_compiled_omp_that_serves_as_bun_passes_that_on_to_its_helpers_alone(program, tmp_path, monkeypatch):
    (tmp_path / "main.js").write_text('console.log("the compiled one")')
    subprocess.run(["bun", "build", "--compile", "main.js", "--outfile", "bin/omp"], cwd=tmp_path, check=True)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    install = program("""
        const shown = ["/bin/sh", "-c", "echo [$BUN_BE_BUN]"], print = output => console.log(`${output}`.trim());
        print(Bun.spawnSync(shown).stdout);
        print(await Bun.spawn({ cmd: shown }).stdout.text());
        print(require("node:child_process").execSync(shown[2]));
        const library = process.platform === "darwin" ? "libSystem.B.dylib" : "libc.so.6";
        const { getenv } = require("bun:ffi").dlopen(library, { getenv: { args: ["ptr"], returns: "ptr" } }).symbols;
        print(`[${getenv(Buffer.from("BUN_BE_BUN\\0")) ?? ""}]`);
        if (Bun.isMainThread && !process.argv[2]) {
            print(Bun.spawnSync([process.execPath, Bun.main, "helper"]).stdout);
            new Worker(Bun.main);
        }""")
    with confine(install) as omp:
        as_launched = omp._replace(command=[str(find_bun()), str(install.root / install.entry)])
        assert as_launched.run([]).stdout.split() == ["[]"] * 12
