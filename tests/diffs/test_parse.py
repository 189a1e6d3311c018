"""Every form of patch file gives the same changes as the clean one, and every bad one a clear refusal."""

import subprocess

import pytest

from patchkit.base.errors import Conflict, PatchkitError
from patchkit.base.tree import File
from patchkit.diffs.parse import MAX_DIFF_BYTES, parse_diff
from patchkit.diffs.paths import package_of_patch_file
from patchkit.diffs.place import apply_diff, is_present
from patchkit.diffs.write import rewrite_diff
from tests.support.diffs import applied, changes_between, commit, files, git, write_tree

TUI = "node_modules/@oh-my-pi/pi-tui/"
TEXT = "one\n\ntwo\nthree\n\n\nfour\n"
TREE = files(
    {
        "package.json": '{"files": ["src", "README.md"], "dependencies": {"@oh-my-pi/pi-ai": "1"}}',
        "src/x.ts": TEXT,
        f"{TUI}package.json": '{"files": ["src"]}',
        f"{TUI}src/x.ts": TEXT,
    }
)
HUNK = "@@ -1,6 +1,6 @@\n one\n \n-two\n+zwei 二\n three\n \n \n"
CLEAN = f"diff --git a/src/x.ts b/src/x.ts\n--- a/src/x.ts\n+++ b/src/x.ts\n{HUNK}"
RESULT = File(TEXT.replace("two", "zwei 二").encode())

OLD = files({"src/a.ts": "".join(f"line {n}\n" for n in range(20)), "src/gone.ts": "bye\n", "README.md": "no end"})
NEW = files(
    {
        "src/a.ts": "".join(f"line {n}\n" for n in range(20) if n != 9),
        "src/deep/new one.ts": "hello\n",
        "NEW.md": "ü\n",
        "README.md": "still no end",
    }
)


def new_file(path: str, mode: str = "100644") -> str:
    return f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+new\n"


