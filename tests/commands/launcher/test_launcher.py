"""The launcher, on a toy OMP installed by real package managers."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import patchkit
from patchkit.omp.install.locate import find_install
from tests.support.mirror import HOWDY, QUIET, REWORDED, compile_toy, install_toy, omp
from tests.support.released import released_patchkit
from tests.support.toy import GREET, run_patchkit

pytestmark = pytest.mark.slow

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
    assert stderr == "patchkit: re-applying howdy, quiet to OMP 1.1.0 ...\n"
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


def test_a_patch_that_no_longer_fits_is_named_at_every_start_without_python(launched, mirror):
    mirror.publish("2.0.0", REWORDED)
    launched.upgrade("2.0.0")
    warning = (
        "patchkit: omp runs without howdy: howdy does not fit OMP 2.0.0. "
        "Run `patchkit rebase howdy` to mend that, or `patchkit revert howdy` to switch it off.\n"
    )
    said, stderr = omp()
    assert said["said"] == "salut you!" and stderr.endswith(warning)
    assert (omp()[1], omp()[1], launched.python_starts) == (warning, warning, 1)
    # It is still owed after the user's own command, and after the next upgrade.
    assert run_patchkit("apply", "--no-verify", "--keep-going").status == 1
    assert omp()[1].endswith(warning)
    launched.upgrade("1.1.0")
    assert omp()[0]["said"] == PATCHED

    launched.upgrade("2.0.0")
    assert omp()[1].endswith(warning)
    assert run_patchkit("revert", "howdy", "--no-verify").status == 0
    assert omp()[1] == ""


def test_a_variant_for_the_new_release_takes_the_place_of_the_applied_one(launched, mirror):
    mirror.publish("2.0.0", REWORDED)
    launched.upgrade("2.0.0")
    assert "without howdy" in omp()[1]
    mirror.toy.version = "2.0.0"
    mirror.toy.add_patch("howdy", {"src/greet.ts": REWORDED["src/greet.ts"].replace("salut", "howdy")})
    assert omp()[0]["said"] == PATCHED and omp()[1] == ""


def test_a_patch_of_which_nothing_can_run_is_named_too(launched, mirror):
    mirror.toy.add_patch("orphan", {"src/orphan.ts": "export const orphan = 1;\n"})
    assert run_patchkit("apply", "--no-verify").status == 0
    launched.upgrade("1.1.0")
    assert "omp runs without orphan" in omp()[1] and "`patchkit revert orphan`" in omp()[1]


def test_only_what_was_applied_comes_back(launched, mirror):
    mirror.toy.add_patch("howdy", {"src/greet.ts": GREET.replace("hello", "half-edited")})
    mirror.toy.add_patch("imported", {"src/greet.ts": GREET.replace('"!"', '"?"')})
    assert omp()[0]["said"] == PATCHED
    launched.upgrade("1.1.0")
    assert omp()[0]["said"] == PATCHED
    mirror.toy.manifest.write_text("patches: [")
    launched.upgrade("1.0.0")
    assert omp()[0]["said"] == PATCHED and omp()[1] == ""


def test_what_the_user_took_out_stays_out(launched, mirror):
    assert run_patchkit("revert").status == run_patchkit("apply", "quiet", "--no-verify").status == 0
    launched.upgrade("1.1.0")
    assert omp()[0]["said"] == "hello you!"
    assert run_patchkit("apply", "--no-verify").status == 0
    mirror.toy.add_patch("quiet", QUIET, enabled=False)
    mirror.toy.add_patch("howdy", HOWDY, enabled=False)
    assert run_patchkit("apply", "--no-verify").status == 0
    launched.upgrade("1.0.0")
    assert omp()[0]["said"] == "hello you!"  # `apply quiet` has switched that one on here.


def test_a_passing_failure_is_said_at_every_start_and_tried_again(launched, home):
    launched.upgrade("1.1.0")
    [scratch] = (home / ".local/state/patchkit/installs").glob("*/scratch")
    scratch.rmdir()
    scratch.touch()
    for _ in range(2):
        said, stderr = omp()
        assert said["said"] == PUBLISHED and "omp may lack your patches" in stderr and "`patchkit apply`" in stderr
    scratch.unlink()
    assert omp()[0]["said"] == PATCHED and omp()[1] == ""


@pytest.mark.parametrize("trouble", ["mute", "slow", "failing"])
def test_the_patches_come_back_whatever_the_registry_does(launched, mirror, trouble):
    launched.upgrade("1.1.0")
    mirror.trouble = trouble
    said, stderr = omp()
    assert (said["said"], stderr.count("\n")) == (PATCHED, 1)
    if trouble != "slow":
        mirror.requests.clear()
        assert not run_patchkit("status", "--json").json["runtime"]["confirmed"] and not mirror.requests
    mirror.trouble = ""
    assert run_patchkit("apply", "--no-verify", "--json").json["runtime"]["confirmed"]


def test_a_patch_that_needs_the_registry_comes_back_with_it(launched, mirror, home):
    mirror.publish("2.0.0", {"src/greet.ts": GREET.replace("const mark", "let mark")})
    launched.upgrade("2.0.0")
    shutil.rmtree(home / ".cache/patchkit")
    shutil.rmtree(home / ".npm")
    mirror.trouble = "failing"
    said, stderr = omp()
    assert said["said"] == "hello you!" and "without howdy: the registry could not be reached" in stderr
    mirror.trouble = ""
    assert omp()[0]["said"] == PATCHED


@pytest.mark.parametrize("shared", ["false", "true"], ids=["isolated", "global-store"])
def test_buns_isolated_linker(mirror, tmp_path, monkeypatch, home, shared):
    (home / ".bunfig.toml").write_text(f'[install]\nlinker = "isolated"\nglobalStore = {shared}\n')
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    monkeypatch.setenv("PATH", str(tmp_path / "front"), prepend=os.pathsep)
    assert run_patchkit("launcher", "install", "--dir", tmp_path / "front").status == 0
    assert run_patchkit("apply", "--no-verify").status == run_patchkit("revert", "quiet", "--no-verify").status == 0
    assert omp()[0]["said"] == "HOWDY YOU!"
    install_toy("1.1.0", tmp_path / "bun", monkeypatch)
    said, _ = omp()
    assert (said["said"], said["version"]) == ("HOWDY YOU!", "1.1.0")
    # The old release's folder knows nothing of this.
    assert run_patchkit("apply", "quiet", "--no-verify").status == 0
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    assert omp()[0]["said"] == PATCHED
    assert not any(b"howdy" in file.read_bytes() for file in (tmp_path / "bun/install/cache").rglob("greet.ts"))


def test_a_lost_state_folder_is_said_at_every_start(launched, home):
    shutil.rmtree(home / ".local/state")
    launched.upgrade("1.1.0")
    said, stderr = omp()
    assert said["said"] == PUBLISHED and "is gone" in stderr and "`patchkit apply`" in stderr
    assert omp()[1] == stderr and launched.python_starts == 1
    assert run_patchkit("apply", "--no-verify").status == 0
    said, stderr = omp()
    assert (said["said"], stderr) == (PATCHED, "")


def test_it_moves_with_the_home_folder(mirror, monkeypatch, home, tmp_path):
    install_toy("1.0.0", home / ".bun", monkeypatch)
    monkeypatch.setenv("PATH", str(home / ".local/bin"), prepend=os.pathsep)
    assert run_patchkit("apply", "--no-verify").status == run_patchkit("launcher", "install").status == 0
    moved = home.rename(tmp_path / "moved home")
    monkeypatch.setenv("HOME", str(moved))
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(str(home), str(moved)))
    install_toy("1.1.0", moved / ".bun", monkeypatch)
    assert omp()[0]["said"] == PATCHED and omp()[1] == ""
    assert not home.exists() and str(home) not in (moved / ".local/bin/omp").read_text()


def test_omp_starts_whatever_is_wrong(launched, home):
    for record in (home / ".local/state/patchkit/launcher/records").iterdir():
        record.write_bytes(b"\xff $(exit) ' garbage\0\n" * 9)
    assert omp()[0]["said"] == PATCHED
    launched.upgrade("1.1.0")
    launched.python.write_text("#!/bin/sh\nkill -9 $$\n")
    said, stderr = omp()
    assert said["said"] == PUBLISHED and "omp may lack your patches" in stderr
    launched.python.unlink()
    assert "no longer installed" in omp()[1]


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
    shutil.copytree(launched.front, tmp_path / "copy", symlinks=True)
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
    assert "in front of" not in behind.out
    assert run_patchkit("launcher", "install", "--dir", tmp_path / "second").status == 0
    assert not any((tmp_path / "first").iterdir())
    assert run_patchkit("launcher", "remove", "--json").json["removed"] == [str(tmp_path / "second/omp")]
    assert omp()[0]["said"] == PUBLISHED


def test_the_default_folder_is_the_usual_one_if_it_is_ahead(mirror, tmp_path, monkeypatch, home):
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    assert re.search(r"share/patchkit/bin/omp$", run_patchkit("launcher", "install", "--json").json["launcher"])
    run_patchkit("launcher", "remove")
    monkeypatch.setenv("PATH", str(home / ".local/bin"), prepend=os.pathsep)
    installed = run_patchkit("launcher", "install", "--json").json
    assert (installed["launcher"], installed["active"]) == (str(home / ".local/bin/omp"), True)


def test_the_launcher_of_patchkit_0_1_keeps_working_and_is_renewed(mirror, tmp_path, monkeypatch, binary_folder):
    compile_toy(mirror.toy, "1.0.0", binary_folder / "omp")
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "front"), str(binary_folder)]), prepend=os.pathsep)
    subprocess.run([released_patchkit(), "launcher", "install", "--dir", tmp_path / "front"], check=True)
    # Upgrading patchkit puts the new code where the script looks for it.
    launcher = tmp_path / "front/omp"
    script = re.sub("(?m)^pk_python=.*", f"pk_python={sys.executable}", launcher.read_text())
    launcher.write_text(re.sub("(?m)^pk_modules=.*", f"pk_modules={Path(patchkit.__file__).parents[1]}", script))
    compile_toy(mirror.toy, "1.1.0", binary_folder / "omp")
    said, _ = omp()
    assert (said["said"], said["version"]) == (PATCHED, "1.1.0") and launcher.is_symlink()
    assert omp() == (said, "")


def test_a_patch_whose_sibling_alone_was_reinstalled_comes_back(mirror, launched):
    path, published = "node_modules/@oh-my-pi/pi-utils/src/size.ts", "export const size = 1;\n"
    mirror.publish("2.0.0", {path: published})
    launched.upgrade("2.0.0")
    mirror.toy.version = "2.0.0"
    mirror.toy.add_patch("both", {path: "export const size = 2;\n", "README.md": "more\n"})
    assert run_patchkit("apply", "--no-verify").status == 0
    assert omp()[1] == ""
    (file := Path(find_install(None).locate(path))).unlink()
    file.write_text(published)
    assert "re-applying both" in omp()[1]
    assert file.read_text() == "export const size = 2;\n"


def test_a_rollback_of_something_else_does_not_silence_a_lost_patch(mirror, launched):
    mirror.publish("2.0.0", REWORDED)
    launched.upgrade("2.0.0")
    assert "howdy" in omp()[1]
    mirror.toy.add_patch("notes", {"README.md": "notes\n"})
    for command in (["apply", "notes", "--no-verify"], ["rollback"]):
        assert run_patchkit(*command).status == 0
    assert "howdy" in omp()[1]


def test_what_was_rolled_back_stays_out_after_a_later_change(mirror, launched):
    launched.upgrade("1.1.0")
    assert omp()[0]["said"] == PATCHED
    mirror.toy.add_patch("notes", {"README.md": "notes\n"})
    for command in (["rollback"], ["apply", "notes", "--no-verify"]):
        assert run_patchkit(*command).status == 0
    assert omp()[0]["said"] == PUBLISHED


def test_it_survives_its_folder_becoming_a_link(launched, tmp_path):
    launched.front.symlink_to(launched.front.rename(tmp_path / "dotfiles-bin"))
    assert run_patchkit("launcher", "install", "--dir", launched.front).status == 0
    launched.upgrade("1.1.0")
    assert omp()[0]["said"] == PATCHED
