"""A store, a manifest and an install with a rebuilt bundle, all as patchkit 0.1.0 left them."""

import subprocess

import pytest

from patchkit.base.folders import state_dir
from patchkit.omp.sandbox import run_omp
from tests.support.edits import put, read
from tests.support.released import released_patchkit
from tests.support.scenes import CIAO, HOWDY
from tests.support.toy import Toy, run_patchkit

BUNDLE, HELP = "dist/cli.js", "src/commands/web-search.ts"


def released(*arguments: object) -> None:
    done = subprocess.run([released_patchkit(), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def ok(*arguments: object) -> dict:
    done = run_patchkit(*arguments, "--json")
    assert done.status == 0, done
    return done.json


def state_of_mine(report: dict) -> tuple[str, str]:
    return next(patch["state"] for patch in report["patches"] if patch["id"] == "mine"), report["runtime"]["runs_from"]


@pytest.mark.real
def test_a_rebuilt_bundle_keeps_working_until_apply_moves_it_to_the_entry(real_omp) -> None:
    install = real_omp("18.2.3")
    published = {path: read(install, path) for path in (BUNDLE, HELP)}
    for name in ("codex-byok", "codex-layered-sources"):
        released("revert", name)
    put(install, HELP, published[HELP].replace(b"Max results", b"Uttermost results", 1))
    assert read(install, HELP) != published[HELP]
    released("capture", "mine", "--no-verify")
    rebuilt = read(install, BUNDLE)
    stored = {path: path.read_bytes() for path in state_dir().rglob("*.jsonl")}
    assert len(rebuilt) > 1 << 20 and rebuilt != published[BUNDLE]

    assert state_of_mine(ok("status")) == ("applied", "bundle")
    assert ok("log")["operations"][0]["command"] == "capture mine"
    assert {each["owner"] for each in ok("audit", "--package", "pi-coding-agent")["differences"]} == {
        "patch",
        "rebuild",
    }
    assert {path: path.read_bytes() for path in stored} == stored

    ok("revert")
    assert {path: read(install, path) for path in published} == published
    assert state_of_mine(ok("rollback")) == ("applied", "bundle")
    assert read(install, BUNDLE) == rebuilt

    moved = ok("apply", "--no-verify")
    assert (state_of_mine(moved), moved["rebuild"]) == (("applied", "source"), True)
    assert len(read(install, BUNDLE)) < 1 << 16
    assert "Uttermost results" in run_omp(install, ["q", "--help"]).stdout
    assert ok("audit", "--package", "pi-coding-agent")["ok"]

    ok("rollback", 3)
    assert read(install, BUNDLE) == rebuilt

    # The sources are as published again, and the bundle still holds the patch.
    put(install, HELP, published[HELP])
    [stale] = run_patchkit("audit", "--package", "pi-coding-agent", "--json").json["differences"]
    assert (stale["owner"], run_patchkit("status").status) == ("stale-bundle", 1)


@pytest.mark.slow
def test_the_choice_and_a_wiped_unlisted_patch_come_through(toy: Toy, monkeypatch) -> None:
    for name, files in {"gone": {"README.md": "gone\n"}, "off": HOWDY, "kept": CIAO}.items():
        toy.add_patch(name, files)
    with monkeypatch.context() as online:
        online.delenv("npm_config_registry")
        released_patchkit()
    released(*toy.arguments("apply", "--no-verify"))
    released(*toy.arguments("revert", "off", "--no-verify"))
    toy.entries = toy.entries[1:]
    toy.save_manifest()
    toy.install("1.0.0")
    released(*toy.arguments("apply", "kept", "--no-verify"))

    assert toy.states() == {"off": "off", "kept": "applied", "gone": "pending"}
    toy.apply()
    assert (toy.read("README.md"), toy.states()["gone"]) == ("gone\n", "unlisted")
