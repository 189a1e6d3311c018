"""Rebuilds of toy releases, for the cases that no installable release has."""

import shutil
import subprocess

import pytest

from patchkit.runtime.bun import find_bun
from patchkit.runtime.confined import run_omp
from patchkit.runtime.install import Install
from patchkit.tree import File
from tests.support.toy import GREET, Toy

RECIPE = 'await Bun.build({ entrypoints: ["src/cli.ts"], outdir: "dist", target: "bun" });\n'


def bundled(toy: Toy, version: str = "2.0.0", recipe: str = RECIPE) -> None:
    toy.publish(version, {"dist/cli.js": File(b"", True), "scripts/bundle-dist.ts": recipe}, entry="dist/cli.js")
    toy.install(version)


def test_an_unknown_recipe_changes_nothing(toy: Toy):
    bundled(toy, recipe='Bun.spawn(["make", "icons"]);\n' + RECIPE)
    toy.add_patch("howdy", {"src/greet.ts": GREET.replace("hello", "howdy")})
    before = toy.snapshot()
    done = toy.run("apply")
    assert done.status == 2
    assert "not understood (it runs `make icons`)" in done.err
    assert "Nothing was changed." in done.err
    assert toy.snapshot() == before


@pytest.mark.parametrize(("version", "status"), [("15.12.3", 0), ("15.12.4", 2)])
def test_a_dependency_that_upstream_patched_is_not_bundled_unpatched(toy: Toy, version: str, status: int):
    bundled(toy, version)
    toy.edit({"node_modules/beautiful-mermaid/index.js": "console.log('drawn');\n"})
    toy.add_patch("draw", {"src/cli.ts": 'import "beautiful-mermaid";\n'})
    done = toy.run("apply", "--no-verify")
    assert (done.status, "patched beautiful-mermaid" in done.err) == (status, bool(status))


@pytest.fixture
def arktype(tmp_path, registry_access):
    (tmp_path / "package.json").write_text("{}")
    subprocess.run([find_bun(), "add", "arktype@2.2.3"], cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "node_modules"


def test_arktype_keeps_the_order_of_properties_or_the_build_is_refused(arktype, toy: Toy):
    bundled(toy)
    shutil.copytree(arktype, toy.root / "node_modules", symlinks=True)
    schema = 'type({ z: "string", a: "string", "y?": "string", "b?": "string" }).toJsonSchema()'
    source = f'import {{ type }} from "arktype";\nconsole.log(Object.keys({schema}.properties).join(""));\n'
    toy.add_patch("order", {"src/cli.ts": source})
    toy.apply()
    assert run_omp(Install(toy.root), []).stdout == "zayb\n"

    toy.replace("node_modules/@ark/schema/out/constraint.js", 'if (kind === "predicate")', 'if ("predicate" === kind)')
    toy.add_patch("order", {"src/cli.ts": source + "console.log();\n"})
    assert "upstream patches this @ark/schema" in toy.run("apply", "--no-verify").err


def test_audit_reports_a_missing_asset_of_our_bundle(toy: Toy):
    bundled(toy)
    source = 'import logo from "./logo.svg" with { type: "file" };\nconsole.log(logo);\n'
    toy.add_patch("logo", {"src/cli.ts": source, "src/logo.svg": "<svg/>\n"})
    toy.apply()
    toy.ok("audit")
    [asset] = toy.root.glob("dist/logo-*.svg")
    asset.unlink()
    done = toy.run("audit")
    assert (done.status, f"drift dist/{asset.name}: part of the bundle" in done.out) == (1, True)


def test_a_recipe_need_not_await_its_own_work(toy: Toy):
    bundled(toy, recipe=f"async function main() {{ {RECIPE} }}\nmain().catch(() => process.exit(1));\n")
    toy.add_patch("howdy", {"src/greet.ts": GREET.replace("hello", "howdy")})
    toy.apply()
    assert "HOWDY" in run_omp(Install(toy.root), []).stdout

    toy.add_patch("howdy", {"src/greet.ts": "let ("})
    done = toy.run("apply", "--no-verify")
    assert (done.status, "src/greet.ts:1" in done.err) == (1, True)
