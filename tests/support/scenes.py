"""Toy releases and patches that the safety tests share."""

from pathlib import Path

from patchkit.base.folders import state_dir
from patchkit.base.tree import File
from patchkit.omp.entry import entry_files
from patchkit.omp.install.packages import Install
from patchkit.store.store import Store
from tests.support.toy import GREET, Files, Toy

HOWDY = {"src/greet.ts": GREET.replace("hello", "howdy")}
CIAO = {"src/greet.ts": GREET.replace("goodbye", "ciao")}
EXTRA = {"src/new/deep/extra.ts": "export const extra = 1;\n", "README.md": None}
BUNDLE = "dist/cli.js"


def install_bundled(toy: Toy, version: str = "2.0.0", files: Files = {}) -> None:
    """Install a release whose `omp` is a bundle, which starts and knows nothing of the sources."""
    bundle = File(b'console.log(JSON.stringify({ type: "ready" }), "from the bundle");\n', executable=True)
    toy.publish(version, {**files, BUNDLE: bundle}, entry=BUNDLE)
    toy.install(version)


def entry_text(toy: Toy) -> str:
    return entry_files(Install(toy.root), toy.releases[toy.version])[BUNDLE].data.decode()


def store_of(toy: Toy) -> Store:
    return Store.of(state_dir(), toy.root.resolve())


def rescued() -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in (state_dir() / "rescued").rglob("*") if path.is_file()}


def numbers(toy: Toy) -> list[int]:
    return [entry["number"] for entry in toy.ok("log", "--json").json["operations"]]
