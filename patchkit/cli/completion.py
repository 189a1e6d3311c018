"""Shell completion of patch ids. click completes commands and options by itself."""

from typing import TYPE_CHECKING

import click

from patchkit.base.errors import PatchkitError
from patchkit.cli.common import Options
from patchkit.manifest.load import load_manifest

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


def patch_ids(context: click.Context, parameter: click.Parameter, incomplete: str) -> list["CompletionItem"]:
    """Offer the manifest's patches, less those already typed."""
    from click.shell_completion import CompletionItem

    try:
        # The ids are the same for every release, so no install has to be found.
        patches = load_manifest(context.ensure_object(Options).manifest, "0.0.0").patches
    except (PatchkitError, OSError):
        return []  # An error would be printed into the line being typed.
    typed = context.params.get(str(parameter.name)) or ()
    return [
        # click's script for fish cuts a description at a comma.
        CompletionItem(patch.id, help=" ".join(patch.summary.replace(",", "").split()))
        for patch in patches
        if patch.id.startswith(incomplete) and patch.id not in typed
    ]
