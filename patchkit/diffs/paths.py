"""Turn the names in a diff, whichever tool wrote them, into tree paths."""

import json
import re
from collections.abc import Callable

from patchkit.base.errors import PatchkitError
from patchkit.base.tree import MAIN, SCOPE, Tree, join_path, package_of_folder
from patchkit.diffs.names import Names

# git's own prefixes: the default pair, and those of diff.mnemonicPrefix.
_GIT_PREFIXES = frozenset("abciow12")
# A name that starts with one of these has no prefix left to take off.
_TOP_FOLDERS = frozenset({"src", "dist", "scripts", "examples", "docs", "test", "packages", "node_modules"})


def package_of_patch_file(file_name: str) -> str:
    """Return the package that a file of `bun patch` or `pnpm patch` is for: only its name tells."""
    named = re.match(rf"{SCOPE}(?:%2[Ff]|__|\+)([a-z0-9-]+)", file_name)
    return named[1] if named else MAIN


class Paths:
    """Resolves the names of one diff. Its files are read together: they share their prefixes."""

    def __init__(self, files: list[Names], tree: Tree, package: str, leave_out: Callable[[str], bool]) -> None:
        self._tree, self._package, self._leave_out = tree, package, leave_out
        self._prefixes: dict[str, None] = {}
        for names in files:
            _require_inside(names.old)
            _require_inside(names.new)
            if not names.is_move and (shared := _shared_tail(names)) and names.old != names.new:
                for name in (names.old, names.new):
                    prefix = _without_git_prefix(_tidy(name).removesuffix(shared))
                    if prefix and prefix.partition("/")[0] not in _TOP_FOLDERS:
                        self._prefixes[prefix] = None
        self._is_monorepo = any(_in_monorepo(self._bare(names, False)[1]) for names in files)

    def resolve(self, names: Names, is_quilt: bool) -> tuple[str, str, bool]:
        """Return a file's old and new path, and whether it is taken: upstream publishes it, and it is wanted."""
        bare = self._bare(names, is_quilt)
        if self._leave_out(bare[1]):
            return *bare, False
        (old, old_published), (new, new_published) = map(self._locate, bare)
        if self._leave_out(new):
            return old, new, False
        if old_published != new_published and names.is_move:
            raise PatchkitError(
                f"the diff moves {old!r} to {new!r}, and only one of them is published",
                "Make the diff again with `git diff --no-renames`.",
            )
        return old, new, new_published

    def _bare(self, names: Names, is_quilt: bool) -> tuple[str, str]:
        """Take off the prefixes that tell the old side from the new."""
        old, new = _tidy(names.old), _tidy(names.new)
        if names.is_move:
            return self._without_folder(old), self._without_folder(new)
        shared = _shared_tail(names)
        if old != new and shared and (old[1:], new[1:]) == (f"/{shared}", f"/{shared}"):
            path = self._without_folder(shared)
            return (path, path) if path in self._tree else (path.removeprefix("package/"),) * 2
        # `diff -u x.ts.orig x.ts` and the like: of several readings, the file that exists is meant.
        readings = [shared] if old != new and shared else []
        for name in (new, old):
            plain = self._without_folder(name if "/" in shared and old != new else _without_git_prefix(name))
            first, _, rest = plain.partition("/")
            is_folder = plain == name and first not in _TOP_FOLDERS and (is_quilt or rest.startswith("src/"))
            readings += [rest, plain] if is_folder and rest else [plain, name]
        if f"{SCOPE}/" in new or _in_monorepo(_without_git_prefix(new)):
            readings.insert(0, _without_git_prefix(new))
        elif (folder := new.removesuffix(f"/{shared}").rpartition("/")[2]).startswith("pi-") and self._has(folder):
            readings.insert(0, f"{SCOPE}/{folder}/{shared}")
        path = next((name for name in readings if self._locate(name, False)[0] in self._tree), readings[0])
        if path.startswith("package/") and path not in self._tree:  # the folder of an unpacked tarball
            path = path.removeprefix("package/")
        return path, path

    def _without_folder(self, name: str) -> str:
        """`git diff --no-index old new` and quilt name a new file behind one of the folders that they compare."""
        for at, letter in enumerate(name):
            if letter == "/" and name[: at + 1] in self._prefixes and name not in self._tree:
                return name[at + 1 :]
        return name

    def _locate(self, name: str, settled: bool = True) -> tuple[str, bool]:
        _, scope, scoped = f"/{name}".rpartition(f"/{SCOPE}/")
        if scope:
            package, _, inner = scoped.partition("/")
        elif _in_monorepo(name):
            _, folder, inner = name.split("/", 2)
            package = package_of_folder(folder)
            if settled and not self._publishes(package, inner):
                return name, False
        elif settled and self._is_monorepo:
            return name, False
        else:
            package, inner = self._package, name
        if settled and (not inner or inner.startswith("node_modules/")):
            raise PatchkitError(
                f"the diff changes {name!r}, which is not a file of an {SCOPE} package",
                "Take that file out of the diff.",
            )
        return join_path(package, inner), True

    def _has(self, package: str) -> bool:
        return join_path(package, "package.json") in self._tree

    def _publishes(self, package: str, inner: str) -> bool:
        from patchkit.diffs.packed import is_packed

        if join_path(package, inner) in self._tree:
            return True
        if package != MAIN and not self._has(package):
            # A sibling that OMP needs is only missing from this tree: its changes must not be dropped.
            return inner.startswith("src/") and f"{SCOPE}/{package}" in self._listed(MAIN, "dependencies")
        return is_packed(inner, {"files": ["src", *self._listed(package, "files")]})

    def _listed(self, package: str, field: str) -> list[str]:
        try:
            return list(json.loads(self._tree[join_path(package, "package.json")].data)[field])
        except (KeyError, TypeError, ValueError):
            return []


def _require_inside(name: str) -> None:
    parts = name.replace("\\", "/").split("/")
    # "a//etc/passwd" is an absolute path behind a prefix.
    is_absolute = not parts[0] or (parts[0] in _GIT_PREFIXES and parts[1:2] == [""])
    if is_absolute or ".." in parts or "\0" in name or any(part[1:2] == ":" for part in parts[:2]) or not _tidy(name):
        raise PatchkitError(
            f"the diff names a path outside the package: {name!r}",
            "Make the diff again from inside the package's folder, so that its paths are relative and have no `..`.",
        )


def _tidy(name: str) -> str:
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def _in_monorepo(name: str) -> bool:
    return name.startswith("packages/") and name.count("/") >= 2


def _without_git_prefix(name: str) -> str:
    first, slash, rest = name.partition("/")
    return rest if slash and first in _GIT_PREFIXES else name


def _shared_tail(names: Names) -> str:
    old, new = _tidy(names.old).split("/"), _tidy(names.new).split("/")
    shared = []
    while old and new and old[-1] == new[-1]:
        shared.append(old.pop())
        new.pop()
    return "/".join(reversed(shared))
