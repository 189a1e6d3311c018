"""show, remove, rename and --save."""

from pathlib import Path

import pytest
import yaml

from patchkit.manifest.locations import user_manifest
from tests.support.scenes import CIAO, HOWDY, numbers, rescued
from tests.support.toy import GREET, Toy, run_patchkit, snapshot

THERE = {"src/greet.ts": GREET.replace("hello", "howdy there")}


@pytest.fixture
def captured(toy: Toy) -> Toy:
    """`howdy`, and `there`, which requires it."""
    for name, files in (("howdy", HOWDY), ("there", THERE)):
        toy.edit(files)
        toy.ok("capture", name, "--no-verify")
    return toy


def test_show_prints_the_diff_as_it_stands_on_this_release(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY, summary="A warmer greeting")
    toy.publish("1.1.0", {"src/greet.ts": "// moved down\n" * 20 + GREET})
    toy.install("1.1.0")
    for state in ("pending", "applied"):
        shown = toy.ok("show", "howdy", "--json").json
        assert (shown["state"], "@@ -21,7 +21,7 @@" in shown["diff"], shown["notes"]) == (
            state,
            True,
            ["ported from 1.0.0"],
        )
        toy.apply()
    assert all(text in toy.ok("show", "howdy").out for text in ("A warmer greeting", '+\tconst greeting = "howdy";'))


