"""Rebuilding `dist/cli.js`, which is all that a bundled `omp` runs."""

import json
import re
import sys
from pathlib import Path

from patchkit.errors import PatchkitError
from patchkit.runtime.install import Install
from patchkit.tree import MAIN, SCOPE, File, Tree, join_path, package_of_folder, split_path

_RECIPE = "scripts/bundle-dist.ts"
# The monorepo's folders that are not named after their package.
_FOLDERS = ("agent", "stats")
# The steps of `prepack` so far. What the generators write is published in src/, or in the bundle.
_KNOWN_STEP = (
    r"exit 1|bun (run )?(gen:(bundle|tool-views|docs(:reset)?)"
    r"|scripts/bundle-dist\.ts|scripts/generate-docs-index\.ts( --generate| --reset)?"
    r"|--cwd[= ]\.\./collab-web run (build|gen):tool-views)"
)


def is_dashboard_source(path: str) -> bool:
    """Whether this is the dashboard's browser code, which a rebuild carries over ready-made."""
    return path.startswith(join_path("omp-stats", "src/client/"))


def is_build_input(path: str) -> bool:
    """Whether an edit of this path could go live by a rebuild."""
    package, inner = split_path(path)
    # The native addon is loaded from its files.
    if package.startswith("pi-natives") or is_dashboard_source(path):
        return False
    return inner.startswith("src/") or inner == "package.json" or path == "CHANGELOG.md"


def build_bundle(install: Install, published: Tree) -> dict[str, File]:
    """Bundle the sources on disk, and return the files of dist/ that then differ from the published ones.

    The recipe and the embedded payloads come from `published`. Nothing is written in the install.
    """
    import tempfile

    from patchkit.runtime.bun import run_script
    from patchkit.runtime.checks import failure
    from patchkit.runtime.payloads import find_payloads

    _require_known_steps(install, published)
    payloads = find_payloads(published[install.entry].data)
    shipped_docs = published.get("dist/docs-index.generated.txt")
    docs = shipped_docs.data.decode() if shipped_docs else payloads.docs
    with tempfile.TemporaryDirectory(prefix="patchkit-") as folder:
        scratch = Path(folder).resolve()
        request = {
            "root": str(install.root),
            "version": install.version,
            "packageDir": str(_imitate_monorepo(scratch, install, published)),
            "outDir": str(scratch / "dist"),
            "payloads": {"dashboard": payloads.dashboard, "docs": docs},
        }
        answer = run_script("build.js", request, scratch)
        if answer["refusals"]:
            raise _not_understood(install, answer["refusals"][0])
        if answer["problems"]:
            raise failure("The patched sources do not build", install, answer["problems"])
        built = {f"dist/{file.name}": file.read_bytes() for file in sorted((scratch / "dist").iterdir())}
    if not all(archive in built[install.entry] for archive in payloads.archives):
        raise _not_understood(install, "the published bundle embeds an archive that no known step makes")
    files = {path: File(data, executable=path == install.entry) for path, data in built.items()}
    return {path: file for path, file in files.items() if published.get(path) != file}


def _not_understood(install: Install, reason: str) -> PatchkitError:
    return PatchkitError(
        f"The build recipe of OMP {install.version} is not understood ({reason}), so a rebuild could lose something.",
        "Upgrade patchkit, or go back to an older OMP with `patchkit upgrade VERSION`.",
    )


def _require_known_steps(install: Install, published: Tree) -> None:
    if install.entry != "dist/cli.js" or install.entry not in published or _RECIPE not in published:
        raise _not_understood(install, f"it does not ship dist/cli.js as `omp`, with {_RECIPE}")
    scripts = json.loads(published["package.json"].data).get("scripts", {})
    for name in ("prepack", "gen:bundle"):
        for step in re.split(r"[&|;()]+", scripts.get(name, "")):
            if step.strip() and not re.fullmatch(_KNOWN_STEP, " ".join(step.split())):
                raise _not_understood(install, f"package.json: {name} runs `{step.strip()}`")


def _imitate_monorepo(scratch: Path, install: Install, published: Tree) -> Path:
    """Lay the installed packages out as upstream's plugins expect them, and return the main one's folder."""
    main = scratch / "packages" / "coding-agent"
    (main / "scripts").mkdir(parents=True)
    (scratch / "node_modules" / SCOPE).mkdir(parents=True)
    folders = {package_of_folder(folder): folder for folder in _FOLDERS}
    for package, location in install.packages.items():
        _link(scratch / "node_modules" / SCOPE / package, location)
        if package != MAIN:
            _link(scratch / "packages" / folders.get(package, package.removeprefix("pi-")), location)
    _link(main / "src", install.root / "src")
    (main / "package.json").write_bytes((install.root / "package.json").read_bytes())
    _copy_script(_RECIPE, main, published)
    return main


def _copy_script(path: str, main: Path, published: Tree) -> None:
    """Copy a published script and those that it imports. A link would lead them back into the install."""
    if path in published and not (main / path).exists():
        (main / path).write_bytes(published[path].data)
        for name in re.findall(r"""["']\./([\w-]+)(?:\.[jt]s)?["']""", published[path].data.decode()):
            _copy_script(f"scripts/{name}.ts", main, published)


def _link(link: Path, folder: Path) -> None:
    if sys.platform == "win32":
        # Unlike a symbolic link, a junction needs no privilege.
        import _winapi

        _winapi.CreateJunction(str(folder), str(link))
    else:
        link.symlink_to(folder)
