"""Hand edits: they are neither destroyed nor switched on, and no promise is made that one would break."""

import os
import shutil

import pytest

from patchkit.base.folders import state_dir
from tests.support.scenes import BUNDLE, CIAO, HOWDY, install_bundled
from tests.support.toy import GREET, SOURCES, Toy

QUIET = {"src/loud.ts": "export const shout = (text: string) => text;\n"}


def test_a_stray_edit_stops_the_switch_to_the_sources_and_nothing_after_it(toy: Toy) -> None:
    install_bundled(toy)
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO, enabled=False)
    toy.edit(QUIET)
    for command in (["apply", "--no-verify"], ["apply", "--dry-run"]):
        refused = toy.run(*command)
        assert (refused.status, "src/loud.ts" in refused.err) == (1, True)
    toy.edit({"src/loud.ts": SOURCES["src/loud.ts"]})
    toy.apply()
    toy.edit(QUIET)
    toy.apply("ciao")
    assert toy.read("src/loud.ts") == QUIET["src/loud.ts"]


def test_two_edits_become_two_patches_one_after_the_other(toy: Toy) -> None:
    install_bundled(toy)
    bundle = toy.read(BUNDLE)
    toy.edit({**HOWDY, **QUIET})
    first = toy.ok("capture", "one", "src/greet.ts")
    assert "omp does not run one yet" in first.out
    assert (toy.states(), toy.read(BUNDLE)) == ({"one": "not-live"}, bundle)
    assert toy.ok("capture", "two", "--no-verify", "--json").json["paths"] == ["src/loud.ts"]
    assert toy.states() == {"one": "applied", "two": "applied"}


def test_status_does_not_promise_what_an_edit_is_in_the_way_of(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.edit({"src/greet.ts": GREET + "// mine\n"})
    report = toy.run("status", "--json").json
    assert (report["patches"][0]["next"], "src/greet.ts" in report["obstacle"]["error"]) == (None, True)
    assert "next: patchkit apply" not in toy.run("status").out


def test_our_entry_is_recognised_after_the_store_is_lost(toy: Toy) -> None:
    install_bundled(toy)
    published = toy.snapshot()
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    shutil.rmtree(state_dir())
    assert toy.states() == {"howdy": "applied"}
    assert toy.run("audit").status == 0
    toy.ok("revert")
    assert toy.snapshot() == published


@pytest.mark.parametrize("dry_run", [False, True])
def test_capture_mends_the_cache_that_an_editor_wrote_through(toy: Toy, tmp_path, dry_run: bool) -> None:
    os.link(toy.root / "src/greet.ts", cached := tmp_path / "cached.ts")
    os.link(toy.root / "src/loud.ts", other := tmp_path / "other.ts")
    longer = GREET.replace("hello", "a very good morning")
    (toy.root / "src/greet.ts").write_text(longer)
    done = toy.ok("capture", "mine", "--no-verify", *["--dry-run"] * dry_run)
    assert "package manager's cache" in done.out
    assert (toy.read("src/greet.ts"), cached.read_text()) == (longer, longer if dry_run else GREET)
    assert other.stat().st_nlink == 2
    assert toy.states() == ({} if dry_run else {"mine": "applied"})
