"""Whose fault a failing probe is, and what is remembered. The toy here answers the probes as OMP does."""

import os

import pytest

from patchkit.base.errors import CheckFailed, SourcesCannotRun
from patchkit.base.tree import File, join_path
from patchkit.omp.entry import entry_files
from patchkit.omp.install.packages import Install
from patchkit.omp.proof import prove_release
from patchkit.omp.proved import known_loss, needs_proof
from tests.support.toy import Toy

pytestmark = pytest.mark.slow
WORKING = """
require("third-party");
if (process.argv[2] === "--smoke-test") { /* smoke */ process.exit(); }
const ask = async input => {
    const body = JSON.stringify({ input, tools: [{}] });
    return (await fetch("https://chat.example/v1/responses", { method: "POST", body })).text();
};
const output = (await ask([])).includes("probe") ? "Measured 2KB" : await Bun.file("note.txt").text();
console.log(await ask([{ type: "function_call_output", call_id: "call_0", output }]));
"""
NO_EXTENSIONS = WORKING.replace("Measured 2KB", "No such tool")
DASHBOARD = join_path("omp-stats", "dist/client/index.html")


def with_smoke_test(code: str) -> str:
    return WORKING.replace("/* smoke */", code)


def prove(toy: Toy, bundle: str = WORKING, sources: str = WORKING, patched: str | None = None) -> list[str]:
    toy.publish("30.0.0", {"dist/cli.js": bundle, "src/cli.ts": sources, DASHBOARD: "<html>"}, entry="dist/cli.js")
    toy.install("30.0.0")
    install, published = Install(toy.root), toy.releases["30.0.0"]
    toy.edit({"../../third-party/index.js": "", "src/cli.ts": patched or sources, **entry_files(install, published)})
    assert needs_proof(install)
    return prove_release(install, published)


def verdict(toy: Toy) -> tuple[bool, str | None]:
    return needs_proof(Install(toy.root)), known_loss(Install(toy.root))


def test_a_pass_is_remembered_for_that_bun(toy, tmp_path, monkeypatch):
    assert prove(toy) == []
    assert verdict(toy) == (False, None)
    (tmp_path / "bun").write_text("another Bun")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert verdict(toy) == (True, None)


def test_a_loss_is_named_and_remembered(toy):
    with pytest.raises(SourcesCannotRun, match=r"OMP 30\.0\.0 .* an extension .* No such tool") as caught:
        prove(toy, sources=NO_EXTENSIONS)
    assert verdict(toy) == (False, caught.value.message)


def test_what_only_the_patches_break_is_no_verdict_on_the_release(toy):
    with pytest.raises(CheckFailed, match="Without the patches an extension works"):
        prove(toy, patched=NO_EXTENSIONS)
    assert verdict(toy) == (True, None)


def test_a_probe_that_the_published_release_fails_is_skipped(toy):
    [note] = prove(toy, bundle=NO_EXTENSIONS, sources=NO_EXTENSIONS)
    assert "an extension" in note
    assert verdict(toy) == (False, None)


def test_a_killed_omp_is_no_verdict(toy):
    with pytest.raises(SourcesCannotRun, match="exit status -9"):
        prove(toy, sources=with_smoke_test("process.kill(process.pid, 9);"))
    assert verdict(toy) == (True, None)


def test_sources_that_delete_their_own_files_are_a_loss_and_harm_nothing(toy):
    deletion = 'require("fs").rmSync(require.resolve("@oh-my-pi/omp-stats/dist/client/index.html"));'
    with pytest.raises(SourcesCannotRun, match=f"deletes or rewrites {DASHBOARD}"):
        prove(toy, sources=with_smoke_test(deletion))
    assert toy.read(DASHBOARD) == "<html>"


@pytest.mark.parametrize(("version", "entry"), [("19.9.4", "dist/cli.js"), ("30.0.0", "src/cli.ts")])
def test_a_listed_or_unbundled_release_needs_no_proof(toy, version, entry):
    toy.publish(version, {"dist/cli.js": File(b"")}, entry=entry)
    toy.install(version)
    assert verdict(toy) == (False, None)
