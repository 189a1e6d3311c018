"""A hunk lands where it provably belongs, or nowhere."""

import re

import pytest

from patchkit.base.errors import Conflict
from patchkit.diffs.parse import parse_diff
from patchkit.diffs.place import is_present
from patchkit.diffs.write import write_diff
from tests.support.diffs import applied, files

HEADER = "--- a/f.ts\n+++ b/f.ts\n"
BODY = "\ta();\n\tb();\n\tc();\n\ttarget();\n\td();\n\te();\n\tf();\n"
HUNK = " \ta();\n \tb();\n \tc();\n-\ttarget();\n+\tpatched();\n \td();\n \te();\n \tf();\n"
TWINS = f"function first() {{\n{BODY}}}\nfunction second() {{\n{BODY}}}\n"
SECOND_PATCHED = "patched".join(TWINS.rsplit("target", 1))


def one(text):
    return files({"f.ts": text})


def diff_of(old, new, index=False):
    raw = write_diff(one(old), one(new))
    return raw if index else re.sub(rb"(?m)^index .*\n", b"", raw)


def present(raw, text):
    return is_present(parse_diff(raw if isinstance(raw, bytes) else raw.encode(), one(text)), one(text))


@pytest.mark.parametrize("diff_ending", ["\n", "\r\n"])
def test_a_crlf_file_keeps_its_endings(diff_ending):
    raw = f"{HEADER}@@ -1,7 +1,7 @@\n{HUNK}".replace("\n", diff_ending)
    crlf = BODY.replace("\n", "\r\n")
    assert applied(raw, one(crlf)) == one(crlf.replace("target", "patched"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"a\nb\n", b"a\r\nb\r\n"),
        (b"caf\xe9\n\xff\nx\n", b"caf\xe9\n\xfe\nx\n"),
        (b"\xef\xbb\xbfa\nb\n", b"\xef\xbb\xbfa\nc\n"),
        (b"a\nb", b"a\nb\n"),
        (b"a\nb\n", b"a\nb"),
        (b"a\nb", b"a\nc"),
        (b"a\nb", b"c\nb"),
        (b"", b"a\n"),
        (b"a\n", b""),
    ],
)
def test_bytes_are_exact(old, new):
    raw = diff_of(old, new)
    assert applied(raw, one(old)) == one(new)
    assert (present(raw, old), present(raw, new)) == (False, True)


@pytest.mark.parametrize("new", [f"new();\n{BODY}", f"{BODY}new();\n"], ids=["start", "end"])
def test_an_insertion_at_an_edge_is_made_once(new):
    raw = diff_of(BODY, new)
    assert applied(raw, one(BODY)) == one(new)
    assert (present(raw, BODY), present(raw, new)) == (False, True)
    for is_base in (False, True):
        with pytest.raises(Conflict, match="already there"):
            applied(raw, one(new), is_base=is_base)


@pytest.mark.parametrize("template", ["{}();\n" + BODY, BODY + "{}();\n"], ids=["start", "end"])
def test_a_deletion_at_an_edge_is_present_only_when_made(template):
    raw = diff_of(template.format("old"), BODY)
    assert [present(raw, text) for text in (template.format("old"), template.format("other"), BODY)] == [
        False,
        False,
        True,
    ]


def test_an_ambiguous_place_shows_the_hunk_and_what_stands_there():
    with pytest.raises(Conflict, match="ambiguous: it matches at lines 2, 11") as conflict:
        applied(f"{HEADER}@@ -11,7 +11,7 @@\n{HUNK}", one(TWINS))
    assert "+\tpatched();" in conflict.value.message
    assert "5 | \ttarget();" in conflict.value.message


def test_a_changed_block_shows_what_it_has_become():
    with pytest.raises(Conflict, match=r"(?s)does not match.*54 \| \tupstream\(\);"):
        applied(f"{HEADER}@@ -1,7 +1,7 @@\n{HUNK}", one("//\n" * 50 + BODY.replace("target", "upstream")))


def test_the_base_an_index_line_or_a_heading_settles_twins():
    bare = f"{HEADER}@@ -11,7 +11,7 @@\n{HUNK}"
    index = diff_of(TWINS, SECOND_PATCHED, index=True).decode().partition("---")[0]
    assert applied(bare, one(TWINS), is_base=True) == one(SECOND_PATCHED)
    assert applied(index + bare, one(TWINS)) == one(SECOND_PATCHED)
    assert applied(bare.replace("7 @@", "7 @@ function second(older) {"), one(TWINS)) == one(SECOND_PATCHED)
    with pytest.raises(Conflict, match="ambiguous"):
        applied(index + bare, one(TWINS + "\n"))


def test_a_twin_does_not_stand_in_for_a_block_that_upstream_changed():
    upstream = one(SECOND_PATCHED.replace("patched", "upstream"))
    with pytest.raises(Conflict, match="belongs in second, but matches only in first"):
        applied(f"{HEADER}@@ -11,7 +11,7 @@ function second() {{\n{HUNK}", upstream)
    with pytest.raises(Conflict, match="does not match"):
        applied(diff_of(TWINS, SECOND_PATCHED), upstream)


def test_presence_among_twins():
    raw = f"{HEADER}@@ -11,7 +11,7 @@\n{HUNK}"
    assert present(raw, SECOND_PATCHED)
    assert present(raw, TWINS.replace("target", "patched"))
    assert not present(raw, TWINS.replace("target", "patched", 1))


def test_half_a_diff_is_not_present():
    old = "".join(f"line {n}\n" for n in range(30))
    half = old.replace("line 3\n", "three\n")
    assert not present(diff_of(old, half.replace("line 25\n", "")), half)


def test_an_insertion_without_context_needs_proof():
    raw = f"{HEADER}@@ -1,0 +2 @@\n+new\n"
    assert applied(raw, one("a\nb\n"), is_base=True) == one("a\nnew\nb\n")
    with pytest.raises(Conflict, match="no context"):
        applied(raw, one("a\nb\n"))


def test_two_hunks_cannot_take_the_same_lines():
    with pytest.raises(Conflict, match="overlaps"):
        applied(HEADER + f"@@ -1,7 +1,7 @@\n{HUNK}" * 2, one(BODY))


def test_a_new_file_does_not_replace_one():
    with pytest.raises(Conflict, match="exists already"):
        applied(write_diff({}, one("new\n")), one("theirs\n"))


def test_a_long_file_of_near_identical_lines():
    lines = [f"x = {n % 7};\n" for n in range(100_000)]
    edited = [f"y = {n};\n" if n % 1000 == 500 else line for n, line in enumerate(lines)]
    raw = diff_of("".join(lines), "".join(edited), index=True)
    assert raw.count(b"\n@@") == 100
    assert applied(raw, one("".join(lines))) == one("".join(edited))


def test_a_hunk_may_end_in_lines_that_look_like_a_files_names():
    raw = f"diff --git a/f.ts b/f.ts\n{HEADER}@@ -1,2 +1 @@\n-a\n--- x\n+++ y\n@@ -4 +3 @@\n-c\n+d\n"
    assert applied(raw, one("a\n-- x\nb\nc\n")) == one("++ y\nb\nd\n")
