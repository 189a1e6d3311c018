"""Private installs, for an omp that cannot be patched where it lies."""

import json
import os
import pty
import random
import re
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from patchkit.base.hashing import fingerprint_on_disk
from patchkit.omp.install.locate import find_install
from patchkit.omp.install.private import lock_private, private_installs
from tests.support.mirror import compile_toy, install_toy, omp, only_on_path
from tests.support.toy import run_patchkit, snapshot

pytestmark = pytest.mark.slow

PATCHED, PUBLISHED = "howdy you!", "HELLO YOU!"


def states() -> set[str]:
    return {patch["state"] for patch in run_patchkit("status", "--json").json["patches"]}


def test_a_binary_serves_as_bun_and_is_followed(mirror, monkeypatch, tmp_path, binary_folder, home):
    binary = binary_folder / "omp"
    compile_toy(mirror.toy, "1.0.0", binary)
    untouched = fingerprint_on_disk(str(binary))
    only_on_path(monkeypatch, tmp_path / "only")
    monkeypatch.setenv("PATH", str(binary_folder), prepend=os.pathsep)
    installed = run_patchkit("launcher", "install", "--dir", tmp_path / "front", "--json")
    assert installed.status == 0 and installed.json["private"] and not installed.json["active"], installed

    # While typing `omp` starts the binary, nothing may be called applied.
    assert '"applied"' not in installed.out
    assert omp()[0]["said"] == PUBLISHED and run_patchkit("status").status == 2
    monkeypatch.setenv("PATH", str(tmp_path / "front"), prepend=os.pathsep)
    assert omp()[0]["said"] == PATCHED and states() == {"applied"}
    assert run_patchkit("revert", "quiet").status == 0
    assert omp()[0]["said"] == "HOWDY YOU!"
    updater, _ = omp("update")
    assert (updater["said"], updater["first"]) == (PUBLISHED, str(binary))
    assert fingerprint_on_disk(str(binary)) == untouched

    compile_toy(mirror.toy, "1.1.0", binary)
    stale = run_patchkit("status")
    assert stale.status == 2 and "no private install yet" in stale.err
    said, _ = omp()
    assert (said["said"], said["version"]) == ("HOWDY YOU!", "1.1.0")
    assert len(list((home / ".local/state/patchkit/private").glob("*/node_modules"))) == 1

    run_patchkit("launcher", "remove")
    assert omp()[0]["said"] == PUBLISHED and run_patchkit("status").status == 2


@pytest.fixture
def binary(mirror, monkeypatch, tmp_path, binary_folder):
    """A compiled 1.0.0 on PATH, behind the folder `front`."""
    compile_toy(mirror.toy, "1.0.0", binary_folder / "omp")
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "front"), str(binary_folder)]), prepend=os.pathsep)
    return binary_folder / "omp"


@pytest.fixture
def launched(binary, tmp_path):
    assert run_patchkit("launcher", "install", "--dir", tmp_path / "front").status == 0
    return binary


def test_a_binary_runs_as_it_is_and_says_so_until_the_registry_gives_its_release(launched, mirror):
    compile_toy(mirror.toy, "1.1.0", launched)
    withheld = mirror.versions.pop("1.1.0")
    for mirror.trouble, reason in (("", "No version matching"), ("failing", "503"), ("mute", "")):
        said, stderr = omp()
        assert (said["said"], said["version"]) == (PUBLISHED, "1.1.0")
        assert "omp may lack your patches" in stderr and reason in stderr and "`patchkit apply`" in stderr
    mirror.trouble, mirror.versions["1.1.0"] = "", withheld
    assert omp()[0]["said"] == PATCHED and omp()[1] == ""


def test_a_slow_download_goes_on_after_omp_has_started(launched, mirror, home):
    noise = random.Random(0)
    mirror.publish("2.0.0", {f"noise/{number}": noise.randbytes(100_000) for number in range(60)})
    compile_toy(mirror.toy, "2.0.0", launched)
    mirror.trouble = "slow"
    said, stderr = omp()
    assert said["said"] == PUBLISHED and "still being fetched" in stderr
    mirror.slow_seconds = 0
    with lock_private():  # Free once the download has ended.
        mirror.trouble = "failing"
    assert omp()[0]["said"] == PATCHED


@pytest.mark.parametrize("by", ["launcher", "apply"])
def test_edits_in_a_private_install_outlive_it(launched, mirror, home, by):
    compile_toy(mirror.toy, "1.1.0", launched.with_name("next"))
    mirror.toy.root = root = find_install(None).root
    mirror.toy.replace("src/greet.ts", '"howdy"', '"only copy 1"')
    mirror.toy.edit({"src/new.ts": "// only copy 2", "../../chalk/index.js": "// only copy 3"})
    launched.with_name("next").replace(launched)
    told = omp()[1] if by == "launcher" else run_patchkit("apply", "--no-verify").err
    copies = [path for path in (home / ".local/state/patchkit/rescued").rglob("*") if path.is_file()]
    assert sorted(path.name for path in copies) == ["greet.ts", "index.js", "new.ts"]
    assert all("only copy" in path.read_text() and str(path) in told for path in copies)
    assert find_install(None).root == root and omp()[0]["said"] == PATCHED


