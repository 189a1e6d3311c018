"""`patchkit remove` and `patchkit rename`."""

import click

from patchkit.cli.change import dry_run_option, flags_of, force_option, show_change, verify_option
from patchkit.cli.common import Options, changing, command, finish
from patchkit.cli.completion import patch_ids
from patchkit.commands.remove import remove as remove_patch
from patchkit.commands.rename import rename as rename_patch
from patchkit.engine.catalog import Catalog


@command("remove")
@click.argument("patch_id", metavar="ID", shell_complete=patch_ids)
@dry_run_option
@verify_option
@force_option
def remove(options: Options, patch_id: str, **given: bool) -> None:
    """Revert a patch, and take it out of your manifest.

    Its diffs are deleted, after a copy of each is saved.
    """
    flags = flags_of(given)
    with changing(options) as managed:
        result, manifest, files, former = remove_patch(managed, Catalog(options.manifest), patch_id, flags)
        intro = [f"{'would remove' if flags.dry_run else 'Removed'} {patch_id} from {manifest}"] * bool(manifest)
        intro += [
            f"Saved a copy of {file.name} as {copy}" if copy else f"would delete {file}" for file, copy in files.items()
        ]
        intro += [f"Saved a copy of the manifest as {former}"] * bool(former)
        deleted = {str(file): copy for file, copy in files.items()}
        more = {"id": patch_id, "manifest": manifest, "deleted": deleted, "former_manifest": former}
        show_change(options, result, flags, intro, more)


@command("rename")
@click.argument("old", shell_complete=patch_ids)
@click.argument("new")
@dry_run_option
def rename(options: Options, old: str, new: str, dry_run: bool) -> None:
    """Give one of your patches another id.

    The manifest, the patch's folder and your choice follow. No installed file changes.
    """
    with changing(options) as managed:
        manifest, files = rename_patch(managed, Catalog(options.manifest), old, new, dry_run)
    lines = [f"{'would rename' if dry_run else 'Renamed'} {old} to {new} in {manifest}"]
    lines += [f"  {file} -> {target}" for file, target in files.items() if dry_run or options.verbose]
    moved = {str(file): target for file, target in files.items()}
    finish(options, {"old": old, "new": new, "manifest": manifest, "moved": moved, "dry_run": dry_run}, lines)
