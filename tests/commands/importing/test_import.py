"""`import` keeps every diff that it can read, and says how it stands."""

import io
import sys
from pathlib import Path

import pytest
import yaml

from patchkit.commands.importing.base import MOST_DOWNLOADS
from patchkit.manifest import edit
from tests.support.diffs import git
from tests.support.mirror import HOWDY, QUIET, REWORDED, Mirror
from tests.support.toy import GREET, Toy, run_patchkit, snapshot

BYE = {"src/greet.ts": GREET.replace("goodbye", "so long")}
THERE = {"src/greet.ts": GREET.replace("hello", "howdy there")}


def saved(tmp_path: Path, diff: bytes, name: str = "fix.patch") -> Path:
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(diff)
    return tmp_path / name


def mail(diff: bytes, subject: str = "Say howdy", date: str = "Wed, 1 Jan 2020 12:00:00 +0000") -> bytes:
    head = f"From {'0' * 40} Mon Sep 17 00:00:00 2001\nDate: {date}\nSubject: [PATCH 1/1] {subject}\n\n---\n"
    return head.encode() + diff


def without_hashes(diff: bytes) -> bytes:
    return b"".join(line for line in diff.splitlines(True) if not line.startswith(b"index "))


def test_import_changes_nothing_and_gathers_variants(toy: Toy, tmp_path: Path) -> None:
    published = toy.snapshot()
    file = tmp_path / "howdy.patch"
    file.write_bytes(toy.diff(HOWDY).decode().replace("\n", "\r\n").encode("utf-16"))
    toy.manifest = tmp_path / "new/manifest.yaml"
    assert toy.ok("import", file, "--id", "howdy", "--json").json["base"] == "1.0.0"
    assert toy.snapshot() == published
    assert toy.run("import", file, "--id", "howdy").status == 1

    toy.publish("1.1.0", {"src/greet.ts": GREET.replace("hello", "hi")})
    file.write_bytes(toy.diff(HOWDY, base="1.1.0"))
    toy.ok("import", file, "--id", "howdy", "--base", "1.1.0")
    for version in ("1.0.0", "1.1.0"):
        toy.install(version)
        toy.apply()
        assert toy.read("src/greet.ts") == HOWDY["src/greet.ts"]


def test_a_series_is_imported_in_order(toy: Toy, tmp_path: Path) -> None:
    second = {"src/greet.ts": GREET.replace("hello", "howdy there")}
    for name, diff in {"first": toy.diff(HOWDY), "second": toy.diff(second, on=HOWDY)}.items():
        (tmp_path / name).write_bytes(diff)
        toy.ok("import", tmp_path / name, "--id", name)
    toy.apply("second")
    assert toy.read("src/greet.ts") == second["src/greet.ts"]


@pytest.mark.parametrize("content", ["", "<html>Not found</html>", "--- a/../x\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n"])
def test_a_bad_file_is_not_imported(toy: Toy, tmp_path: Path, content: str) -> None:
    (tmp_path / "bad.patch").write_text(content)
    before = toy.manifest.read_bytes()
    refused = toy.run("import", tmp_path / "bad.patch", "--id", "bad")
    assert (refused.status, toy.manifest.read_bytes()) == (2, before)
    assert "bad.patch" in refused.err


@pytest.mark.parametrize("version", ["1.0.0", "1.0.5"], ids=["published", "only in the fork"])
def test_import_from_a_fork(toy: Toy, tmp_path: Path, home: Path, version: str) -> None:
    (home / ".gitconfig").write_text("[diff]\nnoprefix = true\nexternal = false\n[color]\nui = always\n")
    toy.publish("1.0.5", {"src/greet.ts": GREET.replace('"!"', '"."')}, cached=False)
    fork = Toy(tmp_path)
    fork.root = tmp_path / "fork/packages/coding-agent"
    fork.edit(toy.releases[version])
    fork.replace("package.json", "{", '{"files": ["src"], ')
    repository = tmp_path / "fork"
    git(repository, "init")
    for change in (lambda: None, lambda: fork.replace("src/greet.ts", "hello", "howdy")):
        change()
        git(repository, "add", ".")
        git(repository, "commit", "-m", "step")
    fork.edit({"test/greet.test.ts": "unpublished\n", "src/new.ts": "export {};\n", "../../notes": ""})
    git(repository, "add", ".")
    git(repository, "commit", "-m", "test")

    result = toy.ok("import", "--git", repository, "HEAD~2..HEAD", "--id", "mine", "--json").json
    assert (result["base"], result["paths"]) == ("1.0.0", ["src/greet.ts", "src/new.ts"])
    assert list(result["left_out"]) == ["test/greet.test.ts", "notes"]
    toy.apply()
    assert toy.read("src/greet.ts") == HOWDY["src/greet.ts"]
    assert toy.run("import", "--git", repository, "nowhere..HEAD", "--id", "other").status == 2


