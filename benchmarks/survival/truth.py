"""Ground truth: what became of a line, decided from names and uniqueness, never from a diff."""

import difflib
import functools
import re
from collections import Counter
from dataclasses import dataclass

from .outline import Outline, Scope, outline
from .releases import load

DISTINCTIVE = 25  # characters from which a line that is unique counts as evidence


@dataclass(frozen=True)
class Survived:
    """The line is at `index` of `path` in the target; `how` says if it had to travel."""

    path: str
    index: int
    how: str | None = None


@dataclass(frozen=True)
class Lost:
    """Upstream changed or deleted the line; `how` is the must-refuse class."""

    how: str


@functools.cache
def files_by_line(version: str) -> dict[str, list[str]]:
    """Map each stripped line to the files holding it, once per occurrence."""
    index: dict[str, list[str]] = {}
    for path, text in load(version).items():
        for line in text.split("\n"):
            index.setdefault(line.strip(), []).append(path)
    return index


def similar(a: str, b: str, threshold: float) -> bool:
    """Tell whether two lines share at least `threshold` of their tokens, in order."""
    matcher = difflib.SequenceMatcher(None, _tokens(a), _tokens(b), autojunk=False)
    return matcher.quick_ratio() >= threshold and matcher.ratio() >= threshold


@functools.cache
def _tokens(line: str) -> list[str]:
    return re.findall(r"\w+", line)


def _squash(text: str) -> str:
    return re.sub(r"[\s,]", "", text)


def same_window(a: Outline, i: int, b: Outline, j: int, radius: int) -> bool:
    """Tell whether the lines around two places are equal, ignoring indentation."""
    return all(a.key(i + step) == b.key(j + step) for step in range(-radius, radius + 1))


