"""Toy releases and patches that the safety tests share."""

from collections.abc import Mapping
from pathlib import Path

import pytest

from patchkit.base.folders import state_dir
from patchkit.base.tree import File
from patchkit.omp.install.disk import DiskTree
from patchkit.store.store import Store
from tests.support.toy import GREET, Files, Toy

HOWDY = {"src/greet.ts": GREET.replace("hello", "howdy")}
CIAO = {"src/greet.ts": GREET.replace("goodbye", "ciao")}
EXTRA = {"src/new/deep/extra.ts": "export const extra = 1;\n", "README.md": None}
BUNDLE = "dist/cli.js"


def bundle_of(texts: Mapping[str, str]) -> str:
    return "".join(f"// {path}\n{text}" for path, text in sorted(texts.items()) if path.startswith("src/"))


def install_bundled(toy: Toy, monkeypatch: pytest.MonkeyPatch, version: str = "2.0.0", files: Files = {}) -> None:
    """Install a bundled release. In place of Bun's, its builder joins the sources and adds an asset."""

    def build(install, published) -> dict[str, File]:
        bundle = bundle_of({path: file.data.decode() for path, file in DiskTree.of_install(install).items()})
        return {BUNDLE: File(bundle.encode(), executable=True), "dist/asset.js": File(b"asset\n")}

    monkeypatch.setattr("patchkit.omp.entry.entry_files", build)
    toy.publish(version, {**files, BUNDLE: File(b"// the published bundle\n", executable=True)}, entry=BUNDLE)
    toy.install(version)


def store_of(toy: Toy) -> Store:
    return Store.of(state_dir(), toy.root.resolve())


def rescued() -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in (state_dir() / "rescued").rglob("*") if path.is_file()}


def numbers(toy: Toy) -> list[int]:
    return [entry["number"] for entry in toy.ok("log", "--json").json["operations"]]
