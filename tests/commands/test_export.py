"""What `export` prints works for a second user, and for upstream."""

from pathlib import Path

import pytest
import yaml
from click.shell_completion import ShellComplete

from patchkit.base.tree import File, split_path
from patchkit.cli.main import patchkit
from tests.support.diffs import commit, git, read_tree
from tests.support.mirror import HOWDY, QUIET, REWORDED
from tests.support.toy import GREET, Toy

TUI = "node_modules/@oh-my-pi/pi-tui/src/box.ts"
THERE = {"src/greet.ts": GREET.replace("hello", "howdy there")}
ODD = {"src/odd name é.txt": b"caf\xe9\r\n=== end ===\nno end", "src/run.sh": File(b"true\n", executable=True)}
ANCHORS = {"src/greet.ts": {"after": ["howdy there"]}}


def exported(toy: Toy, *arguments: str) -> bytes:
    return toy.ok("export", *arguments).out.encode("utf-8", "surrogateescape")


@pytest.fixture
def shared(toy: Toy, tmp_path: Path) -> Path:
    """An exported patch with the one that it requires. The toy is then a second user's, with an empty manifest."""
    (toy.manifest.parent / "new.ts").write_text("export {};\n")
    toy.add_patch("howdy", HOWDY, files={"src/new.ts": "new.ts"}, partial=True)
    toy.add_patch("quiet", QUIET)
    check = {"run": ["touch", str(tmp_path / "ran it")]}
    diff = toy.diff(THERE | ODD, on=HOWDY)
    toy.add_patch("there", diff, {"anchors": ANCHORS}, requires=["howdy"], summary="Say: more # 1.10", check=check)
    (file := tmp_path / "shared.txt").write_bytes(exported(toy, "there"))
    assert toy.ok("export", "there", "--json").json["patches"] == ["howdy", "there"]
    toy.manifest = tmp_path / "second/manifest.yaml"
    return file


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_second_user_on_a_later_release(toy: Toy, shared: Path, ending: bytes) -> None:
    shared.write_bytes(shared.read_bytes().replace(b"\n", ending))
    toy.publish("1.1.0", {"src/greet.ts": f"// Reviewed.\n{GREET}"})
    toy.install("1.1.0")
    assert f"touch '{shared.parent}/ran it'" in toy.ok("import", shared).out
    howdy, there = yaml.safe_load(toy.manifest.read_text())["patches"]
    assert (howdy["partial"], there["summary"], there["requires"]) == (True, "Say: more # 1.10", ["howdy"])
    assert there["variants"] == [{"base": "1.0.0", "diff": "patches/there/1.0.0.diff", "anchors": ANCHORS}]
    assert "check" not in there
    toy.apply("there")
    tree = read_tree(toy.root)
    assert tree["src/greet.ts"].data.decode() == f"// Reviewed.\n{THERE['src/greet.ts']}"
    assert [tree[path].data for path in ("src/new.ts", "src/odd name é.txt")] == [
        b"export {};\n",
        ODD["src/odd name é.txt"],
    ]
    assert tree["src/run.sh"].executable


def test_what_the_user_has_is_skipped_and_never_overwritten(toy: Toy, shared: Path) -> None:
    toy.ok("import", shared)
    assert list(toy.ok("import", shared, "--json").json["skipped"]) == ["howdy", "there"]
    shared.write_bytes(shared.read_bytes().replace(b"export {};", b"export {x};"))
    before = toy.manifest.read_bytes()
    assert (toy.run("import", shared).status, toy.manifest.read_bytes()) == (1, before)


def test_id_renames_the_main_patch(toy: Toy, shared: Path) -> None:
    toy.ok("import", shared, "--id", "mine")
    assert list(toy.states()) == ["howdy", "mine"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"\n=== end ===\n", b"\n", "one diff for each"),
        (b"patchkit-export: 1", b"patchkit-export: 2", "newer patchkit"),
        (b"id: there", b"id: ../there", "must be a name"),
        (b"  - howdy", b"  - absent", "requires absent"),
        (b"  partial: true", b"  requires: [howdy]", "requires howdy"),
        (b"  partial: true", b"  files: {src/a.ts: a.ts}", "unknown key `files`"),
        (b"/src/new.ts", b"/../new.ts", "outside the package"),
    ],
)
def test_a_bad_exported_file_changes_nothing(toy: Toy, shared: Path, old: bytes, new: bytes, cause: str) -> None:
    shared.write_bytes(shared.read_bytes().replace(old, new))
    refused = toy.run("import", shared)
    assert (refused.status, toy.manifest.parent.exists()) == (2, False)
    assert cause in refused.err


def test_git_am_takes_the_mails_in_a_monorepo(toy: Toy, tmp_path: Path, monkeypatch) -> None:
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Tëst, First")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "test@example.invalid")
    toy.add_patch("howdy", HOWDY)
    toy.publish("1.1.0", {"src/greet.ts": f"// Reviewed.\n{GREET}", TUI: "export const box = 1;\n"})
    toy.install("1.1.0")
    howdy, there = ({"src/greet.ts": f"// Reviewed.\n{files['src/greet.ts']}"} for files in (HOWDY, THERE))
    both = there | {TUI: "export const box = 2;\n", "src/loud.ts": None, "src/new é.ts": "export {};\n"}
    summary = "Say more — " + "and more " * 12 + "still"
    toy.add_patch("both", toy.diff(both, on=howdy), requires=["howdy"], summary=summary)

    def as_monorepo(tree: dict[str, File]) -> dict[str, File]:
        return {"packages/{}/{}".format(*split_path(path)).replace("/pi-", "/"): file for path, file in tree.items()}

    commit(repository := tmp_path / "monorepo", as_monorepo(toy.releases["1.1.0"]))
    git(repository, "am", stdin=exported(toy, "both", "--upstream"))
    toy.apply()
    assert read_tree(repository) == as_monorepo(read_tree(toy.root))
    log = git(repository, "log", "-2", "--format=%an: %B").decode().split("\n\n")
    assert log[:2] == [f"Tëst, First: {summary}", "Tëst, First: howdy"]


def test_nothing_is_printed_for_upstream_of_a_conflict_or_of_what_it_has(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    for version, files, cause in (("1.1.0", REWORDED, "patchkit rebase howdy"), ("1.2.0", HOWDY, "already")):
        toy.publish(version, files)
        toy.install(version)
        refused = toy.run("export", "howdy", "--upstream")
        assert (refused.status, refused.out) == (1, "") and cause in refused.err
    assert toy.run("export", "hody").status == 2


@pytest.mark.parametrize("words", [["export"], ["import", "x.patch", "--id"]])
def test_ids_are_completed(toy: Toy, words: list[str]) -> None:
    toy.add_patch("howdy", HOWDY)
    offered = ShellComplete(patchkit, {}, "patchkit", "_COMPLETE").get_completions(toy.arguments(*words), "ho")
    assert [item.value for item in offered] == ["howdy"]
