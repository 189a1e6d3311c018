"""Clashes in comments and line breaks alone."""

import pytest

from patchkit.base.errors import Conflict
from tests.port.merging import PATH, merged, port

POLL = """export function poll(job: Job) {
	announceStart(job.name);
	// Waits %s between two looks.
	const pause = %s;
	return watchUntilDone(job, pause);
}
"""
BASE = POLL % ("a second", 1000)


def test_the_code_merges_and_upstreams_comment_stays():
    result = port(BASE, POLL % ("a minute", 60000), POLL % ("briefly", 1000))
    assert result.changes[PATH].data.decode() == POLL % ("briefly", 60000)
    assert result.notes == [f"{PATH}: upstream changed a comment too, and its wording stays"]


@pytest.mark.parametrize("patched", [POLL % ("1 s", 1000), BASE.replace("1000;", "1000; // ms")])
def test_a_change_to_a_comment_alone_gives_way(patched):
    result = port(BASE, patched, POLL % ("briefly", 20))
    assert result.changes == {}
    assert "comments or line breaks alone was left out" in result.notes[0]


def test_a_comment_does_not_hide_two_edits_of_one_line():
    with pytest.raises(Conflict):
        port(BASE, POLL % ("a minute", 60000), POLL % ("briefly", 20))


def test_a_comment_goes_with_the_code_that_the_patch_deletes():
    helper = "/**\n * %s\n */\nexport function cancelAllJobs() {\n\tqueue.clearEverything();\n}\n\n"
    target = helper % "Stops every job." + BASE.replace("1000", "20")
    assert merged(helper % "Stops them." + BASE, BASE, target) == BASE.replace("1000", "20")


def test_a_comment_that_upstream_put_inside_rewritten_lines_stays():
    old, comment = "\tconst pause = 1000;\n\treturn watchUntilDone(job, pause);\n", "\t// Never gives up.\n"
    new = "\treturn watchForever(job);\n"
    target = BASE.replace("\treturn", f"{comment}\treturn")
    assert merged(BASE, BASE.replace(old, new), target) == BASE.replace(old, comment + new)


def test_a_comment_at_the_same_place_does_not_stop_an_insertion():
    ours, theirs = "\t// For the dashboard.\n\tcountStartedJob(job);\n", "\t// Names are unique.\n"
    below = "\t// Waits"
    result = merged(BASE, BASE.replace(below, ours + below), BASE.replace(below, theirs + below))
    assert result == BASE.replace(below, ours + theirs + below)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\tconst pause = 1000;\n", "\t/*\n\tconst pause = 1000;\n\t*/\n"),
        ("\tconst pause", "\t// const pause"),
        ("return watch", "return\n\twatch"),
    ],
    ids=["block", "line", "a break that ends the statement"],
)
def test_what_changes_the_code_is_never_left_out(old, new):
    target = POLL.replace("job, pause", "job, pause, 3") % ("briefly", 20)
    with pytest.raises(Conflict):
        port(BASE, BASE.replace(old, new), target)


def test_text_in_a_template_is_no_comment():
    text = "export const PROMPT = `\nWrite it like this:\n// %s\nand nothing else.\n`;\n"
    with pytest.raises(Conflict):
        port(text % "one", text % "two", text % "three")


def test_no_empty_file_is_made_for_a_change_that_is_left_out():
    base = "export const LEVELS = [1, 2];\n"
    assert port(base, "export const LEVELS = [\n\t1,\n\t2,\n];\n", {"src/a/index.ts": "other\n"}).changes == {}
    with pytest.raises(Conflict, match="which is gone"):
        port("", base, {})
