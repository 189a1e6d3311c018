"""rebase, by itself and by hand."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from patchkit.omp.releases.published import release_folder
from tests.support.mirror import install_toy, omp
from tests.support.released import released_patchkit
from tests.support.scenes import CIAO, HOWDY, rescued
from tests.support.toy import GREET, Toy, run_patchkit

pytestmark = pytest.mark.slow
REWORDED = {"src/greet.ts": GREET.replace("hello", "hi")}


def test_rebase_of_a_file_between_versions_tarballs_and_folders(toy: Toy, tmp_path: Path) -> None:
    file = toy.add_patch("howdy", HOWDY)
    with tarfile.open(tmp_path / "old.tgz", "w:gz") as archive:
        archive.add(toy.root, "package")
    toy.publish("1.1.0", {"src/greet.ts": None, "src/moved.ts": GREET})
    toy.publish("1.2.0", HOWDY)
    toy.publish("1.3.0", {"src/greet.ts": GREET.replace("hello", "hi")})
    toy.install("1.1.0")

    ported = run_patchkit("rebase", file, "--from", tmp_path / "old.tgz", "--onto", toy.root)
    assert (ported.status, ported.out.encode()) == (0, toy.diff({"src/moved.ts": HOWDY["src/greet.ts"]}))
    assert "src/moved.ts" in ported.err
    assert run_patchkit("rebase", file, "--from", "1.0.0", "--onto", "1.2.0")[:2] == (0, "")
    assert run_patchkit("rebase", file, "--from", "1.0.0", "--onto", "1.3.0")[:2] == (1, "")


def test_rebase_saves_a_variant_that_needs_no_base(toy: Toy) -> None:
    toy.edit(HOWDY)
    toy.ok("capture", "howdy", "--no-verify")
    toy.publish("1.1.0", {"src/greet.ts": None, "src/moved.ts": GREET})
    assert toy.ok("rebase", "howdy", "--onto", "1.1.0", "--json").json["outcome"] == "saved"
    assert toy.ok("rebase", "howdy", "--onto", "1.1.0", "--json").json["outcome"] == "fits"
    toy.install("1.1.0")
    assert toy.apply("--json").json["patches"][0]["notes"] == []
    assert toy.read("src/moved.ts") == HOWDY["src/greet.ts"]


def test_rebase_onto_a_patched_folder_means_its_release(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.publish("1.1.0", {"src/greet.ts": "// moved down\n" + GREET})
    toy.install("1.1.0")
    toy.apply()
    assert toy.ok("rebase", "howdy", "--onto", toy.root, "--json").json["outcome"] == "saved"


def test_a_conflict_is_resolved_in_a_work_folder(toy: Toy) -> None:
    toy.add_patch("howdy", {**HOWDY, "README.md": None, "src/new.ts": "export {};\n"})
    toy.publish("1.1.0", {"src/greet.ts": GREET.replace("hello", "hi")})
    toy.install("1.1.0")
    published = toy.snapshot()

    for _ in range(2):
        started = toy.run("rebase", "howdy", "--json")
        assert (started.status, started.json["unresolved"]) == (1, ["src/greet.ts"])
    work = Path(started.json["folder"], "src/greet.ts")
    assert "<<<<<<<" in work.read_text()
    assert toy.snapshot() == published

    work.write_text(GREET.replace("hello", "hi howdy"))
    toy.ok("rebase", "howdy")
    assert not work.exists()
    toy.apply()
    assert "hi howdy" in toy.read("src/greet.ts")
    assert ((toy.root / "README.md").exists(), (toy.root / "src/new.ts").exists()) == (False, True)


def test_a_resolution_is_not_saved_for_a_patch_that_has_changed(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.publish("1.1.0", {"src/greet.ts": GREET.replace("hello", "hi")})
    folder = Path(toy.run("rebase", "howdy", "--onto", "1.1.0", "--json").json["folder"])
    toy.add_patch("howdy", {**HOWDY, "README.md": "more\n"})
    assert "--abort" in toy.run("rebase", "howdy", "--onto", "1.1.0").err
    toy.ok("rebase", "howdy", "--onto", "1.1.0", "--abort")
    assert not folder.exists()


def test_rebase_onto_another_release_says_what_is_true_of_it(toy: Toy) -> None:
    toy.publish("2.0.0")
    toy.add_patch("howdy", HOWDY)
    assert "no version, tarball or folder" in toy.run("rebase", "howdy", "--onto", "typo.tgz").err
    assert "next: patchkit upgrade 2.0.0" in toy.ok("rebase", "howdy", "--onto", "2.0.0").out


@pytest.mark.parametrize("resolve", [Path.unlink, lambda file: file.write_text("")], ids=["deleted", "emptied"])
def test_a_deletion_that_conflicts_can_be_kept(toy: Toy, resolve) -> None:
    toy.add_patch("tidy", {**HOWDY, "README.md": None})
    toy.publish("2.0.0", {"README.md": "# A newer toy\n"})
    toy.install("2.0.0")
    resolve(Path(toy.run("rebase", "tidy", "--json").json["folder"], "README.md"))
    toy.ok("rebase", "tidy")
    toy.apply()
    assert not (toy.root / "README.md").exists()
    assert toy.read("src/greet.ts") == HOWDY["src/greet.ts"]


def test_the_markers_show_the_base_and_name_all_three_sides(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.publish("1.1.0", REWORDED)
    text = Path(toy.run("rebase", "howdy", "--onto", "1.1.0", "--json").json["folder"], "src/greet.ts").read_text()
    block = text[text.index("<<<<<<<") :].splitlines()[:7]
    assert block[:6] == [
        "<<<<<<< OMP 1.1.0",
        '\tconst greeting = "hi";',
        "||||||| base, OMP 1.0.0",
        '\tconst greeting = "hello";',
        "=======",
        '\tconst greeting = "howdy";',
    ]
    assert block[6].startswith(">>>>>>> patch howdy")


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_rebase_in_progress_goes_on_whatever_it_is_onto(toy: Toy, upgraded: bool) -> None:
    toy.add_patch("ciao", CIAO)
    toy.add_patch("howdy", HOWDY)
    toy.publish("1.1.0", REWORDED)
    work = Path(toy.run("rebase", "howdy", "--onto", "1.1.0", "--json").json["folder"], "src/greet.ts")
    toy.ok("revert", "ciao")
    if upgraded:
        toy.install("1.1.0")
    work.write_text(CIAO["src/greet.ts"].replace("hello", "hi howdy"))
    done = toy.ok("rebase", "howdy", "--json").json
    assert (done["outcome"], done["onto"]) == ("saved", "1.1.0")


def test_an_abort_needs_no_release_named_and_keeps_what_the_user_wrote(toy: Toy) -> None:
    toy.add_patch("howdy", {**HOWDY, "README.md": "more\n"})
    toy.publish("1.1.0", REWORDED)
    folder = Path(toy.run("rebase", "howdy", "--onto", "1.1.0", "--json").json["folder"])
    (folder / "src/greet.ts").write_text("half done\n")
    toy.ok("rebase", "howdy", "--abort")
    assert (folder.exists(), list(rescued().values())) == (False, [b"half done\n"])


def test_an_abort_needs_neither_the_release_nor_an_install(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.publish("1.1.0", REWORDED)
    folder = Path(toy.run("rebase", "howdy", "--onto", "1.1.0", "--json").json["folder"])
    shutil.rmtree(release_folder("1.1.0"))
    assert (run_patchkit("rebase", "howdy", "--abort").status, folder.exists()) == (0, False)


def test_a_resolution_outlives_the_loss_of_the_folders_note(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.publish("1.1.0", REWORDED)
    folder = Path(toy.run("rebase", "howdy", "--onto", "1.1.0", "--json").json["folder"])
    (folder / "src/greet.ts").write_text("resolved\n")
    (folder / ".patchkit-rebase.json").unlink()
    assert "Saved your edit" in toy.run("rebase", "howdy").out
    assert list(rescued().values()) == [b"resolved\n"]


def test_the_hints_suit_two_rebases_at_once_and_a_newer_install(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    for version in ("1.1.0", "2.0.0"):
        toy.publish(version, REWORDED)
    work = Path(toy.run("rebase", "howdy", "--onto", "1.1.0", "--json").json["folder"], "src/greet.ts")
    toy.install("2.0.0")
    assert "`patchkit rebase howdy --onto 2.0.0 " in toy.run("rebase", "howdy", "--onto", "2.0.0").out
    work.write_text(HOWDY["src/greet.ts"])
    assert "next: patchkit status" in toy.ok("rebase", "howdy", "--onto", "1.1.0", "--no-verify").out


def test_a_rebase_that_the_first_release_of_patchkit_began(mirror, tmp_path: Path, monkeypatch) -> None:
    mirror.toy.add_patch("howdy", HOWDY, {"anchors": {"src/greet.ts": {"after": ["howdy"]}}})
    mirror.publish("2.0.0", REWORDED)
    install_toy("2.0.0", tmp_path / "bun", monkeypatch)
    begun = json.loads(subprocess.run([released_patchkit(), "rebase", "howdy", "--json"], capture_output=True).stdout)
    assert run_patchkit("rebase", "howdy", "--json").json["unresolved"] == ["src/greet.ts"]
    Path(begun["folder"], "src/greet.ts").write_text(GREET.replace("hello", "hi howdy"))
    assert (run_patchkit("rebase", "howdy").status, run_patchkit("apply", "--no-verify").status) == (0, 0)
    assert omp()[0]["said"] == "hi howdy you!"


def test_a_diff_with_no_base_opens_with_its_own_context_as_the_base(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY, {"base": None})
    toy.publish("1.1.0", REWORDED)
    toy.install("1.1.0")
    work = Path(toy.run("rebase", "howdy", "--json").json["folder"], "src/greet.ts")
    assert all(word in work.read_text() for word in ('"hi"', '"hello"', '"howdy"', "as the diff shows it"))
    work.write_text(HOWDY["src/greet.ts"])
    toy.ok("rebase", "howdy", "--no-verify")
    toy.apply()
    assert toy.read("src/greet.ts") == HOWDY["src/greet.ts"]


def test_a_resolution_that_fails_a_check_is_not_saved(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.publish("1.1.0", REWORDED)
    toy.install("1.1.0")
    work = Path(toy.run("rebase", "howdy", "--json").json["folder"], "src/greet.ts")
    manifest, installed = toy.manifest.read_text(), toy.snapshot()
    work.write_text(HOWDY["src/greet.ts"] + 'throw new Error("boom");\n')
    failed = toy.run("rebase", "howdy")
    assert (failed.status, "boom" in failed.out, work.exists()) == (1, True, True)
    assert (toy.manifest.read_text(), toy.snapshot()) == (manifest, installed)