@pytest.mark.parametrize(
    "raw",
    [
        pytest.param(CLEAN.encode(), id="clean"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(CLEAN.encode("utf-8-sig"), id="bom"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(b"\xfe\xff" + CLEAN.encode("utf-16-be"), id="utf-16-be"),
        pytest.param(CLEAN.replace(" \n", "\n").encode(), id="blank context without its space"),
        pytest.param(CLEAN.replace("\n", "  \n").encode(), id="padded by a terminal"),
        pytest.param(CLEAN.rstrip().encode(), id="trimmed end"),
        pytest.param((CLEAN + "\n\n \n").encode(), id="extra blank lines"),
        pytest.param(CLEAN.replace("-1,6 +1,6", "-900,6 +7,6").encode(), id="wrong line numbers"),
        pytest.param(f"Why I did it\n---\n- a reason\n\n{CLEAN}Thanks\n".encode(), id="commentary"),
    ],
)
def test_damaged_files_read_as_the_clean_one(raw):
    assert applied(raw, TREE) == {"src/x.ts": RESULT}


@pytest.mark.parametrize(
    ("old", "new", "package"),
    [
        ("a/src/x.ts", "b/src/x.ts", ""),
        ("i/src/x.ts", "w/src/x.ts", ""),
        ("src/x.ts", "src/x.ts", ""),
        ("./src/x.ts", "./src/x.ts", ""),
        ("src/x.ts.orig", "src/x.ts", ""),
        ("src/x.ts", "src/x.ts.new", ""),
        ("pkg.orig/src/x.ts", "pkg/src/x.ts", ""),
        ("old/package/src/x.ts", "new/package/src/x.ts", ""),
        ("a/package/src/x.ts", "b/package/src/x.ts", ""),
        ("a/node_modules/@oh-my-pi/pi-coding-agent/src/x.ts", "b/node_modules/@oh-my-pi/pi-coding-agent/src/x.ts", ""),
        ("a/packages/coding-agent/src/x.ts", "b/packages/coding-agent/src/x.ts", ""),
        ("a/packages/tui/src/x.ts", "b/packages/tui/src/x.ts", TUI),
        ("packages/tui/src/x.ts", "packages/tui/src/x.ts", TUI),
        ("omp.orig/packages/tui/src/x.ts", "omp/packages/tui/src/x.ts", TUI),
        (f"a/{TUI}src/x.ts", f"b/{TUI}src/x.ts", TUI),
        (f"{TUI}src/x.ts.orig", f"{TUI}src/x.ts", TUI),
        ("node_modules/@oh-my-pi/pi-tui.orig/src/x.ts", f"{TUI}src/x.ts", TUI),
        ("pi-tui.orig/src/x.ts", "pi-tui/src/x.ts", TUI),
    ],
)
def test_prefixes_lead_to_the_right_package(old, new, package):
    assert applied(f"--- {old}\n+++ {new}\n{HUNK}", TREE) == {f"{package}src/x.ts": RESULT}


def test_a_missing_file_is_not_mistaken_for_another_of_its_name():
    with pytest.raises(Conflict, match=r"examples/src/x\.ts.*no such file"):
        applied(CLEAN.replace("src/", "examples/src/"), TREE)


def test_unpublished_files_of_the_monorepo_are_listed_and_left_out():
    left_out = ["packages/coding-agent/test/x.test.ts", "docs/x.md", "package.json", "packages/other/src/x.ts"]
    kept = ["packages/coding-agent/src/new.ts", "packages/coding-agent/README.md", "packages/ai/src/new.ts"]
    diff = parse_diff("".join(map(new_file, left_out + kept)).encode(), TREE)
    assert diff.skipped == left_out
    assert diff.paths == ["src/new.ts", "README.md", "node_modules/@oh-my-pi/pi-ai/src/new.ts"]


def test_mails_apply_in_order_whatever_their_messages_say(tmp_path):
    last = NEW | files({"src/deep/new one.ts": "hello\n--\nagain\n"})
    commit(tmp_path, OLD)
    commit(tmp_path, NEW, f"First\n\n---\n- a list\n\n{CLEAN}\nOnly in src: nothing\n")
    commit(tmp_path, last, "Second\n\n--- a/x\n+++ b/x\n")
    mails = git(tmp_path, "format-patch", "--stdout", "-2")
    assert applied(mails, OLD) == changes_between(OLD, last)
    assert applied(rewrite_diff(parse_diff(mails, OLD)), OLD) == changes_between(OLD, last)
    assert [is_present(parse_diff(mails, OLD), tree) for tree in (OLD, NEW, last)] == [False, False, True]


@pytest.mark.parametrize("zone", ["UTC0", "EST5", "IST-5:30"])
def test_diff_run(tmp_path, monkeypatch, zone):
    monkeypatch.setenv("TZ", zone)
    write_tree(tmp_path / "pkg.orig", OLD)
    write_tree(tmp_path / "pkg", NEW)
    raw = subprocess.run(["diff", "-ruN", "pkg.orig", "pkg"], cwd=tmp_path, capture_output=True).stdout
    assert applied(raw, OLD) == changes_between(OLD, NEW)


def test_git_diff_of_two_folders(tmp_path):
    write_tree(tmp_path / "old", OLD)
    write_tree(tmp_path / "new", NEW)
    assert applied(git(tmp_path, "diff", "--no-index", "old", "new"), OLD) == changes_between(OLD, NEW)


def test_quilt():
    rule = "=" * 67
    created = f"Index: pkg/NEW.md\n{rule}\n--- /dev/null\n+++ pkg/NEW.md\n@@ -0,0 +1 @@\n+new\n"
    edited = f"Index: pkg/src/x.ts\n{rule}\n--- pkg.orig/src/x.ts\n+++ pkg/src/x.ts\n{HUNK}"
    assert applied(created, TREE) == files({"NEW.md": "new\n"})
    assert applied(created + edited, TREE) == {"NEW.md": File(b"new\n"), "src/x.ts": RESULT}


def test_bun_and_pnpm_delete_files_by_their_blob_id(tmp_path):
    commit(tmp_path, OLD)
    commit(tmp_path, NEW | files({".bun-tag-5f3a": ""}))
    raw = git(tmp_path, "diff", "--irreversible-delete", "--full-index", "HEAD^")
    assert applied(raw, OLD) == changes_between(OLD, NEW)
    with pytest.raises(Conflict, match="deletes this file"):
        applied(raw, OLD | files({"src/gone.ts": "changed\n"}))


@pytest.mark.parametrize("name", ["@oh-my-pi%2Fpi-tui@18.2.3.patch", "@oh-my-pi__pi-tui.patch"])
def test_the_name_of_a_bun_or_pnpm_file_tells_its_package(name):
    diff = parse_diff(CLEAN.encode(), TREE, package_of_patch_file(name))
    assert apply_diff(diff, TREE) == {f"{TUI}src/x.ts": RESULT}


def test_renames_copies_modes_and_odd_names(tmp_path):
    long = "".join(f"line {n}\n" for n in range(30))
    old = files({"src/a b.ts": long, "src/keep.ts": long.upper(), "run.sh": "x\n", "was empty": ""})
    new = files({'lib/é\t".ts': long + "more\n", "src/keep.ts": long.upper() + "1\n", "src/z.ts": long.upper()})
    new |= {"run.sh": File(b"x\n", executable=True), "b/ b/x": File(b"")}
    commit(tmp_path, old)
    commit(tmp_path, new)
    raw = git(tmp_path, "diff", "-C", "HEAD^")
    assert b"rename from" in raw and b"copy from" in raw
    assert applied(raw, old) == changes_between(old, new)
    assert applied(rewrite_diff(parse_diff(raw, old)), old) == changes_between(old, new)


def test_a_needless_mode_change_changes_nothing():
    raw = "diff --git a/src/x.ts b/src/x.ts\nold mode 100755\nnew mode 100644\n"
    assert applied(raw, TREE) == {}


def test_hunk_lines_that_look_like_headers():
    raw = "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n--- x\n+++ y\n@@ -4 +4 @@\n-\f\u2028c\n+d\n"
    assert applied(raw, files({"f": "a\n-- x\nb\n\f\u2028c\n"})) == files({"f": "a\n++ y\nb\nd\n"})


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ("", "empty"),
        (" \n", "empty"),
        (f"<!DOCTYPE html>\n<pre>\n{CLEAN}</pre>", "HTML"),
        ("".join(f"\x1b[1m{line}\x1b[m\n" for line in CLEAN.splitlines()), "coloured"),
        (CLEAN.replace("\n", "\r"), "CR alone"),
        (CLEAN.replace("\n ", "\n\xa0"), "line 5 .*no-break spaces"),
        ("404: Not Found\n", "no hunks"),
        (CLEAN.removesuffix(HUNK), "no hunks"),
        (HUNK, "name its file"),
        (CLEAN + "\n-lost\n", "line 13 .*still part of it"),
        (CLEAN[: CLEAN.index("+zwei")], "shorter than its header"),
        (CLEAN.replace("-1,6 +1,6", "-1,999999999 +1,999999999"), "shorter than its header"),
        (CLEAN + "diff --git a/i.png b/i.png\nindex 1..2 100644\nBinary files a/i.png and b/i.png differ\n", "binary"),
        (CLEAN + "diff --git a/i.png b/i.png\nindex 1..2 100644\nGIT binary patch\nliteral 1\nzc\n", "binary"),
        (CLEAN + "Binary files a/i.png and b/i.png differ\n", "binary"),
        (CLEAN + "Only in b/src: new.ts\n", "content is missing"),
        ("diff --cc src/x.ts\n", "merge"),
        (new_file("../x"), "outside the package"),
        (new_file("src/../../x"), "outside the package"),
        (new_file("src\\..\\..\\x"), "outside the package"),
        (new_file("/etc/x"), "outside the package"),
        (f"--- /etc/x\n+++ /etc/x\n{HUNK}", "outside the package"),
        (f"--- C:/x\n+++ C:/x\n{HUNK}", "outside the package"),
        ('diff --git "a/\\056\\056/x" "b/\\056\\056/x"\nnew file mode 100644\n', "outside the package"),
        ("diff --git a/x b/y\nrename from src/x.ts\nrename to ../y\n", "outside the package"),
        (new_file("node_modules/zod/x.js"), "not a file of an @oh-my-pi package"),
        (new_file("src/link", "120000"), "symbolic link"),
        (new_file("src/module", "160000"), "submodule"),
    ],
)
def test_bad_input_is_refused_with_its_cause(raw, cause):
    with pytest.raises(PatchkitError, match=cause) as refusal:
        parse_diff(raw.encode(), TREE)
    assert refusal.value.exit_status == 2
    assert refusal.value.hint


def test_the_size_limit_is_named():
    with pytest.raises(PatchkitError, match="64 MiB"):
        parse_diff(bytes(MAX_DIFF_BYTES + 1), TREE)
