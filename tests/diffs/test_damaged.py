"""Diffs that have passed through people, models and other tools: applied rightly, or refused at their line."""

import random

import pytest

from patchkit.base.errors import Conflict, PatchkitError
from patchkit.diffs.lines import blob_id
from patchkit.diffs.parse import parse_diff
from patchkit.diffs.place import is_present
from patchkit.diffs.write import rewrite_diff, write_diff
from tests.support.diffs import applied, commit, files, git

WORDS = "".join(f"word {n}\n" for n in range(1, 21))
TREE = files({"src/w.md": WORDS, "src/v.md": WORDS})
HEADER = "--- a/src/w.md\n+++ b/src/w.md\n"
FIRST = " word 2\n-word 3\n+third\n word 4\n"
SECOND = " word 14\n-word 15\n+fifteenth\n word 16\n"
CLEAN = f"{HEADER}@@ -2,3 +2,3 @@\n{FIRST}"
ONE = WORDS.replace("word 3\n", "third\n")
BOTH = ONE.replace("word 15\n", "fifteenth\n")
RULE = "=" * 67

CODE = "export class Pool {\n\t/**\n\t * Size.\n\t */\n\tgrow() {\n\t\tthis.size += 1;\t// one\n\t}\n}\n"
GROWN = CODE.replace("\t}\n", "\t\tif (this.full) {\n\t\t\t/*\n\t\t\t * Stop.\n\t\t\t */\n\t\t}\n\t}\n")


def result(raw, text):
    """Also holds that the diff is seen to be there afterwards, and not before."""
    before = files({"src/w.md": text})
    after = applied(raw, before)
    diff = parse_diff(raw.encode(), before)
    assert (is_present(diff, before), is_present(diff, after)) == (False, True)
    assert applied(rewrite_diff(diff), before) == after
    return after["src/w.md"].data.decode()


def diff_of(old, new):
    return HEADER + write_diff(files({"w": old}), files({"w": new})).decode().split("+++ b/w\n")[1]


@pytest.mark.parametrize(
    "header",
    ["@@ -2,4 +2,4 @@", "@@ -2,2 +2,2 @@", "@@ -2,3 +2,4 @@", "@@ -2,5 +2,3 @@", "@@ -2 +2 @@", "@@", "@@ ... @@"],
)
@pytest.mark.parametrize("after", ["", "\n", "```\n", "-- \n2.47.0\n\n"])
def test_wrong_or_missing_counts(header, after):
    assert result(f"{HEADER}{header}\n{FIRST}{after}", WORDS) == ONE
    assert result(f"{HEADER}{header}\n{FIRST}{header}\n{SECOND}{after}", WORDS) == BOTH
    two_files = f"{HEADER}{header}\n{FIRST}" + CLEAN.replace("w.md", "v.md") + after
    assert applied(two_files, TREE) == files({"src/w.md": ONE, "src/v.md": ONE})


def test_a_deletion_with_too_high_counts():
    raw = "--- a/src/w.md\n+++ /dev/null\n@@ -1,2 +0,1 @@\n-bye\n```\n"
    assert applied(raw, files({"src/w.md": "bye\n"})) == {"src/w.md": None}


def test_a_new_file_with_too_low_a_count():
    raw = "--- /dev/null\n+++ b/src/n.md\n@@ -0,0 +1,2 @@\n+a\n+b\n+c\n"
    assert applied(raw, TREE) == applied(raw.replace("-0,0 +1,2 @@", ""), TREE) == files({"src/n.md": "a\nb\nc\n"})


@pytest.mark.parametrize("header", ["@@", "@@ -2,9 +2,8 @@"])
def test_a_hunk_that_no_tool_numbered_is_placed_by_content_alone(header):
    with pytest.raises(Conflict, match="ambiguous"):
        applied(f"{HEADER}{header}\n{FIRST}```\n", files({"src/w.md": WORDS * 2}), is_base=True)


