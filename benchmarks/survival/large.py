"""Port upstream's own large commits to other releases, and compare each file with git's three-way merge.

python -m benchmarks.survival.large REPOSITORY --seed 1
"""

import argparse
import functools
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import git

from patchkit.base.tree import File, Tree
from patchkit.port.changes import port_with_markers

FOLDER = "packages/coding-agent"
SMALLEST, LARGEST = 60, 3000  # changed lines in a commit
DISTANCES = (3, 10, 30, 60)  # releases between a commit and its target
COLUMNS = ("files", "git conflicts", "patchkit conflicts", "same bytes", "other bytes", "broken reference", "refused")


class Snapshot(Mapping[str, File]):
    """The main package's TypeScript sources at one commit."""

    def __init__(self, repo: git.Repo, commit: str) -> None:
        rows = (row.split(None, 3) for row in repo.git.ls_tree("-r", f"{commit}:{FOLDER}", "src").splitlines())
        self.blobs = {path: blob for _, _, blob, path in rows if path.endswith(".ts")}
        self._repo = repo

    def __getitem__(self, path: str) -> File:
        return _read(self._repo, self.blobs[path])

    def __contains__(self, path: object) -> bool:
        return path in self.blobs

    def __iter__(self) -> Iterator[str]:
        return iter(self.blobs)

    def __len__(self) -> int:
        return len(self.blobs)


@functools.lru_cache(maxsize=6000)
def _read(repo: git.Repo, blob: str) -> File:
    return File(repo.odb.stream(bytes.fromhex(blob)).read())


def git_merge(path: str, target: Tree, base: Tree, patched: Tree) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        for name, tree in (("target", target), ("base", base), ("patched", patched)):
            Path(folder, name).write_bytes(tree[path].data)
        done = subprocess.run(["git", "merge-file", "-p", "target", "base", "patched"], cwd=folder, capture_output=True)
    return None if done.returncode else done.stdout


def draws(repo: git.Repo, rng: random.Random, releases: int) -> Iterator[tuple[str, str, str, str]]:
    """Yield (scenario, base, patched, target) without end."""
    tags = repo.git.log("--format=%H", "--grep=^chore: bump version to", f"-{releases}").split()[::-1]
    while True:
        at, distance = rng.randrange(1, len(tags)), rng.choice(DISTANCES)
        commits = repo.git.rev_list("--no-merges", f"{tags[at - 1]}..{tags[at]}", "--", f"{FOLDER}/src").split()
        for commit in rng.sample(commits, min(len(commits), 4)):
            counts = repo.git.diff("--shortstat", f"{commit}^", commit, "--", f"{FOLDER}/src").split()
            if SMALLEST <= sum(int(word) for word in counts[1:] if word.isdigit()) <= LARGEST:
                if at > distance:
                    yield "onto an older release", f"{commit}^", commit, tags[at - 1 - distance]
                if at + distance < len(tags):
                    yield "undone, onto a newer release", commit, f"{commit}^", tags[at + distance]
                    yield "onto a newer release that has it", f"{commit}^", commit, tags[at + distance]
                break


def compare(base: Snapshot, patched: Snapshot, target: Snapshot, keep: Path | None) -> Counter[str]:
    """Count the outcomes for the files that both the commit and upstream changed."""
    changes = {path: patched.get(path) for path in {*base, *patched} if base.blobs.get(path) != patched.blobs.get(path)}
    ported, conflicted = port_with_markers(dict(sorted(changes.items())), base, target)
    counts: Counter[str] = Counter()
    for path in changes:
        if not all(path in tree for tree in (base, patched, target)) or base.blobs[path] == target.blobs[path]:
            continue
        theirs, ours = git_merge(path, target, base, patched), (ported.get(path) or target[path]).data
        if theirs is None:
            outcome = "both conflict" if path in conflicted else "only git conflicts"
        elif path in conflicted:
            outcome = "broken reference" if b">>>>>>> patch: " in ours else "refused"
        else:
            outcome = "same bytes" if ours == theirs else "other bytes"
        counts.update(
            {"files": 1, outcome: 1, "git conflicts": theirs is None, "patchkit conflicts": path in conflicted}
        )
        if keep and outcome != "same bytes":
            folder = keep.with_name(f"{outcome}-{keep.name}-{Path(path).stem}".replace(" ", "-"))
            folder.mkdir(parents=True, exist_ok=True)
            sides = {"base": base[path].data, "patched": patched[path].data, "target": target[path].data}
            for name, data in (sides | {"patchkit": ours, "git": theirs or b""}).items():
                (folder / f"{name}.ts").write_bytes(data)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a clone of oh-my-pi, or of a fork")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--ports", type=int, default=300)
    parser.add_argument("--releases", type=int, default=250, help="draw commits from this many of the newest releases")
    parser.add_argument("--keep", type=Path, help="a folder for the files on which the two do not give the same bytes")
    args = parser.parse_args()
    repo = git.Repo(args.repository)
    totals: dict[str, Counter[str]] = {}
    for number, (scenario, *commits) in zip(
        range(args.ports), draws(repo, random.Random(args.seed), args.releases), strict=False
    ):
        base, patched, target = (Snapshot(repo, commit) for commit in commits)
        keep = args.keep and args.keep / f"{number}-{scenario.split()[-1]}"
        totals.setdefault(scenario, Counter()).update(compare(base, patched, target, keep))
    totals["all"] = sum(totals.values(), Counter())
    print("| commit ported |", " | ".join(COLUMNS), "|")
    for scenario, counts in totals.items():
        print(f"| {scenario} |", " | ".join(str(counts[column]) for column in COLUMNS), "|")


if __name__ == "__main__":
    main()
