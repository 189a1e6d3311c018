"""The registry is reached through the user's own client, with their mirror and their login."""

import json
import shutil

import pytest

from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.tree import MAIN
from patchkit.omp.install.fresh import install_release
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.releases.packs import tarball_files
from patchkit.omp.releases.registry import download_tarball, latest_version
from tests.support.mirror import TOKEN, install_toy, only_on_path

CLIENTS = {"npm": ("npm", "node"), "bun": ("bun",)}


@pytest.fixture(params=CLIENTS)
def one_client(request, mirror, monkeypatch, tmp_path):
    only_on_path(monkeypatch, tmp_path / "only", *CLIENTS[request.param])


def test_either_client_alone_gives_the_published_files(mirror, one_client, tmp_path):
    assert dict(tarball_files(download_tarball(MAIN, "1.0.0", tmp_path / "to"))) == mirror.toy.releases["1.0.0"]
    assert latest_version() == "1.1.0"


def test_a_tarball_that_is_not_the_published_one_is_refused(mirror, one_client, tmp_path):
    mirror.tarballs["1.0.0"] = mirror.tarballs["1.1.0"]
    with pytest.raises(Unavailable, match=r"(?i)integrity"):
        download_tarball(MAIN, "1.0.0", tmp_path / "to")
    assert not (tmp_path / "to").exists()


def test_an_absent_release_and_a_dead_registry_are_unavailable(mirror, one_client, tmp_path):
    with pytest.raises(Unavailable, match="No matching version"):
        download_tarball(MAIN, "9.9.9", tmp_path)
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(Unavailable, match=r"(?i)refused") as failure:
        download_tarball(MAIN, "1.0.0", tmp_path)
    assert TOKEN not in failure.value.message


@pytest.mark.parametrize("text", ["18", "^18.2.3", "latest", "../folder", "--global", "1.0.0 || 2.0.0"])
def test_only_an_exact_version_reaches_a_client(text, tmp_path):
    with pytest.raises(PatchkitError, match="is not a release"):
        download_tarball(MAIN, text, tmp_path)


def test_an_edit_that_reached_buns_cache_is_not_taken_for_published(mirror, monkeypatch, tmp_path):
    only_on_path(monkeypatch, tmp_path / "only", "bun")
    monkeypatch.setenv("BUN_INSTALL", str(tmp_path / "prefix"))
    install_toy("1.0.0", tmp_path / "prefix", monkeypatch)
    for copy in (tmp_path / "prefix").rglob("loud.ts"):
        copy.write_text("edited in place")
    assert len(list((tmp_path / "prefix/install/cache").rglob("loud.ts"))) >= 1
    published = mirror.toy.releases["1.0.0"]["src/loud.ts"]
    assert dict(tarball_files(download_tarball(MAIN, "1.0.0", tmp_path)))["src/loud.ts"] == published
    assert (install_release("1.0.0", tmp_path / "box").root / "src/loud.ts").read_bytes() == published.data


def test_a_mirror_named_only_to_bun_is_used_though_npm_is_there(mirror, home, tmp_path):
    assert shutil.which("npm")
    # Were npm asked, it would have no login.
    (home / ".npmrc").write_text(f"registry={mirror.url}\n")
    with pytest.raises(Unavailable, match="401"):
        download_tarball(MAIN, "1.0.0", tmp_path)
    (home / ".npmrc").write_text("offline=true\n")
    (home / ".bunfig.toml").write_text(f'[install]\nregistry = {{ url = "{mirror.url}", token = "{TOKEN}" }}\n')
    assert json.loads(dict(tarball_files(download_tarball(MAIN, "1.0.0", tmp_path)))["package.json"].data)["bin"]


def test_a_mirror_named_only_to_npm_holds_for_a_sandbox(mirror, home, monkeypatch, tmp_path):
    registry, *rest = (home / ".npmrc").read_text().splitlines(keepends=True)
    (home / ".npmrc").write_text("".join(rest))
    (tmp_path / "npmrc").write_text(registry)
    monkeypatch.setenv("npm_config_globalconfig", str(tmp_path / "npmrc"))
    monkeypatch.setenv("BUN_OPTIONS", f"--preload {tmp_path / 'mine.js'}")
    (tmp_path / "mine.js").touch()
    install = install_release("1.1.0", tmp_path / "box")
    assert (install.version, install.root) == ("1.1.0", tmp_path / "box/node_modules" / PACKAGE)
