"""What "applied" promises about checks, and which of them run."""

import shutil
import sys
from pathlib import Path

import pytest

from patchkit.base.folders import cache_dir
from tests.support.scenes import BUNDLE, CIAO, HOWDY, install_bundled
from tests.support.toy import GREET, Toy

pytestmark = pytest.mark.slow
BOOM = {"src/loud.ts": 'throw new Error("boom");\nexport const shout = (text: string) => text;\n'}


def status_of(toy: Toy, name: str) -> tuple[int, str, bool]:
    done = toy.run("status", "--json")
    [patch] = [patch for patch in done.json["patches"] if patch["id"] == name]
    return done.status, patch["state"], patch["checked"]


def command(script: str) -> dict[str, list[str]]:
    return {"run": [sys.executable, "-c", script]}


def test_a_plain_apply_checks_what_no_verify_put_in(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    assert status_of(toy, "howdy") == (0, "applied", False)
    assert "unchecked" in toy.ok("status").out
    assert "starts" in toy.ok("apply", "--json").json["checks"]
    assert status_of(toy, "howdy") == (0, "applied", True)
    assert toy.ok("apply", "--json").json["operation"] is None


def test_a_patch_in_place_that_fails_its_check_is_not_applied(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("boom", BOOM)
    toy.apply()
    assert "boom failed a check" in toy.run("apply").err
    assert status_of(toy, "boom") == (1, "failed", False)
    assert "omp runs it" not in toy.run("status").out
    assert toy.run("apply", "--dry-run").status == 1
    assert toy.run("apply", "--keep-going").status == 1
    assert toy.states() == {"howdy": "applied", "boom": "pending"}
    assert "failed a check" in toy.run("status").out


def test_a_failure_is_forgotten_once_the_check_passes(toy: Toy) -> None:
    flag = toy.manifest.parent / "mended"
    toy.add_patch("howdy", HOWDY, check=command("open('mended')"))
    assert toy.run("apply").status == 1
    flag.touch()
    toy.ok("apply")
    toy.add_patch("ciao", CIAO)
    toy.apply()
    assert status_of(toy, "howdy") == (0, "applied", False)


def test_a_check_that_is_added_later_runs_alone(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO)
    toy.ok("apply")
    toy.add_patch("howdy", HOWDY, check=command("pass"))
    assert (status_of(toy, "howdy"), status_of(toy, "ciao")) == ((0, "applied", False), (0, "applied", True))
    assert toy.ok("apply", "--json").json["checks"] == ["check:howdy"]
    toy.add_patch("howdy", HOWDY, check=command("raise SystemExit(3)"))
    assert toy.run("apply").status == 1
    assert status_of(toy, "howdy") == (1, "failed", False)


@pytest.mark.parametrize("bundled", [False, True])
def test_a_capture_that_fails_its_check_is_not_applied(toy: Toy, bundled: bool) -> None:
    if bundled:
        install_bundled(toy)
    toy.edit(BOOM)
    failed = toy.run("capture", "mine")
    assert (failed.status, "Your edits are saved as" in failed.err) == (1, True)
    assert "Nothing was changed" not in failed.err
    assert (status_of(toy, "mine"), toy.run("apply").status) == ((1, "failed", False), 1)


def test_a_failed_capture_names_the_copy_of_the_last_good_diff(toy: Toy) -> None:
    toy.edit(HOWDY)
    good = toy.ok("capture", "mine", "--json").json["diff"]
    before = open(good).read()  # noqa: SIM115
    toy.edit(BOOM)
    copy = toy.run("capture", "mine").err.partition("is kept as ")[2].split(".\n")[0]
    assert open(copy).read() == before  # noqa: SIM115


def test_an_edit_that_no_patch_holds_is_blamed_and_not_omp(toy: Toy) -> None:
    toy.edit({**HOWDY, **BOOM})
    edited = toy.snapshot()
    failed = toy.run("capture", "mine", "src/greet.ts")
    assert "It fails with your edits that no patch holds:\n  src/loud.ts" in failed.err
    assert (failed.status, toy.snapshot()) == (1, edited)


def test_a_file_that_changes_before_the_commit_is_not_recorded(toy: Toy) -> None:
    script = "import os; open(os.environ['OMP_ROOT'] + '/src/greet.ts', 'a').write('// meanwhile\\n')"
    toy.add_patch("howdy", HOWDY, check=command(script))
    stopped = toy.run("apply")
    assert (stopped.status, "changed while patchkit was working" in stopped.err) == (1, True)
    assert toy.read("src/greet.ts") == GREET.replace("hello", "howdy") + "// meanwhile\n"
    assert toy.ok("log", "--json").json["operations"] == []


def test_a_suite_runs_again_only_if_its_inputs_changed(toy: Toy, monkeypatch) -> None:
    runs = []
    monkeypatch.setattr("patchkit.oracle.run.check_behaviour", lambda install, names, quick: runs.append(names) or [])
    toy.publish("1.1.0", {"src/cli/help-extra.ts": "// one\n", "src/web/search/index.ts": "// one\n"})
    toy.install("1.1.0")
    toy.add_patch("searching", HOWDY, verify=["codex-byok"])
    toy.ok("apply")
    toy.add_patch("docs", {"README.md": "two\n"})
    toy.ok("apply")
    assert runs == [["codex-byok"]]
    toy.add_patch("deep", {"src/web/search/index.ts": "// two\n"})
    toy.ok("apply")
    assert runs == [["codex-byok"]] * 2


def test_the_entry_comes_with_the_first_patch_and_goes_with_the_last(toy: Toy) -> None:
    install_bundled(toy)
    published = toy.snapshot()
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO)
    first = toy.apply("howdy", "--json").json
    assert (first["files"], first["rebuild"], first["runtime"]["runs_from"]) == (
        [BUNDLE, "src/greet.ts"],
        True,
        "source",
    )
    assert toy.apply("ciao", "--json").json["files"] == ["src/greet.ts"]
    assert toy.ok("revert", "--json").json["runtime"]["runs_from"] == "bundle"
    assert toy.snapshot() == published


def test_a_patch_that_breaks_the_new_check_of_another_is_not_applied(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO)
    toy.ok("apply")
    script = "import os; assert 'goodbye' in open(os.environ['OMP_ROOT'] + '/src/greet.ts').read()"
    toy.add_patch("howdy", HOWDY, check=command(script))
    assert "ciao failed a check" in toy.run("apply").err
    assert status_of(toy, "ciao") == (1, "failed", False)


def test_a_failure_outlives_a_run_without_that_check_and_a_rename(toy: Toy) -> None:
    toy.add_patch("typo", {"src/greet.ts": GREET.replace('"goodbye"', "undefinedName")})
    assert "would crash" in toy.run("apply").err
    shutil.rmtree(cache_dir() / "tools")
    toy.add_patch("howdy", HOWDY)
    again = toy.run("apply")
    assert (again.status, "Types were not checked" in again.out) == (1, True)
    toy.ok("rename", "typo", "slip")
    assert status_of(toy, "slip") == (1, "failed", False)


def test_a_check_that_passes_on_a_hand_edit_proves_nothing_of_the_patch(toy: Toy) -> None:
    toy.add_patch("boom", BOOM)
    toy.add_patch("howdy", HOWDY)
    toy.apply("boom")
    toy.replace("src/loud.ts", 'throw new Error("boom");', "")
    toy.ok("apply", "howdy")
    assert "boom failed a check" in toy.run("apply", "--force").err


def test_a_new_patch_is_blamed_before_one_that_was_in_place(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY, enabled=False)
    script = "import os; assert 'hello' in open(os.environ['OMP_ROOT'] + '/src/greet.ts').read()"
    toy.add_patch("ciao", CIAO, check=command(script))
    toy.ok("apply")
    assert toy.run("apply", "howdy", "--keep-going").status == 1
    assert toy.states() == {"howdy": "pending", "ciao": "applied"}


def test_a_patch_that_fails_only_without_another_has_not_failed(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    script = "import os; assert 'howdy' in open(os.environ['OMP_ROOT'] + '/src/greet.ts').read()"
    toy.add_patch("ciao", CIAO, check=command(script))
    toy.ok("apply")
    assert "ciao failed a check" in toy.run("revert", "howdy").err
    toy.add_patch("notes", {"README.md": "notes\n"})
    toy.apply()
    assert status_of(toy, "ciao") == (0, "applied", False)


def test_the_hint_takes_two_failing_patches_out_together(toy: Toy) -> None:
    toy.add_patch("boom", BOOM)
    toy.add_patch("bang", {"src/greet.ts": 'throw new Error("bang");\n' + GREET})
    toy.apply()
    hint = toy.run("revert", "boom", "--json").json["hint"].split("`")[1]
    toy.ok(*hint.split()[1:])
    assert toy.states() == {"boom": "off", "bang": "off"}


def test_an_edit_that_a_trial_stood_in_for_is_not_lost_to_a_save(toy: Toy) -> None:
    toy.replace("src/loud.ts", "toUpperCase", "toLowerCase")
    edited = toy.read("src/loud.ts")
    # An editor reloads the published file, which stands there during the search for the culprit, and saves it.
    script = """if True:
        import os
        with open(os.environ['OMP_ROOT'] + '/src/loud.ts', 'r+') as file:
            file.write('// later' * ('Upper' in file.read()))
        raise SystemExit(1)
    """
    toy.add_patch("howdy", HOWDY, check=command(script))
    copy = toy.run("apply").err.partition("your earlier edit is in ")[2].partition(")")[0]
    assert (Path(copy).read_text(), "// later" in toy.read("src/loud.ts")) == (edited, True)


def test_a_dry_run_and_status_know_that_a_patch_would_not_be_live(toy: Toy) -> None:
    toy.publish("2.0.0", {BUNDLE: "// bundled\n", "node_modules/@oh-my-pi/pi-tui/src/box.ts": "\n"}, entry=BUNDLE)
    toy.install("2.0.0")
    shutil.rmtree(toy.root / "node_modules")
    toy.add_patch("howdy", HOWDY)
    assert "would be not-live" in toy.run("status").out
    assert (toy.run("apply", "--dry-run").status, toy.run("apply").status) == (1, 1)


def test_a_failed_refresh_of_a_patch_is_that_patch_and_no_hand_edit(toy: Toy) -> None:
    toy.edit({**HOWDY, "README.md": "mine\n"})
    toy.ok("capture", "mine", "--no-verify")
    toy.edit({"src/greet.ts": 'throw new Error("bang");\n' + GREET, "README.md": "# A toy\n"})
    assert toy.run("capture", "mine").status == 1
    assert status_of(toy, "mine") == (1, "failed", False)
    toy.ok("revert", "mine")
    assert toy.read("src/greet.ts") == GREET
