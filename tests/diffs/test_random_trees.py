"""Random trees, with real git as the judge of what a diff means."""

import random

import pytest

from patchkit.diffs.parse import parse_diff
from patchkit.diffs.place import apply_diff, is_present
from patchkit.diffs.port import port_changes
from patchkit.diffs.write import write_diff
from patchkit.tree import File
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
