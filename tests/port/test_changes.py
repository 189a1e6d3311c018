"""Porting: each means of following a change, and each reason to refuse."""

import pytest

from patchkit.base.errors import Conflict
from patchkit.base.tree import File
from patchkit.port.changes import port_changes, port_with_markers
from tests.support.diffs import changes_between, files

TUI = "node_modules/@oh-my-pi/pi-tui/"
IMPORTS = 'import { readSettings } from "./settings";\nimport { logger } from "@oh-my-pi/pi-utils";\n\n'
SEARCH = """export function search(query: string) {
	const settings = readSettings(process.cwd());
	const provider = chooseProvider(settings.preferred);
	const limit = clampResults(settings.limit, 10);
	const answer = provider.search(query, limit);
	logger.debug("search finished", answer.sources);
	return renderAnswer(answer, settings.theme);
}
"""
OTHER = """
export function describeProviders(providers: Provider[]) {
	const labels = providers.map(provider => provider.label);
	const separator = labels.length > 2 ? ", " : " and ";
	return labels.join(separator).toLocaleLowerCase();
}
"""
FILE = IMPORTS + SEARCH + OTHER
SETTINGS = "export function readSettings(folder: string) {}\nexport function writeSettings(folder: string) {}\n"
LIMIT = "\tconst limit = clampResults(settings.limit, 10);\n"
ANSWER = "\tconst answer = provider.search(query, limit);\n"


def tree(text=FILE, **others):
    return files({"src/a.ts": text, "src/settings.ts": SETTINGS} | {f"src/{n}.ts": t for n, t in others.items()})


def raised(text):
    return text.replace("limit, 10", "limit, 50")


def traced(text):
    return text.replace(LIMIT, f"{LIMIT}\ttraceSearchRequest(query, limit);\n")


def port(patched, target, base=None):
    base = base or tree()
    return port_changes(changes_between(base, patched), base, target)


def ported(patched, target, base=FILE):
    return port(tree(patched), tree(target), tree(base)).changes["src/a.ts"].data.decode()


class NeverListed(dict):
    def __iter__(self):
        raise AssertionError("listing a tree fetches every sibling package")


def test_a_shift_needs_no_note_and_no_other_file():
    changes = changes_between(tree(), tree(raised(FILE)))
    result = port_changes(changes, NeverListed(tree()), NeverListed(tree("// new\n" + FILE)))
    assert result == (files({"src/a.ts": "// new\n" + raised(FILE)}), [], {"src/a.ts": {"src/a.ts"}}, 1, [])


@pytest.mark.parametrize(
    "patch", [raised, traced, lambda text: text.replace('\tlogger.debug("search finished", answer.sources);\n', "")]
)
@pytest.mark.parametrize(
    "upstream",
    [
        FILE.replace("search(query, limit)", "search(query, limit, signal)"),
        FILE.replace("settings.preferred", "settings.order"),
        FILE.replace("function search(", "function runSearch("),
        IMPORTS + OTHER + SEARCH,
    ],
    ids=["line below", "line above", "function renamed", "reordered"],
)
def test_only_the_touched_lines_must_survive(patch, upstream):
    assert ported(patch(FILE), upstream) == patch(upstream)


def test_added_lines_shift_as_upstream_shifted_but_not_inside_a_template():
    def wrapped(text):
        body = SEARCH.split("\n")[1:-2]
        return text.replace("\n".join(body), "\n".join(["\ttry {", *(f"\t{line}" for line in body), "\t} finally {}"]))

    result = port(tree(FILE.replace(LIMIT, f"{LIMIT}\tshow(`one\n\ttwo`);\n")), tree(wrapped(FILE)))
    assert result.changes == files({"src/a.ts": wrapped(FILE).replace(LIMIT, f"{LIMIT}\t\tshow(`one\n\ttwo`);\n")})
    assert result.notes == ["src/a.ts: upstream re-indented the code"]


def test_a_file_that_became_crlf_stays_so():
    assert ported(traced(FILE), FILE.replace("\n", "\r\n")) == traced(FILE).replace("\n", "\r\n")


@pytest.mark.parametrize("home", ["src/web/b.ts", f"{TUI}src/a.ts"])
def test_a_renamed_file_is_followed(home):
    result = port(tree(raised(FILE)), files({home: FILE + "// more\n"}))
    assert result.changes == files({home: raised(FILE) + "// more\n"})
    assert result.moved == {"src/a.ts": {home}}
    assert result.notes == [f"src/a.ts: upstream moved the code to {home}"]