def test_a_diff_of_the_bundle_does_not_get_into_the_manifest(toy: Toy, tmp_path: Path) -> None:
    toy.publish("1.1.0", {"dist/cli.js": "bundle\n"}, entry="dist/cli.js")
    toy.install("1.1.0")
    file = tmp_path / "fix.patch"
    file.write_bytes(toy.diff({"dist/cli.js": "edited\n"}))
    refused = toy.run("import", file, "--id", "fix")
    assert (refused.status, toy.states()) == (2, {})
    assert "make the same edit in src/" in refused.err

    file.write_bytes(toy.diff({"dist/cli.js": "edited\n", **HOWDY}))
    imported = toy.ok("import", file, "--id", "fix", "--json").json
    assert (imported["paths"], list(imported["left_out"])) == (["src/greet.ts"], ["dist/cli.js"])
    assert toy.states() == {"fix": "pending"}


@pytest.mark.slow
@pytest.mark.parametrize("base", [[], ["--base", "0.9.0"], ["--base", "1.0.0"]], ids=["unknown", "lacking", "wrong"])
def test_a_diff_that_does_not_fit_is_kept_as_a_conflict(toy: Toy, tmp_path: Path, base: list[str]) -> None:
    file = saved(tmp_path, toy.diff(HOWDY, on=REWORDED))
    done = toy.run("import", file, *base)
    assert (done.status, toy.states()) == (1, {"fix": "conflict"})
    assert "next: patchkit rebase fix" in done.out and '"salut"' in done.out
    assert "with --base" not in done.out + done.err
    (variant,) = yaml.safe_load(toy.manifest.read_text())["patches"][0]["variants"]
    assert variant.get("base") == (base[1] if base else None)
    assert toy.run("import", file, *base).status == 1
    assert toy.run("import", file, *base, "--force", "--json").json["state"] == "conflict"
    assert len(list(toy.manifest.parent.rglob("*.diff"))) == 1


@pytest.mark.slow
def test_a_diff_whose_base_the_registry_lacks_is_placed_by_content(toy: Toy, tmp_path: Path) -> None:
    result = toy.ok("import", saved(tmp_path, toy.diff(HOWDY)), "--base", "0.9.0", "--json").json
    assert (result["base"], result["state"]) == ("0.9.0", "pending")
    toy.apply()
    assert toy.read("src/greet.ts") == HOWDY["src/greet.ts"]


def test_a_diff_that_the_release_has_is_upstream(toy: Toy, tmp_path: Path) -> None:
    assert "already" in toy.ok("import", saved(tmp_path, toy.diff({"src/greet.ts": GREET}, on=HOWDY))).out
    assert toy.states() == {"fix": "upstream"}


def test_a_conflict_with_another_patch_is_reported(toy: Toy, tmp_path: Path) -> None:
    toy.add_patch("there", THERE)
    assert toy.run("import", saved(tmp_path, toy.diff(HOWDY))).status == 1
    assert toy.states() == {"there": "pending", "fix": "conflict"}


@pytest.mark.slow
def test_a_diff_of_unknown_base_does_not_hide_behind_another_variant(toy: Toy, tmp_path: Path) -> None:
    toy.add_patch("fix", HOWDY)
    refused = toy.run("import", saved(tmp_path, toy.diff(HOWDY, on=REWORDED)), "--id", "fix", "--force")
    assert refused.status == 1 and "The manifest was not changed." in refused.err


