"""`upgrade` and `try` on real releases."""

import shutil
from pathlib import Path

import pytest

from patchkit.base.tree import File
from patchkit.diffs.write import write_diff
from patchkit.omp.install.locate import find_install
from patchkit.omp.releases.published import release_tree
from patchkit.omp.sandbox import run_omp
from patchkit.oracle.reference.releases import release_of
from patchkit.oracle.scenarios.services import gateway_user
from tests.support.edits import put, read
from tests.support.mirror import only_on_path, sandboxes_go
from tests.support.toy import run_patchkit
from tests.support.typing_omp import searches_through_gateway, type_omp

pytestmark = pytest.mark.real

_HELP = "src/commands/web-search.ts"
MANIFEST = "format: 1\ninclude: [builtin]\npatches:\n"


@pytest.fixture
def manifest(home: Path) -> Path:
    path = home / ".config/patchkit/manifest.yaml"
    path.parent.mkdir(parents=True)
    return path


def test_upgrade_to_the_newest_release_and_back_to_one_without_a_bundle(real_omp):
    install = real_omp("18.2.3")
    put(install, _HELP, read(install, _HELP).replace(b"Render condensed output", b"Render terse output"))
    assert run_patchkit("capture", "mine", "--no-verify").status == 0
    assert run_patchkit("apply", "--no-verify").status == 0
    for arguments in (["19.9.4"], ["14.9.9", "--no-verify"]):
        upgraded = run_patchkit("upgrade", *arguments, "--json")
        assert upgraded.status == 0, upgraded
        checked = {patch["checked"] for patch in upgraded.json["patches"] if patch["state"] == "applied"}
        assert (checked, upgraded.json["checks"]) == (({False}, []) if arguments[1:] else ({True}, ["starts"]))
        install = find_install(None)
        searched, _ = type_omp(install, "q", "a query", setup=gateway_user(release_of(arguments[0])))
        assert install.version == arguments[0] and "From the gateway." in searched.stdout
        assert "Render terse output" in run_omp(install, ["q", "--help"]).stdout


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
        "cli-search-preference": ("upstream", None),
        "mine": ("conflict", None),
    }
    assert find_install(None).version == "14.9.9" and searches_through_gateway(install)


def test_try_on_a_machine_with_no_omp_and_no_bun(registry_access, tmp_path, monkeypatch, home, manifest):
    only_on_path(monkeypatch, tmp_path / "only", "npm", "node")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
    try:
        # The oracle's own tests run the two long suites.
        manifest.write_text(
            MANIFEST + "  - {id: codex-byok, verify: []}\n  - {id: codex-layered-sources, verify: []}\n"
        )
        tried = run_patchkit("try", "14.9.9", "--verbose")
        assert tried.status == 0 and "Fetching Bun" in tried.err, tried
        assert "fail before, pass after:\n                preferred," in tried.out
        assert not (home / ".local/state").exists() and sandboxes_go()
    finally:
        shutil.rmtree(home / ".cache")