class Upgrade:
    """Two releases, and the fate of the base's lines in the target."""

    def __init__(self, base: str, target: str) -> None:
        self.versions = base, target
        self.base, self.target = load(base), load(target)
        self._in_base, self._in_target = files_by_line(base), files_by_line(target)
        self.changed = [p for p, text in self.base.items() if p.endswith(".ts") and self.target.get(p) != text]
        vanished = [p for p in self.changed if p not in self.target]
        self.renames = {p: new for p in vanished if (new := self._renamed_to(p))}
        self._bodies: dict[tuple[str, Scope], tuple[list[str], str]] = {}

    def _renamed_to(self, path: str) -> str | None:
        """Return the new file that took over half of a vanished file's own lines."""
        keys = [k for k in outline(self.base[path]).keys if len(k) >= DISTINCTIVE and len(self._in_base[k]) == 1]
        votes = Counter(homes[0] for k in keys if len(homes := self._in_target.get(k, [])) == 1)
        for new, count in votes.most_common(1):
            if new not in self.base and count >= max(3, len(keys) / 2):
                return new
        return None

    def fate(self, path: str, index: int) -> Survived | Lost | None:
        """Return what became of a base line, or None where that is arguable."""
        return self._in_same_scope(path, index) or self._travelled(path, index) or self._lost(path, index)

    def _in_same_scope(self, path: str, index: int) -> Survived | None:
        """The line is unique in its named scope on both sides, and something corroborates it."""
        home = self.renames.get(path, path)
        if home not in self.target:
            return None
        a, b = outline(self.base[path]), outline(self.target[home])
        key, scope = a.keys[index], a.scope[index]
        before = [i for i in a.where[key] if a.scope[i] == scope]
        after = [j for j in b.where.get(key, []) if b.scope[j] == scope and b.is_code[j]]
        if len(before) > 1 or len(after) > 1:  # repeated: the seven lines around it must be unique instead
            before = [i for i in before if same_window(a, index, a, i, 3)]
            after = [j for j in after if same_window(a, index, b, j, 3)]
        if not len(before) == len(after) == a.scope_count[scope] == b.scope_count[scope] == 1:
            return None
        j = after[0]
        distinctive = len(key) >= DISTINCTIVE and len(a.where[key]) == len(b.where[key]) == 1
        same_blocks = a.blocks(index) == b.blocks(j)
        neighbour = any(a.key(index + s) == b.key(j + s) and len(a.key(index + s) or "") > 3 for s in (-1, 1))
        if distinctive + same_blocks + neighbour >= 2 or (same_blocks and same_window(a, index, b, j, 1)):
            return Survived(home, j, "file_renamed" if home != path else None)
        return None

    def _travelled(self, path: str, index: int) -> Survived | None:
        """The line is unique in both whole releases and took its surroundings along."""
        a = outline(self.base[path])
        key = a.keys[index]
        homes = self._in_target.get(key, [])
        if len(key) < DISTINCTIVE or len(homes) != 1 or len(self._in_base[key]) != 1 or key.startswith("import "):
            return None
        b = outline(self.target[homes[0]])
        j = b.where[key][0]
        same_name = a.scope[index][-1:] == b.scope[j][-1:]
        if not b.is_code[j] or not same_window(a, index, b, j, 1 if same_name else 2):
            return None
        if not same_name and not self._took_body(a, a.scope[index], homes[0], b.scope[j]):
            return None  # a fragment now serves other callers: whether the edit should follow is arguable
        if homes[0] != self.renames.get(path, path):
            return Survived(homes[0], j, "moved_to_other_file")
        return None if a.scope[index] == b.scope[j] else Survived(homes[0], j, "other_function")

    def _lost(self, path: str, index: int) -> Lost | None:
        """The line left its scope, and every copy in the target was already there in the base."""
        a = outline(self.base[path])
        key, scope = a.keys[index], a.scope[index]
        home = self.renames.get(path, path)
        homes = Counter(self._in_target.get(key, []))
        if homes - Counter(self._in_base[key]):
            return None
        if home not in self.target:
            return Lost("file_gone")
        b = outline(self.target[home])
        copies = b.where.get(key, [])
        if Counter(b.scope[j] for j in copies) - Counter(a.scope[i] for i in a.where[key] if a.scope[i] != scope):
            return None
        body, squashed = self._body(home, scope)
        if _squash(key) in squashed:
            return None  # merely re-wrapped, or nested more deeply
        if copies and any(self._calls(home, scope, b.scope[j]) for j in copies):
            return None  # upstream may have folded the line into its twin
        if copies:
            return Lost("decoy_with_context" if any(same_window(a, index, b, j, 1) for j in copies) else "decoy")
        edited = any(line not in a.where and similar(key, line, 0.6) for line in body)
        return Lost("line_edited" if edited else "line_deleted")

    def _took_body(self, a: Outline, scope: Scope, path: str, new_scope: Scope) -> bool:
        """Tell whether a target scope holds at least 70% of a base scope's lines."""
        old = {
            key
            for key, at, code in zip(a.keys, a.scope, a.is_code, strict=True)
            if at == scope and code and len(key) > 10
        }
        return len(old.intersection(self._body(path, new_scope)[0])) >= 0.7 * len(old)

    def _calls(self, path: str, caller: Scope, callee: Scope) -> bool:
        """Tell whether one target scope calls another, directly or through one more in its file."""

        def calls(source: Scope, dest: Scope) -> bool:
            return bool(dest) and f"{dest[-1]}(" in self._body(path, source)[1]

        scopes = outline(self.target[path]).scope_count
        return calls(caller, callee) or any(calls(caller, via) and calls(via, callee) for via in scopes)

    def _body(self, path: str, scope: Scope) -> tuple[list[str], str]:
        """Return a target scope's lines, and their text without layout."""
        if (path, scope) not in self._bodies:
            b = outline(self.target[path])
            body = [key for key, at in zip(b.keys, b.scope, strict=True) if at[: len(scope) or None] == scope]
            self._bodies[path, scope] = body, _squash("".join(body))
        return self._bodies[path, scope]