def test_edits_outlive_it_also_where_the_published_files_are_gone(launched, mirror, home):
    compile_toy(mirror.toy, "1.1.0", launched.with_name("next"))
    mirror.toy.root = find_install(None).root
    mirror.toy.edit({"README.md": "only copy"})
    shutil.rmtree(home / ".cache/patchkit")
    del mirror.versions["1.0.0"]
    launched.with_name("next").replace(launched)
    assert run_patchkit("apply", "--no-verify").status == 0
    assert [path.read_text() for path in (home / ".local/state/patchkit/rescued").rglob("README.md")] == ["only copy"]


@pytest.mark.parametrize("launcher_first", [True, False])
def test_the_choice_follows_when_a_package_becomes_a_binary(mirror, monkeypatch, tmp_path, launcher_first):
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    monkeypatch.setenv("PATH", str(tmp_path / "front"), prepend=os.pathsep)
    assert run_patchkit("apply", "--no-verify").status == run_patchkit("revert", "quiet", "--no-verify").status == 0
    install = ("launcher", "install", "--dir", tmp_path / "front")
    assert not launcher_first or run_patchkit(*install).status == 0
    compile_toy(mirror.toy, "1.0.0", tmp_path / "bun/bin/omp")
    assert launcher_first or run_patchkit(*install).status == 0
    assert omp()[0]["said"] == "HOWDY YOU!" and find_install(None).root.is_relative_to(private_installs())
    (tmp_path / "bun/bin/omp").unlink()


def apply_at_a_terminal(answer: str) -> tuple[int, str]:
    screen, terminal = pty.openpty()
    os.write(screen, f"{answer}\n".encode())
    command = [sys.executable, "-m", "patchkit", "apply", "--no-verify"]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # The terminal has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    return run.returncode, shown.decode()


def test_apply_at_a_terminal_offers_the_copy_and_the_launcher(binary, monkeypatch, home):
    status, shown = apply_at_a_terminal("n")
    assert status == 2 and "patchkit launcher install" in shown and not private_installs().exists()
    monkeypatch.setenv("PATH", str(home / ".local/bin"), prepend=os.pathsep)
    status, shown = apply_at_a_terminal("y")
    assert status == 0 and omp()[0]["said"] == PATCHED, shown


def test_where_no_folder_is_ahead_on_path_the_hint_is_all_that_is_left_to_do(binary):
    status, shown = apply_at_a_terminal("y")
    assert status == 1 and "omp runs it" not in shown
    export = re.search("`(export .*?)`", shown)[1]
    assert export in run_patchkit("apply").err
    assert PATCHED in subprocess.run(["sh", "-c", f"{export}; omp"], capture_output=True, text=True).stdout


def test_upgrade_has_a_binary_update_itself(mirror, monkeypatch, tmp_path, binary_folder):
    compile_toy(mirror.toy, "1.0.0", binary_folder / "omp")
    compile_toy(mirror.toy, "1.1.0", binary_folder / "next")
    monkeypatch.setenv("TOY_UPDATE", str(binary_folder / "next"))
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "front"), str(binary_folder)]), prepend=os.pathsep)
    run_patchkit("launcher", "install", "--dir", tmp_path / "front")
    upgraded = run_patchkit("upgrade")
    assert upgraded.status == 0, upgraded
    said, stderr = omp()
    assert (said["said"], said["version"], stderr) == (PATCHED, "1.1.0", "")


def test_pnpm(npm_tools, mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(npm_tools / ".bin"), prepend=os.pathsep)
    install_toy("1.0.0", tmp_path / "pnpm", monkeypatch, "pnpm")
    root = find_install(None).root
    before = snapshot(root)
    monkeypatch.setenv("PATH", str(tmp_path / "front"), prepend=os.pathsep)
    assert run_patchkit("launcher", "install", "--dir", tmp_path / "front").status == 0
    assert omp()[0]["said"] == PATCHED and snapshot(root) == before
    upgraded = run_patchkit("upgrade")
    assert upgraded.status == 0, upgraded
    said, _ = omp()
    assert (said["said"], said["version"], omp("update")[0]["version"]) == (PATCHED, "1.1.0", "1.1.0")


def test_a_read_only_folder(mirror, monkeypatch, tmp_path, unprivileged):
    install_toy("1.0.0", tmp_path / "system", monkeypatch)
    subprocess.run(["chmod", "-R", "a-w", find_install(None).root], check=True)
    monkeypatch.setenv("PATH", str(tmp_path / "front"), prepend=os.pathsep)
    assert unprivileged("patchkit", "launcher", "install", "--dir", str(tmp_path / "front")).returncode == 0
    assert json.loads(unprivileged("omp").stdout)["said"] == PATCHED
    refused = unprivileged("patchkit", "upgrade")
    assert refused.returncode == 2 and "read-only" in refused.stderr and "--dry-run" in refused.stderr
