"""The registry is reached through the user's own client, with their mirror and their login."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.folders import cache_dir
from patchkit.base.tree import MAIN, File
from patchkit.omp.bun import fetch_tool
from patchkit.omp.install.fresh import install_release
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.releases import limits
from patchkit.omp.releases.clients import NotPublished
from patchkit.omp.releases.packs import tarball_files
from patchkit.omp.releases.published import registry_pack
from patchkit.omp.releases.registry import download_tarball, latest_version, release_dates
from tests.support.mirror import PUBLISHED_AT, TOKEN, install_toy, only_on_path

pytestmark = pytest.mark.slow


def test_either_client_alone_gives_the_published_files(mirror, one_client, tmp_path, monkeypatch):
    monkeypatch.setenv("npm_config_json", "true")
    assert dict(tarball_files(download_tarball(MAIN, "1.0.0", tmp_path / "to"))) == mirror.toy.releases["1.0.0"]
    assert latest_version() == "1.1.0"
    assert release_dates() == {"1.0.0": PUBLISHED_AT, "1.1.0": PUBLISHED_AT}


def test_a_tool_is_fetched_once(mirror, one_client):
    mirror.add_package({"package.json": File(b'{"name": "@types/toy", "version": "2.0.0"}'), "index.d.ts": File(b"//")})
    assert (fetch_tool("@types/toy@latest") / "index.d.ts").read_bytes() == b"//"
    mirror.requests.clear()
    assert fetch_tool("@types/toy@latest").match("node_modules/@types/toy") and not mirror.requests


def test_a_token_in_the_registrys_path_never_shows(mirror, one_client, home):
    (home / ".npmrc").write_text(f"registry={mirror.url}open-sesame/\n")
    mirror.trouble = "failing"
    for fetch in (latest_version, lambda: fetch_tool("left-pad")):
        with pytest.raises(Unavailable, match="503") as failure:
            fetch()
        assert "open-sesame" not in failure.value.message


def test_a_tarball_that_is_not_the_published_one_is_refused(mirror, one_client, tmp_path):
    mirror.tarballs["1.0.0"] = mirror.tarballs["1.1.0"]
    with pytest.raises(Unavailable, match=r"(?i)integrity"):
        download_tarball(MAIN, "1.0.0", tmp_path / "to")
    assert not (tmp_path / "to").exists()


def test_an_absent_release_and_a_dead_registry_are_unavailable(mirror, one_client, tmp_path):
    with pytest.raises(NotPublished, match="no such version"):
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


@pytest.mark.parametrize(("variable", "folder"), [("BUN_INSTALL", ""), ("BUN_INSTALL_CACHE_DIR", "install/cache")])
def test_an_edit_that_reached_buns_cache_is_not_taken_for_published(mirror, monkeypatch, tmp_path, variable, folder):
    only_on_path(monkeypatch, tmp_path / "only", "bun")
    monkeypatch.setenv(variable, str(tmp_path / "prefix" / folder))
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


def test_a_full_folder_is_not_taken_for_the_registrys_fault(mirror, monkeypatch, tmp_path):
    def write_pack(path, files):
        Path("/dev/full").write_bytes(b"x")

    monkeypatch.setattr("patchkit.omp.releases.download.write_pack", write_pack)
    with pytest.raises(PatchkitError, match=f"folder {cache_dir()}/releases is full") as failure:
        registry_pack(MAIN, "1.0.0")
    assert not isinstance(failure.value, Unavailable)

    (tmp_path / "npm").write_text("#!/bin/sh\necho 'npm error code ENOSPC' >&2; exit 1\n")
    (tmp_path / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    limits.start_command()
    with pytest.raises(PatchkitError, match=f"temporary folder {tempfile.gettempdir()} is full"):
        registry_pack(MAIN, "1.0.0")