def test_each_change_follows_its_own_function():
    def patch(text):
        return traced(text).replace("length > 2", "length > 3")

    result = port(tree(patch(FILE)), tree(OTHER, b=IMPORTS + SEARCH))
    assert result.changes == files({"src/a.ts": patch(OTHER), "src/b.ts": patch(IMPORTS + SEARCH)})
    assert result.moved == {"src/a.ts": {"src/a.ts", "src/b.ts"}}


def test_the_patchs_own_rename_takes_upstreams_edits_along():
    patched = files({"src/b.ts": raised(FILE), "src/settings.ts": SETTINGS})
    assert port(patched, tree(FILE + "// more\n")).changes == {
        "src/a.ts": None,
        "src/b.ts": File((raised(FILE) + "// more\n").encode()),
    }
    assert port(patched, patched).changes == {}


TWIN = SEARCH.replace("function search", "function searchImages")
EDITED = FILE.replace("limit, 10", "limit, 20")


@pytest.mark.parametrize(
    ("base", "target"),
    [
        pytest.param(tree(), tree(EDITED), id="line edited"),
        pytest.param(tree(), tree(FILE.replace(LIMIT, "")), id="line deleted"),
        pytest.param(tree(FILE + TWIN), tree(EDITED + TWIN), id="twin in the file"),
        pytest.param(tree(IMPORTS + SEARCH + TWIN), tree(IMPORTS + TWIN), id="only the twin is left"),
        pytest.param(tree(b=SEARCH), tree(OTHER, b=SEARCH), id="twin in another file"),
        pytest.param(tree(b=SEARCH), tree(OTHER, c=SEARCH), id="twin whose file was renamed"),
        pytest.param(tree(), tree(EDITED, b=SEARCH), id="copied, then edited"),
        pytest.param(tree(), tree(OTHER, b=SEARCH, c=SEARCH), id="two new copies"),
        pytest.param(tree(), files({"src/settings.ts": SETTINGS}), id="file gone"),
    ],
)
def test_a_look_alike_is_not_the_place(base, target):
    patched = base | files({"src/a.ts": base["src/a.ts"].data.replace(b"limit, 10", b"limit, 50", 1)})
    with pytest.raises(Conflict, match=r"(?s)src/a\.ts.*\+\tconst limit = clampResults\(settings.limit, 50\)"):
        port(patched, target, base)


def test_two_statements_in_one_gap_have_no_known_order():
    with pytest.raises(Conflict):
        ported(traced(FILE), FILE.replace(LIMIT, f"{LIMIT}\tif (limit === 0) return;\n"))


def test_entries_in_one_gap_both_stay_unless_they_share_a_name():
    table = "const DEFAULTS = {\n\tpreferredProvider: 1,\n%s\tresultLimit: 2,\n};\n"
    assert ported(table % "\tours: 3,\n", table % "\ttheirs: 4,\n", table % "") == table % "\tours: 3,\n\ttheirs: 4,\n"
    with pytest.raises(Conflict, match="`ours` would be defined twice"):
        ported(table % "\tours: 3,\n", table % "\tours: 4,\n", table % "")


def test_imports_merge_by_name():
    def importing(names):
        return FILE.replace("{ logger }", f"{{ {names} }}")

    assert ported(importing("logger, prompt"), importing("type Env, logger")) == importing("type Env, logger, prompt")
    with pytest.raises(Conflict):
        ported(FILE.replace("@oh-my-pi/pi-utils", "mine"), FILE.replace("@oh-my-pi/pi-utils", "theirs"))


def test_code_that_is_indented_below_an_import_is_not_merged_as_one():
    text = 'import { a } from "a";\n\tif (a) {\n\t\tfirst();\n\t}\n\tlastStatement(%d);\n'
    with pytest.raises(Conflict):
        ported(text % 2, text % 3, text % 1)


def test_what_upstream_has_taken_is_not_made_again():
    patched = traced(FILE).replace("length > 2", "length > 3")
    whole = port(tree(patched, new="new\n"), tree(patched.replace("settings.preferred", "order"), new="new\n"))
    assert whole.changes == {}
    assert "src/a.ts: upstream has made this change already" in whole.notes
    assert ported(patched, traced(FILE)) == patched


def test_a_hunk_that_upstream_took_in_part_is_completed():
    patched = traced(FILE).replace(ANSWER, f"\tcountSearchRequest(provider);\n{ANSWER}")
    assert ported(patched, traced(FILE)) == patched
    both = raised(FILE).replace("search(query, limit)", "search(query.trim(), limit)")
    assert ported(both, raised(FILE)) == both


def test_the_same_line_elsewhere_is_not_the_change_taken():
    upstream = FILE.replace("\tconst separator", "\ttraceSearchRequest(query, limit);\n\tconst separator")
    assert ported(traced(FILE), upstream) == traced(upstream)


