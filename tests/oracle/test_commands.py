"""Users' own check commands, and what `verify` does with bad input."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.toy import GREET

HOWDY = {"src/greet.ts": GREET.replace("hello", "howdy")}


def test_a_check_runs_the_real_entry_point_whether_or_not_its_patch_is_applied(toy):
    toy.add_patch("howdy", HOWDY, check={"run": ["sh", "-c", "omp | tee /dev/stderr | grep -q HOWDY"]})
    before = toy.run("verify")
    assert before.status == 1
    assert "exit status 1" in before.out and "HELLO" in before.out
    toy.apply()
    assert "1 of 1 scenarios pass" in toy.ok("verify").out


def test_a_check_gets_no_key_no_home_and_its_words_as_they_are(toy, home, monkeypatch):
    monkeypatch.setenv("EXA_API_KEY", "mine")
    script = "import json, os, sys; json.dump([dict(os.environ), sys.argv[1:]], open('seen.json', 'w'))"
    toy.add_patch("howdy", HOWDY, check={"run": [sys.executable, "-c", script, "$HOME; *"]})
    toy.ok("verify", "howdy")
    environment, arguments = json.loads((toy.manifest.parent / "seen.json").read_text())
    assert arguments == ["$HOME; *"]
    assert "EXA_API_KEY" not in environment
    assert environment["HOME"] != str(home) and not os.path.exists(environment["HOME"])
    assert (environment["OMP_ROOT"], environment["OMP_VERSION"]) == (str(toy.root), "1.0.0")


def test_a_slow_check_is_ended_with_its_children(toy):
    toy.add_patch("howdy", HOWDY, check={"run": ["sh", "-c", "(sleep 2; touch late) & sleep 600"], "timeout": 1})
    [outcome] = toy.run("verify", "--json").json["scenarios"]
    assert outcome["actual"] == "still running after 1 s"
    time.sleep(1.5)
    assert not (toy.manifest.parent / "late").exists()


def test_a_check_that_cannot_start_fails(toy):
    toy.add_patch("howdy", HOWDY, check={"run": ["no-such-program"]})
    run = toy.run("verify")
    assert run.status == 1
    assert "cannot start" in run.out


@pytest.mark.parametrize(("version", "status"), [("14.9.9", 1), ("99.0.0", 0)], ids=["known", "unknown"])
def test_an_omp_that_never_searches_passes_no_scenario(toy, version, status):
    toy.publish(version)
    toy.install(version)
    toy.add_patch("howdy", HOWDY, verify=["codex-layered-sources"])
    run = toy.run("verify", "--json")
    assert run.status == status
    assert {(each["passed"], each["unknown"]) for each in run.json["scenarios"]} == {(False, status == 0)}


def test_output_of_an_unknown_shape_is_a_mismatch(toy):
    toy.publish("14.9.9")
    toy.install("14.9.9")
    toy.add_patch("howdy", HOWDY, verify=["codex-layered-sources"])
    (toy.root / "src/cli.ts").write_text('console.log(JSON.stringify({ type: "tool_execution_end", id: 1 }));')
    run = toy.run("verify", "--scenario", "open-page")
    assert run.status == 1
    assert "a shape that patchkit does not know" in run.out


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_verify_ends_its_runs_of_omp(toy, tmp_path, ending):
    toy.add_patch("howdy", HOWDY, verify=["cli-search-preference"])
    started = tmp_path / "started"
    started.mkdir()
    hanging = f"await Bun.write({json.dumps(f'{started}/')} + process.pid, 'x'); await Bun.sleep(100_000);"
    (toy.root / "src/cli.ts").write_text(hanging)
    command = [sys.executable, "-m", "patchkit", "--root", toy.root, "--manifest", toy.manifest, "verify"]
    # A shell that runs the tests in the background has them ignore SIGINT.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as verify:
        while not any(started.iterdir()):
            assert verify.poll() is None
            time.sleep(0.05)
        verify.send_signal(ending)
        assert verify.wait(60) == 130
    for note in started.iterdir():
        with pytest.raises(ProcessLookupError):
            os.kill(int(note.name), 0)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["hodwy"], "the nearest is `howdy`"),
        (["howdy", "--scenario", "prefered"], "the nearest is `preferred`"),
        (["bare"], "nothing to verify for bare"),
        (["bare", "--fuzz", "5"], "nothing to fuzz for bare"),
        (["--seed", "1"], "--seed goes with --fuzz"),
        (["--fuzz", "0"], "not in the range"),
    ],
)
def test_bad_input(toy, arguments, complaint):
    toy.add_patch("howdy", HOWDY, verify=["cli-search-preference"])
    toy.add_patch("bare", {"README.md": "# Another\n"})
    run = toy.run("verify", *arguments)
    assert run.status == 2
    assert complaint in run.err
