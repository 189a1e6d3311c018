"""The type check: the errors that changes add to the whole program, its sibling packages included.

    install = Install(root)
    problems = new_type_errors(install, installed_tree(install), {"src/a.ts": File(b"nope();")})

For a release that is not installed: `new_type_errors(None, release_tree("18.2.3"), changes)`.
"""

from patchkit.omp.typecheck.check import new_type_errors
from patchkit.omp.typecheck.problems import TypeProblem, not_among

__all__ = ["TypeProblem", "new_type_errors", "not_among"]