def test_a_conflict_has_one_line_in_status_and_its_hunks_in_show(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.publish("1.1.0", {"src/greet.ts": GREET.replace("hello", "good day")})
    toy.install("1.1.0")
    _, line, step = toy.run("status").out.splitlines()
    assert (line.split()[:2], step.split()[:4]) == (["conflict", "howdy"], ["next:", "patchkit", "rebase", "howdy"])
    assert all(text in toy.ok("show", "howdy").out for text in ('"good day"', '"howdy"'))


def test_show_alone_prints_the_edits_that_no_patch_explains(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    assert toy.ok("show", "--json").json["diff"] == ""
    toy.replace("src/greet.ts", "goodbye", "ciao")
    toy.edit({"src/greet.ts.bak": "old\n"})
    shown = toy.ok("show", "--json").json
    changed = [line for line in shown["diff"].splitlines() if line[:2] in ("+\t", "-\t")]
    assert changed == ['-\tconst farewell = "goodbye";', '+\tconst farewell = "ciao";']
    assert (shown["paths"], list(shown["left_out"])) == (["src/greet.ts"], ["src/greet.ts.bak"])


def test_remove_leaves_nothing_behind_but_the_copies(captured: Toy) -> None:
    toy = captured
    assert "`patchkit remove there" in toy.run("remove", "howdy").err
    before = snapshot(toy.manifest.parent), toy.snapshot()
    assert toy.ok("remove", "there", "--dry-run", "--json").json["removed"] == ["there"]
    assert (snapshot(toy.manifest.parent), toy.snapshot()) == before

    diffs = sorted(path.read_bytes() for path in toy.manifest.parent.rglob("*.diff"))
    toy.ok("remove", "there", "--no-verify")
    assert toy.states() == {"howdy": "applied"}
    toy.ok("remove", "howdy")
    assert (toy.read("src/greet.ts"), toy.states()) == (GREET, {})
    assert [path.name for path in toy.manifest.parent.iterdir()] == ["manifest.yaml"]
    assert sorted(data for path, data in rescued().items() if path.suffix == ".diff") == diffs
    assert before[0]["manifest.yaml"][0] in rescued().values()

    # No choice of the removed patch sticks to a new one of that name.
    toy.add_patch("howdy", CIAO)
    toy.add_patch("there", HOWDY, enabled=False)
    assert toy.states() == {"howdy": "pending", "there": "off"}


def test_remove_keeps_a_shared_file_and_the_other_entries_comments(toy: Toy) -> None:
    toy.add_patch("one", HOWDY)
    toy.manifest.write_text(
        "format: 1\npatches:\n  - id: one\n    variants:\n      - diff: one.diff\n"
        "  # Why the second is here.\n  - id: two\n    variants:\n      - diff: one.diff\n"
    )
    toy.ok("remove", "one")
    assert toy.manifest.read_text() == (
        "format: 1\npatches:\n  # Why the second is here.\n  - id: two\n    variants:\n      - diff: one.diff\n"
    )
    assert toy.states() == {"two": "pending"}


ONE = "  - id: one  # Mine.\n    variants:\n      # The only one.\n      - diff: one.diff\n"
TWO = """\
  - id: two
    summary: no
    check:
      run: [test, True, ~, +1, 1.10]
    variants:
      - diff: two.diff
"""
BY_HAND = f"format: 1\npatches:\n{ONE}\n  # The second.\n{TWO}\n  # - id: parked\n\n# Raise it.\nverified: 1.0.0\n"


@pytest.mark.parametrize(
    ("command", "old", "new"),
    [
        (["remove", "one"], ONE, ""),
        (["remove", "two"], TWO, ""),
        (["rename", "one", "1.10"], "id: one ", "id: 1.10"),
        (["revert", "one", "--save"], "# Mine.\n", "# Mine.\n    enabled: false\n"),
    ],
)
def test_the_rest_of_a_manifest_stays_as_it_was_typed(toy: Toy, command: list[str], old: str, new: str) -> None:
    toy.add_patch("one", HOWDY)
    toy.add_patch("two", CIAO)
    toy.manifest.write_text(BY_HAND)
    toy.ok(*command)
    assert toy.manifest.read_text() == BY_HAND.replace(old, new)


@pytest.mark.parametrize(
    "patches",
    [
        "[{id: one, variants: [{diff: one.diff}]}, {id: two, variants: [{diff: one.diff}]}]",
        "\n- id: one\n  variants: &both\n  - diff: one.diff\n- id: two\n  variants: *both",
    ],
)
def test_remove_keeps_an_entry_that_shares_its_line_or_its_parts(toy: Toy, patches: str) -> None:
    toy.add_patch("one", HOWDY)
    toy.manifest.write_text(f"format: 1\npatches: {patches}\n")
    toy.ok("remove", "one")
    assert toy.states() == {"two": "pending"}
    toy.ok("remove", "two")
    toy.edit(CIAO)
    toy.ok("capture", "three", "--no-verify")
    assert toy.states() == {"three": "applied"}


def test_a_renamed_patch_does_not_inherit_a_former_patchs_choice(toy: Toy) -> None:
    toy.add_patch("former", CIAO)
    toy.ok("revert", "former")
    toy.entries.clear()
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.ok("rename", "howdy", "former")
    toy.apply()
    assert toy.states() == {"former": "applied"}


@pytest.mark.parametrize("command", [["remove", "codex-byok"], ["rename", "codex-byok", "mine"]])
def test_a_shipped_patch_is_only_switched_off(toy: Toy, command: list[str]) -> None:
    refused = run_patchkit(*command, "--root", toy.root)
    assert (refused.status, user_manifest().exists()) in ((1, False), (2, False))


def test_rename_changes_the_manifest_the_folder_and_the_choice(captured: Toy) -> None:
    toy = captured
    toy.apply()
    installed, dotfiles = toy.snapshot(), snapshot(toy.manifest.parent)
    toy.ok("rename", "howdy", "warm", "--dry-run")
    assert snapshot(toy.manifest.parent) == dotfiles
    for taken in ("there", "not an id"):
        assert toy.run("rename", "howdy", taken).status

    toy.ok("rename", "howdy", "warm")
    assert (toy.snapshot(), toy.states()) == (installed, {"warm": "applied", "there": "applied"})
    assert sorted(path.name for path in (toy.manifest.parent / "patches").iterdir()) == ["there", "warm"]
    assert yaml.safe_load(toy.manifest.read_text())["patches"][1]["requires"] == ["warm"]
    assert toy.apply("--json").json["operation"] is None

    toy.ok("revert", "there", "--no-verify")
    toy.ok("rename", "there", "yonder")
    assert toy.states() == {"warm": "applied", "yonder": "off"}


def test_a_saved_choice_travels_with_the_manifest(toy: Toy, monkeypatch, tmp_path: Path) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO, enabled=False)
    toy.apply("ciao")
    toy.ok("revert", "howdy", "--no-verify")
    said = toy.ok("status").out
    assert "`patchkit revert howdy --save" in said and "`patchkit apply ciao --save" in said

    text, logged = toy.manifest.read_text(), numbers(toy)
    toy.apply("ciao", "--save", "--dry-run")
    assert toy.manifest.read_text() == text
    toy.apply("ciao", "--save")
    toy.ok("revert", "howdy", "--no-verify", "--save")
    assert ("--save" in toy.ok("status").out, numbers(toy)) == (False, logged)
    assert toy.run("apply", "--save").status == 2

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "second-machine"))
    toy.install("1.0.0")
    assert toy.states() == {"howdy": "off", "ciao": "pending"}


def test_status_says_that_another_machine_has_switched_a_patch_off(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.add_patch("howdy", HOWDY, enabled=False)
    assert "It is off in the manifest" in toy.ok("status").out
    assert toy.apply("--json").json["removed"] == ["howdy"]


def test_saving_the_choice_of_a_shipped_patch_makes_the_users_manifest(toy: Toy) -> None:
    assert run_patchkit("revert", "codex-byok", "--save", "--root", toy.root).status == 0
    saved = {"format": 1, "include": ["builtin"], "patches": [{"id": "codex-byok", "enabled": False}]}
    assert yaml.safe_load(user_manifest().read_text()) == saved


def test_a_patch_with_an_empty_requires_gains_one(captured: Toy) -> None:
    toy = captured
    toy.manifest.write_text(toy.manifest.read_text().replace("requires: [howdy]", "requires:"))
    assert yaml.safe_load(toy.manifest.read_text())["patches"][1]["requires"] is None
    toy.replace("src/greet.ts", "howdy there", "howdy there, you")
    assert toy.ok("capture", "there", "--no-verify", "--json").json["requires"] == ["howdy"]
