"""With no base at all, a diff's own context puts conflict markers where its changes belong."""

import random
from itertools import pairwise

import pytest

from patchkit.base.errors import Conflict
from patchkit.base.tree import File, Overlay
from patchkit.diffs.context import base_from_context
from patchkit.diffs.parse import parse_diff
from patchkit.diffs.write import write_diff
from patchkit.port.changes import port_changes, port_with_markers
from tests.support.diffs import changes_between, files

TEXT = "".join(f"const value{n} = compute({n});\n" for n in range(60))
BODY = "\talpha();\n\tbeta();\n\ttarget();\n\tgamma();\n\tdelta();\n"
TWINS = f"function first() {{\n{BODY}}}\nfunction second() {{\n{BODY}}}\n"
HEADER = "--- a/f.ts\n+++ b/f.ts\n"


def edited(text, **changes):
    for name, new in changes.items():
        text = text.replace(f"compute({name[1:]})", new)
    return text


def diff_of(*texts):
    trees = [files({"f.ts": text}) for text in texts]
    return b"".join(write_diff(old, changes_between(old, new)) for old, new in pairwise(trees))


def merged(raw, target):
    target = files(target if isinstance(target, dict) else {"f.ts": target})
    base, changes = base_from_context(parse_diff(raw if isinstance(raw, bytes) else raw.encode(), target), target)
    result, marked = port_with_markers(changes, base, target)[:2]
    return {path: file and file.data.decode() for path, file in result.items()}, marked


def outside_markers(text):
    return text[: text.index("<<<<<<<")], text[text.index("\n", text.index(">>>>>>>")) + 1 :]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_what_fits_is_taken_and_the_rest_is_marked_in_place(ending):
    upstream = ("// new\n" * 40 + edited(TEXT, n30="theirs()")).replace("\n", ending)
    result, marked = merged(diff_of(TEXT, edited(TEXT, n5="fits()", n30="mine()")), upstream)
    assert marked == ["f.ts"]
    assert outside_markers(result["f.ts"]) == tuple(
        edited(upstream, n5="fits()").split(f"const value30 = theirs();{ending}")
    )
    assert "theirs()" in result["f.ts"] and "mine()" in result["f.ts"]


def test_upstreams_changes_to_the_context_stay():
    upstream = edited(TEXT, n28="theirs()", n33="theirs();\nadded()")
    assert merged(diff_of(TEXT, edited(TEXT, n30="mine()")), upstream) == ({"f.ts": edited(upstream, n30="mine()")}, [])


def test_a_hunk_that_upstream_has_is_not_made_twice():
    patched = edited(TEXT, n5="compute(5);\nextra()", n30="mine()")
    assert merged(diff_of(TEXT, patched), edited(TEXT, n5="compute(5);\nextra()")) == ({"f.ts": patched}, [])


@pytest.mark.parametrize("change", ["-\ttarget();\n+\tmine();\n", "+\tmine();\n \ttarget();\n", "-\ttarget();\n"])
def test_a_guess_between_twins_is_a_conflict(change):
    old, new = 4 + change.count("target"), 4 + change.count("mine") + change.count(" \t")
    raw = f"{HEADER}@@ -9,{old} +9,{new} @@\n \talpha();\n \tbeta();\n{change} \tgamma();\n \tdelta();\n"
    result, marked = merged(raw, TWINS)
    assert marked == ["f.ts"]
    assert "function second" in outside_markers(result["f.ts"])[0]


def test_a_conflict_is_shown_with_the_files_tabs():
    old = f"function only() {{\n{BODY}}}\n"
    result, _ = merged(
        diff_of(old, old.replace("target", "mine")).replace(b"\t", b"  "), old.replace("target", "theirs")
    )
    assert "\n\tmine();\n" in result["f.ts"] and "  " not in result["f.ts"]


def test_a_deletion_of_a_first_line_that_upstream_changed_is_not_lost():
    assert merged(diff_of(f"first();\n{TEXT}", TEXT), f"reworded();\n{TEXT}")[1] == ["f.ts"]


def test_code_that_is_gone_is_a_conflict():
    for target in ({"f.ts": "other();\n" * 50}, {"g.ts": "other();\n"}):
        result, marked = merged(diff_of(TEXT, edited(TEXT, n30="mine()")), target)
        assert marked == ["f.ts"] and "mine()" in result["f.ts"]


def test_new_and_deleted_files_that_upstream_has_otherwise():
    raw = write_diff(files({"gone.ts": "old();\n"}), {"gone.ts": None, "new.ts": File(b"mine();\n")})
    assert merged(raw, {"gone.ts": "old();\n"}) == ({"gone.ts": None, "new.ts": "mine();\n"}, [])
    assert merged(raw, {"gone.ts": "changed();\n", "new.ts": "theirs();\n"})[1] == ["gone.ts", "new.ts"]


def test_a_later_commit_builds_on_an_earlier_one():
    first = edited(TEXT, n30="draft()")
    raw = diff_of(TEXT, first, edited(first, n31="second()").replace("draft", "final"))
    upstream = edited(TEXT, n34="theirs()")
    assert merged(raw, upstream) == ({"f.ts": edited(upstream, n30="final()", n31="second()")}, [])


def test_random_edits_are_merged_rightly_or_not_at_all():
    clean = 0
    for seed in range(60):
        chance = random.Random(seed)
        rows = chance.sample(range(60), 10)
        mine = {f"n{row}": chance.choice([f"mine({row})", f"compute({row});\nmore({row})"]) for row in rows[:4]}
        theirs = {f"n{row}": chance.choice([f"theirs({row})", f"compute({row});\nnew({row})"]) for row in rows[4:]}
        target = files({"f.ts": edited(TEXT, **theirs)})
        base, changes = base_from_context(parse_diff(diff_of(TEXT, edited(TEXT, **mine)), target), target)
        try:
            result = Overlay(target, port_changes(changes, base, target).changes)
        except Conflict:
            continue
        clean += 1
        assert result["f.ts"].data.decode() == edited(TEXT, **mine, **theirs), seed
    assert clean > 30
