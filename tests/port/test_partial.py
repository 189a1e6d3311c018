"""Leaving out what conflicts, counting it, and seeing that upstream took a patch in another form."""

import subprocess
import sys

import pytest

from patchkit.port.changes import LeftOut, PortConflict, port_changes
from patchkit.port.overlap import share_already_there
from tests.support.diffs import changes_between, files


def table(texts):
    rows = "".join(f'\toption{number}: "{text}",\n' for number, text in texts.items())
    return files({"src/texts.ts": f"export const TEXTS = {{\n{rows}}};\n"})


ENGLISH = {number: f"Shows pane {number}" for number in range(2000)}
GERMAN = {number: f"Zeigt Feld {number}" for number in ENGLISH}
REWORDED = {7: "Opens the pane", 8: "Closes the pane", 1500: "Hides the pane"}


def port(base, patched, target, **options):
    return port_changes(changes_between(base, patched), base, target, **options)


@pytest.mark.slow
def test_only_the_strings_that_upstream_changed_are_left_out():
    upstream = {n: text for n, text in (ENGLISH | REWORDED).items() if n != 900} | {2000: "A new one"}
    result = port(table(ENGLISH), table(GERMAN), table(upstream), partial=True)
    assert result.changes == table({n: GERMAN[n] if text == ENGLISH.get(n) else text for n, text in upstream.items()})
    assert result.total == 2000
    reason = "upstream changed the code that the patch edits in TEXTS"
    assert result.left_out == [LeftOut("src/texts.ts", number + 2, reason) for number in (7, 8, 900, 1500)]


def test_a_conflict_carries_its_counts_and_starts_with_a_whole_reason():
    with pytest.raises(PortConflict) as raised:
        port(table(ENGLISH), table(GERMAN), table(ENGLISH | REWORDED))
    assert (raised.value.conflicting, raised.value.total, raised.value.paths) == (3, 2000, ["src/texts.ts"])
    first_line = raised.value.message.splitlines()[0]
    assert first_line == "src/texts.ts:9: upstream changed the code that the patch edits in TEXTS"


def test_the_total_is_the_same_where_nothing_conflicts():
    result = port(table(ENGLISH), table(GERMAN), table(ENGLISH), partial=True)
    assert (result.changes, result.total, result.left_out) == (table(GERMAN), 2000, [])


def test_a_text_that_is_wrapped_anew_is_one_change_and_prose_goes_by_lines():
    code = 'export const HELP = {\n\ttitle: "%s",\n\tbody:%s"%s",\n\tfooter: "%s",\n};\n'
    prose = "- %s the file first.\n- %s the tests.\n"

    def tree(words, *verbs):
        return files({"src/help.ts": code % words, "src/help.md": prose % verbs})

    base = tree(("Help and hints", "\n\t\t", "Long text", "Press any key"), "Read", "Run")
    patched = tree(("Hilfe", " ", "Kurz", "Taste"), "Lies", "Starte")
    target = tree(("Help and hints", "\n\t\t", "Longer text", "Press any key"), "Read", "Skip")
    result = port(base, patched, target, partial=True)
    assert result.changes == tree(("Hilfe", "\n\t\t", "Longer text", "Taste"), "Lies", "Skip")
    assert (result.total, len(result.left_out)) == (5, 2)


STEPS = """export function prepare(folder: string) {
	announce("Preparing the folder");
	lockFolderForReading(folder);
	const entries = readEntries(folder);
	const visible = entries.filter(isVisibleEntry);
	flushPendingWrites(folder);
	return summarize(visible, "short");
}
"""


@pytest.mark.parametrize(
    "patched",
    [
        STEPS.replace("entries =", "[entries, size] =").replace('"short"', "size"),
        STEPS.replace("\tconst entries", "\ttry { const entries").replace('"short");', '"short"); } finally {}'),
    ],
    ids=["a name", "a bracket"],
)
def test_what_depends_on_a_change_is_left_out_with_it(patched):
    upstream = STEPS.replace("readEntries(folder)", "readEntries(folder, true)")
    sides = (files({"a.ts": text}) for text in (STEPS, patched.replace("Preparing", "Bereite"), upstream))
    result = port(*sides, partial=True)
    assert result.changes == files({"a.ts": upstream.replace("Preparing", "Bereite")})
    assert [it.line for it in result.left_out] == [4, 7]


def test_a_whole_file_that_conflicts_is_one_change():
    base = files({"a.ts": STEPS, "b.ts": "old\n"})
    target = base | files({"b.ts": "changed\n"})
    result = port(base, files({"a.ts": STEPS.replace("short", "long")}), target, partial=True)
    assert list(result.changes) == ["a.ts"]
    assert (result.total, [it.path for it in result.left_out]) == (2, ["b.ts"])


def test_the_share_of_added_lines_that_upstream_has_gained():
    def tree(*numbers):
        added = "".join(f"\trecordProgressOfStep({number});\n" for number in numbers)
        return files({"a.ts": STEPS.replace("\treturn", f"{added}\t}}\n\tflushPendingWrites(folder);\n\treturn")})

    base = files({"a.ts": STEPS})
    changes = changes_between(base, tree(1, 2, 3, 4))
    assert share_already_there(changes, base, tree(4, 9, 2, 1)) == 0.75
    assert share_already_there(changes, base, base) == share_already_there(changes, base, {}) == 0
    assert share_already_there({"a.ts": None}, base, {}) == 0


def test_no_parser_is_loaded_while_upstream_has_left_the_files_alone():
    script = """
import sys
from patchkit.base.tree import File
from patchkit.port.changes import port_changes
base = {"a.ts": File(b'import { a } from "./b";\\nstart();\\na(1);\\n'), "b.ts": File(b"one")}
changes = {"a.ts": File(base["a.ts"].data.replace(b"1", b"2"))}
assert port_changes(changes, base, base | {"b.ts": File(b"two")}).changes == changes
assert "tree_sitter" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
