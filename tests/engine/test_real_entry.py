"""The entry of a real release, through the command line: edits, failures, and releases of the future."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from patchkit.base.hashing import content_of, fingerprint_on_disk
from patchkit.base.tree import MAIN, File, join_path
from patchkit.diffs.write import write_diff
from patchkit.omp.install.disk import STAGING, DiskTree
from patchkit.omp.install.packages import Install
from patchkit.omp.proved import needs_proof
from patchkit.omp.releases.packs import write_pack
from patchkit.omp.releases.published import installed_tree, release_folder
from patchkit.omp.sandbox import confine, run_omp
from tests.support import edits
from tests.support.faults import KILLED, Write, signal_at, watched
from tests.support.features import dashboard
from tests.support.releases import RealOmp, cached_prefix, prefix_of
from tests.support.scenes import BUNDLE, rescued
from tests.support.toy import Toy, run_patchkit

pytestmark = pytest.mark.real
SOURCE = "src/cli.ts"
SIBLING = join_path("pi-utils", "src/dirs.ts")
MARK = 'process.stderr.write("patched by the test\\n");\n'


@pytest.fixture
def omp(real_omp: RealOmp, tmp_path: Path) -> Toy:
    """The toy's conveniences, around the real thing."""
    install, made = real_omp("19.9.4"), Toy(tmp_path)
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


def test_src_patched_by_hand_is_not_live_until_the_entry_is_in_place(omp: Toy) -> None:
    published = marks(omp.root)
    omp.replace(SOURCE, "\n", "\n" + MARK)
    assert (omp.states(), runs_the_patch(omp)) == ({"mark": "not-live"}, False)
    assert SOURCE not in omp.apply("--json").json["files"]
    assert (omp.states(), runs_the_patch(omp)) == ({"mark": "applied"}, True)
    omp.ok("revert")
    assert not runs_the_patch(omp)
    assert marks(omp.root) == published


def test_hand_edits_are_neither_overwritten_nor_switched_on(omp: Toy) -> None:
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
    cached = cached_prefix("19.9.4") / omp.root.relative_to(prefix_of(Install(omp.root)))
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


def test_a_kill_once_the_entry_is_in_place_is_undone(omp: Toy) -> None:
    published = marks(omp.root)

    def kill_after_the_entry(number: int, write: Write) -> None:
        if write == ("sync", (str(omp.root / "dist"),)):
            signal_at(number)(number, write)

    assert watched(omp, ["apply", "--no-verify"], kill_after_the_entry) == KILLED
    assert runs_the_patch(omp)
    assert (omp.root / STAGING).exists()
    assert (omp.states(), marks(omp.root), runs_the_patch(omp)) == ({"mark": "pending"}, published, False)


def test_captured_edits_run_and_the_dashboard_stays_as_published(real_omp: RealOmp, tmp_path: Path) -> None:
    install, omp = real_omp("19.9.4"), Toy(tmp_path)
    omp.root = install.root
    omp.manifest.parent.mkdir()
    omp.save_manifest()
    published = marks(install.root.parent)
    edits.append(install, SOURCE, MARK)
    edits.append(install, SIBLING, 'console.error("from a sibling");\n')
    omp.ok("capture", "mine")
    said = run_omp(install, ["--version"]).stderr
    assert "patched by the test" in said and "from a sibling" in said

    edits.append(install, SOURCE, 'console.error("saved, and no more");\n')
    assert "saved, and no more" in run_omp(install, ["--version"]).stderr
    omp.ok("capture", "mine", "--no-verify")

    # As after a reinstall of that sibling, the dashboard's sources are newer than its build.
    page = next(path for path in DiskTree.of_install(install) if path.startswith(join_path("omp-stats", "src/client/")))
    edits.append(install, page, "")
    with confine(install) as confined:
        assert {status for status, _ in dashboard(confined).values()} == {200}
        assert "smoke-test: ok" in confined.run(["--smoke-test"], timeout=180).stdout
    omp.ok("audit")
    omp.ok("revert")
    assert marks(install.root.parent) == published


def test_without_loopback_no_patch_is_blamed(real_omp: RealOmp) -> None:
    install = real_omp("19.9.4")
    assert run_patchkit("apply", "--dry-run").status == 0  # This fetches the published files.
    published = marks(install.root)
    command = ["unshare", "-rn", sys.executable, "-m", "patchkit", "apply", "--keep-going"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "loopback" in done.stderr, "codex" in done.stderr) == (2, True, False), done
    assert marks(install.root) == published


@pytest.fixture
def future(real_omp: RealOmp, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Toy]:
    """19.9.4 and a patch for a sibling. The test reshapes it, and `publish` makes that the release 30.0.0."""
    install, omp = real_omp("19.9.4"), Toy(tmp_path)
    omp.root, published = install.root, installed_tree(install)
    omp.add_patch("mark", write_diff(published, {SIBLING: File(published[SIBLING].data + MARK.encode())}))
    # Its files and its verdict stay out of the cache that the tests share. The siblings are still those of 19.9.4.
    siblings = release_folder("19.9.4")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    release_folder("19.9.4").parent.mkdir(parents=True)
    release_folder("19.9.4").symlink_to(siblings)
    yield omp
    shutil.rmtree(tmp_path / "cache")


def publish(omp: Toy, entry: str = BUNDLE) -> None:
    description = json.loads(omp.read("package.json")) | {"version": "30.0.0", "bin": {"omp": entry}}
    omp.edit({"package.json": json.dumps(description)})
    write_pack(release_folder("30.0.0") / f"{MAIN}.pack", DiskTree(lambda: {MAIN: omp.root}).items())


def test_a_release_of_another_shape_takes_a_patch(future: Toy) -> None:
    shutil.rmtree(future.root / "scripts")
    (future.root / BUNDLE).rename(chunk := future.root / "dist/chunk-a1.js")
    loader = f'#!/usr/bin/env bun\nawait import((Bun.main = import.meta.dir + "/../../dist/{chunk.name}"));\n'
    future.edit({"out/bin/omp.mjs": File(loader.encode(), executable=True)})
    publish(future, "out/bin/omp.mjs")
    published = marks(future.root.parent)
    assert not runs_the_patch(future)

    applied = future.ok("apply")
    assert "Not checked" not in applied.out + applied.err
    assert (future.states(), runs_the_patch(future)) == ({"mark": "applied"}, True)
    assert not needs_proof(Install(future.root))
    future.ok("revert")
    assert marks(future.root.parent) == published


@pytest.mark.parametrize("fault", ["@oh-my-pi/never-published", "does not ship src/cli.ts"])
def test_a_release_whose_sources_cannot_run_is_refused_by_name(future: Toy, fault: str) -> None:
    if "src/cli.ts" in fault:
        shutil.rmtree(future.root / "src")
    else:
        future.edit({"src/sdk.ts": f'import "{fault}";\n{future.read("src/sdk.ts")}'})
    publish(future)
    published = marks(future.root.parent)
    for command in (["apply"], ["apply", "--dry-run"], ["apply", "--no-verify"], ["status"]):
        done = future.run(*command)
        said = done.out + done.err
        assert (done.status, "OMP 30.0.0 cannot run from its sources" in said, fault in said) == (1, True, True), done
    assert marks(future.root.parent) == published
