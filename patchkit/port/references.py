"""Lines can merge cleanly and still break: these checks hold the merged code against what it refers to."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from patchkit.base.tree import Tree, split_path
from patchkit.port.entries import defined_twice
from patchkit.port.imports import type_imports
from patchkit.port.outline import Outline
from patchkit.port.script import declared_names, free_names, is_script, used_names, value_names

_RELATIVE_IMPORT = re.compile(r"""(?:\bfrom|\bimport|\brequire)\s*\(?\s*["'](\.\.?(?:/[^"'\n]*)?)["']""")
_ENDINGS = ("", ".ts", ".tsx", ".js", ".json", ".d.ts", "/index.ts", "/index.tsx", "/index.js")


class Flaw(NamedTuple):
    line: int  # in the merged file
    reason: str


def broken_names(merged: Outline, target: Outline, sources: list[tuple[Outline, Outline]]) -> Iterator[Flaw]:
    """Find names that are undefined, or defined twice, in the merge and on neither side of it.

    `sources` are the base and the patched version of each file whose edits landed here.
    """
    if not is_script(merged.path):
        return
    code, theirs = "\n".join(merged.code), "\n".join(target.code)
    ours = ["\n".join(patched.code) for _, patched in sources]
    declared = {name for text in ours for name in declared_names(text)}
    declared.update(name for base, _ in sources for name in declared_names("\n".join(base.code)))
    if undefined := (declared - declared_names(code)) & used_names(code):
        undefined &= free_names(code).difference(free_names(theirs), *map(free_names, ours))
    for at, line in enumerate(merged.code if undefined else ()):
        for name in sorted(undefined & used_names(line)):
            undefined.remove(name)
            yield Flaw(at, f"`{name}` would be undefined here")
    # Only the side that imports a name as a value can have used it as one.
    types = type_imports(merged)
    erased = {name for side in (target, *(patched for _, patched in sources)) for name in types - type_imports(side)}
    for at, line in enumerate(merged.code if erased else ()):
        for name in sorted(erased & value_names(line)):
            erased.remove(name)
            yield Flaw(at, f"`{name}` would be imported only as a type")
    if twice := defined_twice(merged):
        known = {
            name for side in (target, *(patched for _, patched in sources)) for name in defined_twice(side).values()
        }
        yield from (Flaw(at, f"`{name}` would be defined twice") for at, name in twice.items() if name not in known)


def resolve(importer: str, specifier: str, tree: Tree) -> str | None:
    _, inner = split_path(importer)
    inside = posixpath.normpath(posixpath.join(posixpath.dirname(inner), specifier))
    if inside.startswith(".."):
        return None  # where another package lies depends on the package manager
    stem = importer.removesuffix(inner) + inside
    stems = (stem, stem.removesuffix(".js"))
    return next((path for s in stems for end in _ENDINGS if (path := posixpath.normpath(s + end)) in tree), None)


class Imports(NamedTuple):
    """Checks the relative imports that a patch adds."""

    patched: Tree  # the base with the patch
    ported: Tree  # the target with the ported patch
    renamed: Callable[[str], str | None]

    def problem(self, line: str, written_in: str, now_in: str) -> str | None:
        if not is_script(now_in) or line.lstrip().startswith(("//", "*", "/*")):
            return None
        for specifier in _RELATIVE_IMPORT.findall(line):
            if (meant := resolve(written_in, specifier, self.patched)) is None:
                continue
            found = resolve(now_in, specifier, self.ported)
            if found is None or (found != meant and written_in != now_in):
                heir = meant if meant in self.ported else self.renamed(meant)
                if found is None or (found != heir and not self._stands_in(found, meant)):
                    whereabouts = f"{meant} is gone" if heir is None else f"the file is at {heir}"
                    return f'the import of "{specifier}" no longer resolves to what it meant ({whereabouts})'
            if lost := self._lost_exports(line, meant, found):
                return f"{found} no longer has `{lost[0]}`, which the patch imports"
        return None

    def _stands_in(self, found: str, meant: str) -> bool:
        return self.ported[found].data == self.patched[meant].data

    def _lost_exports(self, line: str, meant: str, found: str) -> list[str]:
        clause = re.match(r"\s*(?:import|export)[^\"']*\{([^}]*)\}", line)
        if not clause or not is_script(found):
            return []
        before, after = (data.decode(errors="replace") for data in (self.patched[meant].data, self.ported[found].data))
        if before == after or "export * " in after:
            return []
        names = {part.split(" as ")[0].split()[-1] for part in clause[1].split(",") if part.strip()}
        return sorted(names & used_names(before) - used_names(after))
