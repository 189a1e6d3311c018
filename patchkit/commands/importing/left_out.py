"""The files of a diff that are not imported, each with its reason."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from patchkit.base.errors import PatchkitError, capped, naming
from patchkit.base.tree import Tree, split_path
from patchkit.commands.authoring.capturable import BUNDLE_REASON, DASHBOARD_REASON
from patchkit.commands.importing.sources import Incoming
from patchkit.diffs.model import Diff
from patchkit.omp.entry import is_dashboard_source

_BUNDLE = "dist/cli.js"
_CHANGELOG_REASON = "every release changes the changelog, so it would soon conflict"


def is_excluded(path: str, globs: Sequence[str]) -> bool:
    """A glob may match the path from any of its folders on, and may name a folder."""
    patterns = [glob.removeprefix("./").removeprefix("**/").rstrip("/").replace("/**/", "/*") for glob in globs]
    return any(fnmatchcase(f"/{path}/", f"*/{pattern}/*") for pattern in patterns)


def wanted_part(patch: Incoming, tree: Tree, globs: Sequence[str]) -> tuple[Diff, dict[str, str]]:
    """Return the diff that is to be imported, and why each other file is not."""
    keeps_changelog = patch.exported is not None

    def reason(path: str) -> str | None:
        if is_excluded(path, globs):
            return "--exclude names it"
        if split_path(path)[1].rpartition("/")[2] == "CHANGELOG.md" and not keeps_changelog:
            return _CHANGELOG_REASON
        # Saved with these, the patch would stop every later `status` and `apply`.
        if (path == _BUNDLE or is_dashboard_source(path)) and _BUNDLE in tree:
            return BUNDLE_REASON if path == _BUNDLE else DASHBOARD_REASON
        return None

    with naming(patch.name):
        diff = patch.file.diff_for(tree, lambda path: reason(path) is not None)
        if diff.skipped and all(reason(path) == _CHANGELOG_REASON for path in diff.skipped) and not diff.commits:
            keeps_changelog, diff = True, patch.file.diff_for(tree)  # The patch is about nothing else.
    return diff, {path: reason(path) or "it is not published" for path in (*diff.skipped, *patch.unpublished)}


def nothing_to_patch(left_out: dict[str, str]) -> PatchkitError:
    listing = capped([f"{path}: {reason}" for path, reason in left_out.items()])
    return PatchkitError("\n  ".join(["That changes no file of OMP that can be patched.", *listing]))
