"""Ports a diff that is in no manifest."""

from pathlib import Path

from patchkit.base.errors import Conflict, PatchkitError
from patchkit.base.tree import Tree
from patchkit.commands.importing.sources import read_diff
from patchkit.diffs.place import apply_diff
from patchkit.diffs.write import write_diff
from patchkit.port.changes import port_changes


def rebase_file(file: Path, base: Tree, target: Tree) -> tuple[bytes, list[str]]:
    """Return the ported diff, which is empty if the target has it all, and notes on what went where."""
    diff = read_diff(file, base)
    try:
        changes = apply_diff(diff, base, is_base=True)
    except Conflict as conflict:
        message = f"{file} does not fit the release that it is said to come from: {conflict.message}"
        raise PatchkitError(message, "Give --from the release that the diff was made on.") from None
    ported = port_changes(changes, base, target)
    left_out = [f"left out {path}, which is not published" for path in diff.skipped]
    return write_diff(target, ported.changes), [*left_out, *ported.notes]
