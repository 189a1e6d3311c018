"""Upgrades of real releases by real package managers, judged by where the next `omp q` searches."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from patchkit.base.tree import File
from patchkit.diffs.write import write_diff
from patchkit.omp.bun import find_bun
from patchkit.omp.install.locate import find_install
from patchkit.omp.install.on_path import is_launcher
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import release_tree
from patchkit.omp.sandbox import confine
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import Request, Response, json_response
from patchkit.oracle.home import files_of
from patchkit.oracle.scenarios.services import WITH_GATEWAY, Services, is_gateway
from tests.support.mirror import only_on_path
from tests.support.releases import install_globally, npm_settings, prefix_of
from tests.support.toy import run_patchkit

pytestmark = pytest.mark.real

# The oracle's own tests run the two long suites, which take most of a rehearsal's time.
MANIFEST = """\
format: 1
include: [builtin]
patches:
  - {id: codex-byok, verify: []}
  - {id: codex-layered-sources, verify: []}
"""
FOR_PACKAGE_MANAGERS = ("PATH", "BUN_INSTALL", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "HTTPS_PROXY", "NO_PROXY")


@pytest.fixture(autouse=True)
def manifest(home: Path) -> Path:
    path = home / ".config/patchkit/manifest.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(MANIFEST)
    return path


def type_omp(install: Install, *arguments: str, newest: str = "") -> tuple[subprocess.CompletedProcess[str], list[str]]:
    """Run the first `omp` on PATH, confined. Return how it went, and where it sent requests."""
    addresses = []

    def serve(request: Request) -> Response | None:
        addresses.append(request.url)
        return json_response({"version": newest}) if request.url.endswith("/latest") else Services().serve(request)

    with stand_in(serve) as address, confine(install, stand_in=address, files=files_of(WITH_GATEWAY)) as confined:
        passed = {name: os.environ[name] for name in FOR_PACKAGE_MANAGERS if name in os.environ}
        environment = confined.environment | npm_settings(confined.home) | passed
        return confined._replace(command=["omp"], environment=environment).run(arguments, timeout=400), addresses


def searches_through_gateway(install: Install) -> bool:
    done, addresses = type_omp(install, "q", "--provider", "codex", "a query")
    assert done.returncode == 0, done
    return any(map(is_gateway, addresses)) and "From the gateway." in done.stdout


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


def test_upgrade_to_a_newer_release_and_back(real_omp):
    real_omp("13.19.0")
    assert run_patchkit("apply", "--no-verify").status == 0
    for version in ("14.9.9", "13.19.0"):
        upgraded = run_patchkit("upgrade", version, "--json")
        assert upgraded.status == 0 and "oracle:cli-search-preference" in upgraded.json["checks"], upgraded
        assert find_install(None).version == version and searches_through_gateway(find_install(None))


def test_a_conflict_leaves_the_old_release_installed_and_working(real_omp, manifest):
    install, path = real_omp("14.9.9"), "package.json"
    published = release_tree("14.9.9")
    edited = File(published[path].data.replace(b'"version": "14.9.9",', b'"version": "14.9.9" ,'))
    (manifest.parent / "mine.diff").write_bytes(write_diff(published, {path: edited}))
    manifest.write_text(MANIFEST + '  - {id: mine, variants: [{base: "14.9.9", diff: mine.diff}]}\n')
    assert run_patchkit("apply", "--no-verify").status == 0
    refused = run_patchkit("upgrade", "18.2.3", "--json")
    assert refused.status == 1 and not refused.json["upgraded"]
    assert {patch["id"]: (patch["state"], patch["needed"]) for patch in refused.json["rehearsal"]["patches"]} == {
        "codex-byok": ("fits", None),
        "codex-layered-sources": ("fits", None),
        "cli-search-preference": ("upstream", False),
        "mine": ("conflict", None),
    }
    assert find_install(None).version == "14.9.9" and searches_through_gateway(install)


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


def test_try_on_a_machine_with_no_omp_and_no_bun(registry_access, tmp_path, monkeypatch, home):
    only_on_path(monkeypatch, tmp_path / "only", "npm", "node")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
    try:
        tried = run_patchkit("try", "14.9.9")
        assert tried.status == 0 and "Fetching Bun" in tried.err, tried
        assert "fail before, pass after:\n                preferred," in tried.out
        assert not (home / ".local/state").exists() and not any((home / ".cache/patchkit/sandboxes").iterdir())
    finally:
        shutil.rmtree(home / ".cache")
