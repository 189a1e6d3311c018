"""Random trees, with real git as the judge of what a diff means."""

import random
import re

import pytest

from patchkit.base.tree import File, Overlay
from patchkit.diffs.parse import parse_diff
from patchkit.diffs.place import apply_diff, is_present
from patchkit.diffs.write import write_diff
from patchkit.port.changes import port_changes, port_with_markers
from tests.support.diffs import applied, changes_between, commit, git, read_tree, write_tree

FOLDERS = ["", "src/", "src/deep/er/", "src/with space/", "a/", "b/b/"]
NAMES = ["x.ts", "y.ts", "two words.md", "naïve 文.ts", 'quo"te', "tab\t.txt", "-dash"]
LINES = [
    b"", b"}", b"\treturn;", b"-- x", b"++ y", b"--", b"- ", b"@@ -1 +1 @@", b"diff --git a/x b/x", b"\\ back",
    b"caf\xe9", b"form\x0cfeed", "a\u2028b".encode(), b"cr\r", b"mid\rdle", b"function f() {", b" ",
]  # fmt: skip


def random_lines(rng: random.Random, most: int) -> list[bytes]:
    return [rng.choice([*LINES, *[b"line %d" % rng.randrange(999)] * 9]) for _ in range(rng.randrange(most))]


def random_file(rng: random.Random, lines: list[bytes]) -> File:
    return File(b"\n".join(lines) + rng.choice([b"\n", b"\n", b""]), rng.random() < 0.2)


def random_pair(rng: random.Random) -> tuple[dict[str, File], dict[str, File]]:
    paths = rng.sample([folder + name for folder in FOLDERS for name in NAMES], 20)
    old = {path: random_file(rng, random_lines(rng, rng.choice([2, 60]))) for path in paths[:10]}
    new = {}
    for (path, file), spare in zip(old.items(), paths[10:], strict=True):
        lines = file.data.split(b"\n")
        for _ in range(rng.randrange(4)):
            at = rng.choice([0, len(lines), rng.randrange(len(lines) + 1)])
            lines[at : at + rng.randrange(3)] = random_lines(rng, 4)
        for destination in rng.choice([[path]] * 4 + [[], [spare], [path, spare]]):
            new[destination] = random_file(rng, lines)
    return old, new


@pytest.mark.parametrize("seed", range(60))
def test_diffs_mean_what_they_mean_to_git(tmp_path, seed):
    rng = random.Random(seed)
    old, new = random_pair(rng)
    changes = changes_between(old, new)
    commit(tmp_path, old)
    commit(tmp_path, new)
    command = rng.choice([["diff", "HEAD^"], ["format-patch", "--stdout", "-1"]])
    options = [rng.choice(["-U0", "-U1", "-U3", "-U9"]), rng.choice(["-M", "-C", "--no-renames"])]
    diff = parse_diff(git(tmp_path, *command, *options), old)
    assert apply_diff(diff, old) == changes
    assert is_present(diff, new)
    assert not is_present(diff, old)

    written = write_diff(old, changes)
    assert applied(written, old) == changes
    write_tree(tmp_path, old)
    git(tmp_path, "apply", "--whitespace=nowarn", "-", stdin=written)
    assert read_tree(tmp_path) == new

    assert port_changes(changes, old, old).changes == changes
    assert port_changes(changes, old, new).changes == {}


CODE = [
    b"", b"}", b"\t}", b"\tif (ready) {", b"\t\treturn null;", b"`", b"/*", b" */", b"\tname: 1,", b"${",
    b'import { a } from "./y";', b'import { a, b } from "./y";', b"import {", b'} from "z";', b"class Thing {",
]  # fmt: skip


def edited_code(rng: random.Random, tree: dict[str, File], author: bytes) -> dict[str, File]:
    edited = {}
    for path, file in tree.items():
        lines = file.data.split(b"\n")
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(lines) + 1)
            own = b"\tcallWrittenBy%b(%d);" % (author, rng.randrange(10**9))
            lines[at : at + rng.randrange(3)] = rng.choices([*CODE, *[own] * 15], k=rng.randrange(3))
        for destination in rng.choice([[path]] * 12 + [[], [f"moved/{path}"], [f"{author.decode()}/{path}"]]):
            edited[destination] = File(b"\n".join(lines))
    return edited


def test_porting_never_drops_a_line_of_either_side_silently():
    clean = 0
    for seed in range(400):
        rng = random.Random(seed)
        base = {}
        for path in ("x.ts", "y.ts"):
            lines = [rng.choice([*CODE, *[b"\tsomeLongerStatement(%d);" % rng.randrange(999)] * 20]) for _ in range(30)]
            base[path] = File(b"\n".join(lines[: rng.choice([0, 3, 30, 30, 30])]))
        patched, target = edited_code(rng, base, b"Patch"), edited_code(rng, base, b"Upstream")
        changes, conflicted = port_with_markers(changes_between(base, patched), base, target)
        result = Overlay(target, changes)
        assert {path for path in result if b"<<<<<<< " in result[path].data} == set(conflicted), seed
        written = [
            set(re.findall(rb"callWrittenBy.*", b"\n".join(f.data for f in t.values())))
            for t in (patched, target, result)
        ]
        assert written[0] | written[1] == written[2], seed
        clean += not conflicted
        partly = port_changes(changes_between(base, patched), base, target, partial=True)
        kept = b"\n".join(file.data for file in Overlay(target, partly.changes).values())
        assert b"<<<<<<< " not in kept and written[1] <= set(re.findall(rb"callWrittenBy.*", kept)), seed
        assert bool(partly.left_out) == bool(conflicted) and len(partly.left_out) <= partly.total, seed
    assert 100 < clean < 400
