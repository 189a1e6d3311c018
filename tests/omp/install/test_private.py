"""Private installs, for an omp that cannot be patched where it lies."""

import json
import os
import subprocess

from patchkit.base.hashing import fingerprint_on_disk
from patchkit.omp.install.locate import find_install
from tests.support.mirror import compile_toy, install_toy, omp, only_on_path
from tests.support.toy import run_patchkit, snapshot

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


def test_a_binary_that_npm_lacks_runs_as_it_is_until_apply_can_follow(mirror, monkeypatch, tmp_path, binary_folder):
    compile_toy(mirror.toy, "1.0.0", binary_folder / "omp")
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "front"), str(binary_folder)]), prepend=os.pathsep)
    assert run_patchkit("launcher", "install", "--dir", tmp_path / "front").status == 0
    refused = run_patchkit("upgrade", "1.0.5")
    assert refused.status == 2 and "can update itself only to 1.1.0" in refused.err

    compile_toy(mirror.toy, "1.1.0", binary_folder / "omp")
    withheld = mirror.versions.pop("1.1.0")
    said, stderr = omp()
    assert (said["said"], said["version"], stderr.count("\n")) == (PUBLISHED, "1.1.0", 1)
    assert omp()[1] == ""
    mirror.versions["1.1.0"] = withheld
    assert run_patchkit("apply").status == 0
    assert omp()[0]["said"] == PATCHED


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
