"""The bundle of a real release: edited by hand, out of step with src/, killed midway, and rolled back."""

import os
import shutil
from pathlib import Path

import pytest

from patchkit.base.hashing import content_of, fingerprint_on_disk
from patchkit.omp.install.disk import STAGING
from patchkit.omp.install.packages import Install
from patchkit.omp.sandbox import run_omp
from tests.support import edits
from tests.support.faults import KILLED, Write, signal_at, watched
from tests.support.releases import RealOmp, cached_prefix, prefix_of
from tests.support.scenes import BUNDLE, rescued
from tests.support.toy import Toy

pytestmark = pytest.mark.real
SOURCE = "src/cli.ts"
MARK = 'process.stderr.write("patched by the test\\n");\n'


@pytest.fixture
def omp(real_omp: RealOmp, tmp_path: Path) -> Toy:
    """The toy's conveniences, around the real thing."""
    install, made = real_omp("18.2.3"), Toy(tmp_path)
    made.root, made.version = install.root, install.version
    first, second, third = made.read(SOURCE).splitlines(keepends=True)[:3]
    diff = f"--- a/{SOURCE}\n+++ b/{SOURCE}\n@@ -1,3 +1,4 @@\n {first}+{MARK} {second} {third}"
    made.add_patch("mark", diff.encode())
    return made


def runs_the_patch(omp: Toy) -> bool:
    done = run_omp(Install(omp.root), ["--version"])
    assert done.returncode == 0, done
    return "patched by the test" in done.stderr


def marks(root: Path) -> dict[str, str | None]:
    return {str(path.relative_to(root)): content_of(fingerprint_on_disk(str(path))) for path in root.rglob("*")}


def test_src_patched_by_hand_is_not_live_until_the_bundle_is_rebuilt(omp: Toy) -> None:
    published = marks(omp.root)
    omp.replace(SOURCE, "\n", "\n" + MARK)
    assert (omp.states(), runs_the_patch(omp)) == ({"mark": "not-live"}, False)
    assert SOURCE not in omp.apply("--json").json["files"]
    assert (omp.states(), runs_the_patch(omp)) == ({"mark": "applied"}, True)
    omp.ok("revert")
    assert not runs_the_patch(omp)
    assert marks(omp.root) == published


def test_hand_edits_are_neither_overwritten_nor_built_in(omp: Toy) -> None:
    install = Install(omp.root)
    edited = [BUNDLE, "node_modules/@oh-my-pi/pi-utils/src/index.ts", "src/main.ts"]
    for path in edited:
        edits.append(install, path, '\nglobalThis.mine = "my stray edit";\n')
    mine, before = {edits.read(install, path) for path in edited}, marks(omp.root)
    refused = omp.run("apply", "--no-verify")
    assert (refused.status, [path for path in edited if path in refused.err]) == (1, edited)
    assert marks(omp.root) == before

    omp.apply("--force")
    assert (runs_the_patch(omp), "my stray edit" in omp.read(BUNDLE)) == (True, False)
    assert set(rescued().values()) == mine
    omp.ok("rollback")
    assert {edits.read(install, path) for path in edited} == mine


def test_a_rollback_mends_a_broken_omp_with_nothing_but_the_store(omp: Toy, request, monkeypatch, tmp_path) -> None:
    cached = cached_prefix("18.2.3") / omp.root.relative_to(prefix_of(Install(omp.root)))
    published = marks(cached)
    omp.apply()
    good = marks(omp.root)
    diff = omp.manifest.parent / "mark.diff"
    diff.write_text(diff.read_text().replace(MARK, "process.exit(7);\n"))
    omp.apply()
    assert run_omp(Install(omp.root), ["--version"]).returncode == 7

    shutil.rmtree(omp.manifest.parent)
    with monkeypatch.context() as bare:
        request.getfixturevalue("offline")
        bare.setenv("XDG_CACHE_HOME", str(tmp_path / "no cache"))
        bare.setenv("PATH", os.devnull)
        omp.ok("rollback")
    assert (marks(omp.root), runs_the_patch(omp)) == (good, True)
    omp.ok("rollback", 0)
    assert marks(omp.root) == marks(cached) == published


def test_a_kill_once_the_new_bundle_is_in_place_is_undone(omp: Toy) -> None:
    published = marks(omp.root)

    def kill_after_the_bundle(number: int, write: Write) -> None:
        if write == ("sync", (str(omp.root / "dist"),)):
            signal_at(number)(number, write)

    assert watched(omp, ["apply", "--no-verify"], kill_after_the_bundle) == KILLED
    assert runs_the_patch(omp)
    assert (omp.root / STAGING).exists()
    assert (omp.states(), marks(omp.root), runs_the_patch(omp)) == ({"mark": "pending"}, published, False)
