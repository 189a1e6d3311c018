"""Upgrades of real releases by real package managers, judged by where the next `omp q` searches."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from patchkit.omp.bun import find_bun
from patchkit.omp.install.locate import find_install
from patchkit.omp.install.on_path import is_launcher
from patchkit.omp.releases.published import release_tree
from tests.support.mirror import only_on_path
from tests.support.releases import install_globally, prefix_of
from tests.support.toy import run_patchkit
from tests.support.typing_omp import searches_through_gateway, type_omp

pytestmark = pytest.mark.real

# The oracle's own tests run the two long suites, which take most of a rehearsal's time.
MANIFEST = """\
format: 1
include: [builtin]
patches:
  - {id: codex-byok, verify: []}
  - {id: codex-layered-sources, verify: []}
"""


@pytest.fixture(autouse=True)
def manifest(home: Path) -> Path:
    path = home / ".config/patchkit/manifest.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(MANIFEST)
    return path


def put_launcher_in_front(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    installed = run_patchkit("launcher", "install", "--dir", folder)
    assert installed.status == 0, installed


@pytest.mark.parametrize("manager", ["bun", "npm"])
def test_the_first_search_after_an_upgrade_goes_to_the_gateway(real_omp, manager, tmp_path, monkeypatch):
    old = real_omp("14.9.9", manager)
    assert not searches_through_gateway(old)
    assert run_patchkit("apply", "--no-verify").status == 0
    put_launcher_in_front(tmp_path / "front", monkeypatch)
    new = install_globally("18.2.3", prefix_of(old), manager)
    assert (new.root / new.entry).read_bytes() == release_tree("18.2.3")[new.entry].data
    assert searches_through_gateway(new)


def test_omp_update_replaces_the_real_install_and_not_the_launcher(real_omp, tmp_path, monkeypatch):
    old = real_omp("13.19.0")
    assert run_patchkit("apply", "--no-verify").status == 0
    put_launcher_in_front(tmp_path / "front", monkeypatch)
    # The options that confine OMP would hide Bun's subcommands from it.
    bun = tmp_path / "front/bun"
    bun.write_text(f'#!/bin/sh\ncase $1 in pm|install) unset BUN_OPTIONS;; esac\nexec "{find_bun()}" "$@"\n')
    bun.chmod(0o755)
    done, _ = type_omp(old, "update", newest="14.9.9")
    assert "Updated to 14.9.9" in done.stdout, done
    assert is_launcher(tmp_path / "front/omp") and find_install(None).version == "14.9.9"
    assert searches_through_gateway(find_install(None))


def test_a_compiled_binary_with_neither_bun_nor_npm(registry_access, tmp_path, monkeypatch, binary_folder, home):
    (tmp_path / "main.js").write_text('console.log("omp/14.9.9")')
    command = ["bun", "build", "--compile", "main.js", "--outfile", binary_folder / "omp"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    only_on_path(monkeypatch, tmp_path / "only")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
    monkeypatch.setenv("PATH", str(binary_folder), prepend=os.pathsep)
    put_launcher_in_front(tmp_path / "front", monkeypatch)
    private = find_install(None)
    try:
        assert private.root.is_relative_to(home) and searches_through_gateway(private)
        assert run_patchkit("revert").status == 0
        assert not searches_through_gateway(private)
    finally:
        shutil.rmtree(home / ".local/state")
