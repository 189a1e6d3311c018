"""Print cases for reading: python -m benchmarks.survival.show cases.jsonl ID..."""

import sys
from pathlib import Path

from .cases import Case, Splice, read_cases
from .outline import Outline, outline
from .releases import load


def _excerpt(source: Outline, index: int, side: str, radius: int = 3) -> None:
    print(f"  {side} in {'.'.join(source.scope[index]) or '(top level)'}, line {index + 1}")
    for at in range(max(0, index - radius), min(len(source.lines), index + radius + 1)):
        print(f"   {'>' if at == index else ' '}{source.lines[at].expandtabs(1)[:130]}")


def show(case: Case) -> None:
    """Print each hardest site in the base next to its place, or its look-alikes, in the target."""
    print(f"=== {case.id} {case.label} {case.base} -> {case.target}")
    base, target = load(case.base), load(case.target)
    for number, (path, index, kind, label) in enumerate(case.sites):
        if label != case.label:
            continue
        if kind == "upstream":
            print(case.patch.expandtabs(1))
            continue
        a = outline(base[path])
        _excerpt(a, index, f"{kind}: base {path}")
        if case.expected:
            place = Splice(*case.expected[number][0])
            _excerpt(outline(target[place.path]), place.end - 1, f"target {place.path}")
        elif path in target:
            b = outline(target[path])
            for copy in b.where.get(a.keys[index], [])[:1]:
                _excerpt(b, copy, "decoy", 2)
            if rows := [j for j, scope in enumerate(b.scope) if scope == a.scope[index]]:
                words = set(" ".join(a.keys[index - 2 : index + 3]).split())
                best = max(rows, key=lambda j: len(words & set(" ".join(b.keys[j - 2 : j + 3]).split())))
                _excerpt(b, best, "closest place")


if __name__ == "__main__":
    for found in read_cases(Path(sys.argv[1])):
        if found.id in sys.argv[2:]:
            show(found)
