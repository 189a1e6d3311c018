"""Which type errors fail a patch, and which patch is named."""

import shutil
from pathlib import Path

import pytest

from patchkit.base.errors import CheckFailed
from patchkit.base.folders import cache_dir
from patchkit.base.tree import File
from patchkit.diffs.write import write_diff
from patchkit.engine.catalog import Catalog
from patchkit.engine.patch_cache import PatchCache
from patchkit.engine.stack import Stack
from patchkit.engine.type_check import check_resolution
from patchkit.omp.releases.published import release_folder, release_tree
from tests.support.bun_types import lend_bun_types
from tests.support.toy import GREET, SOURCES, run_patchkit

LOUD = SOURCES["src/loud.ts"]
# None of these is called, so `omp` starts with each.
CRASH = "export const later = () => nope();\n"
MISMATCH = 'export const count: number = "one";\n'
SHOUTS = 'export const cheer = () => shout("hooray");\n'
# A release in which that call is wrong, and the published one is still right.
STRICTER = {"src/loud.ts": LOUD.replace("text: string", "text: `${string} ${string}`")}


def upgrade(toy, files=STRICTER):
    toy.publish("2.0.0", files)
    toy.install("2.0.0")


def refused(toy):
    before, done = toy.snapshot(), toy.run("apply")
    assert (done.status, toy.snapshot()) == (1, before), done
    return done.err


def test_a_crash_fails_the_patch_that_wrote_it(toy):
    toy.add_patch("first", {"src/greet.ts": f"// First.\n{GREET}"})
    toy.add_patch("faulty", {"src/greet.ts": GREET + CRASH})
    toy.add_patch("last", {"src/greet.ts": GREET.replace("hello", "hi")})
    said = refused(toy)
    assert "faulty failed a check" in said
    assert "src/greet.ts:14: Cannot find name 'nope'." in said
    toy.run("apply", "--keep-going")
    assert toy.states() == {"first": "applied", "faulty": "pending", "last": "applied"}


def test_a_crash_in_a_line_of_upstreams_fails_the_patch_that_caused_it(toy):
    late = 'export const late = async () => (await import("./greet")).leave("");\n'
    upgrade(toy, {"src/loud.ts": LOUD + late})
    toy.add_patch("near", {"src/loud.ts": f"// Near.\n{LOUD}{late}"})
    toy.add_patch("faulty", {"src/greet.ts": GREET.replace("function leave", "function part")})
    toy.add_patch("last", {"README.md": "Last.\n"})
    said = refused(toy)
    assert "faulty failed a check" in said
    assert "src/loud.ts:5: Property 'leave' does not exist" in said


def test_another_error_is_shown_and_passes_on_its_base_and_when_ported(toy):
    toy.add_patch("loose", {"src/greet.ts": GREET + MISMATCH})
    for line in (13, 14):
        done = toy.ok("apply")
        assert "loose has type errors" in done.out + done.err
        assert f"src/greet.ts:{line}: Type 'string' is not assignable" in done.out + done.err
        upgrade(toy, {"src/greet.ts": f"// Shifted.\n{GREET}"})


def test_a_port_may_add_no_error(toy):
    toy.add_patch("cheers", {"src/greet.ts": GREET + MISMATCH + SHOUTS})
    upgrade(toy)
    said = refused(toy)
    assert "does not have on 1.0.0" in said
    assert ("src/greet.ts:14:" in said, "src/greet.ts:13:" in said) == (True, False)


def test_a_port_is_not_held_to_account_for_another_patchs_error(toy):
    toy.add_patch("ported", {"src/greet.ts": f"// Ported.\n{GREET}"})
    upgrade(toy)
    toy.add_patch("own", {"src/greet.ts": GREET + SHOUTS})
    done = toy.ok("apply")
    assert "own has type errors" in done.out + done.err