@pytest.mark.parametrize("between", ["...\n", "\nAnd further down:\n\n", "```\n- a reason\n```diff\n"])
@pytest.mark.parametrize("header", ["@@", "@@ -14,3 +14,3 @@"])
def test_a_hunk_after_text(between, header):
    assert result(f"{CLEAN}{between}{header}\n{SECOND}", WORDS) == BOTH


@pytest.mark.parametrize("margin", ["    ", "\t", "> "])
def test_a_wholly_indented_diff(margin):
    assert result("Try this:\n\n" + "".join(margin + line for line in CLEAN.splitlines(True)), WORDS) == ONE


@pytest.mark.parametrize(
    ("tail", "line", "cause"),
    [
        (f"And in src/v.md:\n@@ -14,3 +14,3 @@\n{SECOND}", 9, "name its file"),
        (f"then\n{SECOND}", 10, "part of no hunk"),
        ("then\n+one more\n", 9, "part of no hunk"),
        (
            "*** a/src/v.md\n--- b/src/v.md\n***************\n*** 1 ****\n! word 1\n--- 1 ----\n! x\n",
            10,
            "context diff",
        ),
        ("diff a/src/v.md b/src/v.md\n1c1\n< word 1\n---\n> x\n", 9, "without context"),
        ("\n" + "".join(f"  {line}" for line in CLEAN.splitlines(True)), 10, "indented"),
        ("".join(f" {line}" for line in CLEAN.splitlines(True)), 9, "indented"),
        ("".join(f"> {line}" for line in CLEAN.splitlines(True)), 9, "quoted"),
        ("diff -r 0a1b2c3d4e5f src/i.png\nBinary file src/i.png has changed\n", 9, "binary"),
        (f"Index: src/i.png\n{RULE}\nCannot display: file marked as a binary type.\n", 10, "binary"),
        (f"Index: src/v.md (deleted)\n{RULE}\n", 8, "content is missing"),
        ("\nProperty changes on: src/w.md\n___\nAdded: svn:executable\n## -0,0 +1 ##\n+*\n", 9, "properties"),
        ("*** Begin Patch\n*** Delete File: src/v.md\n*** End Patch\n", 9, "edit format"),
        ("rename from src/v.md\nrename to src/u.md\n", 8, "header"),
        ("@@ -20 +20,2 @@\n word 20\n+a long line that was\nwrapped\n", 11, "follows a hunk directly"),
        ("@@ -19,2 +19,3 @@\n word 19\n+a long line that was\nwrapped\n word 20\n", 11, "follows a hunk directly"),
        ("@@\n word 20\n+a long line that was\nwrapped\n", 11, "follows a hunk directly"),
        (f"@@\n{SECOND}\n- a reason\n- another\n", 14, "still part of it"),
    ],
)
def test_whatever_looks_like_a_change_is_named(tail, line, cause):
    with pytest.raises(PatchkitError, match=f"^line {line} of the diff: .*{cause}") as refusal:
        applied(CLEAN + tail, TREE)
    assert refusal.value.exit_status == 2


def test_an_encoded_mail_is_not_taken_for_plain_text():
    head = "From 0 Mon Sep 17 00:00:00 2001\nContent-Transfer-Encoding: quoted-printable\n\n"
    with pytest.raises(PatchkitError, match=r"line 2 .*encoded"):
        applied(head + CLEAN.replace("third", "a =3D b"), TREE)


def test_git_log_with_lists_and_diffs_in_its_messages(tmp_path):
    commit(tmp_path, TREE)
    commit(tmp_path, TREE | files({"src/w.md": ONE}), "First\n\n- a list\n+ of things")
    commit(tmp_path, TREE | files({"src/w.md": BOTH}), f"Second\n\n{CLEAN}")
    assert applied(git(tmp_path, "log", "-p", "--reverse", "-2"), TREE) == files({"src/w.md": BOTH})


