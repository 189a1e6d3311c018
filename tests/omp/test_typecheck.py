import os
import shlex
import time

import pytest

from patchkit.base.errors import Unavailable
from patchkit.base.folders import cache_dir
from patchkit.base.tree import File, join_path
from patchkit.omp.bun import find_bun
from patchkit.omp.install.packages import Install
from patchkit.omp.releases.published import installed_tree, release_tree
from patchkit.omp.typecheck import TypeProblem, checker, new_type_errors, not_among
from tests.support.toy import GREET, as_file

BROKEN = {"src/greet.ts": f"{GREET}nope();\n"}
OLD_ERRORS = "export const a: number = 'a';\nlost();\n"


def errors(toy, files):
    install = Install(toy.root)
    return new_type_errors(install, installed_tree(install), {path: as_file(text) for path, text in files.items()})


def places(problems):
    return [(problem.path, problem.line, problem.code) for problem in problems]


def use_release(toy, files, version="2.0.0"):
    toy.publish(version, files)
    toy.install(version)


CRASHING = [
    "nope();",
    "console.log({ shorthand });",
    "document.title;",
    "变量();",
    'import { absent } from "./loud"; absent();',
    'import absentDefault from "./loud"; absentDefault();',
    'import { fromNowhere } from "./nowhere"; fromNowhere();',
    'import "./not-there";',
    'import { fromPackage } from "no-such-package"; fromPackage();',
    'await import("no-such-package");',
    'const { late } = await import("./loud");',
    '(await import("./loud")).shouts("");',
    'const { noSuchCall } = await import("node:fs");',
    'import * as loud from "./loud"; loud.whisper();',
    'export { Shape } from "./shape";',
    'import type { leave } from "./greet"; leave("");',
    "early(); const early = () => 1;",
]
HARMLESS = [
    'const count: number = "one";',
    "let unknown: NoSuchType;",
    'import { OnlyAType } from "./loud"; let typed: OnlyAType;',
    'import type { Gone } from "./gone";',
    "({ a: 1 }).b;",
]


def test_each_error_is_found_and_told_apart_by_whether_it_crashes(toy):
    files = {"src/a.ts": "\n".join(CRASHING + HARMLESS), "src/shape.ts": "export interface Shape {}"}
    files["src/b.ts"] = "const fixed = 1;\nfixed = 2;\n"
    found = errors(toy, files)
    assert {problem.source for problem in found} == {*CRASHING, "fixed = 2;", *HARMLESS}
    assert {problem.source for problem in found if problem.crashes} == {*CRASHING, "fixed = 2;"}


def test_sound_code_has_no_errors(toy):
    code = (
        'import text from "./a.md";\nimport script from "./a.lua" with { type: "text" };\nimport t from "./t.json";\n'
    )
    code += "Bun.write(text.trim(), script.trim() + t.name + process.pid + Iterator.from([1]).toArray());\n"
    assert errors(toy, {"src/a.ts": code, "src/a.md": "", "src/a.lua": "", "src/t.json": '{"name": "x"}'}) == []


def test_a_change_is_judged_by_the_files_that_use_it_and_leaves_nothing_behind(toy):
    toy.edit({"src/stray.ts": "stray();", "src/cli.ts": "stray();"})
    before = toy.snapshot()
    assert places(errors(toy, {"src/loud.ts": "export const yell = 1;\n"})) == [("src/greet.ts", 1, 2305)]
    assert places(errors(toy, {"src/loud.ts": None, "src/a.ts": ""})) == [("src/greet.ts", 1, 2307)]
    assert places(errors(toy, {"src/b.ts": 'import "./a";'})) == [("src/b.ts", 1, 2882)]
    assert toy.snapshot() == before


def test_each_package_sees_its_own_copy_of_a_dependency(toy):
    sibling = join_path("pi-tui", "")
    use_release(toy, {f"{sibling}src/index.ts": ""})
    for above, version, name in (("../../", "1.0.0", "older"), (f"{sibling}node_modules/", "2.0.0", "newer")):
        toy.edit({f"{above}@a/b/package.json": f'{{"version": "{version}"}}'})
        toy.edit({f"{above}@a/b/index.d.ts": f"export const {name}: 1;"})
    code = 'export { older } from "@a/b";\nexport { newer } from "@a/b";\n'
    found = errors(toy, {"src/a.ts": code, f"{sibling}src/a.ts": code})
    assert sorted(places(found)) == [(f"{sibling}src/a.ts", 1, 2305), ("src/a.ts", 2, 2305)]


def test_errors_as_published_may_shift_and_move_but_not_multiply(toy):
    use_release(toy, {"src/old.ts": OLD_ERRORS})
    assert errors(toy, {"src/old.ts": f"\n\n{OLD_ERRORS}"}) == []
    assert errors(toy, {"src/old.ts": None, "src/moved.ts": OLD_ERRORS}) == []
    assert places(errors(toy, {"src/old.ts": f"lost(1);\n{OLD_ERRORS}"})) == [("src/old.ts", 1, 2304)]
    assert places(errors(toy, {"src/old.ts": OLD_ERRORS.replace("lost", "other")})) == [("src/old.ts", 2, 2304)]


def test_an_error_stays_the_same_when_only_its_message_or_its_line_changes():
    known = TypeProblem("src/a.ts", 1, 1, 2322, "message", "source", False)
    assert not_among([known._replace(message="other")], [known]) == []
    assert not_among([known._replace(source="other")], [known]) == []
    assert not_among([known, known._replace(line=9)], [known]) == [known._replace(line=9)]
    assert not_among([known._replace(code=1)], [known]) == [known._replace(code=1)]


