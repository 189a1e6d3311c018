"""Merges whose lines fit and whose meaning does not."""

import pytest

from patchkit.base.errors import Conflict
from tests.port.merging import merged, port

INVOICE = """const currency = "EUR";

export function describe(order: Order, { locale }: Options) {
	let total = sumOfPositions(order.positions);
	const heading = translate("invoice", locale);
	prepareTemplates();
	loadLetterhead();
	return render(heading, total);
}

export function archive(order: Order, locale: string, heading: string) {
	store(order, locale, heading);
}
"""


def adding(statement, text=INVOICE):
    return text.replace("\tloadLetterhead", f"\t{statement}\n\tloadLetterhead")


def renaming(old, new, text=INVOICE):
    first, second = text.split("export function archive")
    return f"{first.replace(old, new)}export function archive{second}"


@pytest.mark.parametrize("name", ["order", "locale", "heading"], ids=["parameter", "destructured", "local"])
def test_a_renamed_name_is_a_conflict_though_another_function_has_it(name):
    user, renamed = adding(f"audit({{ {name} }});"), renaming(name, "other")
    for patched, target in ((user, renamed), (renamed, user)):
        with pytest.raises(Conflict, match=f"`{name}` would be undefined"):
            port(INVOICE, patched, target)


def test_a_name_may_not_slip_to_another_variable():
    shadowing = INVOICE.replace("(order: Order, {", "(currency: string, order: Order, {")
    with pytest.raises(Conflict, match="`currency` would mean another variable"):
        port(shadowing, adding("audit(currency);", shadowing), shadowing.replace("(currency:", "(unit:"))
    with pytest.raises(Conflict, match="`currency` would mean another variable"):
        port(INVOICE, adding("audit(currency);"), shadowing)


@pytest.mark.parametrize(
    "statement", ["total = 0;", "total += 1;", "total++;", "[total] = split();", "({ total } = f());"]
)
def test_a_let_that_became_const_cannot_be_assigned(statement):
    assigning, constant = adding(statement), INVOICE.replace("let total", "const total")
    for patched, target in ((assigning, constant), (constant, assigning)):
        with pytest.raises(Conflict, match="`total` would be a constant"):
            port(INVOICE, patched, target)


@pytest.mark.parametrize(
    "statement", ["audit(total, process.pid);", "shop.order = { order: 1 };", "each(order => order);"]
)
def test_globals_properties_and_own_names_are_no_conflict(statement):
    target = renaming("order", "purchase").replace("let total", "const total")
    assert merged(INVOICE, adding(statement), target) == adding(statement, target)


def test_a_local_cannot_be_declared_twice():
    target = INVOICE.replace("\tlet total", "\tconst stamp = now();\n\tlet total")
    with pytest.raises(Conflict, match="`stamp` would be defined twice"):
        port(INVOICE, adding("const stamp = today();"), target)


def test_a_private_member_cannot_go_while_the_other_side_uses_it():
    base = "class Till {\n\t#drawer = 0;\n\n\topen() {\n\t\tunlockTheRegister();\n\t\tringTheBell();\n\t}\n}\n"
    without, user = base.replace("\t#drawer = 0;\n", ""), base.replace("Bell()", "Bell(this.#drawer)")
    for patched, target in ((without, user), (user, without)):
        with pytest.raises(Conflict, match="`#drawer` would be undefined"):
            port(base, patched, target)
    assert merged(base, user, base.replace("= 0", "= 1")) == user.replace("= 0", "= 1")


KEYS = """export function press(key: string, editor: Editor) {
	switch (key) {
		case "tab":
			return editor.completeWord();
		case "return":
		case "enter":
		case "linefeed":
			editor.closeSuggestions();
			return editor.submitLine();
		default:
			return editor.insertText(key);
	}
}
"""


@pytest.mark.parametrize(
    "patched",
    [
        KEYS.replace('"enter":\n', '"enter":\n\t\t\treturn editor.breakLine();\n'),
        KEYS.replace("submitLine()", "submitLine(true)"),
        KEYS.replace("\t\t\teditor.closeSuggestions();\n", ""),
    ],
    ids=["a body of its own", "an edit", "a deletion"],
)
def test_a_case_may_not_lose_the_patch_with_its_fall_through(patched):
    with pytest.raises(Conflict, match='`case "return"` falls through'):
        port(KEYS, patched, KEYS.replace('"return":\n', '"return":\n\t\t\treturn editor.acceptLine();\n'))


def test_a_new_label_shares_the_patched_code():
    target = KEYS.replace('\t\tcase "enter"', '\t\tcase "keypad":\n\t\tcase "enter"')
    assert merged(KEYS, KEYS.replace("Line()", "Line(true)"), target) == target.replace("Line()", "Line(true)")


def test_cases_that_both_sides_add_stay_unless_one_falls_through():
    def with_cases(*cases):
        return KEYS.replace("\t\tdefault:", "".join(cases) + "\t\tdefault:")

    ours, theirs = (f'\t\tcase "{key}":\n\t\t\treturn editor.move{key}();\n' for key in ("Up", "Down"))
    assert merged(KEYS, with_cases(ours), with_cases(theirs)) == with_cases(ours, theirs)
    for clashing in (ours.replace("move", "scroll"), '\t\tcase "space":\n'):
        with pytest.raises(Conflict):
            port(KEYS, with_cases(clashing), with_cases(ours))


def test_declarations_that_both_sides_add_to_a_function_stay():
    ours, theirs = "let retries = 0;", "const started = performance.now();"
    assert merged(INVOICE, adding(ours), adding(theirs)) == adding(theirs, adding(ours))
    with pytest.raises(Conflict):
        port(INVOICE, adding("const retries = countRetries();"), adding(theirs))


def test_a_false_error_of_the_grammar_does_not_switch_the_checks_off():
    sides = INVOICE, adding("audit(heading);"), renaming("heading", "title")
    with pytest.raises(Conflict, match="`heading` would be undefined"):
        port(*(f'export type * from "./types";\n{text}' for text in sides))


def test_a_file_that_does_not_parse_is_merged_by_lines():
    broken = "%s\n@@ what ) ) {{\n?? is ]] this\n((( `\n"
    target = INVOICE.replace("EUR", "CHF")
    assert merged(INVOICE, adding("audit();"), broken % target) == broken % adding("audit();", target)
