"""Upgrades of real releases by real package managers, judged by where the next `omp q` searches."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from patchkit.diffs.write import write_diff
from patchkit.omp.bun import find_bun
from patchkit.omp.install.locate import find_install
from patchkit.omp.install.on_path import is_launcher
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import release_tree
from patchkit.omp.sandbox import confine
from patchkit.oracle.reference.releases import release_of
from patchkit.oracle.scenarios.services import gateway_user
from tests.support.mirror import only_on_path
from tests.support.releases import install_globally, prefix_of
from tests.support.toy import run_patchkit
from tests.support.typing_omp import searches_through_gateway, type_omp

pytestmark = pytest.mark.real

# The oracle's own tests run the two long suites, which take most of a check's time.
MANIFEST = """\
format: 1
include: [builtin]
patches:
  - {id: codex-byok, verify: []}
  - {id: codex-layered-sources, verify: []}
"""
MINE = "My own patch is live."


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


def add_own_patch(manifest: Path) -> None:
    published, anchor = release_tree("18.2.3"), b"if (Bun.semver.order(Bun.version, MIN_BUN_VERSION) < 0) {\n"
    source = published["src/cli.ts"]
    edited = source.data.replace(
        anchor, b'if (process.argv.includes("q")) console.error("%s");\n' % MINE.encode() + anchor
    )
    (manifest.parent / "mine.diff").write_bytes(write_diff(published, {"src/cli.ts": source._replace(data=edited)}))
    manifest.write_text(MANIFEST + '  - {id: mine, variants: [{base: "18.2.3", diff: mine.diff}]}\n')


def search(install: Install) -> subprocess.CompletedProcess[str]:
    """Search as a user who gets an answer from the gateway only with the default patches."""
    return type_omp(install, "q", "a query", setup=gateway_user(release_of("19.9.4")))[0]


def require_patches_live(done: subprocess.CompletedProcess[str]) -> None:
    assert MINE in done.stderr and "From the gateway." in done.stdout, done
    found = run_patchkit("status", "--json")
    assert found.status == 0 and found.json["runtime"]["version"] == "19.9.4", found
    applied = {patch["id"] for patch in found.json["patches"] if patch["state"] == "applied" and patch["checked"]}
    assert applied >= {"codex-byok", "codex-layered-sources", "mine"}


def test_the_search_of_these_tests_tells_a_patched_omp_from_the_published_one(real_omp):
    assert "From the gateway." not in search(real_omp("19.9.4")).stdout


@pytest.mark.parametrize(("manager", "linker"), [("bun", "hoisted"), ("bun", "isolated"), ("npm", "hoisted")])
def test_the_first_start_after_an_upgrade_has_the_patches(real_omp, manifest, manager, linker, tmp_path, monkeypatch):
    old = real_omp("18.2.3", manager)
    prefix = prefix_of(old)
    if linker == "isolated":
        shutil.rmtree(prefix)
        old = install_globally("18.2.3", prefix, linker=linker)
    add_own_patch(manifest)
    assert run_patchkit("apply", "--no-verify").status == 0
    put_launcher_in_front(tmp_path / "front", monkeypatch)
    new = install_globally("19.9.4", prefix, manager, linker)
    assert (new.root != old.root) == (linker == "isolated")
    assert (new.root / new.entry).read_bytes() == release_tree("19.9.4")[new.entry].data
    done = search(new)
    assert done.stderr.startswith("patchkit: re-applying codex-byok, codex-layered-sources, mine to OMP 19.9.4")
    require_patches_live(done)


def compile_stand_in(version: str, binary: Path) -> None:
    binary.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.js").write_text(f'console.log("omp/{version}")')
        command = ["bun", "build", "--compile", "main.js", "--outfile", binary]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def test_a_binary_takes_the_packages_place(real_omp, manifest, tmp_path, monkeypatch, home):
    old = real_omp("18.2.3")
    prefix = prefix_of(old)
    add_own_patch(manifest)
    assert run_patchkit("apply", "--no-verify").status == 0
    put_launcher_in_front(tmp_path / "front", monkeypatch)
    compile_stand_in("19.9.4", prefix / "bin/omp")
    try:
        done = search(old)
        if "still being fetched" in done.stderr:  # That depends on the connection.
            assert "`patchkit apply`" in done.stderr and run_patchkit("apply").status == 0
            done = search(old)
        require_patches_live(done)
    finally:
        shutil.rmtree(home / ".local/state", ignore_errors=True)


UPDATER = """
const updater = await import(process.argv[2]);
const launcher = Bun.which("omp"), outcomes = [];
for (const allowPackageManagers of [true, false]) {
	const target = updater.resolveUpdateTargetFromPath(launcher, process.argv[3], { allowPackageManagers });
	outcomes.push(await updater.updateViaBinaryAt(target.path, "99.0.0", target).catch(error => error.message));
}
console.log(JSON.stringify(outcomes));
"""


@pytest.mark.parametrize("version", ["18.2.3", "19.9.4"])
def test_omps_updater_leaves_the_launcher_alone(real_omp, version, tmp_path, monkeypatch):
    install, front = real_omp(version), tmp_path / "front"
    put_launcher_in_front(front, monkeypatch)
    (tmp_path / "ask.js").write_text(UPDATER)
    with confine(install, variables={"PATH": os.environ["PATH"]}) as confined:
        # The worst case: the launcher lies in the package manager's own folder of commands.
        ask = confined._replace(command=[str(find_bun()), str(tmp_path / "ask.js")])
        outcomes = json.loads(ask.run([str(install.root / "src/cli/update-cli.ts"), str(front)]).stdout)
        assert [outcome.startswith("Refusing to replace") for outcome in outcomes] == [True, True], outcomes
        if version == "19.9.4":  # What `update.auto` starts from inside a session.
            worker = confined.run(["__omp_worker_auto_update"])
            assert "kept up to date by patchkit" in worker.stdout, worker
    assert is_launcher(front / "omp")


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
    binary_folder.mkdir()
    compile_stand_in("14.9.9", binary_folder / "omp")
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