@pytest.mark.parametrize(
    ("name", "hashes", "base"),
    [("fix.patch", True, "0.7.0"), ("fix-0.8.0.patch", False, "0.8.0"), ("fix.patch", False, "0.9.0")],
    ids=["by its hashes", "by its name", "the newest that fits"],
)
def test_the_base_is_found_among_the_cached(toy: Toy, tmp_path: Path, name: str, hashes: bool, base: str) -> None:
    for version in ("0.7.0", "0.8.0", "0.9.0"):
        toy.publish(version, {"src/greet.ts": GREET.replace('"!"', '"?"') + f"// {version}\n"})
    diff = toy.diff(
        {"src/greet.ts": GREET.replace('"!"', '"?"').replace("name}$", "name} $") + "// 0.7.0\n"}, base="0.7.0"
    )
    result = toy.run("import", saved(tmp_path, diff if hashes else without_hashes(diff), name), "--json").json
    assert (result["id"], result["base"]) == ("fix", base)


def many_releases(mirror: Mirror, count: int) -> Toy:
    """Each rewrites one more line of a table, so that a diff fits one release alone."""
    for number in range(count):
        rows = "".join(f"row {row} {'new' if row < number else 'old'}\n" for row in range(count))
        mirror.publish(f"2.{number}.0", {"src/table.md": rows})
    mirror.toy.install(f"2.{count - 1}.0")
    return mirror.toy


def table_diff(toy: Toy, number: int) -> bytes:
    rows = toy.releases[base := f"2.{number}.0"]["src/table.md"].data.replace(b"old", b"mine").replace(b"new", b"my")
    return toy.diff({"src/table.md": rows}, base=base)


def downloads(mirror: Mirror) -> int:
    return len({request for request in mirror.requests if "agent-2." in request})


@pytest.mark.slow
def test_the_base_is_found_in_the_registry(mirror: Mirror, tmp_path: Path, monkeypatch) -> None:
    monkeypatch.setattr("patchkit.omp.releases.published.KEPT_RELEASES", 2)  # The search must not drop what it reads.
    toy = many_releases(mirror, 24)
    done = toy.run("import", saved(tmp_path, table_diff(toy, 13)), "--json")
    assert done.json["base"] == "2.13.0"
    assert "Trying OMP 2.13.0" in done.err


@pytest.mark.slow
def test_a_mails_date_leads_to_its_base_and_a_search_is_bounded(mirror: Mirror, tmp_path: Path) -> None:
    toy = many_releases(mirror, 24)
    mirror.dates |= {f"2.{number}.0": f"2021-01-{number + 1:02}T00:00:00.000Z" for number in range(24)}
    file = saved(tmp_path, mail(table_diff(toy, 5), date="Wed, 6 Jan 2021 12:00:00 +0100"))
    assert toy.run("import", file, "--json").json["base"] == "2.5.0"
    assert downloads(mirror) == 2  # With the installed release.
    hopeless = toy.diff({"src/greet.ts": "two\n"}, on={"src/greet.ts": "one\n"})
    assert toy.run("import", saved(tmp_path, hopeless), "--id", "other", "--json").json["base"] is None
    assert 2 < downloads(mirror) <= 2 + MOST_DOWNLOADS


def test_a_changelog_tests_and_excluded_files_never_block(toy: Toy, tmp_path: Path) -> None:
    others = dict.fromkeys(["CHANGELOG.md", "test/a.test.ts", "src/gen/deep/x.ts"], "only on main\n")
    diff = toy.diff(HOWDY | dict.fromkeys(others, "changed\n"), on=others)
    diff += b"diff --git a/src/i.png b/src/i.png\nindex 1..2 100644\nBinary files a/src/i.png and b/src/i.png differ\n"
    file = saved(
        tmp_path, diff.replace(b" a/", b" a/packages/coding-agent/").replace(b" b/", b" b/packages/coding-agent/")
    )
    assert "--exclude" in toy.run("import", file).err
    result = toy.ok("import", file, "--exclude", "src/gen", "--exclude", "*.png", "--json").json
    assert result["paths"] == ["src/greet.ts"]
    assert [path.rpartition("/")[2] for path in result["left_out"]] == ["CHANGELOG.md", "x.ts", "a.test.ts", "i.png"]