def test_an_error_of_syntax_is_a_crash_even_where_bun_would_not_read_it(toy):
    found = errors(toy, {"src/a.d.ts": "declare const a: Unread Unread;\n"})
    assert found
    assert all(problem.crashes and problem.path == "src/a.d.ts" for problem in found)


def test_a_release_whose_syntax_bun_does_not_know_is_not_passed(toy):
    use_release(toy, {"src/future.ts": "let (;"})
    with pytest.raises(Unavailable, match=r"cannot read the published src/future\.ts"):
        errors(toy, BROKEN)


def test_a_release_that_lacks_a_sibling_is_not_passed(toy):
    toy.publish("2.0.0", {join_path("pi-tui", "src/index.ts"): ""})
    (cache_dir() / "releases/2.0.0/pi-tui.pack").unlink()
    with pytest.raises(Unavailable):
        new_type_errors(None, release_tree("2.0.0"), {"src/a.ts": File(b"")})


def test_offline_only_changes_without_code_need_no_types(toy):
    (link,) = (cache_dir() / "tools").iterdir()
    link.unlink()
    assert errors(toy, {"README.md": "Other words.\n", "src/greet.ts": GREET}) == []
    with pytest.raises(Unavailable, match="@types/bun"):
        errors(toy, BROKEN)


def stand_in_bun(monkeypatch, folder, **answers):
    """A Bun that answers some first arguments with shell commands, and is the real one otherwise."""
    cases = "".join(f"{argument}) {command};;\n" for argument, command in answers.items())
    bun = folder / "bun"
    bun.write_text(f'#!/bin/sh\ncase "$1" in\n{cases}*) exec {shlex.quote(str(find_bun()))} "$@";;\nesac\n')
    bun.chmod(0o755)
    monkeypatch.setattr(checker, "find_bun", lambda: bun)


@pytest.mark.parametrize(
    "answer",
    [
        "exit 0",
        "echo 'error: Script not found' >&2; exit 1",
        "echo 'probe.ts(1,14): error TS2322: As expected.'; kill -9 $$",
        "echo 'probe.ts(1,14): error TS2322: As expected.'; echo 'src/greet.ts:13 has an error'; exit 1",
        "echo 'probe.ts(1,30): error TS2867: Bun has no types.'; exit 1",
        "exec sleep 60",
    ],
)
def test_a_checker_that_does_not_work_passes_nothing(toy, monkeypatch, tmp_path, answer):
    stand_in_bun(monkeypatch, tmp_path, check=answer)
    monkeypatch.setattr(checker, "_TIMEOUT", 0.5)
    with pytest.raises(Unavailable, match="type checker"):
        errors(toy, BROKEN)


def test_a_bun_that_is_too_old_gives_way_to_a_fetched_one(toy, monkeypatch, tmp_path):
    stand_in_bun(monkeypatch, tmp_path, check="exit 9", **{"--version": "echo 1.3.14"})
    with pytest.raises(Unavailable, match="fetch bun"):
        errors(toy, BROKEN)
    monkeypatch.setattr(checker, "fetch_bun", find_bun)
    assert places(errors(toy, BROKEN)) == [("src/greet.ts", 13, 2304)]


def test_a_result_is_remembered_by_content(toy, monkeypatch, tmp_path):
    found = errors(toy, BROKEN)
    stand_in_bun(monkeypatch, tmp_path, check="exit 9")
    assert errors(toy, BROKEN) == found != []
    toy.edit({"node_modules/added/package.json": '{"version": "1.0.0"}'})
    with pytest.raises(Unavailable):
        errors(toy, BROKEN)


def test_a_damaged_project_is_mended(toy):
    errors(toy, BROKEN)
    (project,) = (cache_dir() / "type-projects").glob("*/")
    for file in (project / "packages/pi-coding-agent/src/loud.ts", *project.glob("*.*")):
        file.write_bytes(b"\0" * 9)
    assert places(errors(toy, {"src/a.ts": "nope();"})) == [("src/a.ts", 1, 2304)]


def test_projects_that_are_out_of_use_are_dropped(toy):
    projects = cache_dir() / "type-projects"
    for number in range(12):
        (projects / f"other-{number}").mkdir(parents=True)
    errors(toy, BROKEN)
    assert len(list(projects.glob("*/"))) == 8
    for folder in projects.glob("*/"):
        os.utime(folder, (time.time() - 2 * 86400,) * 2)
    use_release(toy, {})
    errors(toy, BROKEN)
    assert len(list(projects.glob("*/"))) == 2


@pytest.mark.real
@pytest.mark.parametrize("manager", ["bun", "npm", None])
def test_a_real_release_sees_its_siblings_sources_and_third_party_types(real_omp, manager):
    install = manager and real_omp("19.9.4", manager)
    published = installed_tree(install) if install else release_tree("19.9.4")
    path = join_path("pi-utils", "src/env.ts")
    code = 'import { parse } from "yaml";\nimport { added } from "@oh-my-pi/pi-utils";\nparse(1);\nadded("one");\n'
    # A comment that no remembered result has seen.
    changes = {"src/mine.ts": File(f"{code}// {time.time()}\n".encode())}
    changes[path] = File(published[path].data + b"export function added(count: number) {}\n")
    found = new_type_errors(install, published, changes)
    assert [(problem.path, problem.line, problem.crashes) for problem in found] == [
        ("src/mine.ts", 3, False),
        ("src/mine.ts", 4, False),
    ]
