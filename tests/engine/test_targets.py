"""Targets that break other patch tools."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from patchkit.base.tree import File
from tests.support.faults import start
from tests.support.scenes import BUNDLE, CIAO, EXTRA, HOWDY, install_bundled, rescued, store_of
from tests.support.toy import GREET, Run, Toy, snapshot

SIBLING = "node_modules/@oh-my-pi/pi-tui/src/box.ts"
NOBODY = 65534


def release(toy: Toy, files: dict, version: str = "1.1.0") -> dict[str, object]:
    toy.publish(version, files)
    toy.install(version)
    return toy.snapshot()


def refused(toy: Toy, status: int, *command: str) -> str:
    """Run a command that must fail, change nothing and say so. Return its complaint."""
    before = toy.snapshot()
    run = toy.run(*command)
    assert (run.status, run.err.count("Nothing was changed")) == (status, 1), run
    assert toy.snapshot() == before
    return run.err


@pytest.mark.parametrize(
    ("old", "hunk", "new"),
    [
        (b"one\r\ntwo\r\nthree\r\n", b" one\n-two\n+2\n three\n", b"one\r\n2\r\nthree\r\n"),
        (b"one\r\ntwo\r\nthree\r\n", b" one\r\n-two\r\n+2\r\n three\r\n", b"one\r\n2\r\nthree\r\n"),
        (b"caf\xe9\n\xff\xfe\nend\n", b" caf\xe9\n-\xff\xfe\n+\xd6\xd0\n end\n", b"caf\xe9\n\xd6\xd0\nend\n"),
    ],
)
def test_a_file_keeps_its_endings_and_its_bytes(toy: Toy, old: bytes, hunk: bytes, new: bytes) -> None:
    published = release(toy, {"data.txt": old})
    toy.add_patch("bytes", b"--- a/data.txt\n+++ b/data.txt\n@@ -1,3 +1,3 @@\n" + hunk)
    toy.apply()
    assert (toy.root / "data.txt").read_bytes() == new
    toy.ok("revert")
    assert toy.snapshot() == published


@pytest.mark.parametrize("text", ["// first\n" + GREET, GREET + "// last\n"])
@pytest.mark.parametrize("store_lost", [False, True])
def test_an_insertion_at_either_end_goes_in_once(toy: Toy, text: str, store_lost: bool) -> None:
    toy.add_patch("edge", {"src/greet.ts": text})
    toy.apply()
    if store_lost:
        shutil.rmtree(store_of(toy).folder)
    assert toy.apply("--json").json["files"] == []
    assert toy.read("src/greet.ts") == text


def test_a_twin_of_a_block_that_upstream_changed_is_not_patched(toy: Toy) -> None:
    block = "\topen();\n\tread();\n\tcheck();\n\tlimit(1);\n\tlog();\n\tflush();\n\tclose();\n"

    def source(first: str) -> dict[str, str]:
        return {"src/twins.ts": f"function first() {{\n{first}}}\n\nfunction second() {{\n{block}}}\n"}

    release(toy, source(block))
    toy.add_patch("limit", source(block.replace("limit(1)", "limit(2)")))
    release(toy, source(block.replace("limit(1)", "cap(9)")), "1.2.0")
    assert "limit does not fit" in refused(toy, 1, "apply")


def test_a_diff_applied_by_hand_is_recognised_and_can_be_reverted(toy: Toy) -> None:
    published = toy.snapshot()
    diff = toy.add_patch("howdy", {**HOWDY, **EXTRA})
    toy.add_patch("ciao", CIAO)
    subprocess.run(["git", "apply", diff], cwd=toy.root, check=True)
    by_hand = toy.snapshot()
    assert toy.states() == {"howdy": "applied", "ciao": "pending"}
    toy.ok("revert")
    assert toy.snapshot() == published
    toy.ok("rollback")
    assert toy.snapshot() == by_hand


def test_a_patch_file_that_is_edited_and_then_deleted(toy: Toy) -> None:
    published = toy.snapshot()
    toy.add_patch("howdy", {**HOWDY, **EXTRA})
    toy.apply()
    diff = toy.add_patch("howdy", CIAO)
    assert toy.states() == {"howdy": "outdated"}
    toy.apply()
    assert toy.snapshot() == published | {"src/greet.ts": (CIAO["src/greet.ts"].encode(), 0o100644)}
    diff.unlink()
    toy.ok("revert", "howdy")
    assert toy.snapshot() == published


@pytest.mark.parametrize("command", ["apply --no-verify", "revert", "revert howdy", "rollback"])
@pytest.mark.parametrize("path", ["src/greet.ts", BUNDLE])
def test_a_hand_edit_stops_a_write_and_force_saves_it(toy: Toy, monkeypatch, path: str, command: str) -> None:
    install_bundled(toy)
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    (toy.root / path).write_text(edit := toy.read(path) + "// mine\n")
    edited = toy.snapshot()
    assert toy.states() == {"howdy": "modified"}
    assert path in refused(toy, 1, *command.split())
    assert path in refused(toy, 1, *command.split(), "--dry-run")

    saved = toy.ok(*command.split(), "--force", "--json").json["rescued"]
    assert "// mine" not in toy.read(path)
    assert rescued() == {Path(saved[path]): edit.encode()}
    toy.ok("rollback")
    assert toy.snapshot() == edited


def test_other_files_are_left_alone(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("extra", EXTRA)
    toy.apply("howdy")
    mine = {"src/loud.ts": "// mine\n", "src/greet.ts": "// mine, on a patch\n", "src/new/deep/notes.txt": "mine\n"}
    toy.edit(mine)
    toy.apply("extra")
    toy.ok("revert", "extra", "--no-verify")
    toy.ok("rollback")
    assert {path: toy.read(path) for path in mine} == mine


@pytest.mark.parametrize(
    ("path", "text"),
    [("src/loud.ts", "// mine\n"), ("src/loud.ts", None), (SIBLING, "// mine\n"), ("src/loud.tsx", "// shadows\n")],
)
def test_a_stray_edit_is_not_built_in(toy: Toy, monkeypatch, path: str, text: str | None) -> None:
    install_bundled(toy, files={SIBLING: "narrow\n"})
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    expected = toy.snapshot()
    shutil.rmtree(store_of(toy).folder)
    toy.install("2.0.0")
    toy.edit({path: text})
    assert path in refused(toy, 1, "apply", "--no-verify")
    toy.apply("--force")
    assert toy.snapshot() == expected
    assert list(rescued().values()) == ([text.encode()] if text else [])


def test_a_bundle_edited_before_an_offline_apply_is_saved_once_that_is_known(toy: Toy, monkeypatch) -> None:
    install_bundled(toy)
    published = {BUNDLE: toy.releases["2.0.0"][BUNDLE]}
    toy.publish("2.1.0", {BUNDLE: "my own bundle\n"}, cached=False, entry=BUNDLE)
    toy.install("2.1.0")
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.publish("2.1.0", published, entry=BUNDLE)
    toy.add_patch("ciao", CIAO)
    assert BUNDLE in refused(toy, 1, "apply", "--no-verify")
    toy.apply("--force")
    assert list(rescued().values()) == [b"my own bundle\n"]


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_a_reinstall_or_an_upgrade_is_seen_from_content(toy: Toy, version: str) -> None:
    toy.publish("1.1.0", {"src/greet.ts": "// moved down\n" + GREET})
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.install(version)
    installed = toy.snapshot()
    assert toy.states() == {"howdy": "pending"}
    toy.ok("revert")
    assert toy.snapshot() == installed
    toy.apply()
    assert "howdy" in toy.read("src/greet.ts")
    toy.ok("revert")
    assert toy.snapshot() == installed


@pytest.mark.parametrize("upgraded", ["the main package", "the sibling"])
def test_an_upgrade_of_one_package_leaves_half_a_patch(toy: Toy, upgraded: str) -> None:
    release(toy, {SIBLING: "narrow\n"})
    toy.add_patch("both", {**HOWDY, SIBLING: "wide\n"})
    toy.apply()
    toy.publish("1.2.0", {SIBLING: "narrow\n"})
    files = toy.releases["1.2.0"].items()
    toy.edit({path: file for path, file in files if path.startswith("node_modules") == (upgraded == "the sibling")})
    assert toy.states() == {"both": "pending"}
    toy.ok("revert")
    assert (toy.read("src/greet.ts"), toy.read(SIBLING)) == (GREET, "narrow\n")


def test_two_installs_of_one_release_have_separate_state(toy: Toy, tmp_path: Path) -> None:
    other = Toy(tmp_path / "other")
    other.releases, other.manifest = toy.releases, toy.manifest
    other.install("1.0.0")
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO, enabled=False)
    toy.apply("ciao")
    assert other.states() == {"howdy": "pending", "ciao": "off"}
    assert other.run("rollback").status == 2
    other.apply()
    toy.ok("revert")
    assert (toy.read("src/greet.ts"), other.read("src/greet.ts")) == (GREET, HOWDY["src/greet.ts"])


def test_a_git_repository_around_and_an_odd_git_config_make_no_difference(toy: Toy, home, tmp_path, monkeypatch):
    published = toy.snapshot()
    toy.add_patch("howdy", {**HOWDY, **EXTRA, "src/spaces.ts": "trailing  \n"})
    toy.apply()
    expected = toy.snapshot()
    shutil.rmtree(store_of(toy).folder)
    toy.install("1.0.0")

    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text("node_modules\n")
    (tmp_path / ".gitattributes").write_text("* text eol=crlf\n")
    (home / ".gitconfig").write_text("[core]\nautocrlf=true\n[apply]\nwhitespace=fix\n[diff]\nnoprefix=true\n")
    monkeypatch.chdir(toy.root / "src")
    repository = snapshot(tmp_path / ".git")
    toy.apply()
    assert toy.snapshot() == expected
    toy.ok("revert")
    assert (toy.snapshot(), snapshot(tmp_path / ".git")) == (published, repository)


def test_other_hard_links_are_untouched(toy: Toy, tmp_path: Path) -> None:
    cache = Path(shutil.copytree(toy.root, tmp_path / "cache", copy_function=os.link))
    published = snapshot(cache)
    script = File(toy.read("src/loud.ts").encode(), executable=True)
    toy.add_patch("howdy", {**HOWDY, **EXTRA, "src/loud.ts": script})
    for command in (["apply", "--no-verify"], ["revert"], ["rollback"]):
        toy.ok(*command)
        assert snapshot(cache) == published
    assert os.access(toy.root / "src/loud.ts", os.X_OK)


def test_a_symlinked_root_is_the_same_install(toy: Toy, tmp_path: Path) -> None:
    published, real, link = toy.snapshot(), toy.root, tmp_path / "link"
    link.symlink_to(real)
    toy.add_patch("howdy", HOWDY)
    toy.root = link
    toy.apply()
    toy.root = real
    assert toy.states() == {"howdy": "applied"}
    toy.ok("rollback")
    assert (toy.snapshot(), link.is_symlink()) == (published, True)


@pytest.mark.parametrize("command", ["revert", "rollback"])
@pytest.mark.parametrize("linked", ["src", "src/greet.ts"])
def test_nothing_is_written_through_a_link_made_later(toy: Toy, tmp_path: Path, linked: str, command: str) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    (toy.root / linked).symlink_to((toy.root / linked).rename(tmp_path / "elsewhere"))
    assert "symbolic link" in refused(toy, 2, command, "--force")
    assert "howdy" in toy.read("src/greet.ts")


@pytest.mark.parametrize("mine", ["src/new", "src/new/deep/extra.ts/notes.txt"])
def test_a_file_in_the_way_is_named_and_kept(toy: Toy, mine: str) -> None:
    toy.add_patch("extra", EXTRA)
    toy.edit({mine: "mine\n"})
    assert f"{toy.root / mine} stands in the way" in refused(toy, 1, "apply", "--force")


def test_a_rename_by_case_alone_is_refused_where_both_names_are_one_file(toy: Toy) -> None:
    toy.add_patch("rename", {"README.md": None, "readme.md": toy.read("README.md")})
    os.link(toy.root / "README.md", toy.root / "readme.md")  # As macOS and Windows would show it.
    assert "would delete readme.md" in refused(toy, 2, "apply", "--force")


def test_files_and_folders_swap_places_and_back(toy: Toy) -> None:
    published = release(toy, {"a": "file\n", "b/c/d": "inner\n"})
    toy.add_patch("swap", {"a": None, "a/c/d": "inner\n", "b/c/d": None, "b": "file\n"})
    toy.apply()
    assert (toy.read("a/c/d"), toy.read("b")) == ("inner\n", "file\n")
    toy.ok("revert")
    assert toy.snapshot() == published


@pytest.mark.parametrize(("old", "new"), [("1.0.0", "1.0.0-mine"), ('"name"', "name"), ("src/cli.ts", "src/loud.ts")])
def test_a_patch_cannot_disguise_the_package(toy: Toy, old: str, new: str) -> None:
    toy.add_patch("disguise", {"package.json": toy.read("package.json").replace(old, new)})
    assert "disguise breaks package.json" in refused(toy, 2, "apply")
    toy.add_patch("disguise", {"package.json": toy.read("package.json").replace("{", '{"type": "module", ', 1)})
    toy.apply()


def test_new_files_are_as_readable_as_the_install_whatever_the_umask(toy: Toy) -> None:
    toy.add_patch("extra", EXTRA)
    os.umask(0o077)
    toy.apply()
    modes = [(toy.root / path).stat().st_mode & 0o777 for path in ("src/new", "src/new/deep", "src/new/deep/extra.ts")]
    assert modes == [0o755, 0o755, 0o644]


@pytest.fixture
def users_toy(toy: Toy, monkeypatch: pytest.MonkeyPatch) -> Iterator[Toy]:
    """A toy, and a home, in a folder that another user can reach."""
    # That user may be unable to read Python's own files, so all that is needed is imported now.
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.ok("revert")
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("HOME", folder)
        made = Toy(Path(folder).resolve())
        release(made, {"src/deep/last.ts": "// published\n"})
        made.add_patch("howdy", {**HOWDY, "src/added.ts": "// new\n", "src/deep/last.ts": "// patched\n"})
        yield made


def as_user(toy: Toy, *command: str) -> Run:
    """Root may write anywhere, so it hands everything to another user first."""

    def work() -> Run:
        if os.geteuid() == 0:
            for path in [Path.home(), *Path.home().rglob("*")]:
                os.chown(path, NOBODY, NOBODY)
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        return toy.run(*command)

    return start(work)()


@pytest.mark.parametrize("command", [("apply", "--no-verify"), ("revert",), ("rollback",)])
@pytest.mark.parametrize("folder", ["", "src", "src/deep", "the store"])
def test_a_read_only_folder_is_a_clear_error(users_toy: Toy, folder: str, command: tuple[str, ...]) -> None:
    toy = users_toy
    toy.apply()
    if command[0] == "apply":
        toy.ok("revert")
    before, states = toy.snapshot(), toy.states()
    locked = store_of(toy).folder if folder == "the store" else toy.root / folder
    locked.chmod(0o555)
    run = as_user(toy, *command)
    named = str(toy.root if folder == "src" else locked)
    assert (run.status, named in run.err, "Nothing was changed" in run.err) == (2, True, True), run
    assert toy.snapshot() == before
    assert {patch["id"]: patch["state"] for patch in as_user(toy, "status", "--json").json["patches"]} == states

    locked.chmod(0o755)
    assert as_user(toy, *command).status == 0
    assert toy.snapshot() != before


def test_a_read_only_file_is_replaced_and_stays_read_only(users_toy: Toy) -> None:
    (users_toy.root / "src/greet.ts").chmod(0o444)
    published = users_toy.snapshot()
    assert as_user(users_toy, "apply", "--no-verify").status == 0
    assert users_toy.snapshot()["src/greet.ts"] == (HOWDY["src/greet.ts"].encode(), 0o100444)
    assert as_user(users_toy, "revert").status == 0
    assert users_toy.snapshot() == published


def test_an_unreadable_file_is_a_clear_error(users_toy: Toy) -> None:
    (users_toy.root / "src/greet.ts").chmod(0)
    run = as_user(users_toy, "apply", "--no-verify")
    assert (run.status, "src/greet.ts: Permission denied.\nNothing was changed." in run.err) == (2, True), run
