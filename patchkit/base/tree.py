"""Files in memory, and how a path names a file in any of OMP's packages.

A path is relative to the main package, with forward slashes. A sibling's files stand where npm nests them,
`node_modules/@oh-my-pi/pi-tui/src/x.ts`, wherever that package really lies. A further copy of a sibling is named
after the package that loads it: `node_modules/@oh-my-pi/pi-ai/node_modules/@oh-my-pi/pi-utils/src/x.ts`.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

SCOPE = "@oh-my-pi"
MAIN = "pi-coding-agent"
_SIBLINGS = f"node_modules/{SCOPE}/"

# The monorepo's `packages/<folder>`, for the packages whose published name is not `pi-<folder>`.
_RENAMED_FOLDERS = {"agent": "pi-agent-core", "stats": "omp-stats"} | {
    name: name for name in ("hashline", "omptype", "snapcompact")
}


class File(NamedTuple):
    data: bytes
    executable: bool = False


# Trees may be lazy. A lookup is cheap, but iterating may have to fetch every sibling package.
Tree = Mapping[str, File]
# What to write; None deletes.
Changes = dict[str, File | None]


def split_path(path: str) -> tuple[str, str]:
    """Return the package (without its scope) that holds a path, and the path inside it."""
    if not path.startswith(_SIBLINGS):
        return MAIN, path
    loader, nesting, rest = path.removeprefix(_SIBLINGS).rpartition(f"/{_SIBLINGS}")
    package, _, inner = rest.partition("/")
    return loader + nesting + package, inner


def join_path(package: str, inner: str) -> str:
    return inner if package == MAIN else f"{_SIBLINGS}{package}/{inner}"


def copy_name(loader: str, package: str) -> str:
    return f"{loader}/{_SIBLINGS}{package}"


def published_name(package: str) -> str:
    """Return a package's own name, also for a further copy of it."""
    return package.rpartition("/")[2]


def first_copy_path(path: str) -> str:
    """Return the path by which patches know a file that may lie in a further copy."""
    package, inner = split_path(path)
    return join_path(published_name(package), inner)


def package_of_folder(folder: str) -> str:
    """Return the package that upstream publishes from `packages/<folder>`."""
    return _RENAMED_FOLDERS.get(folder, f"pi-{folder}")


class Overlay(Mapping[str, File]):
    """A tree as it would be after some changes."""

    def __init__(self, below: Tree, changes: Changes) -> None:
        self.below = below
        self.changes = changes

    def copy(self) -> "Overlay":
        return Overlay(self.below, dict(self.changes))

    def __getitem__(self, path: str) -> File:
        if path not in self.changes:
            return self.below[path]
        if (file := self.changes[path]) is None:
            raise KeyError(path)
        return file

    def __contains__(self, path: object) -> bool:
        return self.changes[path] is not None if path in self.changes else path in self.below

    def __iter__(self) -> Iterator[str]:
        yield from (path for path in self.below if path not in self.changes)
        yield from (path for path, file in self.changes.items() if file is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)
