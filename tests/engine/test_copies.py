"""Bun nests several copies of a sibling when another global package needs an older one."""

import json
import subprocess

import pytest

from patchkit.omp.install.fresh import LEAN
from patchkit.omp.install.packages import Install
from tests.support.edits import read
from tests.support.releases import bun_folder
from tests.support.toy import Toy, run_patchkit

UTILS, AI = "node_modules/@oh-my-pi/pi-utils/", "node_modules/@oh-my-pi/pi-ai/"
FILE, NESTED = f"{UTILS}src/size.ts", f"{AI}{UTILS}src/size.ts"
ONE, TWO = "export const size = 1;\n", "export const size = 2;\n"


def describe(name: str, version: str = "1.1.0", **more: object) -> str:
    return json.dumps({"name": f"@oh-my-pi/{name}", "version": version, **more})


def nest(toy: Toy, version: str = "1.1.0") -> None:
    toy.edit({f"{AI}{UTILS}package.json": describe("pi-utils", version), NESTED: ONE})


@pytest.fixture
def siblings(toy: Toy) -> Toy:
    needs_utils = describe("pi-ai", dependencies={"@oh-my-pi/pi-utils": "1.1.0"})
    toy.publish("1.0.9", {FILE: ONE})
    toy.publish("1.1.0", {FILE: ONE, f"{AI}package.json": needs_utils})
    toy.install("1.1.0")
    return toy


def test_every_copy_is_patched_and_reverted(siblings: Toy) -> None:
    nest(toy := siblings)
    published = toy.snapshot()
    toy.add_patch("two", {FILE: TWO})
    toy.apply()
    assert (toy.read(FILE), toy.read(NESTED), toy.run("audit").status) == (TWO, TWO, 0)
    toy.ok("revert")
    assert toy.snapshot() == published


def test_a_copy_that_appears_later_makes_the_patch_not_live(siblings: Toy) -> None:
    (toy := siblings).add_patch("two", {FILE: TWO})
    toy.apply()
    nest(toy)
    assert toy.states() == {"two": "not-live"}
    toy.apply()
    assert (toy.read(NESTED), toy.states()) == (TWO, {"two": "applied"})


def test_an_edit_of_any_copy_is_captured_for_all(siblings: Toy) -> None:
    nest(toy := siblings)
    toy.edit({NESTED: TWO})
    assert toy.ok("capture", "two", "--no-verify", "--json").json["paths"] == [FILE]
    assert (toy.read(FILE), toy.states()) == (TWO, {"two": "applied"})


def test_a_copy_of_another_release_is_drift_and_lacks_the_patch(siblings: Toy) -> None:
    nest(toy := siblings, "1.0.9")
    [drift] = toy.run("audit", "--json").json["differences"]
    assert (drift["owner"], drift["path"]) == ("wrong-version", f"{AI}{UTILS}package.json")
    toy.add_patch("two", {FILE: TWO})
    toy.apply()
    assert toy.states() == {"two": "not-live"}


def test_a_sibling_of_the_wrong_version_is_drift(siblings: Toy) -> None:
    siblings.edit({f"{UTILS}package.json": describe("pi-utils", "1.0.9")})
    audit = siblings.run("audit")
    assert (audit.status, "pi-utils 1.0.9 is installed, and OMP asks for 1.1.0" in audit.out) == (1, True)


@pytest.mark.real
def test_the_copies_that_bun_really_nests(real_omp, tmp_path) -> None:
    root = real_omp("18.2.3").root
    older = [bun_folder() / "bun", "install", "-g", "--ignore-scripts", *LEAN, "@oh-my-pi/pi-utils@18.2.0"]
    subprocess.run(older, cwd=tmp_path, check=True, capture_output=True)
    install = Install(root)
    copies = ["pi-utils", *install.copies_of("pi-utils")]
    assert len(copies) > 2
    index = read(install, f"{UTILS}src/index.ts")
    first = index.splitlines()[0].decode()
    diff = tmp_path / "mark.diff"
    diff.write_text(f"--- a/{UTILS}src/index.ts\n+++ b/{UTILS}src/index.ts\n@@ -1 +1,2 @@\n+// marked\n {first}\n")
    (tmp_path / "manifest.yaml").write_text("format: 1\npatches: [{id: mark, variants: [{diff: mark.diff}]}]\n")
    assert run_patchkit("apply", "--no-verify", "--manifest", tmp_path / "manifest.yaml").status == 0
    assert {(install.loaded[name].folder / "src/index.ts").read_bytes() for name in copies} == {b"// marked\n" + index}
