"""The rebuilt bundle, on real releases."""

import pytest
from patchkit.runtime.payloads import find_payloads

from patchkit.base.errors import CheckFailed
from patchkit.base.tree import join_path
from patchkit.omp.checks import check_starts
from patchkit.omp.entry import entry_files, is_source
from patchkit.omp.releases.published import installed_tree
from patchkit.omp.sandbox import run_omp
from tests.support.edits import append, put, read
from tests.support.features import features, rebuild

pytestmark = pytest.mark.real
SIBLING_FILE = join_path("pi-utils", "src/dirs.ts")


@pytest.mark.parametrize(("version", "manager"), [("17.3.5", "bun"), ("18.2.3", "bun"), ("18.2.3", "npm")])
def test_a_rebuilt_omp_loses_nothing(real_omp, version, manager):
    install = real_omp(version, manager)
    published = features(install)
    assert "tui.md" in published["docs list"]
    assert "Component" in published["docs page"]
    assert published["extension"] == "2.0KB"
    assert "A page" in published["search"]
    assert len(published["dashboard"]) > 1 and {status for status, _ in published["dashboard"].values()} == {200}
    assert len(published["export"]) > 300_000

    append(install, SIBLING_FILE, 'console.error("from a sibling");\n')
    assert "from a sibling" not in run_omp(install, ["--version"]).stderr
    assert list(rebuild(install)) == ["dist/cli.js"]
    assert "from a sibling" in run_omp(install, ["--version"]).stderr
    assert features(install) == published


def test_the_bundle_depends_on_the_sources_alone(real_omp, tmp_path, monkeypatch):
    first, second = real_omp("18.2.3"), real_omp("18.2.3")
    published = installed_tree(first)
    bundle = entry_files(first, published)
    assert read(first, "dist/cli.js") == published["dist/cli.js"].data
    assert bundle["dist/cli.js"].executable

    put(second, "dist/cli.js", b"overwritten")
    put(second, "dist/docs-index.generated.txt", b"overwritten")
    put(second, "scripts/bundle-dist.ts", b"throw new Error('overwritten');")
    (tmp_path / "tsconfig.json").write_text('{"compilerOptions": {"useDefineForClassFields": false}}')
    (tmp_path / "bunfig.toml").write_text('preload = ["./absent.js"]')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NODE_ENV", "production")
    assert entry_files(second, published) == bundle


def test_an_edited_template_becomes_a_new_asset(real_omp):
    install = real_omp("18.2.3")
    append(install, "src/export/html/template.css", ".ours { color: teal }\n")
    [asset] = rebuild(install).keys() - {"dist/cli.js"}
    assert b".ours" in read(install, asset)
    assert asset.removeprefix("dist/").encode() in read(install, "dist/cli.js")


def test_sources_that_do_not_build_are_named(real_omp):
    install = real_omp("18.2.3")
    line = read(install, SIBLING_FILE).count(b"\n") + 1
    append(install, SIBLING_FILE, 'import { absent } from "./fs-error";\nabsent();\n')
    with pytest.raises(CheckFailed, match=f"{SIBLING_FILE}:{line}: No matching export"):
        rebuild(install)


def test_an_undeclared_chalk_is_supplied(real_omp):
    """As in 18.1.20 to 18.2.0."""
    install = real_omp("18.2.3")
    append(install, "src/cli.ts", 'import ourChalk from "chalk";\nconsole.error(typeof ourChalk.bold);\n')
    rebuild(install)
    assert "function" in run_omp(install, ["--version"]).stderr


def test_the_docs_are_found_inside_the_bundle(real_omp):
    """Up to 17.2.15, they are published nowhere else."""
    published = installed_tree(real_omp("17.3.5"))
    assert find_payloads(published["dist/cli.js"].data).docs == published["dist/docs-index.generated.txt"].data.decode()


@pytest.mark.parametrize("version", ["14.9.9", "18.2.3"])
def test_starting_loads_the_code_that_version_does_not(real_omp, version):
    install = real_omp(version)
    check_starts(install)
    append(install, "src/web/search/index.ts", 'throw new Error("broken on load");\n')
    if install.bundled:
        rebuild(install)
    assert run_omp(install, ["--version"]).returncode == 0
    with pytest.raises(CheckFailed, match="broken on load") as caught:
        check_starts(install)
    assert len(caught.value.message) < 2500


def test_build_inputs():
    for path in ("src/cli.ts", "src/prompts/a.md", "package.json", "CHANGELOG.md", SIBLING_FILE):
        assert is_source(path)
    for path in ("README.md", "dist/types/cli.d.ts", "scripts/bundle-dist.ts", "examples/a.ts"):
        assert not is_source(path)
    assert not is_source(join_path("pi-natives", "package.json"))
    assert not is_source(join_path("omp-stats", "src/client/App.tsx"))
