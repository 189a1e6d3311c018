"""The launcher, on a toy OMP installed by real package managers."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from patchkit.omp.install.locate import find_install
from tests.support.mirror import REWORDED, install_toy, omp
from tests.support.toy import GREET, run_patchkit

PATCHED, PUBLISHED = "howdy you!", "HELLO YOU!"


class Launched:
    """A patched 1.0.0 behind a launcher whose Python counts its starts."""

    def __init__(self, folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        self.prefix, self.front, self.python = folder / "bun", folder / "it's $in front", folder / "python"
        self._monkeypatch = monkeypatch
        self.upgrade("1.0.0")
        self.python.write_text(f'#!/bin/sh\necho >>"$0.starts"\nexec "{sys.executable}" "$@"\n')
        self.python.chmod(0o755)
        Path(f"{self.python}.starts").touch()
        monkeypatch.setenv("PATH", str(self.front), prepend=os.pathsep)
        assert run_patchkit("apply", "--no-verify").status == 0
        with monkeypatch.context() as briefly:
            briefly.setattr(sys, "executable", str(self.python))
            assert run_patchkit("launcher", "install", "--dir", self.front, "--json").json["active"]

    def upgrade(self, version: str) -> None:
        install_toy(version, self.prefix, self._monkeypatch)

    @property
    def python_starts(self) -> int:
        return len(Path(f"{self.python}.starts").read_text())


@pytest.fixture
def launched(mirror, tmp_path, monkeypatch):
    return Launched(tmp_path, monkeypatch)


def test_it_starts_python_only_after_a_change(launched):
    said, stderr = omp()
    assert (said["said"], stderr, launched.python_starts) == (PATCHED, "", 0)
    launched.upgrade("1.1.0")
    said, stderr = omp()
    assert (said["said"], said["version"], launched.python_starts) == (PATCHED, "1.1.0", 1)
    assert stderr == "patchkit: re-applied howdy, quiet to OMP 1.1.0\n"
    assert (omp()[1], launched.python_starts) == ("", 1)


def test_a_reinstall_of_the_same_release_is_noticed(launched):
    shutil.rmtree(find_install(None).root)
    launched.upgrade("1.0.0")
    assert omp()[0]["said"] == PATCHED


def test_it_respects_revert(launched):
    assert run_patchkit("revert", "quiet", "--no-verify").status == 0
    launched.upgrade("1.1.0")
    assert omp()[0]["said"] == "HOWDY YOU!"
    assert run_patchkit("revert").status == 0
    launched.upgrade("1.0.0")
    said, stderr = omp()
    assert (said["said"], stderr) == (PUBLISHED, "")


def test_it_leaves_work_in_progress_and_a_rollback_alone(launched, mirror):
    mirror.toy.add_patch("howdy", {"src/greet.ts": GREET.replace("hello", "hi")})
    assert omp()[0]["said"] == PATCHED
    mirror.toy.add_patch("extra", {"README.md": "More.\n"})
    assert run_patchkit("apply", "--no-verify").status == run_patchkit("rollback").status == 0
    assert omp()[0]["said"] == PATCHED
    assert run_patchkit("apply", "--no-verify").status == 0
    mirror.toy.root = find_install(None).root
    mirror.toy.replace("src/greet.ts", '"hi"', '"hey"')
    said, stderr = omp()
    assert (said["said"], stderr) == ("hey you!", "")


def test_a_patch_that_no_longer_fits_is_reported_once(launched, mirror):
    mirror.publish("2.0.0", REWORDED)
    launched.upgrade("2.0.0")
    said, stderr = omp()
    assert said["said"] == "salut you!"
    assert stderr == "patchkit: re-applied quiet to OMP 2.0.0; left out howdy (`patchkit apply` says why)\n"
    assert (omp()[1], launched.python_starts) == ("", 1)
    mended = {"src/greet.ts": REWORDED["src/greet.ts"].replace("salut", "howdy")}
    mirror.toy.version = "2.0.0"
    mirror.toy.add_patch("howdy", mended)
    assert omp()[0]["said"] == PATCHED


def test_omp_starts_whatever_is_wrong(launched, mirror, home):
    launched.upgrade("1.1.0")
    mirror.toy.manifest.write_text("patches: [")
    said, stderr = omp()
    assert said["said"] == PUBLISHED and stderr.count("\n") == 1 and "run `patchkit apply`" in stderr
    assert omp()[1] == ""
    for record in (home / ".local/state/patchkit/launcher/records").iterdir():
        record.write_bytes(b"\xff $(exit) ' garbage\0\n" * 6)
    said, stderr = omp()
    assert (said["said"], stderr.count("\n"), omp()[1]) == (PUBLISHED, 1, "")
    shutil.rmtree(home / ".local/state")
    launched.python.unlink()
    said, stderr = omp()
    assert said["said"] == PUBLISHED and "no longer installed" in stderr


def test_omp_starts_under_the_strict_options_that_bash_hands_down(launched):
    strict = os.environ | {"SHELLOPTS": "errexit:nounset"}
    done = subprocess.run(["bash", "--posix", launched.front / "omp"], env=strict, capture_output=True, text=True)
    assert PATCHED in done.stdout, done


def test_it_leaves_streams_arguments_signals_and_status_alone(launched):
    arguments = ["", "two words", "*", "$HOME", "'\"\n", "搜索", "-"]
    assert omp(*arguments)[0]["args"] == arguments
    launched.upgrade("1.1.0")
    done = subprocess.run(["omp", "cat"], input="typed", capture_output=True, text=True)
    assert (done.stdout, done.returncode, launched.python_starts) == ("typed\n", 7, 1)
    with subprocess.Popen(
        ["omp", "wait"], stdout=subprocess.PIPE, text=True, env=os.environ | {"NO_COLOR": "1"}
    ) as run:
        assert int(run.stdout.readline()) == run.pid
        run.terminate()
        assert run.wait() == -signal.SIGTERM


def test_several_start_at_once_after_an_upgrade(launched):
    launched.upgrade("1.1.0")
    runs = [subprocess.Popen(["omp"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(5)]
    outputs = [run.communicate() for run in runs]
    assert all(PATCHED in stdout for stdout, _ in outputs)
    assert "".join(stderr for _, stderr in outputs).count("\n") == 1


def test_update_finds_the_real_omp_first(launched):
    real = str(launched.prefix / "bin/omp")
    assert omp("update")[0]["first"] == omp("--cwd", ".", "update")[0]["first"] == real
    assert omp("q")[0]["first"] == str(launched.front / "omp")


def test_a_second_launcher_on_path_is_passed_over(launched, tmp_path, monkeypatch):
    shutil.copytree(launched.front, tmp_path / "copy")
    monkeypatch.setenv("PATH", str(tmp_path / "copy"), prepend=os.pathsep)
    assert omp()[0]["said"] == PATCHED
    (launched.prefix / "bin/omp").unlink()
    done = subprocess.run(["omp"], capture_output=True, text=True, timeout=30)
    assert done.returncode == 127 and "no OMP on PATH" in done.stderr


def test_the_choice_follows_omp_to_another_prefix_and_environment(launched, tmp_path, monkeypatch):
    launched.prefix = tmp_path / "elsewhere"
    launched.upgrade("1.1.0")
    monkeypatch.setenv("PATH", str(launched.front), prepend=os.pathsep)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "an editor's"))
    said, _ = omp()
    assert (said["said"], said["version"]) == (PATCHED, "1.1.0")


def test_install_and_remove_touch_only_their_own_file(mirror, tmp_path, monkeypatch):
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    refused = run_patchkit("launcher", "install", "--dir", tmp_path / "bun/bin")
    assert refused.status == 1 and "not patchkit's" in refused.err
    assert run_patchkit("launcher", "remove", "--dir", tmp_path / "bun/bin").out == "There is no launcher.\n"
    assert (tmp_path / "bun/bin/omp").is_symlink()

    behind = run_patchkit("launcher", "install", "--dir", tmp_path / "first")
    assert "no effect yet" in behind.out and f"export PATH={tmp_path}/first:" in behind.out
    assert run_patchkit("launcher", "install", "--dir", tmp_path / "second").status == 0
    assert not (tmp_path / "first/omp").exists()
    assert run_patchkit("launcher", "remove", "--json").json["removed"] == [str(tmp_path / "second/omp")]
    assert omp()[0]["said"] == PUBLISHED


def test_the_default_folder_is_the_usual_one_if_it_is_ahead(mirror, tmp_path, monkeypatch, home):
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    assert re.search(r"patchkit/bin/omp$", run_patchkit("launcher", "install", "--json").json["launcher"])
    run_patchkit("launcher", "remove")
    monkeypatch.setenv("PATH", str(home / ".local/bin"), prepend=os.pathsep)
    installed = run_patchkit("launcher", "install", "--json").json
    assert (installed["launcher"], installed["active"]) == (str(home / ".local/bin/omp"), True)
