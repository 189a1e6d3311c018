"""Which changed files can have no effect on `omp`. This reads text and parses nothing, so in doubt a file can run."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from patchkit.base.errors import PatchkitError
from patchkit.base.memo import recall, remember
from patchkit.base.tree import MAIN, Changes, Overlay, join_path, split_path
from patchkit.omp.install.packages import Install, read_package_json
from patchkit.omp.releases.packs import Pack
from patchkit.omp.releases.published import Published

_CODE = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
# Bun reads these without being told to.
_SETTINGS = ("package.json", "tsconfig.json", "jsconfig.json", "bunfig.toml")
_DEPENDENCIES = ("dependencies", "optionalDependencies", "peerDependencies", "devDependencies")
# The patterns stay text: compiling them would cost every run, and few runs need them.
_RELATIVE_IMPORT = r"""\b(?:from|import|require)\s*\(?\s*["'](\.[^"'\n]*)["'](?!\s*\+)"""
_COMPUTED_IMPORT = r"""\b(?:import|require)\((?!\s*["'][^"'\n]*["']\s*[,)])"""
_OWN_LOCATION = r"import\.meta\.(?:dirname|dir|url|path|filename)\b|__dirname"
_FOLDER_SCAN = r"readdir|opendir|\b[gG]lob(?:Sync)?\("


def cannot_run(install: Install, published: Published, changes: Changes) -> dict[str, str]:
    """Return the changed paths of which nothing can run, each with the reason. `changes` is a whole stack's result."""
    reasons = {path: reason for path in changes if (reason := _reason_unless_named(install, published, changes, path))}

    def follow(running: list[str]) -> None:
        for path in running:
            reasons.pop(path, None)
        while running and reasons:
            path = running.pop()
            for named in _named_by(path, _added_text(published, changes, path), list(reasons)):
                del reasons[named]
                running.append(named)

    follow([path for path in changes if path not in reasons])
    # Only now, as it takes a look at all the published code.
    loaded = cache(lambda package: _loaded_unimported(package, published.pack(package)))
    follow([path for path in reasons if f"{path}/".startswith(loaded(split_path(path)[0]))])
    for path, file in changes.items():
        if file and split_path(path)[1] == "package.json" and path in published:
            with suppress(ValueError, AttributeError, TypeError):  # Another check reports a broken package.json.
                if reason := _dependency_reason(install, path, published[path].data, file.data):
                    reasons[path] = reason
    return reasons


def _reason_unless_named(install: Install, published: Published, changes: Changes, path: str) -> str | None:
    """Return why a path cannot run, supposing that no code names it."""
    package, inner = split_path(path)
    if path == install.entry or posixpath.basename(inner) in _SETTINGS:
        return None
    # Before the bundle, the dashboard was built on first use.
    if inner.startswith("scripts/") or (inner == "build.ts" and install.bundled):
        return "it is a build script, which omp does not run"
    if inner.startswith("dist/") and ".d." in posixpath.basename(inner):
        return "it only declares types"
    if inner.startswith("dist/") and package != MAIN:
        return None if _loads_dist(published, changes, package) else f"omp loads {package} from src/, not from dist/"
    # The native addon's loader tries many names.
    if changes[path] is None or path in published or inner.endswith(".node") or _shadows(published, path):
        return None
    return "it is a new file that nothing imports"


def _module(path: str) -> str:
    """Return the least that an import must say to reach a file."""
    stem, ending = posixpath.splitext(path)
    return (stem if ending in (*_CODE, ".json") else path).removesuffix("/index")


def _shadows(published: Published, path: str) -> bool:
    """Whether an import of a published file may now lead to this one."""
    stems = (_module(path), f"{_module(path)}/index")
    return path != stems[0] and any(stem + ending in published for stem in stems for ending in (*_CODE, ".json"))


def _loads_dist(published: Published, changes: Changes, package: str) -> bool:
    try:
        description = json.loads(Overlay(published, changes)[join_path(package, "package.json")].data)
        targets = list(_targets(description.get("exports") or description.get("main")))
    except (KeyError, ValueError, AttributeError):
        return True
    return not targets or any(target.removeprefix("./").startswith("dist/") for target in targets)


def _targets(exports: object) -> Iterator[str]:
    """Yield the files to which Bun resolves a package's exports."""
    if isinstance(exports, dict):
        conditions = [name for name in exports if name in ("bun", "node", "import", "default")]
        exports = [exports[name] for name in conditions[:1] or exports if name != "types"]
    if isinstance(exports, list):
        for inner in exports:
            yield from _targets(inner)
    elif isinstance(exports, str):
        yield exports


def _added_text(published: Published, changes: Changes, path: str) -> str:
    if (file := changes[path]) is None:
        return ""
    before = set(published[path].data.splitlines()) if path in published else set()
    added = (line for line in file.data.splitlines() if line not in before and not line.lstrip().startswith(b"//"))
    return b"\n".join(added).decode(errors="replace")


def _named_by(path: str, text: str, candidates: list[str]) -> list[str]:
    """Return the candidates that some new lines of a file may load."""
    imported = {_module(_beside(path, specifier.partition("?")[0])) for specifier in re.findall(_RELATIVE_IMPORT, text)}
    if imported.issuperset(map(_module, candidates)):
        return candidates
    if path.endswith(_CODE) and re.search(f"{_COMPUTED_IMPORT}|{_OWN_LOCATION}|{_FOLDER_SCAN}", text):
        return candidates
    rest = re.sub(_RELATIVE_IMPORT, "", text)

    def mentioned(candidate: str) -> bool:
        module = posixpath.basename(_module(candidate))
        return posixpath.basename(candidate) in rest or any(f"/{module}{end}" in rest for end in "\"'`.")

    return [candidate for candidate in candidates if _module(candidate) in imported or mentioned(candidate)]


def _beside(path: str, *steps: str) -> str:
    return posixpath.normpath("/".join([posixpath.dirname(path) or ".", *steps]))


def _loaded_unimported(package: str, pack: Pack | None) -> tuple[str, ...]:
    """Return the files and folders, each ending in a slash, that a package's code reaches by their location."""
    if pack is None:
        return ()
    sources = [inner for inner in pack if inner.startswith("src/") and inner.endswith(_CODE)]
    key = "".join(f"{inner}{pack.fingerprint(inner)}" for inner in sources)
    if (places := recall("loaded-by-location", key)) is None:
        places = sorted({place for inner in sources for place in _places_named(inner, pack[inner].data)})
        remember("loaded-by-location", key, places)
    return tuple(join_path(package, f"{place}/") for place in places)


def _places_named(path: str, data: bytes) -> Iterator[str]:
    if not any(word in data for word in (b"import.meta.", b"__dirname", b"import(`", b"./scripts/", b"./dist/")):
        return
    text = data.decode(errors="replace")
    for specifier in re.findall(_RELATIVE_IMPORT, text):
        if not (place := _beside(path, specifier)).startswith("src"):
            yield posixpath.dirname(place) or place  # It may import what lies beside it.
    for statement in text.split(";"):
        if re.search(f"{_OWN_LOCATION}|import\\(`\\.", statement):
            statement = re.sub(r"(?m)^\s*(//|/?\*).*", "", statement)
            steps = re.findall(r"""["'`]([\w.@/-]+)(?:["'`]|(?<=/)[^"'`/]*[$*])""", statement)
            for place in {_beside(path, *steps), *(_beside(path, step) for step in steps)}:
                # Code looks upwards to find its package, and scans no folder above its own.
                if not f"./{path}".startswith("./" if place == "." else f"./{place}/"):
                    yield place
            scanned = text if re.search(rf"=\s*(?:{_OWN_LOCATION})\s*$", statement) else statement
            if (not steps and re.search(_FOLDER_SCAN, scanned)) or re.search(r"""["'`](\./[^"'`/]*\$|\*)""", statement):
                yield posixpath.dirname(path)


def _dependency_reason(install: Install, path: str, before: bytes, after: bytes) -> str | None:
    """Return a reason if all that changes in a package.json is dependencies, and one of them is not what is there."""
    old, new = json.loads(before), json.loads(after)
    if any(old.get(key) != new.get(key) for key in {*old, *new} - {*_DEPENDENCIES}):
        return None
    for kind in _DEPENDENCIES:
        for name, wanted in new.get(kind, {}).items():
            if wanted != old.get(kind, {}).get(name):
                found = _installed_version(install.folder_of(split_path(path)[0]) or install.root, name)
                if found is None or _rules_out(wanted, found):
                    there = f"{found} is installed" if found else "it is not installed"
                    return f"it asks for {name} {wanted}, but {there}, and a patch installs no packages"
    return None


def _installed_version(folder: Path, name: str) -> str | None:
    for above in (folder, *folder.parents):
        with suppress(PatchkitError):
            return str(read_package_json(above / "node_modules" / name)["version"])
    return None


def _rules_out(wanted: str, version: str) -> bool:
    """Whether a version is surely outside one of npm's simple ranges."""
    asked, found = re.fullmatch(r"(\^|~|>=|=|)(\d+(?:\.\d+){0,2})(-\S+)?", wanted), re.match(r"\d+\.\d+\.\d+", version)
    if not asked or not found:
        return False
    least, numbers = ([int(part) for part in text.split(".")] for text in (asked[2], found[0]))
    first_nonzero = next((at for at, number in enumerate(least, start=1) if number), len(least))
    fixed = {"^": first_nonzero, "~": 2, ">=": 0}.get(asked[1], 3)
    return numbers < least or numbers[: len(least)][:fixed] != least[:fixed]
