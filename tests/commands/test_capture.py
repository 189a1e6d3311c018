"""capture."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from patchkit.manifest.locations import user_manifest
from tests.support.toy import GREET, Toy, run_patchkit

HOWDY = {"src/greet.ts": GREET.replace("hello", "howdy")}
CIAO = {"src/greet.ts": GREET.replace("goodbye", "ciao")}
SIBLING = "node_modules/@oh-my-pi/pi-tui/src/box.ts"


def capture(toy: Toy, *arguments: object) -> dict:
    return toy.ok("capture", "--no-verify", "--json", *arguments).json


def git(folder: Path, *arguments: object) -> str:
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
    env = os.environ | {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    return subprocess.check_output(["git", *identity, *map(str, arguments)], cwd=folder, env=env, text=True)


def test_capture_takes_edited_new_and_deleted_files_and_git_accepts_the_diff(toy: Toy) -> None:
    toy.publish("1.1.0", {SIBLING: "export const width = 1;\n"})
    toy.install("1.1.0")
    published = toy.snapshot()
    toy.edit({**HOWDY, "src/new/a b.ts": "export {};", "README.md": None, SIBLING: "export const width = 2;\n"})
    edited = toy.snapshot()

    result = toy.ok("capture", "mine", "--json").json
    assert result["checks"] == ["parses", "starts", "types"]
    assert result["anchors"]["src/greet.ts"] == {
        "before": ['const greeting = "hello";'],
        "after": ['const greeting = "howdy";'],
    }
    assert (toy.states(), toy.snapshot()) == ({"mine": "applied"}, edited)

    toy.ok("revert")
    assert toy.snapshot() == published
    git(toy.root, "apply", result["diff"])
    assert toy.snapshot() == edited


def test_capture_takes_only_what_no_patch_explains_and_stands_alone(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.replace("src/greet.ts", '"!"', '"?"')
    assert capture(toy, "query")["requires"] == []
    toy.ok("revert", "howdy", "--no-verify")
    assert toy.read("src/greet.ts") == GREET.replace('"!"', '"?"')


def test_an_edit_of_another_patchs_line_requires_that_patch(toy: Toy) -> None:
    toy.add_patch("ciao", CIAO)
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.replace("src/greet.ts", "howdy", "howdy there")
    assert capture(toy, "there")["requires"] == ["howdy"]
    edited = toy.snapshot()
    toy.install("1.0.0")
    toy.apply()
    assert toy.snapshot() == edited


def test_capturing_again_refreshes_a_patch_in_the_middle_of_the_stack(toy: Toy) -> None:
    toy.edit(HOWDY)
    capture(toy, "first")
    toy.replace("src/greet.ts", "goodbye", "ciao")
    capture(toy, "second")
    toy.replace("src/greet.ts", "howdy", "hi")
    toy.edit({"src/more.ts": "export {};\n"})
    assert toy.states()["first"] == "modified"

    assert capture(toy, "first")["paths"] == ["src/greet.ts", "src/more.ts"]
    assert toy.states() == {"first": "applied", "second": "applied"}
    toy.ok("revert", "second", "--no-verify")
    assert toy.read("src/greet.ts") == GREET.replace("hello", "hi")


def test_a_proposed_anchor_does_not_stop_a_patch_that_upstream_took_in_part(toy: Toy) -> None:
    toy.edit({"src/greet.ts": GREET.replace("hello", "howdy").replace("goodbye", "ciao")})
    assert len(capture(toy, "both")["anchors"]["src/greet.ts"]["after"]) == 2
    wanted = toy.read("src/greet.ts")
    toy.publish("1.1.0", HOWDY)
    toy.install("1.1.0")
    toy.apply()
    assert toy.read("src/greet.ts") == wanted


def test_a_variants_own_files_stay_files(toy: Toy) -> None:
    (toy.manifest.parent / "extra.ts").write_text("export {};\n")
    file = toy.add_patch("howdy", HOWDY, {"files": {"src/extra.ts": "extra.ts"}})
    toy.apply()
    toy.replace("src/greet.ts", "howdy", "hi")
    capture(toy, "howdy")
    assert "extra.ts" not in file.read_text()
    assert yaml.safe_load(toy.manifest.read_text())["patches"][0]["variants"][0]["files"] == {
        "src/extra.ts": "extra.ts"
    }


def test_capture_of_named_paths_leaves_the_rest(toy: Toy, monkeypatch) -> None:
    toy.edit({**HOWDY, "README.md": "notes\n", "src/loud.ts": "export const shout = String;\n"})
    monkeypatch.chdir(toy.root / "src")
    assert capture(toy, "mine", "greet.ts", "README.md")["paths"] == ["README.md", "src/greet.ts"]
    toy.ok("revert")
    assert toy.read("src/loud.ts") == "export const shout = String;\n"


def test_capture_leaves_out_litter_binaries_and_the_bundle(toy: Toy) -> None:
    toy.publish("1.1.0", {"dist/cli.js": "bundle\n"}, entry="dist/cli.js")
    toy.install("1.1.0")
    toy.edit({"dist/cli.js": "edited\n", "src/greet.ts~": GREET, "logo.png": b"\0"})
    refused = toy.run("capture", "mine")
    assert refused.status == 1
    assert all(text in refused.err for text in ("make the same edit in src/", "leftover", "binary"))


def test_an_edit_after_a_reinstall_does_not_undo_the_wiped_patch(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.install("1.0.0")
    toy.edit(CIAO)
    capture(toy, "ciao")
    toy.apply()
    assert toy.read("src/greet.ts") == GREET.replace("hello", "howdy").replace("goodbye", "ciao")


def test_capture_does_not_replace_a_patch_that_is_not_applied(toy: Toy) -> None:
    file = toy.add_patch("howdy", HOWDY)
    before = file.read_bytes()
    toy.edit({"README.md": "notes\n"})
    assert toy.run("capture", "howdy").status == 1
    assert file.read_bytes() == before


def test_a_capture_that_fails_its_checks_keeps_the_edits_and_can_be_repeated(toy: Toy) -> None:
    toy.replace("src/greet.ts", '"hello";', '"howdy;')
    failed = toy.run("capture", "mine")
    assert failed.status == 1
    assert "patchkit capture mine" in failed.err
    toy.replace("src/greet.ts", '"howdy;', '"howdy";')
    toy.ok("capture", "mine")
    assert toy.states() == {"mine": "applied"}


def test_the_first_capture_makes_the_users_manifest_with_the_built_in_patches(toy: Toy) -> None:
    toy.edit(HOWDY)
    assert run_patchkit("--root", toy.root, "capture", "mine", "--no-verify").status == 0
    saved = yaml.safe_load(user_manifest().read_text())
    assert saved["include"] == ["builtin"]
    assert saved["patches"][0]["variants"][0]["diff"] == "patches/mine/1.0.0.diff"


@pytest.mark.parametrize(("indent", "newline", "encoding"), [("", "\n", "utf-8"), ("    ", "\r\n", "utf-16")])
def test_adding_keeps_comments_order_and_a_symlink(toy: Toy, tmp_path, indent, newline, encoding) -> None:
    toy.add_patch("ciao", CIAO)
    entry = ["# Mine.", "- id: ciao  # short", "  variants: [{diff: ciao.diff, base: 1.0}]", "  enabled: no"]
    lines = ["# My patches", "---", "patches:", *(indent + line for line in entry), "format: 1  # last"]
    real = toy.manifest
    real.write_bytes(newline.join([*lines, ""]).encode(encoding))
    toy.manifest = tmp_path / "link.yaml"
    toy.manifest.symlink_to(real)
    toy.edit(HOWDY)
    summary = 'no: "quotes" # and\nlines {x}'

    capture(toy, "1.10", "--summary", summary)
    assert toy.manifest.is_symlink()
    assert [line for line in real.read_bytes().decode(encoding).split(newline) if line in lines] == lines
    assert [(p["id"], p["summary"]) for p in toy.run("status", "--json").json["patches"]][1] == ("1.10", summary)


@pytest.mark.parametrize("name", ["../escape", "a b", "", "a\n"])
def test_an_id_is_never_a_path(toy: Toy, name: str) -> None:
    toy.edit(HOWDY)
    assert toy.run("capture", name).status == 2


def test_a_path_out_through_a_symlink_is_refused(toy: Toy, tmp_path: Path) -> None:
    (tmp_path / "outside").mkdir()
    (toy.root / "src/link").symlink_to(tmp_path / "outside")
    toy.add_patch("escape", {"src/link/new.ts": "export {};\n"})
    assert toy.run("apply").status == 2
    assert not list((tmp_path / "outside").iterdir())


def test_an_edit_of_an_included_patch_is_not_lost_to_its_next_variant(toy: Toy) -> None:
    toy.publish("2.0.0")
    toy.add_patch("howdy", HOWDY)
    toy.entries[0]["variants"].append({"base": "2.0.0", "diff": "howdy.diff"})
    toy.save_manifest()
    toy.manifest.rename(toy.manifest.with_name("team.yaml"))
    toy.manifest.write_text("format: 1\ninclude: [team.yaml]\n")
    toy.apply()
    toy.replace("src/greet.ts", "howdy", "howdy there")
    refused = toy.run("capture", "howdy")
    assert refused.status == 1
    assert "patchkit capture my-howdy" in refused.err
    capture(toy, "my-howdy")
    toy.install("2.0.0")
    toy.apply()
    assert "howdy there" in toy.read("src/greet.ts")


def test_a_refresh_names_the_variants_that_lack_it(toy: Toy) -> None:
    toy.publish("2.0.0")
    toy.edit(HOWDY)
    assert capture(toy, "mine")["other_bases"] == []
    toy.ok("rebase", "mine", "--onto", "2.0.0")
    toy.replace("src/greet.ts", "goodbye", "ciao")
    assert "variants for 2.0.0 do not gain" in toy.ok("capture", "mine", "--no-verify").out


def test_a_mistyped_path_is_an_error_and_a_deleted_one_is_not(toy: Toy) -> None:
    toy.edit({**HOWDY, "README.md": None})
    refused = toy.run("capture", "mine", "README.md", "src/gret.ts")
    assert (refused.status, toy.states()) == (2, {})
    assert "src/gret.ts" in refused.err
    assert capture(toy, "mine", "README.md")["paths"] == ["README.md"]


def test_a_stray_link_does_not_stop_a_capture(toy: Toy) -> None:
    toy.edit(HOWDY)
    (toy.root / "src/link.ts").symlink_to("greet.ts")
    captured = capture(toy, "mine")
    assert (captured["paths"], list(captured["left_out"])) == (["src/greet.ts"], ["src/link.ts"])


def test_a_failed_capture_can_be_replaced_by_other_edits(toy: Toy) -> None:
    toy.edit({"src/bad.ts": "export const x = (;\n"})
    assert "still stand in the install" in toy.run("capture", "mine").err
    toy.edit({"src/bad.ts": None, **HOWDY})
    assert "--force" in toy.run("capture", "mine").err
    assert capture(toy, "mine", "--force")["paths"] == ["src/greet.ts"]
    assert toy.states() == {"mine": "applied"}


@pytest.mark.parametrize("name", ["1234", "1.10", "007", "true", "no"])
def test_an_id_that_yaml_reads_as_a_value_is_not_added_twice(toy: Toy, name: str) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.manifest.write_text(toy.manifest.read_text().replace("id: howdy", f"id: {name}"))
    toy.apply()
    toy.replace("src/greet.ts", "goodbye", "ciao")
    capture(toy, name)
    assert toy.states() == {name: "applied"}


def test_a_refresh_says_where_the_diff_that_it_replaces_went(toy: Toy) -> None:
    toy.add_patch("mine", HOWDY)
    toy.apply()
    never_applied = toy.add_patch("mine", CIAO).read_bytes()
    toy.replace("src/greet.ts", '"!"', '"?"')
    assert Path(capture(toy, "mine")["replaced"]).read_bytes() == never_applied


def test_redoing_only_the_conflict_by_hand_does_not_drop_the_rest(toy: Toy) -> None:
    toy.add_patch("howdy", {**HOWDY, "README.md": "# Howdy\n"})
    toy.publish("2.0.0", {"src/greet.ts": GREET.replace("hello", "hi")})
    toy.install("2.0.0")
    toy.edit(HOWDY)
    refused = toy.run("capture", "howdy")
    assert refused.status == 1
    assert "README.md" in refused.err
    toy.edit({"README.md": "# Howdy\n"})
    assert capture(toy, "howdy")["paths"] == ["README.md", "src/greet.ts"]
