"""Real upstream hunks, used as patches that a later release already contains."""

import difflib
import random
from collections.abc import Iterator

from .cases import CONTEXT, Splice
from .outline import Outline, Scope, outline
from .releases import load
from .truth import DISTINCTIVE, Upgrade


def _places(source: Outline, run: list[str], scope: Scope) -> int:
    """Count where a run of unindented lines occurs with its second line in the given scope."""
    starts = [at - 1 for at in source.where.get(run[1], []) if source.scope[at] == scope]
    return sum(source.keys[at : at + len(run)] == run for at in starts)


def absorbed_hunks(upgrade: Upgrade, later: str | None, rng: random.Random) -> Iterator[tuple[str, str, list[Splice]]]:
    """Yield (class, target version, splices) for small upstream hunks that add a new line of code."""
    paths = [p for p in upgrade.changed if p in upgrade.target and upgrade.base[p].endswith("\n")]
    for path in rng.sample(paths, min(len(paths), 80)):
        a, b = outline(upgrade.base[path]), outline(upgrade.target[path])
        for group in difflib.SequenceMatcher(None, a.lines[:-1], b.lines[:-1]).get_grouped_opcodes(CONTEXT):
            changes = [op for op in group if op[0] != "equal"]
            splices = [Splice(path, i1, i2, b.lines[j1:j2]) for _, i1, i2, j1, j2 in changes]
            start, end = changes[0][3], changes[-1][4]
            added = [line.strip() for s in splices for line in s.lines]
            removed = [key for s in splices for key in a.keys[s.start : s.end]]
            code = [b.keys[j] for j in range(start, end) if b.is_code[j]]
            novel = any(len(key) >= DISTINCTIVE and key not in a.where for key in code)
            if not novel or len(added) + len(removed) > 30 or start <= CONTEXT:
                continue
            if any(set(s.lines) & set(a.lines[s.start : s.end]) for s in splices):
                continue  # difflib's hunk is not minimal, so no user's diff would look like it
            core, scope = b.keys[start - 1 : end + 1], b.scope[start]
            if _places(b, core, scope) != 1:
                continue
            yield "absorbed", upgrade.versions[1], splices
            text = load(later).get(path, "") if later else ""
            if later and text != upgrade.target[path] and _places(outline(text), core, scope) == 1:
                intact = "\n".join(["", *b.lines[start - CONTEXT : end + CONTEXT], ""]) in text
                yield "absorbed_later" if intact else "absorbed_drifted", later, splices