@pytest.mark.parametrize("listing", [None, "# In order.\n9-howdy.patch -p1\n\n10-there.patch # why\nquiet.diff\n"])
def test_a_folder_gives_one_patch_for_each_file(toy: Toy, tmp_path: Path, listing: str | None) -> None:
    saved(tmp_path, toy.diff(HOWDY), "series/9-howdy.patch")
    saved(tmp_path, mail(toy.diff(THERE, on=HOWDY), "Say more"), "series/10-there.patch")
    saved(tmp_path, toy.diff(QUIET), "series/quiet.diff")
    saved(tmp_path, mail(b""), "series/0000-cover-letter.patch")
    if listing:
        saved(tmp_path, listing.encode(), "series/series")
    before = snapshot(toy.manifest.parent)
    planned = toy.ok("import", tmp_path / "series", "--dry-run", "--json").json["patches"]
    assert snapshot(toy.manifest.parent) == before
    patches = toy.ok("import", tmp_path / "series", "--json").json["patches"]
    assert [patch | {"diff": None} for patch in patches] == planned
    assert [(p["id"], p["requires"]) for p in patches] == [("howdy", []), ("there", ["howdy"]), ("quiet", [])]
    assert yaml.safe_load(toy.manifest.read_text())["patches"][1]["summary"] == "Say more"
    toy.apply()
    assert (toy.read("src/greet.ts"), toy.read("src/loud.ts")) == (THERE["src/greet.ts"], QUIET["src/loud.ts"])


def test_a_series_on_an_older_release(toy: Toy, tmp_path: Path) -> None:
    saved(tmp_path, toy.diff(HOWDY), "series/1.patch")
    saved(tmp_path, toy.diff(THERE, on=HOWDY), "series/2.patch")
    toy.publish("1.1.0", {"src/greet.ts": GREET.replace("shout(`", "shout(`> ")})
    toy.install("1.1.0")
    patches = toy.ok("import", tmp_path / "series", "--id", "my", "--json").json["patches"]
    assert [(patch["id"], patch["base"]) for patch in patches] == [("my-1", "1.0.0"), ("my-2", "1.0.0")]
    toy.apply()
    assert toy.read("src/greet.ts") == THERE["src/greet.ts"].replace("shout(`", "shout(`> ")


@pytest.mark.parametrize("undone", [HOWDY, {"src/debug.ts": "console.log(1);\n"}], ids=["an edit", "a new file"])
def test_a_patch_that_undoes_part_of_an_earlier_one_is_not_taken_for_upstream(toy: Toy, tmp_path: Path, undone) -> None:
    published = toy.releases["1.0.0"]
    saved(tmp_path, toy.diff({**undone, **QUIET}), "series/1.patch")
    saved(tmp_path, toy.diff({path: published.get(path) for path in undone}, on=undone), "series/2.patch")
    toy.ok("import", tmp_path / "series", "--id", "my")
    toy.apply()
    assert (toy.read("src/greet.ts"), (toy.root / "src/debug.ts").exists()) == (GREET, False)
    assert toy.read("src/loud.ts") == QUIET["src/loud.ts"]


@pytest.mark.parametrize("signature", [b"2.43.0", b"GitLab", b"cgit v1.2.3"])
def test_a_mails_signature_is_no_part_of_its_last_hunk(toy: Toy, tmp_path: Path, signature: bytes) -> None:
    toy.ok("import", saved(tmp_path, toy.diff(HOWDY) + b"-- \n" + signature + b"\n\n", "a.patch"), "--id", "howdy")
    toy.apply()
    assert toy.read("src/greet.ts") == HOWDY["src/greet.ts"]


