"""Finding the runtime, whoever installed it."""

import json
import os
import shutil
import subprocess

import pytest

from patchkit.base.tree import join_path
from patchkit.omp.install.locate import find_install
from patchkit.omp.install.on_path import identify
from patchkit.omp.install.packages import PACKAGE
from tests.support.mirror import compile_toy, install_toy, omp
from tests.support.released import released_patchkit
from tests.support.toy import run_patchkit, snapshot

pytestmark = pytest.mark.slow


@pytest.mark.real
@pytest.mark.parametrize(
    ("version", "manager", "bundled", "siblings_in"),
    [("14.9.9", "bun", False, ".."), ("18.2.3", "bun", True, ".."), ("14.9.9", "npm", False, "node_modules/@oh-my-pi")],
)
def test_a_real_global_install(real_omp, version, manager, bundled, siblings_in):
    made, found = real_omp(version, manager), find_install(None)
    assert (found.root, found.version, found.bundled) == (made.root, version, bundled)
    assert found.packages["pi-tui"] == (made.root / siblings_in / "pi-tui").resolve()
    assert not found.absent_siblings


def test_the_active_one_of_several_node_prefixes(mirror, monkeypatch, tmp_path):
    nvm, fnm = tmp_path / ".nvm/versions/node/v22.1.0", tmp_path / "fnm/node-versions/v24.0.0/installation"
    path = os.environ["PATH"]
    install_toy("1.1.0", fnm, monkeypatch, "npm")
    install_toy("1.0.0", nvm, monkeypatch, "npm")
    assert find_install(None).root == nvm / "lib/node_modules" / PACKAGE
    # fnm puts a symlink of this shell's own on PATH.
    (tmp_path / "fnm_multishells_4242").symlink_to(fnm)
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "fnm_multishells_4242/bin"), str(nvm / "bin"), path]))
    assert find_install(None).root == fnm / "lib/node_modules" / PACKAGE


def test_a_symlinked_root_is_the_same_install(mirror, monkeypatch, tmp_path):
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    (tmp_path / "link").symlink_to(find_install(None).root)
    assert run_patchkit("--root", tmp_path / "link", "apply", "--no-verify").status == 0
    assert omp()[0]["said"] == "howdy you!"
    assert run_patchkit("status").status == 0


@pytest.mark.parametrize("name", ["omp.cmd", "omp"])
def test_npms_shims_for_windows(npm_tools, mirror, tmp_path, name):
    mirror.toy.root = tmp_path / "App Data/npm/node_modules" / PACKAGE
    mirror.toy.install("1.0.0")
    make = "require(process.argv[1])(process.argv[2], process.argv[3])"
    paths = [npm_tools / "cmd-shim", mirror.toy.root / "src/cli.ts", tmp_path / "App Data/npm/omp"]
    subprocess.run(["node", "-e", make, *paths], check=True)
    assert identify(tmp_path / "App Data/npm" / name).install.root == mirror.toy.root


def test_buns_shim_for_windows(mirror, tmp_path):
    inside = f"install/global/node_modules/{PACKAGE}"
    mirror.toy.root = tmp_path / inside
    mirror.toy.install("1.0.0")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/omp.exe").write_bytes(b"MZ")
    (tmp_path / "bin/omp.bunx").write_bytes(f'{inside}/src/cli.ts"\0bun '.replace("/", "\\").encode("utf-16-le"))
    assert identify(tmp_path / "bin/omp.exe").install.root == mirror.toy.root
    os.truncate(tmp_path / "bin/omp.exe", 100 << 20)
    assert identify(tmp_path / "bin/omp.exe").install is None


def _script_on_path(monkeypatch, folder, text):
    (folder / "omp").write_text(f"#!/bin/sh\n{text}\n")
    (folder / "omp").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def test_the_users_own_wrapper_is_seen_through_or_refused(mirror, monkeypatch, home):
    mirror.toy.root = home / "my omp/node_modules" / PACKAGE
    mirror.toy.install("1.0.0")
    _script_on_path(monkeypatch, home, f'exec bun "$HOME/my omp/node_modules/{PACKAGE}/src/cli.ts" "$@"')
    assert find_install(None).root == mirror.toy.root
    _script_on_path(monkeypatch, home, "exec something-else")
    refused = run_patchkit("status")
    assert refused.status == 2 and "names no install" in refused.err and "--root" in refused.err


