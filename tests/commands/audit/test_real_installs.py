"""`patchkit audit` on real releases, the bundle included."""

import pytest

from tests.support.edits import append, put, read
from tests.support.toy import run_patchkit

pytestmark = pytest.mark.real
BUNDLE = "dist/cli.js"


def drift(*arguments):
    report = run_patchkit("audit", "--json", *arguments).json
    return {each["path"]: each["owner"] for each in report["differences"] if each["drift"]}


@pytest.mark.parametrize(("version", "manager"), [("17.3.5", "bun"), ("18.2.3", "bun"), ("18.2.3", "npm")])
def test_a_fresh_install_has_no_drift(real_omp, version, manager):
    install = real_omp(version, manager)
    report = run_patchkit("audit", "--json").json
    assert (report["ok"], report["confirmed"], report["differences"], report["unchecked"]) == (True, True, [], {})
    assert report["checked"].keys() == install.packages.keys() > {"pi-coding-agent", "pi-ai", "pi-tui"}


def test_an_edit_that_omp_does_not_run_makes_the_bundle_stale(real_omp):
    install = real_omp("18.2.3")
    append(install, "README.md", "More.\n")
    put(install, "src/cli.ts~", b"an editor's backup")
    assert BUNDLE not in drift()
    append(install, "node_modules/@oh-my-pi/pi-tui/src/index.ts", "console.log();\n")
    assert drift()[BUNDLE] == "stale-bundle"


def test_the_bundle_through_a_patched_life(real_omp):
    install = real_omp("18.2.3")
    published = read(install, BUNDLE)
    assert run_patchkit("apply", "--no-verify").status == 0
    report = run_patchkit("audit", "--json").json
    assert report["ok"]
    assert {each["owner"] for each in report["differences"]} == {"patch", "rebuild"}
    ours = read(install, BUNDLE)

    append(install, BUNDLE, "// by hand\n")
    assert drift() == {BUNDLE: "foreign-bundle"}
    assert len(run_patchkit("audit", "--diff").out) < 2000

    put(install, BUNDLE, published, 0o755)
    assert drift() == {BUNDLE: "stale-bundle"}

    # The entry runs whatever the sources hold, so it is never stale.
    put(install, BUNDLE, ours, 0o755)
    fresh = real_omp("18.2.3")
    for each in report["differences"]:
        if each["change"] == "added":
            (install.root / each["path"]).unlink()
        elif each["owner"] == "patch":
            put(install, each["path"], read(fresh, each["path"]))
    assert drift("--root", install.root) == {}
