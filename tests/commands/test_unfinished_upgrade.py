"""An `upgrade` that is cut short, what is said meanwhile, and the run that follows."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from patchkit.base.tree import File
from patchkit.omp.install.locate import find_install
from patchkit.omp.releases.clients import run_client
from tests.support.mirror import REWORDED, install_toy, omp
from tests.support.toy import run_patchkit

pytestmark = pytest.mark.slow
COMPLETES = "`patchkit upgrade 1.1.0` completes it"


def running() -> tuple[str, str]:
    said, _ = omp()
    return said["version"], said["said"]


@pytest.fixture
def cut_short(mirror, tmp_path, monkeypatch):
    """Patch 1.0.0, and interrupt the upgrade to 1.1.0 when the package manager has written all but `lost`."""

    def upgrade(lost: str | None, manager: str = "bun") -> Path:
        install_toy("1.0.0", tmp_path / "prefix", monkeypatch, manager)
        run_patchkit("apply", "--no-verify")
        root = find_install(None).root

        def interrupted(*arguments):
            run_client(*arguments)
            if lost:
                (root / lost).unlink()
            if manager == "npm":
                shutil.copytree(root, root.with_name(".pi-coding-agent-AbCd1234"))
            raise KeyboardInterrupt

        with monkeypatch.context() as meanwhile:
            meanwhile.setattr("patchkit.commands.upgrade.unfinished.run_client", interrupted)
            first = run_patchkit("upgrade", "--no-verify")
        assert (first.status, COMPLETES in first.err) == (130, True), first
        return root

    return upgrade


@pytest.mark.parametrize("manager", ["bun", "npm"])
def test_a_real_ctrl_c_in_the_package_manager(mirror, tmp_path, monkeypatch, manager):
    mirror.add_package({"package.json": File(b'{"name": "slow-to-come", "version": "1.0.0"}')})
    mirror.publish("1.2.0", {"package.json": json.dumps({"dependencies": {"slow-to-come": "1.0.0"}})})
    install_toy("1.0.0", tmp_path / "prefix", monkeypatch, manager)
    monkeypatch.setenv("PATH", str(tmp_path / "front"), prepend=os.pathsep)
    assert run_patchkit("launcher", "install", "--dir", tmp_path / "front").status == 0
    assert run_patchkit("try", "1.2.0", "--no-verify").status == 0

    mirror.trouble = "stalling"
    command = [sys.executable, "-m", "patchkit", "upgrade", "--no-verify"]
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=heeding) as first:
        while first.poll() is None and "/slow-to-come/-/slow-to-come-1.0.0.tgz" not in mirror.requests:
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGINT)
        said = first.communicate(timeout=60)[1]
    mirror.trouble, advice = "", "`patchkit upgrade 1.2.0` completes it"
    assert (first.returncode, advice in said) == (130, True), said

    second = run_patchkit("upgrade", "--no-verify", "--json")
    assert (second.status, second.json.get("from"), second.json.get("upgraded")) == (0, "1.0.0", True), second
    assert (running(), omp()[1]) == (("1.2.0", "howdy you!"), "")
    assert [path.name for path in find_install(None).root.parent.iterdir()] == ["pi-coding-agent"]


@pytest.mark.parametrize(
    ("manager", "lost"), [("bun", "README.md"), ("bun", "package.json"), ("npm", "src/loud.ts"), ("npm", None)]
)
def test_a_second_upgrade_completes_it(cut_short, manager, lost):
    root = cut_short(lost, manager)
    second = run_patchkit("upgrade", "--no-verify", "--json")
    assert (second.status, second.json["from"], second.json["upgraded"]) == (0, "1.0.0", True), second
    assert (running(), (root / "README.md").exists()) == (("1.1.0", "howdy you!"), True)
    assert [path.name for path in root.parent.iterdir()] == [root.name]
    assert run_patchkit("upgrade", "--no-verify", "--json").json["upgraded"] is False


@pytest.mark.parametrize("lost", ["src/loud.ts", "package.json", "src/cli.ts"])
def test_status_names_the_command_that_mends_it(cut_short, lost):
    cut_short(lost)
    said = "".join(run_patchkit("status")[1:])
    assert re.findall(r"patchkit \w+", said) == ["patchkit upgrade"], said


def test_so_does_the_launcher(mirror, cut_short, tmp_path, monkeypatch):
    install_toy("1.0.0", tmp_path / "prefix", monkeypatch)
    monkeypatch.setenv("PATH", str(tmp_path / "front"), prepend=os.pathsep)
    run_patchkit("launcher", "install", "--dir", tmp_path / "front")
    cut_short("src/loud.ts")
    assert COMPLETES in subprocess.run(["omp"], capture_output=True, text=True).stderr
    assert run_patchkit("upgrade", "1.1.0", "--no-verify").status == 0
    assert (running(), omp()[1]) == (("1.1.0", "howdy you!"), "")


def test_another_release_is_still_rehearsed(mirror, cut_short):
    cut_short("src/loud.ts")
    mirror.publish("2.0.0", REWORDED)
    assert run_patchkit("upgrade", "2.0.0").status == 1
    assert running() == ("1.1.0", "howdy you!")


def test_the_way_back_needs_nothing_of_the_new_release(mirror, cut_short):
    cut_short("package.json", "npm")
    del mirror.versions["1.1.0"]
    assert run_patchkit("upgrade", "1.0.0", "--no-verify").status == 0
    assert running() == ("1.0.0", "howdy you!")


def test_one_that_the_user_has_finished_by_hand_holds_nothing_back(mirror, cut_short):
    root = cut_short(None)
    assert run_patchkit("apply", "--no-verify").status == 0 and "half done" not in run_patchkit("status").out
    mirror.publish("2.0.0")
    (root / "src/mine.ts").write_text("mine")
    refused = run_patchkit("upgrade", "--no-verify")
    assert (refused.status, "src/mine.ts" in refused.err) == (1, True)
    (root / "src/mine.ts").unlink()
    assert run_patchkit("upgrade", "--no-verify").status == 0
    assert running() == ("2.0.0", "howdy you!")


def test_an_install_that_the_user_has_given_up_is_left_alone(mirror, cut_short, tmp_path, monkeypatch):
    root = cut_short("package.json", "npm")
    mirror.publish("2.0.0")
    install_toy("2.0.0", tmp_path / "bun", monkeypatch)
    assert run_patchkit("upgrade", "--no-verify").status == 0
    assert (running(), (root / "package.json").exists()) == (("2.0.0", "howdy you!"), False)
