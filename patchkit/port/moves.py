"""Where code went that has left its file. This is the only part of porting that reads whole trees."""

import posixpath
from collections import Counter, defaultdict
from functools import cached_property, lru_cache

from patchkit.base.tree import Changes, File, Tree, split_path
from patchkit.diffs.lines import join_lines
from patchkit.port.locate import Block, Match, compare, copies, has_moved, has_rival
from patchkit.port.outline import Outline, distinctive_lines
from patchkit.port.syntax import Scope

_MOST_HOLDERS = 6  # a line that more files hold points nowhere
_NEIGHBOURS = 4


def _kind(path: str) -> tuple[str, bool]:
    """Source never moves into build output, or into a file of another type."""
    return posixpath.splitext(path)[1].removesuffix("x"), split_path(path)[1].startswith("dist/")


def _lines_of(keys: list[str]) -> set[bytes]:
    return distinctive_lines(join_lines(f"{key}\n" for key in keys))


class _Holders:
    """Which files of a tree hold some lines. One pass, and no file is kept."""

    def __init__(self, tree: Tree, wanted: set[bytes], kinds: set[tuple[str, bool]]) -> None:
        self.paths: dict[bytes, list[str]] = defaultdict(list)
        self.outline = lru_cache(maxsize=8)(lambda path: Outline(path, tree[path].data))
        for path in tree:
            if _kind(path) in kinds:
                for line in wanted.intersection(map(bytes.strip, tree[path].data.split(b"\n"))):
                    if len(self.paths[line]) <= _MOST_HOLDERS:
                        self.paths[line].append(path)


class Moves:
    def __init__(self, base: Tree, target: Tree, changes: Changes) -> None:
        """Only the code of files that `changes` names can be looked for."""
        self._base, self._target, self._changes = base, target, changes
        self._sources = [path for path in changes if path in base]

    @cached_property
    def _added(self) -> set[bytes]:
        """The lines that the patch brings into a file."""
        pairs = ((file, self._base.get(path, File(b""))) for path, file in self._changes.items() if file)
        return {line for new, old in pairs for line in distinctive_lines(new.data) - distinctive_lines(old.data)}

    def is_moved_by_patch(self, block: Block) -> bool:
        lines = _lines_of(block.keys)
        return bool(lines) and 2 * len(lines & self._added) > len(lines)

    @cached_property
    def _holders(self) -> tuple[_Holders, _Holders]:
        wanted = {line for path in self._sources for line in distinctive_lines(self._base[path].data)}
        kinds = set(map(_kind, self._sources))
        return _Holders(self._base, wanted, kinds), _Holders(self._target, wanted, kinds)

    def renamed(self, path: str) -> str | None:
        """Return the one new file that took over a file that is gone."""
        before, after = self._holders
        data = self._base[path].data
        own = [line for line in distinctive_lines(data) if before.paths[line] == [path]]
        votes = Counter(new_path for line in own for new_path in after.paths[line] if new_path not in self._base)
        (best, most), (_, second), *_ = [*votes.most_common(2), (None, 0), (None, 0)]
        is_clear = 2 * most >= len(own) and most > second and 4 * second < 3 * len(own)
        if best and is_clear and (most >= 3 or posixpath.basename(best) == posixpath.basename(path)):
            return best
        new = (new_path for new_path in self._target if _kind(new_path) == _kind(path) and new_path not in self._base)
        same = [new_path for new_path in (votes if own else new) if self._target[new_path].data == data]
        return same[0] if data and len(same) == 1 else None

    def follow(self, block: Block, home: Outline | None) -> Match | None:
        """Return a block's single new copy in another file. A copy that the base had too is a decoy."""
        lines = _lines_of(block.file.keys[max(block.start - _NEIGHBOURS, 0) : block.end + _NEIGHBOURS])
        if not lines or self.is_moved_by_patch(block):
            return None
        before, after = self._holders
        lines = {line for line in lines if 0 < len(after.paths[line]) <= _MOST_HOLDERS >= len(before.paths[line])}
        paths = {path for line in lines for path in after.paths[line] if path not in before.paths[line]}
        others = {path for line in lines for path in before.paths[line]}
        found = []
        for path in sorted(paths - {home.path if home else ""}):
            for copy in copies(block, _read_like(after.outline(path), block.file), block.start):
                match = compare(block, copy)
                if has_moved(block, match, home) and not self._has_twin(block, match, others | {path}):
                    found.append(match)
        return found[0] if len(found) == 1 else None

    def _has_twin(self, block: Block, match: Match, paths: set[str]) -> bool:
        twins = (twin for twin in copies(block, block.file, block.start, like=match.copy) if twin.start != block.start)
        if any(compare(twin, match.copy).rank >= match.rank for twin in twins):
            return True
        others = (path for path in sorted(paths) if path != block.file.path and path in self._base)
        return has_rival(block, match, (_read_like(self._holders[0].outline(path), block.file) for path in others))

    def file_with(self, source: Outline, function: Scope) -> Outline | None:
        """Return the file that has newly got most of a function's lines, and has that function."""
        before, after = self._holders
        lines = _lines_of(list(source.bodies[function]))
        votes = Counter(path for line in lines for path in after.paths[line] if path not in before.paths[line])
        files = (after.outline(path) for path in sorted(votes, key=lambda path: (-votes[path], path))[:1])
        return next((file for file in files if function in file.spans), None)


def _read_like(file: Outline, model: Outline) -> Outline:
    return file if model.original is model else file.without_comments