def test_a_ports_base_has_the_patches_that_come_before_it(toy):
    toy.add_patch("library", {"src/count.ts": "export const count = 1;\n"})
    uses = 'import { count } from "./count";\nexport const text: string = count;\n'
    toy.add_patch("user", {"src/greet.ts": GREET + uses})
    upgrade(toy)
    done = toy.ok("apply")
    assert "user has type errors" in done.out + done.err


def test_without_its_base_a_ports_errors_fail_it(toy):
    toy.add_patch("loose", {"src/greet.ts": GREET + MISMATCH})
    upgrade(toy)
    shutil.rmtree(release_folder("1.0.0"))
    assert "its base, 1.0.0, cannot be had" in refused(toy)


def test_a_check_that_cannot_be_had_blocks_nothing_and_is_made_up_for(toy):
    shutil.rmtree(cache_dir() / "tools")
    toy.add_patch("faulty", {"src/greet.ts": GREET + CRASH})
    done = toy.ok("apply")
    assert "Types were not checked." in done.out + done.err
    lend_bun_types()
    assert "Cannot find name 'nope'" in refused(toy)


def test_a_resolution_by_hand_is_held_to_the_rules_for_a_port(toy):
    toy.add_patch("loose", {"src/greet.ts": GREET + MISMATCH})
    toy.publish("2.0.0", STRICTER)
    catalog = Catalog(toy.manifest)
    stack, (patch,) = Stack(PatchCache(catalog), release_tree("2.0.0"), "2.0.0"), catalog.listed("2.0.0")

    def resolve(added):
        return check_resolution(None, stack, patch, {"src/greet.ts": File(f"{GREET}{added}".encode())})

    assert resolve("export const sound = 1;\n") == []
    assert "loose has type errors" in resolve(MISMATCH)[0]
    with pytest.raises(CheckFailed, match=r"does not have on 1\.0\.0"):
        resolve(MISMATCH + SHOUTS)
    with pytest.raises(CheckFailed, match="would crash"):
        resolve(CRASH)


def test_a_patch_of_which_nothing_runs_is_not_live(toy):
    toy.add_patch("idle", {"src/unused.ts": "export const a = 1;\n"})
    toy.add_patch("partly", {"src/greet.ts": f"// Runs.\n{GREET}", "scripts/make.ts": "export {};\n"})
    assert toy.run("apply").status == 1
    assert toy.states() == {"idle": "not-live", "partly": "applied"}
    said = toy.run("status", "--json").out
    assert "src/unused.ts: it is a new file that nothing imports" in said
    assert "scripts/make.ts cannot run: it is a build script" in said


@pytest.mark.real
def test_on_the_newest_release(real_omp, tmp_path: Path):
    real_omp("19.9.4")
    path, entries = "src/web/search/utils.ts", []
    # 19 has no such type. Being only a type, it cannot crash anything.
    ported = 'export type Candidate = import("./provider").SearchProviderCandidate;\n'
    for name, base, added in (
        ("crash", "19.9.4", 'export const later = async () => (await import("./index")).nope();\n'),
        ("port", "18.2.3", MISMATCH.replace("count", "other") + ported),
        ("loose", "19.9.4", MISMATCH),
    ):
        tree = release_tree(base)
        (tmp_path / f"{name}.diff").write_bytes(write_diff(tree, {path: File(added.encode() + tree[path].data)}))
        entries.append(f"- {{id: {name}, enabled: false, variants: [{{base: {base}, diff: {name}.diff}}]}}\n")
    (manifest := tmp_path / "manifest.yaml").write_text("".join(["format: 1\npatches:\n", *entries]))

    def apply(name):
        done = run_patchkit("--manifest", manifest, "apply", name)
        return done.status, done.out + done.err

    status, said = apply("crash")
    assert (status, f"would crash:\n  {path}:1: Property 'nope'" in said) == (1, True), said
    status, said = apply("port")
    assert (status, f"does not have on 18.2.3:\n  {path}:2:" in said, f"{path}:1:" in said) == (1, True, False), said
    status, said = apply("loose")
    assert (status, f"{path}:1: Type 'string' is not assignable" in said) == (0, True), said