@pytest.mark.parametrize("gap", ["\t", "    "])
def test_svn_creates_and_deletes(gap):
    def section(name, old, new, hunk):
        return f"Index: {name}\n{RULE}\n--- {name}{gap}({old})\n+++ {name}{gap}({new})\n{hunk}"

    raw = section("src/old.md", "revision 7", "nonexistent", "@@ -1 +0,0 @@\n-bye\n")
    raw += section("src/new.md", "nonexistent", "working copy", "@@ -0,0 +1 @@\n+hello\n")
    assert applied(raw, files({"src/old.md": "bye\n"})) == {"src/old.md": None} | files({"src/new.md": "hello\n"})


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: raw.replace("\t", "  "),
        lambda raw: raw.replace("\t", "    "),
        lambda raw: raw.expandtabs(4),
        lambda raw: raw.expandtabs(8),
        lambda raw: raw.replace("\n \t", "\n\t"),
    ],
    ids=["two", "four", "editor", "terminal", "context without its space"],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_added_lines_get_the_files_tabs(damage, ending):
    assert result(damage(diff_of(CODE, GROWN)), CODE.replace("\n", ending)) == GROWN.replace("\n", ending)


def test_a_hunk_without_indented_context_gets_tabs_like_its_neighbour():
    new = f"{GROWN}{WORDS}function more() {{\n\treturn 1;\n}}\n"
    assert result(diff_of(CODE + WORDS, new).replace("\t", "    "), CODE + WORDS) == new


def test_spaces_that_a_clean_diff_adds_stay_spaces():
    new = CODE.replace("\t}\n", "    aligned();\n\t}\n")
    assert result(diff_of(CODE, new), f"// moved\n{CODE}") == f"// moved\n{new}"


def test_white_space_that_cannot_be_restored_is_named():
    with pytest.raises(Conflict, match="white space only"):
        applied(diff_of(CODE, GROWN).replace("\t", ""), files({"src/w.md": CODE}))
    with pytest.raises(Conflict, match="white space only"):
        applied(diff_of(CODE, GROWN), files({"src/w.md": CODE.replace("\n\t", "\n\t\t")}))
    with pytest.raises(Conflict, match="ambiguous"):
        applied(diff_of(CODE, GROWN).replace("\t", "  "), files({"src/w.md": f"\n{CODE}\n{CODE}\n"}))


def test_context_that_lost_the_spaces_at_its_end():
    old = "a break  \nb\nc\n"
    assert result(diff_of(old, old.replace("b\n", "x\n")).replace("  \n", "\n"), old) == "a break  \nx\nc\n"


@pytest.mark.parametrize("new", ["a\nx\nc", "a\nb\nx", "a\nb\nc\nd", "a\nb\n"])
def test_missing_markers(new):
    raw = diff_of("a\nb\nc", new).replace("\\ No newline at end of file\n", "")
    assert applied(raw, files({"src/w.md": "a\nb\nc"})) == files({"src/w.md": new})


@pytest.mark.parametrize("new", ["a\nx", "a\nx\n"])
def test_the_blob_id_tells_whether_pnpm_dropped_a_marker(new):
    ids = "..".join(blob_id(text.encode()) for text in ("a\nb", new))
    raw = f"diff --git a/src/w.md b/src/w.md\nindex {ids} 100644\n" + diff_of("a\nb", "a\nx\n")
    assert result(raw, "a\nb") == new


def test_a_diff_that_is_cut_off_never_gives_half_a_hunk():
    chance = random.Random(1)
    for _ in range(60):
        lines = WORDS.splitlines(True)
        for row in chance.sample(range(4, 10), 3):
            lines[row] = chance.choice(["", "new\n", f"new\n{lines[row]}", "new\nnewer\n"])
        raw = diff_of(WORDS, new := "".join(lines)).splitlines(True)
        for end in range(3, len(raw)):
            try:
                changes = applied("".join(raw[:end]), TREE)
            except PatchkitError:
                continue
            assert changes == files({"src/w.md": new}), "".join(raw[:end])
