"""bisect."""

import signal
import subprocess
import sys
import time

import pytest

from tests.support.scenes import install_bundled, numbers
from tests.support.toy import Toy

NAMES = [f"p{number}" for number in range(8)]


@pytest.fixture
def eight(toy: Toy) -> Toy:
    install_bundled(toy)
    for name in NAMES:
        toy.add_patch(name, {f"{name}.md": "here\n"})
    toy.apply()
    return toy


@pytest.mark.slow
def test_it_finds_any_of_eight_patches_in_four_runs(eight: Toy) -> None:
    before = eight.snapshot()
    for name in NAMES:
        found = eight.ok("bisect", "--json", "--", "test", "!", "-e", eight.root / f"{name}.md").json
        assert (found["culprit"], len(found["runs"]) <= 4, eight.snapshot()) == (name, True, before)
    assert numbers(eight) == [1]


@pytest.mark.parametrize(("program", "said"), [("true", "passes with every patch"), ("false", "even with no patch")])
def test_it_blames_no_patch_for_a_command_that_never_changes(eight: Toy, program: str, said: str) -> None:
    done = eight.run("bisect", "--", program)
    assert (done.status, said in done.out) == (1, True)


def test_a_command_that_cannot_start_and_a_dry_run_change_nothing(eight: Toy) -> None:
    before = eight.snapshot()
    assert eight.run("bisect", "--", "no-such-program").status == 2
    assert "at most 4 times" in eight.ok("bisect", "--dry-run", "--", "no-such-program").out
    assert eight.snapshot() == before


def test_a_stray_edit_is_not_blamed_on_the_first_patch(eight: Toy) -> None:
    eight.replace("src/loud.ts", "toUpperCase", "toLowerCase")
    refused = eight.run("bisect", "--", "true")
    assert (refused.status, "edited by hand:\n  src/loud.ts" in refused.err) == (1, True)


def test_a_file_that_is_saved_during_a_trial_is_kept_and_named(eight: Toy) -> None:
    stopped = eight.run("bisect", "--", "sh", "-c", 'echo mine > "$0"', eight.root / "p7.md")
    assert (stopped.status, "  p7.md" in stopped.err, eight.read("p7.md")) == (1, True, "mine\n")
    assert "Nothing was changed" not in stopped.err


@pytest.mark.slow
def test_omp_in_the_command_is_the_install_under_trial(toy: Toy) -> None:
    toy.add_patch("notes", {"README.md": "notes\n"})
    toy.add_patch("quiet", {"src/loud.ts": "export const shout = (text: string) => text;\n"})
    toy.apply()
    assert toy.ok("bisect", "--json", "--", "sh", "-c", "omp | grep -q HELLO").json["culprit"] == "quiet"


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_an_interruption_puts_the_install_back(eight: Toy, tmp_path, ending: signal.Signals) -> None:
    before, begun = eight.snapshot(), tmp_path / "begun"
    script = f"import time; open({str(begun)!r}, 'w'); time.sleep(600)"
    command = [sys.executable, "-m", "patchkit", *eight.arguments("bisect", "--", sys.executable, "-c", script)]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)) as running:
        while not begun.exists():
            assert running.poll() is None
            time.sleep(0.02)
        assert eight.snapshot().keys() != before.keys()
        running.send_signal(ending)
    assert (running.returncode, eight.snapshot()) == (130, before)