@pytest.mark.parametrize(
    "patched", [tree(OTHER, b=IMPORTS + SEARCH), tree(IMPORTS + OTHER + SEARCH), tree(FILE.replace("}\n\n", "}\n"))]
)
def test_a_move_or_deletion_that_upstream_made_too_is_not_made_twice(patched):
    target = patched | {"src/a.ts": File(patched["src/a.ts"].data + b"\n// more\n")}
    assert port(patched, target).changes == {}


def test_an_added_import_still_leads_to_its_file_after_a_move():
    line = 'import { trace } from "%s/trace";\n'
    patched = tree(line % "." + FILE, trace="export function trace() {}\n")
    assert set(port(patched, files({"src/b.ts": FILE})).changes) == {"src/b.ts", "src/trace.ts"}
    for decoy in ({}, {"src/web/trace.ts": "export function trace(another) {}\n"}):
        moved = port(patched, files({"src/web/a.ts": FILE} | decoy)).changes["src/web/a.ts"]
        assert moved.data.decode() == FILE.replace(IMPORTS, f"{IMPORTS[:-1]}{line % '..'}\n")
    with pytest.raises(Conflict, match=r'"\./trace" no longer leads to what it meant'):
        port(patched, files({f"{TUI}src/a.ts": FILE}))


def test_the_imports_of_a_new_file_are_checked():
    line = 'import { writeSettings } from "./%s";\n'
    patched = tree(new=line % "settings")
    moved = port(patched, files({"src/a.ts": FILE, "src/config/settings.ts": SETTINGS}))
    assert moved.changes == files({"src/new.ts": line % "config/settings"})
    for settings in (SETTINGS.replace("write", "save"), SETTINGS.replace("export function write", "function write")):
        with pytest.raises(Conflict, match="no longer exports `writeSettings`"):
            port(patched, tree(settings=settings))


def test_code_that_moves_takes_its_import_along_but_not_a_declaration():
    line, target = 'import { traceSearchRequest } from "tracing";\n', tree(IMPORTS + OTHER, b=IMPORTS + SEARCH)
    assert port(tree(line + traced(FILE)), target).changes == files(
        {"src/b.ts": f"{IMPORTS[:-1]}{line}\n{traced(SEARCH)}"}
    )
    with pytest.raises(Conflict, match="`traceSearchRequest` would be undefined"):
        port(tree(traced(FILE) + "\nfunction traceSearchRequest() {}\n"), target)


def test_a_name_that_upstream_renamed_is_not_left_dangling():
    with pytest.raises(Conflict, match="`labels` would be undefined"):
        ported(FILE.replace("Case();\n", "Case();\n\tshow(labels);\n"), FILE.replace("labels", "names"))


def test_files_that_both_sides_create_or_delete():
    without = files({"src/settings.ts": SETTINGS})
    assert port(without, without).changes == {}
    with pytest.raises(Conflict, match="deletes this file, and upstream has changed it"):
        port(without, tree(EDITED))
    with pytest.raises(Conflict, match="upstream has another of that name"):
        port(tree(new="ours\n"), tree(new="theirs\n"))


def test_markers_hold_the_conflict_and_the_rest_is_ported():
    patched = tree(raised(FILE).replace("length > 2", "length > 3"), new="new\n")
    changes, conflicted = port_with_markers(changes_between(tree(), patched), tree(), tree(EDITED))
    marked = (
        f"<<<<<<< upstream\n{LIMIT.replace('10', '20')}||||||| base\n{LIMIT}=======\n{raised(LIMIT)}>>>>>>> patch\n"
    )
    assert conflicted == ["src/a.ts"]
    assert changes == files({"src/a.ts": FILE.replace(LIMIT, marked).replace("> 2", "> 3"), "src/new.ts": "new\n"})


def test_a_name_that_upstream_now_imports_too_is_imported_once():
    line = 'import { traceSearchRequest } from "tracing";\n'
    target = FILE.replace(IMPORTS, IMPORTS + line.replace("{ ", "{ span, "))
    assert ported(line + traced(FILE), target) == traced(target)


def test_an_import_is_left_out_if_the_code_that_needs_it_is_elsewhere_already():
    line = 'import { traceSearchRequest } from "tracing";\n'
    target = tree(IMPORTS + OTHER, b=line + IMPORTS + SEARCH)
    assert port(tree(line + traced(FILE)), target).changes == files({"src/b.ts": line + IMPORTS + traced(SEARCH)})


def test_a_type_stays_imported_if_the_other_side_began_to_use_it():
    line = 'import type { Limit } from "limits";\n'
    user = FILE.replace("const limit =", "const limit: Limit =")
    edited = FILE.replace("length > 2", "length > 3")
    merged = user.replace("length > 2", "length > 3").replace(IMPORTS, f"{IMPORTS[:-1]}{line}\n")
    assert ported(edited, line + user, line + FILE) == merged
    assert ported(line + user, edited, line + FILE) == merged


