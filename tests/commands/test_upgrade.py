"""`try` and `upgrade`, on a toy OMP installed by real package managers."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from patchkit.omp.install.locate import find_install
from patchkit.omp.install.packages import PACKAGE
from tests.support.mirror import CLI, HOWDY, QUIET, REWORDED, compile_toy, install_toy, omp, only_on_path, sandboxes_go
from tests.support.releases import prefix_settings
from tests.support.scenes import rescued
from tests.support.toy import GREET, run_patchkit, snapshot

pytestmark = pytest.mark.slow
SAYS_HOWDY = {"run": ["sh", "-c", "omp | grep -qi howdy"]}


def verdicts(release: dict) -> dict[str, str]:
    return {patch["id"]: patch["state"] for patch in release["patches"]}


@pytest.fixture
def patched(mirror, tmp_path, monkeypatch):
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    assert run_patchkit("apply", "--no-verify").status == 0


def test_a_table_of_patch_by_release_needs_only_the_tarballs(mirror, monkeypatch, tmp_path, home):
    mirror.publish("2.0.0", REWORDED)
    mirror.publish("3.0.0", HOWDY)
    mirror.publish("4.0.0", {"src/greet.ts": None, "src/moved.ts": GREET})
    only_on_path(monkeypatch, tmp_path / "only", "npm", "node")
    tried = run_patchkit("try", "--no-verify", "1.1.0", "2.0.0", "3.0.0", "latest")
    assert tried.status == 1 and "howdy on 2.0.0:" in tried.out
    assert tried.out.splitlines()[:3] == [
        "patch  1.1.0         2.0.0         3.0.0         4.0.0",
        "howdy  fits          conflict      now upstream  ported",
        "quiet  fits          fits          fits          fits",
    ]
    assert not (home / ".local/state").exists()
    partly = run_patchkit("try", "--no-verify", "1.1.0", "9.9.9", "--json")
    assert partly.status == 2 and [release["ok"] for release in partly.json["releases"]] == [True, False]
    assert run_patchkit("try", "18").status == 2


def test_try_takes_the_users_choice_and_leaves_no_trace(mirror, patched, home, tmp_path):
    mirror.toy.add_patch("howdy", HOWDY, check=SAYS_HOWDY)
    mirror.toy.manifest.write_text(mirror.toy.manifest.read_text() + 'verified: "1.1.0"\n')
    run_patchkit("revert", "quiet", "--no-verify")
    before = snapshot(tmp_path / "bun"), snapshot(home / ".local/state")
    [release] = run_patchkit("try", "--json").json["releases"]
    [patch] = release["patches"]
    assert (release["version"], patch["id"], patch["state"], patch["needed"]) == ("1.1.0", "howdy", "fits", True)
    assert [(each["before"], each["after"]) for each in patch["behaviours"]] == [(False, True)]
    assert (snapshot(tmp_path / "bun"), snapshot(home / ".local/state")) == before
    assert sandboxes_go()


def test_a_patch_that_upstream_made_needless_in_other_words(mirror):
    mirror.toy.add_patch("howdy", HOWDY, check=SAYS_HOWDY)
    mirror.publish("2.0.0", {"src/greet.ts": GREET + 'console.log("howdy");\n'})
    tried = run_patchkit("try", "2.0.0")
    assert tried.status == 0 and "no longer needed" in tried.out and "patchkit revert howdy" in tried.out


def test_one_line_says_that_a_patch_works_and_is_still_needed(mirror):
    mirror.toy.add_patch("howdy", HOWDY, check=SAYS_HOWDY)
    assert "fits          howdy  passes 1 check, and is still needed" in run_patchkit("try", "1.1.0").out.splitlines()


def test_a_false_claim_of_upstream_fails(mirror):
    mirror.toy.add_patch("howdy", HOWDY, check=SAYS_HOWDY, upstream=">=1.1")
    tried = run_patchkit("try", "1.1.0", "--json")
    assert tried.status == 1 and verdicts(tried.json["releases"][0]) == {"howdy": "failed", "quiet": "fits"}


@pytest.mark.parametrize("manager", ["bun", "npm"])
def test_upgrade_and_back_in_the_installs_own_prefix(mirror, tmp_path, monkeypatch, manager):
    # No variable names the prefix, so the manager's default is another.
    monkeypatch.setenv("npm_config_prefix", str(tmp_path / "another"))
    install_toy("1.0.0", tmp_path / "prefix", monkeypatch, manager)
    run_patchkit("apply", "howdy", "--no-verify")
    for arguments, version in ([], "1.1.0"), (["1.0.0"], "1.0.0"):
        upgraded = run_patchkit("upgrade", *arguments, "--json")
        assert upgraded.status == 0 and upgraded.json["upgraded"] and "starts" in upgraded.json["checks"], upgraded
        said, _ = omp()
        assert (said["said"], said["version"]) == ("HOWDY YOU!", version)
    assert not (tmp_path / "another/lib").exists()


def test_trouble_in_the_rehearsal_or_a_dry_run_changes_nothing(mirror, patched, tmp_path):
    mirror.publish("2.0.0", REWORDED)
    mirror.publish("3.0.0", {"src/greet.ts": GREET + 'if (shout("a") !== "A") throw new Error("too quiet");\n'})
    before = snapshot(tmp_path / "bun")
    for arguments, status, states in [
        (["2.0.0"], 1, {"howdy": "conflict", "quiet": "fits"}),
        (["3.0.0"], 1, {"howdy": "fits", "quiet": "failed"}),
        (["1.1.0", "--dry-run"], 0, {"howdy": "fits", "quiet": "fits"}),
    ]:
        done = run_patchkit("upgrade", *arguments, "--json")
        assert (done.status, verdicts(done.json["rehearsal"]), done.json["upgraded"]) == (status, states, False)
    assert snapshot(tmp_path / "bun") == before


def test_upgrade_keeps_an_unlisted_patch_and_a_hand_edit(mirror, patched):
    mirror.toy.entries.pop()
    mirror.toy.save_manifest()
    (find_install(None).root / "src/mine.ts").write_text("mine")
    refused = run_patchkit("upgrade")
    assert refused.status == 1 and "src/mine.ts" in refused.err and omp()[0]["version"] == "1.0.0"
    forced = run_patchkit("upgrade", "--force", "--json").json
    assert Path(forced["rescued"]["src/mine.ts"]).read_text() == "mine"
    assert verdicts(forced["rehearsal"]) == {"howdy": "fits", "quiet": "fits"}
    assert (omp()[0]["said"], omp()[0]["version"]) == ("howdy you!", "1.1.0")


def test_a_manager_that_fails_after_replacing_the_release_leaves_it_patched(mirror, tmp_path, monkeypatch):
    install_toy("1.0.0", tmp_path / "prefix", monkeypatch, "npm")
    run_patchkit("apply", "--no-verify")
    npm = tmp_path / "prefix/bin/npm"
    failing = '[ "$1" != install ] || { echo "error: a script failed" >&2; exit 1; }'
    npm.write_text(f'#!/bin/sh\n"{shutil.which("npm")}" "$@" || exit\n{failing}\n')
    npm.chmod(0o755)
    failed = run_patchkit("upgrade")
    assert failed.status == 2 and "a script failed" in failed.err and "patchkit upgrade 1.0.0" in failed.err
    assert (omp()[0]["said"], omp()[0]["version"]) == ("howdy you!", "1.1.0")


def test_all_conflicts_are_reported_before_anything_is_installed(mirror, patched, monkeypatch):
    mirror.publish("2.0.0", {**REWORDED, "src/loud.ts": QUIET["src/loud.ts"].replace("toLowerCase", "trim")})
    monkeypatch.delattr("patchkit.commands.trial.install_release")
    refused = run_patchkit("upgrade", "--json")
    assert (refused.status, verdicts(refused.json["rehearsal"])) == (1, {"howdy": "conflict", "quiet": "conflict"})


def test_keep_going_and_no_verify(mirror, patched, monkeypatch):
    mirror.publish("2.0.0", REWORDED)
    monkeypatch.delattr("patchkit.commands.trial.install_release")
    done = run_patchkit("upgrade", "--keep-going", "--no-verify", "--json")
    assert (done.status, list(done.json["conflicts"]), done.json["checks"]) == (1, ["howdy"], [])
    assert (omp()[0]["said"], omp()[0]["version"]) == ("salut you!", "2.0.0")


def test_a_check_that_passed_in_the_rehearsal_is_not_run_again(mirror, patched, tmp_path):
    count = tmp_path / "count"
    mirror.toy.add_patch("howdy", HOWDY, check={"run": ["sh", "-c", f"echo x >> {count}"]})
    done = run_patchkit("upgrade", "--json").json
    assert (count.read_text(), [patch["checked"] for patch in done["patches"]]) == ("x\n", [True, True])


def test_a_leftover_does_not_block_it_and_is_saved(patched):
    (find_install(None).root / "src/greet.ts.bak").write_text("older words")
    done = run_patchkit("upgrade", "--no-verify", "--json")
    assert (done.status, Path(done.json["rescued"]["src/greet.ts.bak"]).read_text()) == (0, "older words")


@pytest.mark.parametrize("manager", ["bun", "npm"])
def test_the_pin_that_omp_update_leaves_moves_too(mirror, tmp_path, monkeypatch, manager):
    for version in ("1.2.0", "1.3.0"):
        mirror.publish(version, {"node_modules/@oh-my-pi/pi-natives/index.js": "export {};\n"})
    install_toy("1.2.0", prefix := tmp_path / "prefix", monkeypatch, manager)
    pin = [manager, "add", "--global", "@oh-my-pi/pi-natives@1.2.0"]
    subprocess.run(
        pin, env=os.environ | prefix_settings(prefix, manager), cwd=tmp_path, check=True, capture_output=True
    )
    assert run_patchkit("upgrade", "--no-verify").status == 0
    assert {json.loads(file.read_text())["version"] for file in prefix.rglob("pi-natives/package.json")} == {"1.3.0"}


@pytest.mark.parametrize(
    ("manager", "file", "setting"),
    [
        ("bun", ".bunfig.toml", "[install]\nminimumReleaseAge = 86400\n"),
        ("npm", ".npmrc", "min-release-age=1\njson=true\n"),
    ],
)
def test_it_takes_the_newest_release_that_is_old_enough(mirror, tmp_path, monkeypatch, home, manager, file, setting):
    install_toy("1.0.0", tmp_path / "prefix", monkeypatch, manager)
    mirror.publish("2.0.0")
    mirror.dates["2.0.0"] = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    with (home / file).open("a") as settings:
        settings.write(setting)
    done = run_patchkit("upgrade", "--json")
    assert (done.status, done.json["to"], done.json["held_back"]) == (0, "1.1.0", "2.0.0"), done
    assert (omp()[0]["said"], omp()[0]["version"]) == ("howdy you!", "1.1.0")


def test_upgrade_under_the_isolated_linker(mirror, tmp_path, monkeypatch, home):
    (home / ".bunfig.toml").write_text('[install]\nlinker = "isolated"\n')
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    run_patchkit("apply", "howdy", "--no-verify")
    assert ".bun" in find_install(None).root.parts
    assert run_patchkit("upgrade", "--no-verify").status == 0
    assert (omp()[0]["said"], omp()[0]["version"]) == ("HOWDY YOU!", "1.1.0")


def test_the_choice_follows_to_a_folder_with_no_record_or_an_older_one(mirror, tmp_path, monkeypatch, home):
    (home / ".bunfig.toml").write_text('[install]\nlinker = "isolated"\n')
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    root = ["--root", tmp_path / "bun/install/global/node_modules" / PACKAGE, "--no-verify"]
    run_patchkit("apply", "howdy", *root)
    assert (run_patchkit("upgrade", *root).status, omp()[0]["said"]) == (0, "HOWDY YOU!")
    run_patchkit("apply", "quiet", *root)
    assert (run_patchkit("upgrade", "1.0.0", *root).status, omp()[0]["said"]) == (0, "howdy you!")


def test_the_edits_in_the_original_of_a_private_install_count_too(mirror, tmp_path, monkeypatch, home):
    (home / ".bunfig.toml").write_text('[install]\nlinker = "isolated"\nglobalStore = true\n')
    install_toy("1.0.0", tmp_path / "bun", monkeypatch)
    (mine := find_install(None).root / "src/mine.ts").write_text("mine")
    monkeypatch.setenv("PATH", str(tmp_path / "front"), prepend=os.pathsep)
    assert run_patchkit("launcher", "install", "--dir", tmp_path / "front").status == 0
    refused = run_patchkit("upgrade", "--no-verify")
    assert (refused.status, str(mine) in refused.err) == (1, True), refused
    forced = run_patchkit("upgrade", "--no-verify", "--force", "--json").json
    assert Path(forced["rescued"][str(mine)]).read_text() == "mine"
    assert (omp()[0]["said"], omp()[0]["version"]) == ("howdy you!", "1.1.0")


def test_on_the_wanted_release_it_is_all_or_nothing_too(mirror, patched):
    mirror.toy.add_patch("howdy", {"src/greet.ts": GREET.replace("hello", "ahoy")})
    mirror.toy.add_patch("quiet", QUIET, check={"run": ["false"]})
    assert (run_patchkit("upgrade", "1.0.0").status, omp()[0]["said"]) == (1, "howdy you!")
    assert (run_patchkit("upgrade", "1.0.0", "--keep-going").status, omp()[0]["said"]) == (1, "AHOY YOU!")


def test_on_the_wanted_release_force_saves_an_edit_that_is_in_the_way(patched):
    (edited := find_install(None).root / "src/greet.ts").write_text(GREET + "// mine\n")
    assert (run_patchkit("upgrade", "1.0.0", "--no-verify").status, "mine" in edited.read_text()) == (1, True)
    assert run_patchkit("upgrade", "1.0.0", "--no-verify", "--force").status == 0
    assert (omp()[0]["said"], list(rescued().values())) == ("howdy you!", [f"{GREET}// mine\n".encode()])


def test_a_binary_waits_while_the_newest_is_too_young(mirror, tmp_path, monkeypatch, home, binary_folder):
    compile_toy(mirror.toy, "1.0.0", binary_folder / "omp")
    monkeypatch.setenv("PATH", f"{tmp_path / 'front'}{os.pathsep}{binary_folder}", prepend=os.pathsep)
    run_patchkit("launcher", "install", "--dir", tmp_path / "front")
    mirror.publish("2.0.0")
    mirror.dates["2.0.0"] = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    (home / ".bunfig.toml").write_text("[install]\nminimumReleaseAge = 86400\n")
    done = run_patchkit("upgrade", "--json")
    assert (done.status, done.json.get("to"), done.json.get("held_back")) == (0, "1.0.0", "2.0.0"), done


@pytest.mark.parametrize(
    "command",
    ["upgrade 2.0.0", "upgrade 3.0.0", "upgrade 1.1.0", "try 2.0.0 --no-verify", "try 4.0.0"],
)
def test_the_hints(mirror, patched, command):
    mirror.toy.add_patch("howdy", HOWDY, check=SAYS_HOWDY)
    mirror.toy.add_patch("hushed", {"README.md": "hush\n"}, requires=["howdy"])
    mirror.publish("2.0.0", REWORDED)
    mirror.publish("3.0.0", {"src/greet.ts": GREET + 'if (shout("a") !== "A") throw new Error("too quiet");\n'})
    mirror.publish("4.0.0", {"src/greet.ts": GREET + 'console.log("howdy");\n'})
    if "1.1.0" in command:
        (find_install(None).root / "src/cli.ts").write_text(CLI + "// mine\n")
    tried = run_patchkit(*command.split())
    hints = [hint.split() for hint in re.findall(r"`patchkit ([^`]+)`", tried.out + tried.err)]
    assert hints and command.split() not in hints, tried
    for hint in hints:
        followed = run_patchkit(*hint)
        assert "error:" not in followed.err, (hint, followed)


def test_try_without_checks_promises_nothing_that_apply_would_refuse(mirror):
    mirror.publish("2.0.0", {"src/cli.ts": None, "dist/cli.js": "bundle\n", "package.json": '{"bin": "dist/cli.js"}'})
    mirror.toy.add_patch("idle", {"src/unused.ts": "export const unused = 1;\n"})
    for version, states in (("1.1.0", ["fits", "fits", "failed"]), ("2.0.0", ["failed"] * 3)):
        tried = run_patchkit("try", "--no-verify", version, "--json")
        assert (tried.status, list(verdicts(tried.json["releases"][0]).values())) == (1, states)


def test_upgrade_respects_revert(patched):
    run_patchkit("revert")
    assert run_patchkit("upgrade").status == 0
    assert (omp()[0]["said"], omp()[0]["version"]) == ("HELLO YOU!", "1.1.0")


def test_bash_completes_commands_and_patch_ids(mirror, tmp_path):
    (tmp_path / "other.yaml").write_text("patches: [")
    script = """
        eval "$(_PATCHKIT_COMPLETE=bash_source patchkit)"
        COMP_WORDS=(patchkit "$@"); COMP_CWORD=$#
        _patchkit_completion patchkit; echo "${COMPREPLY[*]}"
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def offered(*words: str) -> str:
        command = ["bash", "-c", script, "bash", *words]
        return subprocess.check_output(command, env=os.environ | {"PATH": path}, text=True).strip()

    assert offered("launcher", "") == "install remove"
    assert offered("apply", "h") == "howdy"
    assert offered("revert", "howdy", "") == "quiet"
    assert offered("--manifest", str(tmp_path / "other.yaml"), "apply", "") == ""
