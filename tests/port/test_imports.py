"""An import that the patch adds must lead somewhere in the target."""

import pytest

from patchkit.base.errors import Conflict
from tests.port.merging import PATH, merged, port

TUI = "node_modules/@oh-my-pi/pi-tui/"
BODY = "\nexport function show(text: string) {\n\tprint(bold(text));\n}\n"
ITALIC = BODY.replace("(text))", "(italic(text)))")
BOLD, BOTH = "export const bold = 1;\n", "export const bold = 1;\nexport const italic = 2;\n"


def importing(names, module, body=BODY):
    return f'import {{ {names} }} from "{module}";\n{body}'


BASE = {PATH: importing("bold", "./styles"), "src/styles.ts": BOTH}
PATCHED = BASE | {PATH: importing("bold, italic", "./styles", ITALIC)}


def test_a_name_follows_the_others_of_its_module():
    sibling = {f"{TUI}package.json": "{}", f"{TUI}src/index.ts": 'export * from "./styles";\n'}
    target = {PATH: importing("bold", "@oh-my-pi/pi-tui"), **sibling}
    result = merged(BASE, PATCHED, target | {f"{TUI}src/styles.ts": BOTH})
    assert result == importing("bold, italic", "@oh-my-pi/pi-tui", ITALIC)
    with pytest.raises(Conflict, match=r'"\./styles" no longer leads to what it meant'):
        port(BASE, PATCHED, target | {f"{TUI}src/styles.ts": BOLD})


def test_a_name_in_a_long_statement_is_checked_though_upstream_left_the_file_alone():
    long = 'import {\n\tbold,\n%s} from "./styles";\n'
    base = BASE | {PATH: long % "" + BODY}
    with pytest.raises(Conflict, match="no longer exports `italic`"):
        port(base, base | {PATH: long % "\titalic,\n" + ITALIC}, base | {"src/styles.ts": BOLD})


@pytest.mark.parametrize(
    "line",
    [
        'import * as old from "%s";\n',
        'import "%s";\n',
        'export { italic } from "%s";\n',
        'const old = await import("%s");\n',
    ],
)
@pytest.mark.parametrize("module", ["./old", "@oh-my-pi/pi-tui/old", "left-pad"])
def test_a_module_that_is_gone_is_a_conflict(line, module):
    target = {PATH: BODY, "package.json": '{"dependencies": {"@oh-my-pi/pi-tui": "2"}}', f"{TUI}package.json": "{}"}
    base = target | {"src/old.ts": BOTH, f"{TUI}src/old.ts": BOLD}
    base["package.json"] = '{"dependencies": {"@oh-my-pi/pi-tui": "1", "left-pad": "1"}}'
    patched = base | {PATH: line % module + BODY}
    assert merged(base, patched, base | {PATH: f"{BODY}// more\n"}) == f"{patched[PATH]}// more\n"
    with pytest.raises(Conflict, match=f'"{module}"'):
        port(base, patched, target)


def test_a_target_without_siblings_says_nothing_about_them():
    base = {PATH: BODY, f"{TUI}package.json": "{}", f"{TUI}src/index.ts": BOTH}
    patched = importing("bold", "@oh-my-pi/pi-tui")
    assert merged(base, base | {PATH: patched}, {PATH: BODY}) == patched


def test_an_import_that_one_side_drops_stays_for_the_other():
    base, dropped = importing("bold, italic", "x", BODY + "\nitalic();\n"), importing("bold", "x", BODY + "\n")
    user = base.replace("bold(text)", "italic(bold(text))")
    assert merged(base, user, dropped) == merged(base, dropped, user) == user.replace("\nitalic();", "")


def test_every_form_of_import_survives_a_merge_by_name():
    base = 'import main, { a as b, type T } from "x";\nuse(main, b);\n'
    added = 'import text from "./x.md" with { type: "text" };\nimport type * as types from "y";\n'
    result = merged(base, base.replace("T }", "T, c }").replace("use(", f"{added}use("), base.replace("T }", "T, d }"))
    assert result == f'import main from "x";\nimport {{ a as b, c, d, type T }} from "x";\n{added}use(main, b);\n'
