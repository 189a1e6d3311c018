"""Where conflict markers stand, and what they show."""

import re

from patchkit.port.changes import Labels, port_with_markers
from tests.port.merging import PATH, trees

FUNCTION = """export function %s(store: Store) {
	const handle = store.openExclusively();
	handle.configure({ attempts: %d });
	handle.flushPendingWrites();
	return handle.finish%s();
}
"""
OTHER = "\nexport function report() {\n" + "".join(f"\tprintReportLine({n});\n" for n in range(12)) + "}\n"


def function(name, attempts=1):
    return FUNCTION % (name, attempts, name)


def marked(*sides, **options):
    changes, paths = port_with_markers(*trees(*sides), **options)
    return {path: changes[path].data.decode() for path in paths}


def with_markers(name, theirs=3):
    line = "\thandle.configure({ attempts: %d });\n"
    sides = f"<<<<<<< upstream\n{line % theirs}||||||| base\n{line % 1}=======\n{line % 2}>>>>>>> patch\n"
    return function(name).replace(line % 1, sides)


def test_markers_name_all_three_sides():
    labels = Labels(patch="retry-more", base="OMP 1.0", target="OMP 2.0")
    text = marked(function("save"), function("save", 2), function("save", 3), labels=labels)[PATH]
    assert re.findall(r"(?m)^[<|>]{7} (.*)", text) == ["OMP 2.0", "OMP 1.0", "retry-more"]


def test_markers_follow_a_function_that_moved_past_its_look_alike():
    base = function("save") + OTHER + function("load")
    patched, target = base.replace(": 1", ": 2", 1), function("load") + OTHER + function("save", 3)
    assert marked(base, patched, target) == {PATH: function("load") + OTHER + with_markers("save")}


def test_markers_follow_a_function_into_another_file():
    target = {PATH: OTHER, "src/b.ts": function("save", 3)}
    assert marked(function("save") + OTHER, function("save", 2) + OTHER, target) == {"src/b.ts": with_markers("save")}


def test_markers_for_a_function_that_is_gone_stand_in_no_other():
    base = function("save") + function("load") + OTHER
    text = marked(base, base.replace(": 1", ": 2", 1), function("load") + OTHER)[PATH]
    assert function("load") + OTHER in text
    assert "attempts: 2" in text


def test_markers_do_not_begin_in_the_changed_end_of_the_function_above():
    base, above = function("load") + function("save"), function("load").replace("finishload();\n}", "end();\n};")
    text = marked(base, function("load") + function("save", 2), above)[PATH]
    assert text.startswith(f"{above}<<<<<<< upstream\n||||||| base\n{function('save')}=======")


def test_a_broken_name_is_marked_at_the_change_with_its_reason():
    base, line = function("save"), "\tlog(store);\n"
    target = base.replace("(store:", "(db:").replace("store.open", "db.open")
    markers = f"<<<<<<< upstream\n||||||| base\n=======\n{line}>>>>>>> patch: `store` would be undefined\n"
    assert marked(base, base.replace("\treturn", f"{line}\treturn"), target) == {
        PATH: target.replace("\treturn", f"{markers}\treturn")
    }


def test_an_import_stays_for_the_code_between_the_markers():
    line = 'import { LIMIT } from "limits";\n'
    text = marked(function("save"), line + function("save").replace(": 1", ": LIMIT"), function("save", 3))[PATH]
    assert text.startswith(line)
