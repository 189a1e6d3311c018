"""Whatever happens, the user gets a message and no traceback."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from patchkit.base.folders import state_dir
from tests.support.scenes import HOWDY
from tests.support.toy import Toy


def test_an_unforeseen_error_gives_one_line_and_a_log(toy: Toy, monkeypatch) -> None:
    def broken(*_: object) -> None:
        raise ValueError("no luck at https://me:hunter2secret@gateway.example/v1\nand a second line")

    monkeypatch.setattr("patchkit.commands.status.report", broken)
    done = toy.run("status", "--json")
    [line] = done.err.splitlines()
    log = Path(re.search(r"The details are in (.*)", line)[1]).read_text()
    assert (done.status, done.json["ok"], "Traceback" in log) == (2, False, True)
    assert "hunter2secret" not in done.out + done.err + log


@pytest.mark.slow
def test_a_closed_stdout_and_a_legacy_encoding(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY, summary="更热情的问候")
    command = [sys.executable, "-m", "patchkit", *toy.arguments("status", "--verbose")]
    closed = subprocess.run(command, stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
    assert (closed.returncode, closed.stderr) == (1, b"")
    legacy = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert (legacy.returncode, legacy.stderr, b"howdy" in legacy.stdout) == (1, b"", True)


def test_includes_nested_past_the_limit_are_refused(toy: Toy) -> None:
    for depth in range(1500):
        toy.manifest.with_name(f"{depth}.yaml").write_text(f"format: 1\ninclude: [{(depth + 1) % 1500}.yaml]\n")
    toy.manifest.write_text("format: 1\ninclude: [0.yaml]\n")
    refused = toy.run("status")
    assert (refused.status, "limit of 100 levels" in refused.err) == (2, True)


def test_the_state_folder_is_private_whichever_command_comes_first(toy: Toy, tmp_path: Path) -> None:
    (diff := tmp_path / "howdy.diff").write_bytes(toy.diff(HOWDY))
    toy.ok("import", diff, "--id", "howdy")
    assert state_dir().stat().st_mode & 0o777 == 0o700
