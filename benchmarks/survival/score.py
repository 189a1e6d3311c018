"""Run tools over the cases: python -m benchmarks.survival.score cases.jsonl results.json [--tool SPEC]..."""

import argparse
import functools
import json
import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

from .adapters import PEERS, resolve
from .cases import Case, read_cases
from .releases import Tree, load
from .report import Results, print_report


def _read(root: Path) -> Tree:
    return {str(f.relative_to(root)): f.read_bytes().decode(errors="replace") for f in root.rglob("*") if f.is_file()}


def _sync(root: Path, present: Tree, wanted: Tree) -> None:
    """Make a folder that holds `present` hold `wanted`."""
    for path in present.keys() - wanted.keys():
        (root / path).unlink()
    for path, text in wanted.items():
        if present.get(path) != text:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text.encode())


def verdict(case: Case, before: Tree, after: Tree, succeeded: bool) -> str:
    """Judge one run: right, refused, space (only whitespace differs) or wrong. Stray files are ignored."""
    if not succeeded:
        return "right" if case.expected is None else "refused"
    result = "wrong"
    for outcome in case.outcomes(before):
        differing = [(text, after.get(path, "")) for path, text in outcome.items() if after.get(path) != text]
        if not differing:
            return "right"
        if all(re.sub(r"\s", "", a) == re.sub(r"\s", "", b) for a, b in differing):
            result = "space"
    return result


def run_case(case: Case, specs: list[str], full: bool) -> dict[str, tuple[str, float]]:
    """Give each tool a fresh target; return its verdict and its time. A crash or timeout is `error`."""
    base, target = (
        {path: text for path, text in load(version).items() if full or path in case.files}
        for version in (case.base, case.target)
    )
    results = {}
    with tempfile.TemporaryDirectory(prefix="survival-") as folder:
        root = Path(folder)
        (root / "user.patch").write_bytes(case.patch.encode())
        _sync(root / "base", {}, base)
        present: Tree = {}
        for spec in specs:
            _sync(root / "target", present, target)
            start = time.perf_counter()
            try:
                succeeded = resolve(spec)(root / "base", root / "user.patch", root / "target")
            except Exception as error:
                print(f"{case.id} {spec}: {error!r}", file=sys.stderr)
                succeeded = None
            seconds = time.perf_counter() - start
            present = _read(root / "target")
            outcome = "error" if succeeded is None else verdict(case, target, present, succeeded)
            results[spec.partition("=")[0]] = outcome, round(seconds, 3)
    return results


def main() -> None:
    """Command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("results", type=Path, help="JSON; earlier results of other tools are kept")
    parser.add_argument("--tool", action="append", help=resolve.__doc__)
    parser.add_argument("--full", action="store_true", help="use every src/**/*.ts, not cut-down trees")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    cases = read_cases(args.cases)
    for version in {v for case in cases for v in (case.base, case.target)}:
        load(version)  # before forking, so that the workers share it
    results: Results = json.loads(args.results.read_text()) if args.results.exists() else {}
    run = functools.partial(run_case, specs=args.tool or list(PEERS), full=args.full)
    with multiprocessing.Pool(args.jobs) as pool:
        for case, row in zip(cases, pool.imap(run, cases, chunksize=4), strict=True):
            results.setdefault(case.id, {}).update(row)
    args.results.write_text(json.dumps(results))
    print_report(cases, results)


if __name__ == "__main__":
    main()
