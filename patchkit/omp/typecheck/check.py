"""Compares the type errors of a changed release with those that it was published with."""

from posixpath import splitext

from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.hashing import fingerprint
from patchkit.base.memo import recall, remember
from patchkit.base.tree import MAIN, Changes
from patchkit.omp.bun import run_script
from patchkit.omp.install.packages import Install, read_package_json
from patchkit.omp.machine import scratch_folder
from patchkit.omp.releases.published import Published
from patchkit.omp.typecheck.checker import find_checker
from patchkit.omp.typecheck.dependencies import fetched, versions_of, visible_from
from patchkit.omp.typecheck.problems import TypeProblem, not_among
from patchkit.omp.typecheck.project import CODE, Project


def new_type_errors(install: Install | None, published: Published, changes: Changes) -> list[TypeProblem]:
    """Return the type errors that the changes add to a release. Raises Unavailable if types cannot be checked.

    The install lends only its third-party packages. Without one, they are fetched into the cache.
    """
    changes = {path: file for path, file in changes.items() if fingerprint(file) != published.fingerprint(path)}
    if not any(path.endswith(CODE) for path in changes):
        return []
    try:
        return _new_errors(install, published, changes)
    except Unavailable:
        raise
    except PatchkitError as error:  # No Bun, or a full disk: no fault of the changes.
        raise Unavailable(error.message, error.hint) from None
    except OSError as error:
        raise Unavailable(f"The type check cannot use its files: {error}.") from None


def _new_errors(install: Install | None, published: Published, changes: Changes) -> list[TypeProblem]:
    checker, project = find_checker(), Project(published)
    sources = (inner for pack in project.packs.values() for inner in pack if inner.startswith("src/"))
    own_files = checker.own_files({splitext(path)[1] for path in (*sources, *changes)})
    if not (changes := {path: file for path, file in changes.items() if project.reads(path)}):
        return []
    if not any(path.startswith("src/") for path in project.packs[MAIN]):
        raise Unavailable("This release has no sources in src/.")
    installed = visible_from(install.packages) if install and not install.bare else None
    tools = [checker.version, read_package_json(checker.types)["version"], own_files]
    setting = [project.identity, installed and versions_of(installed), tools]

    def errors_with(changes: Changes) -> tuple[list[TypeProblem], bool]:
        key = [setting, sorted((path, fingerprint(file)) for path, file in changes.items())]
        if known := recall("type-errors", key):
            return [TypeProblem(*fields) for fields in known[0]], known[1]
        with project.locked():
            project.lay_out(changes, installed or fetched(project.packs, project.folder / "fetched"), own_files)
            found = checker.errors_in(project.folder)
        remember("type-errors", key, found)
        return found

    problems, all_checked = errors_with(changes)
    if not problems:
        return []
    as_published, complete = errors_with({})
    if not complete:
        raise Unavailable(f"Bun {checker.version} cannot read the published {as_published[0]}.", "Run `bun upgrade`.")
    new = not_among(problems, as_published)
    return _sparing_types(new, project, changes) if all_checked else new


def _sparing_types(problems: list[TypeProblem], project: Project, changes: Changes) -> list[TypeProblem]:
    """An unknown name or module that serves only as a type is gone from the code that runs, and cannot crash it."""
    places: dict[str, list[TypeProblem]] = {}
    for problem in problems:
        if problem.crashes:
            places.setdefault(problem.path, []).append(problem)
    if not places:
        return problems
    request = [
        {"path": path, "text": project.text_of(path, changes), "places": [one[1:3] for one in found]}
        for path, found in places.items()
    ]
    with scratch_folder() as scratch:
        erased = {tuple(place) for place in run_script("erased.js", request, scratch)}
    return [problem._replace(crashes=False) if problem[:3] in erased else problem for problem in problems]