@pytest.mark.parametrize("fault", ["a bad file", "a full disk"])
def test_a_series_is_saved_whole_or_not_at_all(toy: Toy, tmp_path: Path, monkeypatch, fault: str) -> None:
    toy.add_patch("first", BYE)
    saved(tmp_path, toy.diff(HOWDY), "series/first.patch")
    saved(tmp_path, toy.diff(QUIET) + b"words\n+lost\n" * (fault == "a bad file"), "series/second.patch")
    before, write = snapshot(toy.manifest.parent), edit.replace_file

    def full_at_the_manifest(path: Path, *arguments, **options) -> None:
        if path.suffix == ".yaml":
            raise OSError(28, "No space left on device")
        write(path, *arguments, **options)

    monkeypatch.setattr(edit, "replace_file", full_at_the_manifest)
    refused = toy.run("import", tmp_path / "series", "--force")
    assert (refused.status, snapshot(toy.manifest.parent)) == (2, before)
    assert "The manifest was not changed." in refused.err
    assert ("second.patch: line" if fault == "a bad file" else "No space") in refused.err


def test_standard_input_needs_an_id_unless_it_is_a_mail(toy: Toy, monkeypatch) -> None:
    for diff, status in ((toy.diff(HOWDY), 2), (mail(toy.diff(HOWDY), "=?UTF-8?q?Say=20howdy=20=E2=9C=93?="), 0)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(diff)))
        assert toy.run("import", "-").status == status
    assert [(p["id"], p["summary"]) for p in toy.run("status", "--json").json["patches"]] == [
        ("say-howdy", "Say howdy ✓")
    ]


def test_an_address(toy: Toy, web) -> None:
    web.pages["/owner/repo/pull/7.diff"] = toy.diff(HOWDY)
    web.pages["/login"] = b"<!DOCTYPE html><p>Sign in"
    published = toy.snapshot()
    toy.ok("import", f"{web.url}/owner/repo/pull/7.diff")
    assert (toy.states(), toy.snapshot()) == ({"pr-7": "pending"}, published)
    assert "HTML page" in toy.run("import", f"{web.url}/login").err


def test_a_name_that_the_user_did_not_give_takes_over_no_patch(toy: Toy, tmp_path: Path) -> None:
    toy.publish("0.9.0")
    toy.add_patch("fix", BYE, {"base": "0.9.0"})
    assert toy.run("import", saved(tmp_path, toy.diff(HOWDY))).status == 1


def test_with_a_base_no_install_is_needed(toy: Toy, tmp_path: Path, monkeypatch) -> None:
    monkeypatch.setenv("PATH", str(tmp_path))
    arguments = ["--manifest", toy.manifest, "import", saved(tmp_path, toy.diff(HOWDY)), "--json"]
    assert run_patchkit(*arguments).status == 2
    assert run_patchkit(*arguments, "--base", "1.0.0").json["state"] is None
    assert toy.states() == {"fix": "pending"}


@pytest.mark.slow
def test_commits_that_fit_no_release_are_kept(toy: Toy, tmp_path: Path) -> None:
    toy.publish("1.0.5", REWORDED, cached=False)
    fork = Toy(tmp_path)
    fork.root = tmp_path / "fork/packages/coding-agent"
    fork.edit(toy.releases["1.0.5"])
    git(tmp_path / "fork", "init")
    for files in ({}, HOWDY):
        fork.edit(files)
        git(tmp_path / "fork", "add", ".")
        git(tmp_path / "fork", "commit", "-m", "Say howdy")
    assert toy.run("import", "--git", tmp_path / "fork", "HEAD").status == 1
    assert toy.states() == {"say-howdy": "conflict"}


def test_a_damaged_diff_named_in_a_manifest_applies(toy: Toy) -> None:
    toy.add_patch("howdy", without_hashes(toy.diff(HOWDY)).replace(b"\t", b"    ").replace(b"-1,7 +1,7 @@", b""))
    toy.apply()
    assert toy.read("src/greet.ts") == HOWDY["src/greet.ts"]


def test_a_patch_that_only_trims_an_earlier_ones_new_file_requires_it(toy: Toy, tmp_path: Path) -> None:
    created = {"src/new.ts": "export const kept = 1;\nexport const dropped = 2;\n"}
    saved(tmp_path, toy.diff(created), "series/1-add.patch")
    saved(tmp_path, toy.diff({"src/new.ts": None}, on=created), "series/2-drop.patch")
    assert toy.ok("import", tmp_path / "series", "--json").json["requires"] == ["add"]
