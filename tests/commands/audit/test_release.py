"""`patchkit audit` against the published release."""

import os
import shutil

from patchkit.base.tree import File
from tests.support.toy import GREET, Toy, snapshot

HOWDY = {"src/greet.ts": GREET.replace("hello", "howdy"), "src/new.ts": "export {};\n", "README.md": None}
SIBLING = "node_modules/@oh-my-pi/pi-tui/src/box.ts"


def audit(toy: Toy, *arguments: object) -> dict[str, tuple[str, str]]:
    done = toy.run("audit", "--json", *arguments)
    differences = done.json["differences"]
    assert done.status == any(each["drift"] for each in differences) == (not done.json["ok"])
    return {each["path"]: (each["owner"], each["change"]) for each in differences}


def with_sibling(toy: Toy, **options: object) -> None:
    toy.publish("2.0.0", {SIBLING: "box\n"}, **options)
    toy.install("2.0.0")


def test_a_fresh_install_has_no_drift_and_an_audit_writes_nothing(toy: Toy, home):
    before = toy.snapshot(), snapshot(home / ".local")
    assert toy.ok("audit").out == "No drift: 1 package compared with the published OMP 1.0.0.\n"
    assert (toy.snapshot(), snapshot(home / ".local")) == before


def test_an_edit_of_the_same_size_and_date_is_seen(toy: Toy):
    was = (toy.root / "src/greet.ts").stat()
    toy.replace("src/greet.ts", "hello", "howdy")
    os.utime(toy.root / "src/greet.ts", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert audit(toy) == {"src/greet.ts": ("stray", "edited")}


def test_added_missing_and_re_moded_files(toy: Toy):
    toy.edit({"src/deep/.new": "", "README.md": None, "src/greet.ts": File(GREET.encode(), True), "src/loud.ts": None})
    toy.edit({"src/loud.ts/inner": ""})
    assert audit(toy) == {
        "README.md": ("stray", "missing"),
        "src/deep/.new": ("stray", "added"),
        "src/greet.ts": ("stray", "mode"),
        "src/loud.ts": ("stray", "missing"),
        "src/loud.ts/inner": ("stray", "added"),
    }


def test_links_and_pipes_are_seen_and_not_followed_for_ever(toy: Toy):
    (toy.root / "src/dangling").symlink_to("nowhere")
    (toy.root / "src/round").symlink_to("..")
    (toy.root / "src/self").symlink_to("self")
    os.mkfifo(toy.root / "src/pipe")
    expected = {f"src/{name}": ("stray", "added") for name in ("dangling", "round", "self", "pipe")}
    assert audit(toy, "--diff") == expected


def test_a_name_that_is_not_utf8_is_shown(toy: Toy):
    toy.edit({os.fsdecode(b"src/caf\xe9.ts"): b"caf\xe9\n"})
    shown = toy.run("audit", "--diff").out
    assert "src/caf\ufffd.ts: added" in shown
    assert "+caf\ufffd\n" in shown


def test_what_patches_explain_is_not_drift(toy: Toy):
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", {"src/greet.ts": GREET.replace("goodbye", "ciao")})
    toy.apply()
    toy.manifest.unlink()
    assert audit(toy) == {
        "README.md": ("patch", "missing"),
        "src/greet.ts": ("patch", "edited"),
        "src/new.ts": ("patch", "added"),
    }
    assert "src/greet.ts: patched by howdy, ciao" in toy.ok("audit", "--verbose").out


def test_a_listed_patch_that_was_applied_by_hand_is_recognised(toy: Toy):
    toy.add_patch("howdy", HOWDY, enabled=False)
    toy.edit(HOWDY)
    assert {owner for owner, _ in audit(toy).values()} == {"patch"}


def test_an_edit_on_top_of_a_patch_is_shown_without_the_patch(toy: Toy):
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.replace("src/greet.ts", "goodbye", "ciao")
    toy.edit({"src/new.ts": None})
    found = audit(toy)
    assert (found["src/greet.ts"], found["src/new.ts"]) == (("edit-on-patch", "edited"), ("edit-on-patch", "missing"))
    shown = toy.run("audit", "--diff").out
    assert '+\tconst farewell = "ciao";' in shown
    assert "hello" not in shown


def test_a_patched_file_that_is_re_moded_is_drift(toy: Toy):
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    (toy.root / "src/greet.ts").chmod(0o755)
    assert audit(toy)["src/greet.ts"] == ("edit-on-patch", "mode")


def test_patches_that_a_reinstall_wiped_leave_no_drift(toy: Toy):
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.install("1.0.0")
    assert audit(toy) == {}


def test_the_shown_diff_can_be_imported(toy: Toy, tmp_path):
    toy.edit({**HOWDY, "src/image": b"\0"})
    (tmp_path / "drift.diff").write_text(toy.run("audit", "--diff").out)
    toy.ok("import", tmp_path / "drift.diff", "--id", "mine")
    assert [path for path, (owner, _) in audit(toy).items() if owner != "patch"] == ["src/image"]


def test_a_changed_addon_is_listed_and_not_shown(toy: Toy):
    toy.publish("2.0.0", {"native/a.node": "code"})
    toy.install("2.0.0")
    toy.edit({"native/a.node": "other code"})
    [found] = toy.run("audit", "--json", "--diff").json["differences"]
    assert (found["path"], found["drift"], found["diff"]) == ("native/a.node", True, None)


def test_what_installers_do_is_not_drift(toy: Toy):
    toy.publish("2.0.0", {"examples/.gitignore": "out\n"})
    toy.install("2.0.0")
    toy.edit({"examples/.gitignore": None, "examples/.npmignore": "out\n", ".bun-tag-1": "", "node_modules/a/b.js": ""})
    (toy.root / "src/cli.ts").chmod(0o777)
    assert audit(toy) == {}
    toy.edit({"examples/.npmignore": "other\n"})
    assert audit(toy) == {"examples/.gitignore": ("stray", "missing"), "examples/.npmignore": ("stray", "added")}


def test_siblings_are_covered_and_package_narrows(toy: Toy):
    with_sibling(toy)
    toy.edit({SIBLING: "edited\n", "README.md": "edited\n"})
    assert list(audit(toy)) == ["README.md", SIBLING]
    assert list(audit(toy, "--package", "@oh-my-pi/pi-tui")) == [SIBLING]
    assert list(audit(toy, "--package", "pi-coding-agent")) == ["README.md"]
    refused = toy.run("audit", "--package", "tui")
    assert refused.status == 2
    assert "pi-coding-agent, pi-tui" in refused.err


def test_an_absent_sibling_is_unchecked(toy: Toy):
    with_sibling(toy)
    toy.edit({SIBLING: None, "node_modules/@oh-my-pi/pi-tui/package.json": None})
    assert toy.ok("audit", "--json").json["unchecked"] == {"pi-tui": "not installed"}


def test_without_the_registry_a_sibling_is_unchecked_and_the_rest_unconfirmed(toy: Toy):
    with_sibling(toy, cached=False)
    first = toy.ok("audit", "--json").json
    assert (first["unchecked"], first["confirmed"]) == ({"pi-tui": "its published files cannot be had"}, False)
    toy.edit({SIBLING: "edited\n", "README.md": "edited\n"})
    assert audit(toy) == {"README.md": ("stray", "edited")}


def test_a_patch_applied_by_hand_in_another_patchs_file_is_no_drift(toy: Toy):
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.add_patch("ciao", {"src/greet.ts": GREET.replace("goodbye", "ciao")})
    toy.replace("src/greet.ts", "goodbye", "ciao")
    assert toy.states()["ciao"] == "applied"
    assert audit(toy)["src/greet.ts"] == ("patch", "edited")


def test_a_bare_tarball_is_not_told_to_rebuild(toy: Toy):
    toy.publish("2.0.0", {SIBLING: "box", "dist/cli.js": "bundle"}, entry="dist/cli.js")
    toy.install("2.0.0")
    shutil.rmtree(toy.root / "node_modules")
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    assert audit(toy)["dist/cli.js"] == ("stale-bundle", "stale")
    assert "next:" not in toy.run("audit").out
