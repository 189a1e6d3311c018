"""Undo small commits of upstream on one release, and port them to later ones, with patchkit and with git.

python -m benchmarks.commits REPOSITORY WORK_FOLDER --seed 1
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import git

from patchkit.base.errors import Conflict
from patchkit.base.tree import Changes
from patchkit.diffs.write import write_diff
from patchkit.port.changes import port_changes

from .cases import RELEASES, Case, GitMerger, draw_cases, sources
from .command import apply_by_default
from .judge import Judge, Port

TOOLS = ("git", "patchkit")
COLUMNS = ("ports", *(f"{tool}: {outcome}" for tool in TOOLS for outcome in ("conflict", "type error")))


def ported(case: Case) -> Changes | None:
    try:
        return port_changes(case.changes, sources(case.base), sources(case.target)).changes
    except Conflict:
        return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a clone of oh-my-pi, or of a fork")
    parser.add_argument("work", type=Path, help="for git's merges, the verdicts, and what only patchkit merges")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patches", type=int, default=50, help="how many are made on each release")
    parser.add_argument("--apply", action="store_true", help="run the ports with type errors through `patchkit apply`")
    args = parser.parse_args()
    merger, to_read = GitMerger(args.work / "git"), args.work / f"only-patchkit-{args.seed}"
    to_read.mkdir(exist_ok=True)
    cases = draw_cases(git.Repo(args.repository), args.seed, args.patches)
    results = [(case, merger.merge(case), ported(case)) for case in cases]
    ports = [Port(case, changes) for case, *both in results for changes in both if changes is not None]
    errors = Judge(args.work / "verdicts").new_errors(ports)

    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for case, theirs, ours in results:
        rows[case.target]["ports"] += 1
        for tool, changes in zip(TOOLS, (theirs, ours), strict=True):
            if changes is None or errors[Port(case, changes).key]:
                rows[case.target][f"{tool}: {'conflict' if changes is None else 'type error'}"] += 1
        if ours is not None and theirs is None:
            before, after = write_diff(sources(case.base), case.changes), write_diff(sources(case.target), ours)
            (to_read / case.name).write_bytes(b"# On its base\n%b\n# Ported\n%b" % (before, after))
    total = rows["all"] = sum(rows.values(), Counter())
    print("| onto |", " | ".join(COLUMNS), "|")
    for target in (*RELEASES[1:], "all"):
        print(f"| {target} |", " | ".join(str(rows[target][column]) for column in COLUMNS), "|")
    by_git, by_us = (total[f"{tool}: conflict"] + total[f"{tool}: type error"] for tool in TOOLS)
    print(f"\nConflicts and type errors: git {by_git}, patchkit {by_us} ({1 - by_us / by_git:.1%} fewer).")

    for case, _, ours in results:
        if ours and (found := errors[Port(case, ours).key]):
            print(f"\n{case.name}: {found[0]}", flush=True)
            if args.apply:
                done = apply_by_default(case, args.work)
                print(f"  apply exits {done.returncode}: {(done.stdout + done.stderr).strip()[:400]}")


if __name__ == "__main__":
    main()
