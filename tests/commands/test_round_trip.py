"""Random trees, diffed by real git, then imported, applied twice and reverted."""

import itertools
import shutil
import subprocess

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from patchkit.base.tree import File
from tests.support.toy import Toy

LINES = [
    b"a\n",
    b"b\n",
    b"\n",
    b"\t}\n",
    b"crlf\r\n",
    b"\xff\xfe\n",
    b"-- a\n",
    b"++ b\n",
    b"@@\n",
    b"\x0c\xe2\x80\xa8\n",
]
PATHS = ["src/a.ts", "src/with space.ts", "src/deep/er/b.ts", "src/deep", "src/搜索.ts", 'src/"quoted".ts', "top"]

files = st.builds(
    lambda lines, tail, executable: File(b"".join(lines) + tail, executable),
    st.lists(st.sampled_from(LINES), max_size=20),
    st.sampled_from([b"", b"no newline"]),
    st.booleans(),
)
trees = st.dictionaries(st.sampled_from(PATHS), files, max_size=4).filter(
    lambda tree: not {"src/deep", "src/deep/er/b.ts"} <= tree.keys()
)
numbers = itertools.count(1)


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(old=trees, new=trees, renamed=st.booleans())
def test_every_change_is_made_and_undone_exactly(toy: Toy, tmp_path, old, new, renamed) -> None:
    if renamed and old:
        new = new | {"src/renamed.ts": old[min(old)]}
    assume(old != new)
    version = f"2.0.{next(numbers)}"
    toy.publish(f"{version}-new", new, cached=False)
    toy.publish(version, old)
    repository = Toy(tmp_path / "repository")
    shutil.rmtree(repository.root, ignore_errors=True)

    def git(*arguments: str) -> bytes:
        options = [f"--git-dir={tmp_path / version}", f"--work-tree={repository.root}"]
        return subprocess.check_output(["git", *options, *arguments])

    repository.releases = {"old": toy.releases[version], "new": toy.releases[f"{version}-new"]}
    repository.releases["new"]["package.json"] = repository.releases["old"]["package.json"]
    states = {}
    for name in ("old", "new"):
        repository.install(name)
        git("init", "--quiet")
        git("add", "--all")
        states[name] = git("write-tree").decode().strip(), repository.snapshot()
    (tmp_path / "change.diff").write_bytes(git("diff", "-M", states["old"][0], states["new"][0]))

    toy.install(version)
    toy.save_manifest()
    toy.ok("import", tmp_path / "change.diff", "--id", "change", "--base", version)
    for _ in range(2):
        toy.apply()
        assert toy.snapshot() == states["new"][1]
    toy.ok("revert")
    assert toy.snapshot() == states["old"][1]
