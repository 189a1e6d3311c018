"""log and rollback."""

import shutil
from datetime import UTC, datetime, timedelta

from patchkit.base.folders import cache_dir
from tests.support.scenes import BUNDLE, CIAO, EXTRA, HOWDY, install_bundled, numbers, rescued
from tests.support.toy import GREET, Toy


def test_the_log_lists_each_change_and_nothing_else(toy: Toy) -> None:
    assert toy.ok("log").out == "Nothing has been done to this install.\n"
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("broken", {"src/loud.ts": "export function (\n"}, enabled=False)
    toy.ok("apply")
    toy.ok("apply")
    toy.ok("revert", "--dry-run")
    assert toy.run("apply", "broken").status == 1
    toy.edit({"src/greet.ts": "mine\n"})
    toy.ok("revert", "howdy", "--force")

    log = toy.ok("log", "--json").json["operations"]
    assert all(datetime.now(UTC) - datetime.fromisoformat(each.pop("time")) < timedelta(minutes=10) for each in log)
    (copy,) = map(str, rescued())
    alike = {"release": "1.0.0", "files": 1}
    assert log == [
        alike
        | {"number": 2, "command": "revert howdy", "patches": [], "checks": [], "rescued": {"src/greet.ts": copy}},
        alike
        | {
            "number": 1,
            "command": "apply",
            "patches": ["howdy"],
            "checks": ["parses", "starts", "types"],
            "rescued": {},
        },
    ]
    assert all(text in toy.ok("log").out for text in ("OMP 1.0.0  revert howdy", "starts, types passed", copy))
    assert [each["number"] for each in toy.ok("log", "-n", "1", "--json").json["operations"]] == [2]


def test_any_operation_can_be_returned_to_from_any_other(toy: Toy, monkeypatch) -> None:
    install_bundled(toy)
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO, enabled=False)
    toy.add_patch("extra", EXTRA)
    moments = [(toy.snapshot(), toy.states())]
    for command in ("apply", "apply ciao", "revert howdy", "revert"):
        toy.ok(*command.split(), "--no-verify")
        moments.append((toy.snapshot(), toy.states()))
    for first in range(len(moments)):
        for second in range(first + 1, len(moments)):
            for number in (first, second):
                toy.ok("rollback", number)
                assert (toy.snapshot(), toy.states()) == moments[number]


def test_a_rollback_is_an_operation_and_can_be_undone(toy: Toy) -> None:
    published = toy.snapshot()
    toy.add_patch("howdy", {**HOWDY, **EXTRA})
    toy.apply()
    for expected in [published, toy.snapshot()] * 2:
        toy.ok("rollback")
        assert toy.snapshot() == expected
    assert numbers(toy) == [5, 4, 3, 2, 1]
    assert toy.ok("rollback", 5, "--json").json["operation"] is None


def test_the_choice_comes_back_too(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO, enabled=False)
    toy.apply()
    toy.apply("ciao")
    toy.ok("revert", "howdy", "--no-verify")
    toy.ok("rollback", 1)
    toy.install("1.0.0")
    toy.apply()
    assert toy.states() == {"howdy": "applied", "ciao": "off"}


def test_it_needs_no_patch_file_no_published_file_and_no_other_program(toy: Toy, monkeypatch) -> None:
    install_bundled(toy)
    published = toy.snapshot()
    toy.add_patch("howdy", {**HOWDY, **EXTRA})
    toy.apply()
    patched = toy.snapshot()
    toy.ok("revert")
    shutil.rmtree(toy.manifest.parent)
    shutil.rmtree(cache_dir())
    monkeypatch.delattr("subprocess.Popen")
    toy.ok("rollback")
    assert toy.snapshot() == patched
    toy.ok("rollback", 0)
    assert toy.snapshot() == published


def test_it_stops_at_an_upgrade_and_names_the_way_back(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.publish("1.1.0", {"src/greet.ts": "// moved down\n" + GREET})
    toy.install("1.1.0")
    published = toy.snapshot()

    def require_stop(*number: int) -> None:
        run = toy.run("rollback", *number, "--force")
        assert (run.status, "`patchkit upgrade 1.0.0 " in run.err, toy.snapshot()) == (1, True, published)

    require_stop()
    toy.apply()
    toy.ok("rollback")
    require_stop(1)
    require_stop(0)


def test_an_undo_gives_back_what_was_there_and_not_what_was_recorded(toy: Toy) -> None:
    toy.add_patch("howdy", {**HOWDY, **EXTRA})
    toy.apply()
    toy.edit({"src/greet.ts": GREET})
    half = toy.snapshot()
    toy.ok("revert")
    toy.ok("rollback")
    assert toy.snapshot() == half


def test_it_brings_back_what_a_reinstall_wiped(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("extra", EXTRA)
    toy.apply("howdy")
    patched = toy.snapshot()
    toy.apply("extra")
    toy.install("1.0.0")
    toy.ok("rollback")
    assert toy.snapshot() == patched


def test_a_dry_run_and_a_wrong_number_change_nothing(toy: Toy, monkeypatch) -> None:
    install_bundled(toy)
    assert "nothing to roll back" in toy.run("rollback").err
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    patched = toy.snapshot()
    assert toy.ok("rollback", "--dry-run", "--json").json["files"] == [BUNDLE, "src/greet.ts"]
    for number in ("2", "-1", "one", "9" * 400):
        assert toy.run("rollback", number).status == 2
    assert (toy.snapshot(), numbers(toy)) == (patched, [1])


def test_undoing_a_capture_leaves_the_edit_and_can_be_undone(toy: Toy) -> None:
    toy.add_patch("notes", {"README.md": "notes\n"})
    toy.apply()
    toy.edit({"README.md": "my notes\n"})
    toy.ok("capture", "mine", "--no-verify")
    assert "reverted" not in toy.ok("rollback").out
    toy.ok("rollback")
    assert (toy.read("README.md"), toy.states()) == ("my notes\n", {"notes": "applied", "mine": "applied"})


def test_a_rollback_to_the_entry_switches_on_no_stray_edit(toy: Toy) -> None:
    install_bundled(toy)
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    patched = toy.snapshot()
    toy.ok("revert")
    toy.replace("src/loud.ts", "toUpperCase", "toLowerCase")
    edited = toy.snapshot()
    refused = toy.run("rollback")
    assert (refused.status, "src/loud.ts" in refused.err, toy.snapshot()) == (1, True, edited)
    assert list(toy.ok("rollback", "--force", "--json").json["rescued"]) == ["src/loud.ts"]
    assert toy.snapshot() == patched