def test_a_type_that_upstream_only_passes_on_is_not_imported_again():
    target = FILE + 'export type { Limit } from "limits";\n'
    base = 'import type { Limit } from "limits";\n' + FILE + "export type { Limit };\n"
    assert ported(raised(base), target, base) == raised(target)


def test_upstream_has_the_change_and_added_to_it():
    def call(*arguments):
        return FILE.replace(ANSWER, "\tconst answer = provider.search(\n" + "".join(arguments) + "\t);\n")

    ours, theirs = "\t\tnormalizeSearchQuery(query),\n", "\t\tAbortSignal.timeout(5000),\n"
    assert port(tree(call(ours)), tree(call(ours, theirs))).changes == {}
    with pytest.raises(Conflict):
        port(tree(call(ours, theirs)), tree(call(ours)))


def test_a_removed_line_that_upstream_only_edited_is_a_conflict():
    ours = "\tdisableResultLimits(provider);\n"
    with pytest.raises(Conflict):
        ported(FILE.replace(LIMIT, ours), FILE.replace(LIMIT, ours + raised(LIMIT)))


def test_blocks_that_both_sides_add_at_one_place_are_a_conflict_though_they_end_alike():
    def guarded(*names):
        return FILE.replace(
            ANSWER, "".join(f"\tif ({name}) {{\n\t\treport({name});\n\t}}\n" for name in names) + ANSWER
        )

    base, ours = guarded("settings.verbose"), guarded("settings.verbose", "provider.isExperimental")
    with pytest.raises(Conflict):
        ported(ours, guarded("settings.verbose", "query.length"), base)
    assert port(tree(ours), tree(guarded("settings.verbose", "provider.isExperimental", "x")), tree(base)).changes == {}


def test_new_line_breaks_alone_give_way_to_upstreams_edit():
    wrapped = "\tconst limit = clampResults(\n\t\tsettings.limit,\n\t\t10,\n\t);\n"
    result = port(tree(FILE.replace(LIMIT, wrapped)), tree(EDITED))
    assert result.changes == {}
    assert "line breaks alone" in result.notes[0]
    with pytest.raises(Conflict):
        ported(FILE.replace(LIMIT, wrapped.replace("10", "11")), EDITED)


def test_a_property_joins_its_object_without_its_neighbours():
    def schema(*names):
        return "export const SETTINGS_SCHEMA = {\n" + "".join(f"\t{name}: true,\n" for name in names) + "};\n"

    base, ours = schema("first", "second", "third", "last"), schema("first", "second", "ours", "third", "last")
    assert ported(ours, schema("first", "last"), base) == schema("first", "ours", "last")
    with pytest.raises(Conflict):
        ported(ours, schema("first", "last").replace("\tlast", "\t...defaults,\n\tlast"), base)


def test_an_import_stays_a_value_while_either_side_needs_one():
    base = 'import { Answer } from "answers";\n' + FILE
    user = base.replace("provider.search(query, limit)", "new Answer(query)")
    as_type = base.replace("import {", "import type {", 1).replace("length > 2", "length > 3")
    assert ported(as_type, user, base) == ported(user, as_type, base) == user.replace("length > 2", "length > 3")


def test_an_insertion_that_upstream_reworked_elsewhere_in_the_function_is_a_conflict():
    cached = "\tconst cached = answersByQuery.get(query);\n\tif (cached) return cached.rendered;\n"
    edited = FILE.replace(ANSWER, ANSWER.replace("limit", "limit, signal"))
    patched = FILE.replace(LIMIT, f"{LIMIT}\tcountSearchRequest(query);\n{cached}")
    assert cached in ported(patched, edited)
    with pytest.raises(Conflict):
        ported(patched, edited.replace("\treturn renderAnswer", f"{cached}\treturn renderAnswer"))


def test_a_source_past_the_limit_is_merged_by_lines_alone(monkeypatch) -> None:
    monkeypatch.setattr("patchkit.port.outline.LARGEST_PARSED", 10)
    monkeypatch.delattr("patchkit.port.outline.parse")
    text = "".join(f"const value{number} = {number};\n" for number in range(20))
    base, target = {"a.ts": File(text.encode())}, {"a.ts": File(text.replace("= 1;", "= -1;").encode())}
    ported = port_changes({"a.ts": File(text.replace("= 15;", "= 51;").encode())}, base, target)
    assert ported.changes["a.ts"].data.decode() == text.replace("= 1;", "= -1;").replace("= 15;", "= 51;")
