"""Print score tables: python -m benchmarks.survival.report cases.jsonl results.json"""

import json
import sys
from collections import Counter
from pathlib import Path

from .cases import APPLY, CLASSES, Case, read_cases

Results = dict[str, dict[str, tuple[str, float]]]  # case id -> tool -> (verdict, seconds)
VERDICTS = ("right", "refused", "space", "wrong", "error")


def _table(title: str, header: list[str], rows: list[list[object]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")


def print_report(cases: list[Case], results: Results) -> None:
    """Print totals for each suite, then the scores by class and by release pair."""
    tools = list(results[cases[0].id])

    def tally(group: list[Case], tool: str) -> Counter[str]:
        return Counter(results[case.id][tool][0] for case in group)

    def breakdown(title: str, groups: dict[str, list[Case]]) -> None:
        rows: list[list[object]] = []
        for name, group in groups.items():
            counts = [tally(group, tool) for tool in tools]
            cells = [f"{c['right']}" + (f" ({c['wrong']})" if c["wrong"] else "") for c in counts]
            rows.append([name, len(group), *cells])
        _table(f"{title}: right (WRONG)", ["", "n", *tools], rows)

    suites = {suite: [case for case in cases if case.suite == suite] for suite in ("natural", "class")}
    for suite, group in suites.items():
        portable = [case for case in group if case.label in APPLY]
        rows: list[list[object]] = []
        for tool in tools:
            counts = tally(group, tool)
            survival = tally(portable, tool)["right"] / max(1, len(portable))
            seconds = sum(results[case.id][tool][1] for case in group)
            rows.append([tool, *(counts[v] for v in VERDICTS), f"{survival:.1%}", f"{seconds:.0f}"])
        title = f"{suite} suite: {len(group)} cases, of which {len(portable)} should apply"
        _table(title, ["tool", *VERDICTS, "of should-apply", "seconds"], rows)
    breakdown("By class", {label: [c for c in suites["class"] if c.label == label] for label in CLASSES})
    pairs: dict[str, list[Case]] = {}
    for case in suites["natural"]:
        pairs.setdefault(f"{case.base} -> {case.target}", []).append(case)
    breakdown("Natural suite by pair", pairs)


if __name__ == "__main__":
    print_report(read_cases(Path(sys.argv[1])), json.loads(Path(sys.argv[2]).read_text()))
