"""Which file an import leads to, and what that file exports."""

import posixpath
from typing import NamedTuple

from patchkit.base.tree import SCOPE, Tree, join_path, split_path
from patchkit.port.moves import Moves
from patchkit.port.syntax import defined_names, is_script, parse, text

_ENDINGS = ("", ".ts", ".tsx", ".js", ".json", ".d.ts", "/index.ts", "/index.tsx", "/index.js")


def resolve(importer: str, specifier: str, tree: Tree) -> str | None:
    """Follow a relative import within its package, or an import of one of OMP's packages into its sources."""
    package, inner = split_path(importer)
    if specifier.startswith(f"{SCOPE}/"):
        _, package, *rest = specifier.split("/")
        inner = "/".join(["src", *rest])
    elif specifier.startswith("."):
        inner = posixpath.normpath(posixpath.join(posixpath.dirname(inner), specifier))
    if inner.startswith("..") or not specifier.startswith((".", f"{SCOPE}/")):
        return None  # where another package lies depends on the package manager
    stem = join_path(package, inner)
    stems = (stem, stem.removesuffix(".js"))
    return next((path for s in stems for end in _ENDINGS if (path := posixpath.normpath(s + end)) in tree), None)


def exports(path: str, name: str, tree: Tree, seen: frozenset[str] = frozenset()) -> bool:
    """Tell whether a file may export a name."""
    data = tree[path].data
    if name in ("*", "default") or not is_script(path):
        return True
    if path in seen or not any(mark in data for mark in (name.encode(errors="surrogateescape"), b"* from")):
        return False
    syntax = parse(data, path.endswith("x"))
    statements = [node for node in syntax.root.named_children if node.type == "export_statement"]
    if not syntax.is_readable or not statements:
        return name in data.decode(errors="replace")
    for node in statements:
        names, source = defined_names(node), node.child_by_field_name("source")
        if name in names or f"export {name}" in names or (not names and name in text(node)):
            return True
        if source and not names:
            file = resolve(path, text(source)[1:-1], tree)
            if file is None or exports(file, name, tree, seen | {path}):
                return True
    return False


class Modules(NamedTuple):
    """Holds an import that the patch wrote against the target."""

    base: Tree
    target: Tree
    patched: Tree  # the base with the patch
    ported: Tree  # the target with the ported patch

    def problem(self, specifier: str, name: str, written_in: str, now_in: str) -> str | None:
        meant, found = resolve(written_in, specifier, self.patched), resolve(now_in, specifier, self.ported)
        package = "/".join(specifier.split("/")[: 1 + specifier.startswith("@")])
        is_bare = not specifier.startswith(".")
        if is_bare and _depends(written_in, package, self.patched) and not _depends(now_in, package, self.ported):
            return f'the patch imports "{specifier}", and this package no longer depends on {package}'
        # A bare tarball or folder holds no siblings, and so says nothing about them.
        if meant is None or (is_bare and join_path(split_path(meant)[0], "package.json") not in self.ported):
            return None
        if found is None or (found != meant and written_in != now_in and not self._continues(found, meant)):
            whereabouts = f"the file is at {path}" if (path := self._new_path(meant)) else f"{meant} is gone"
            return f'the import of "{specifier}" no longer leads to what it meant ({whereabouts})'
        if not exports(found, name, self.ported) and exports(meant, name, self.patched):
            return f"{found} no longer exports `{name}`, which the patch imports"
        return None

    def replacement(self, specifier: str, name: str, written_in: str, now_in: str, hints: list[str]) -> str | None:
        """Return the specifier that now gives a name: one of upstream's `hints`, or the way to the same file."""
        meant = resolve(written_in, specifier, self.patched)
        (package, inner), path = split_path(now_in), meant and self._new_path(meant)
        if name not in ("*", "default"):
            for hint in hints:
                if (found := resolve(now_in, hint, self.ported)) and exports(found, name, self.ported):
                    return hint
        if not path or split_path(path)[0] != package or not exports(path, name, self.ported):
            return None
        relative = posixpath.relpath(f"/{split_path(path)[1]}", f"/{posixpath.dirname(inner)}")
        relative = relative if relative.startswith("../") else f"./{relative}"
        short = relative.removesuffix(".ts").removesuffix(".tsx").removesuffix("/index")
        return short if resolve(now_in, short, self.ported) == path else relative

    def _new_path(self, path: str) -> str | None:
        if path in self.ported:
            return path
        return Moves(self.base, self.target, {path: None}).renamed(path) if path in self.base else None

    def _continues(self, found: str, meant: str) -> bool:
        return self.ported[found].data == self.patched[meant].data or found == self._new_path(meant)


def _depends(importer: str, package: str, tree: Tree) -> bool:
    manifest = tree.get(join_path(split_path(importer)[0], "package.json"))
    return manifest is None or f'"{package}"'.encode(errors="surrogateescape") in manifest.data
