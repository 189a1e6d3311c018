"""`upgrade` and `try` on real releases."""

import shutil
from pathlib import Path

import pytest

from patchkit.base.tree import File
from patchkit.diffs.write import write_diff
from patchkit.omp.install.locate import find_install
from patchkit.omp.releases.published import release_tree
from tests.support.mirror import only_on_path
from tests.support.toy import run_patchkit
from tests.support.typing_omp import searches_through_gateway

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
