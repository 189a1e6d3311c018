"""`patchkit capture`, and how a saved variant is reported."""

from collections.abc import Iterator, Sequence

import click

from patchkit.base.errors import capped
from patchkit.cli.change import dry_run_option, flags_of, force_option, show_change, verify_option
from patchkit.cli.common import Options, changing, command, plural
from patchkit.cli.completion import patch_ids
from patchkit.commands.capture import capture as capture_edits
from patchkit.manifest.edit import Saved, Variant, editable_manifest

summary_option = click.option("--summary", metavar="TEXT", help="One line on what the patch does.")


def saved_json(patch_id: str, saved: Saved | None, variant: Variant, paths: Sequence[str]) -> dict[str, object]:
    """`saved` is None in a dry run."""
    places = {key: saved and getattr(saved, key) for key in ("manifest", "diff", "replaced")}
    fields = {"base": variant.base, "paths": paths, "anchors": variant.anchors, "requires": variant.requires}
    return {"id": patch_id, **places, **fields}


def saved_lines(patch_id: str, saved: Saved | None, variant: Variant, paths: Sequence[str]) -> Iterator[str]:
    made = f"{patch_id}, made on OMP {variant.base}" if variant.base else f"{patch_id}, whose base is not known"
    yield f"Saved {made}, as {saved.diff}" if saved else f"would save {made}"
    yield from (f"  {path}" for path in capped(list(paths)))
    if saved and saved.replaced:
        yield f"The diff that it replaces is kept as {saved.replaced}"
    if variant.requires:
        yield f"It builds on {', '.join(variant.requires)}, which it now requires."


@command("capture")
@click.argument("patch_id", metavar="ID", shell_complete=patch_ids)
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path())
@summary_option
@dry_run_option
@verify_option
@force_option
def capture(options: Options, patch_id: str, paths: tuple[str, ...], summary: str | None, **given: bool) -> None:
    """Turn your edits in the install into a patch.

    Edit first, and capture afterwards: it takes what no other patch explains, or only what lies under the PATHs, and
    leaves the patch applied and live. Run it again to refresh the patch.
    """
    flags = flags_of(given)
    with changing(options) as managed:
        captured = capture_edits(managed, options.manifest, patch_id, paths, summary, flags)
        variant, taken, left_out, unlinked, other_edits, result, saved = captured
        intro = [*saved_lines(patch_id, saved, variant, taken)]
        intro += capped([f"Left out {path}: {why}" for path, why in left_out.items()])
        if saved and saved.other_bases:
            intro.append(f"Its variants for {', '.join(saved.other_bases)} do not gain these edits.")
        if unlinked:
            mended = "has" if saved else "would get"
            intro.append(
                f"Your editor saved {plural(len(unlinked), 'file')} in place, and so changed the package "
                f"manager's cache too. The install {mended} its own copy, "
                f"and the cache {mended} the published bytes again."
            )
        if other_edits:
            intro += [
                f"omp does not run {patch_id} yet, since that would also switch on these edits:",
                *(f"  {path}" for path in capped(other_edits)),
                "`patchkit capture other-edits` keeps them as a patch too; `patchkit apply --force` sets them aside.",
            ]
        more = saved_json(patch_id, saved, variant, taken) | {
            "manifest": editable_manifest(options.manifest),
            "left_out": left_out,
            "other_bases": saved.other_bases if saved else [],
            "unlinked": unlinked,
            "other_edits": other_edits,
        }
        show_change(options, result, flags._replace(verify=flags.verify and not other_edits), intro, more)