def test_no_omp_or_another_program_of_that_name(mirror, monkeypatch, tmp_path):
    refused = run_patchkit("status")
    assert refused.status == 2 and "no omp on PATH" in refused.err and "patchkit try" in refused.err
    (tmp_path / "omp").symlink_to("/bin/ls")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    for command in (["status"], ["launcher", "install"]):
        refused = run_patchkit(*command)
        assert refused.status == 2 and "does not answer --version as OMP does" in refused.err


def test_a_compiled_binary_is_refused_with_the_way_forward(mirror, monkeypatch, binary_folder):
    compile_toy(mirror.toy, "1.1.0", binary_folder / "omp")
    monkeypatch.setenv("PATH", str(binary_folder), prepend=os.pathsep)
    refused = run_patchkit("apply", "--json")
    assert refused.status == 2
    assert "compiled binary (OMP 1.1.0)" in refused.json["error"] and "launcher install" in refused.json["hint"]


def test_pnpms_store_is_found_and_refused(npm_tools, mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(npm_tools / ".bin"), prepend=os.pathsep)
    install_toy("1.0.0", tmp_path / "pnpm", monkeypatch, "pnpm")
    root = find_install(None).root
    before, refused = snapshot(root), run_patchkit("apply")
    assert refused.status == 2 and "pnpm's store" in refused.err and "launcher install" in refused.err
    assert snapshot(root) == before


def test_a_read_only_install_can_be_read_and_not_patched(mirror, monkeypatch, tmp_path, unprivileged):
    install_toy("1.0.0", tmp_path / "system", monkeypatch)
    root = find_install(None).root
    subprocess.run(["chmod", "-R", "a-w", root], check=True)
    before, refused = snapshot(root), unprivileged("patchkit", "apply")
    assert refused.returncode == 2 and "read-only" in refused.stderr and "launcher install" in refused.stderr
    assert snapshot(root) == before
    assert json.loads(unprivileged("patchkit", "status", "--json").stdout)["patches"][0]["state"] == "pending"


def test_buns_global_store_is_refused_also_where_it_holds_only_a_sibling(mirror, monkeypatch, tmp_path, home):
    mirror.publish("2.0.0", {join_path("pi-utils", "src/index.ts"): ""})
    (home / ".bunfig.toml").write_text('[install]\nlinker = "isolated"\nglobalStore = true\n')
    install_toy("2.0.0", tmp_path / "bun", monkeypatch)
    shared = find_install(None)
    before, refused = snapshot(shared.root), run_patchkit("apply", "--no-verify")
    assert refused.status == 2 and "lies in Bun's store" in refused.err and "launcher install" in refused.err
    assert snapshot(shared.root) == before

    # Bun keeps a package out of the store if it has scripts to run, and links it to the others.
    own = tmp_path / "own/node_modules" / PACKAGE
    shutil.copytree(shared.root, own)
    own.with_name("pi-utils").symlink_to(shared.packages["pi-utils"])
    refused = run_patchkit("--root", own, "apply", "--no-verify")
    assert refused.status == 2 and "takes pi-utils from a folder in Bun's store" in refused.err


def test_what_patchkit_0_1_put_into_buns_store_can_be_taken_out(mirror, monkeypatch, tmp_path, home):
    (home / ".bunfig.toml").write_text('[install]\nlinker = "isolated"\nglobalStore = true\n')
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    subprocess.run([released_patchkit(), "apply", "--no-verify"], check=True)
    assert omp()[0]["said"] == "howdy you!"
    assert run_patchkit("revert").status == 0 and omp()[0]["said"] == "HELLO YOU!"


def test_buns_isolated_linker_is_patched_in_place(mirror, monkeypatch, tmp_path, home):
    (home / ".bunfig.toml").write_text('[install]\nlinker = "isolated"\nglobalStore = false\n')
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    assert ".bun" in find_install(None).root.parts and run_patchkit("apply", "--no-verify").status == 0
    assert omp()[0]["said"] == "howdy you!"
