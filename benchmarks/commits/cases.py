"""Make patches by undoing upstream's commits on a published release, and merge them with git."""

import random
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import git

from patchkit.base.tree import Changes, File, Tree, join_path, package_of_folder
from patchkit.omp.install.packages import PACKAGE, Install
from tests.support.releases import cached_prefix

# A patch is made on one of these, and ported to each later one.
RELEASES = ("17.2.15", "17.3.5", "18.1.16", "18.2.3", "19.9.4")
MOST_FILES, MOST_LINES = 4, 149
HISTORY = 4000  # how many commits before a release are drawn from
_ISOLATED = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


class Case(NamedTuple):
    commit: str
    base: str
    target: str
    changes: Changes

    @property
    def name(self) -> str:
        return f"{self.commit[:9]}-{self.base}-{self.target}"


def installed(version: str) -> Install:
    return Install(cached_prefix(version) / "install/global/node_modules" / PACKAGE)


@cache
def sources(version: str) -> dict[str, File]:
    """Return package.json and src/ of each package of a release."""
    return {
        join_path(package, path.relative_to(root).as_posix()): File(path.read_bytes())
        for package, root in installed(version).packages.items()
        for path in sorted([root / "package.json", *root.glob("src/**/*")])
        if path.is_file()
    }


def draw_cases(upstream: git.Repo, seed: int, per_release: int) -> Iterator[Case]:
    for at, base in enumerate(RELEASES[:-1]):
        # The history may end before the release does.
        end = upstream.git.log("-1", "--format=%H", f"--grep=^chore: bump version to {base}$")
        end = end or upstream.git.log("-1", "--format=%H", "--grep=^chore: bump version to")
        commits = upstream.git.rev_list("--no-merges", f"-{HISTORY}", end).split()
        random.Random(f"{seed} {base}").shuffle(commits)
        patches = ((commit, changes) for commit in commits if (changes := _undone(upstream, commit, sources(base))))
        for _, (commit, changes) in zip(range(per_release), patches, strict=False):
            yield from (Case(commit, base, target, changes) for target in RELEASES[at + 1 :])


def _undone(upstream: git.Repo, commit: str, release: Tree) -> Changes | None:
    """Return what takes a small commit out of a release, if git can do that without a conflict."""
    try:
        listing = upstream.git.diff_tree("-r", "--numstat", "--no-commit-id", commit, "--", "packages/*/src/*")
    except git.GitCommandError:
        return None  # a clone may have left out the largest files
    rows = [row.split("\t") for row in listing.splitlines()]
    if not 0 < len(rows) <= MOST_FILES or any(added == "-" for added, _, _ in rows):
        return None
    if sum(int(added) + int(removed) for added, removed, _ in rows) > MOST_LINES:
        return None
    changes: Changes = {}
    for _, _, name in rows:
        _, folder, inner = name.split("/", 2)
        path = join_path(package_of_folder(folder), inner)
        now, after, before = release.get(path), _blob(upstream, commit, name), _blob(upstream, f"{commit}^", name)
        if now and after and before and (merged := _merge_file(now, after, before)):
            changes[path] = merged
        elif now == after and not (after and before):
            changes[path] = before
        else:
            return None
    return {path: file for path, file in changes.items() if file != release.get(path)}


def _blob(repo: git.Repo, commit: str, path: str) -> File | None:
    try:
        return File(repo.git.get_object_data(f"{commit}:{path}")[3])
    except ValueError:
        return None


def _merge_file(*sides: File) -> File | None:
    with tempfile.TemporaryDirectory() as folder:
        for name, file in zip("abc", sides, strict=True):
            Path(folder, name).write_bytes(file.data)
        done = subprocess.run(["git", "merge-file", "-p", *"abc"], cwd=folder, capture_output=True)
    return None if done.returncode else File(done.stdout)


class GitMerger:
    """The merge of `git rebase` and `git cherry-pick`, on whole releases, so that it follows renamed files."""

    def __init__(self, folder: Path) -> None:
        self._repo = git.Repo.init(folder, bare=True, env=_ISOLATED)
        self._repo.git.update_environment(**_ISOLATED)

    def merge(self, case: Case) -> Changes | None:
        base, target = f"base-{case.base}", f"target-{case.base}-{case.target}"
        self._commit(base, sources(case.base))
        self._commit(target, sources(case.target), f"from refs/heads/{base}^0\ndeleteall\n")
        self._commit(case.name, case.changes, f"from refs/heads/{base}^0\n")
        status, output, errors = self._repo.git(c="merge.renameLimit=0").merge_tree(
            "--write-tree", target, case.name, with_exceptions=False, with_extended_output=True
        )
        assert status in (0, 1), errors
        if status:
            return None
        paths = self._repo.git.diff_tree("-r", "--name-only", target, output).splitlines()
        return {path: _blob(self._repo, output, path) for path in paths}

    def _commit(self, branch: str, files: Changes | Tree, start: str = "") -> None:
        if branch in self._repo.heads:
            return
        stream = [f"commit refs/heads/{branch}\ncommitter a <a@b> 0 +0000\ndata 0\n{start}".encode()]
        for path, file in files.items():
            head = f"M 100644 inline {path}\ndata {len(file.data)}\n" if file else f"D {path}\n"
            stream += [head.encode(), file.data if file else b""]
        command = ["git", "-c", "core.compression=0", "fast-import", "--quiet", "--depth=0"]
        subprocess.run(command, cwd=self._repo.git_dir, input=b"".join(stream), check=True)
