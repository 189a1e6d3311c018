"""`patchkit apply` and `patchkit revert`, and how any change to the install is reported."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping

import click

from patchkit.base.errors import PatchkitError
from patchkit.cli.common import Options, changing, command, finish, plural
from patchkit.cli.completion import patch_ids
from patchkit.cli.status import describe, patch_lines
from patchkit.commands.apply import apply as apply_patches
from patchkit.commands.revert import revert as revert_patches
from patchkit.commands.status import Report, report, why_never_live
from patchkit.engine.catalog import Catalog
from patchkit.engine.change import Result
from patchkit.engine.plan import Flags, Plan
from patchkit.omp.install.locate import find_original, needs_private
from patchkit.omp.install.on_path import launcher_is_first

dry_run_option = click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
force_option = click.option("--force", is_flag=True, help="Overwrite hand edits, after saving a copy of each.")
verify_option = click.option(
    "--no-verify", "verify", is_flag=True, flag_value=False, default=True, help="Run nothing to check the result."
)
keep_going_option = click.option(
    "--keep-going", is_flag=True, help="Leave out a patch that conflicts or fails a check; apply the rest."
)
_save_option = click.option("--save", is_flag=True, help="Also write the choice into your manifest.")
_ids_argument = click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=patch_ids)
_FILES_SHOWN = 20


def _known_troubles(result: Result, found: Report) -> Iterator[str]:
    """What is known already to make the real run end with a finding, unless it is not to check anything."""
    failures = {patch.id: patch.failure for patch in found.patches}
    for applied in result.plan.after.patches:
        if failure := failures.get(name := applied.patch.id):
            yield f"{name} has failed a check as it is: {failure.splitlines()[0]}"
        if reason := why_never_live(result.snapshot.install, applied):
            yield f"{name} would be not-live: {reason}"


def _plan_lines(plan: Plan, verbose: bool) -> Iterator[str]:
    yield from (f"would revert {name}" for name in plan.removed)
    for applied in plan.after.patches:
        if applied.patch.id not in plan.before.ids or not plan.writes.keys().isdisjoint(applied.paths):
            yield f"would apply {applied.patch.id}"
            yield from (f"  {note}" for note in applied.notes)
    yield from (f"would leave out {name}: {reason}" for name, reason in plan.conflicts.items())
    files = [f"would write {path}" if change.new else f"would delete {path}" for path, change in plan.writes.items()]
    yield from files if verbose or len(files) <= _FILES_SHOWN else [f"would change {len(files)} files"]
    yield from (f"would save your edit of {path}" for path in plan.edits)
    if plan.checks:
        yield f"would check: {_kinds(check.name for check in plan.checks)}"


def _kinds(checks: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(name.partition(":")[0] for name in checks))


def _closing_lines(result: Result) -> Iterator[str]:
    yield from result.notes
    if not (operation := result.operation):
        yield "Nothing to do."
        return
    yield from (f"Saved your edit of {path} as {copy}" for path, copy in operation.rescued.items())
    passed = f"; passed: {_kinds(operation.checks)}" * bool(operation.checks)
    yield f"Operation {operation.number}: {plural(len(operation.writes), 'file')} changed{passed}."
    if operation.writes:
        yield "Restart any omp that is running."


def show_change(
    options: Options, result: Result, flags: Flags, intro: Iterable[str] = (), more: Mapping[str, object] = {}
) -> None:
    """Report a change by the states that are then on disk, not by what was meant."""
    snapshot, plan, operation, notes = result
    # Undoing a capture leaves its edits, which are still that patch.
    concerned = {*plan.after.ids, *plan.conflicts, *(name for name in plan.removed if name in snapshot.record.ids)}
    if plan.after.choice.only is None:
        concerned |= {patch.id for patch in snapshot.listed if patch.upstream and patch.enabled}
    needs_states = options.json or concerned
    found = report(snapshot, plan.conflicts, None if options.json else concerned) if needs_states else Report([])
    if flags.dry_run:
        troubles = list(_known_troubles(result, found))
        lines = [*_plan_lines(plan, options.verbose), *troubles] or ["Nothing to do."]
        ok = not (flags.verify and troubles)
    else:
        shown = [patch for patch in found.patches if patch.id in concerned]
        fresh = {each.patch.id for each in plan.after.patches if not plan.writes.keys().isdisjoint(each.paths)}
        lines = [f"{'reverted':9} {name}" for name in plan.removed if name not in concerned]
        lines += [*patch_lines(found._replace(patches=shown), options.verbose, fresh), *_closing_lines(result)]
        ok = not (flags.verify and any(patch.state in ("not-live", "failed") for patch in shown))
    writes = operation.writes if operation else plan.writes
    outcome = (describe(snapshot.install, found) if options.json else {}) | {
        "dry_run": flags.dry_run,
        "operation": operation and operation.number,
        "added": [name for name in plan.after.ids if name not in plan.before.ids],
        "removed": plan.removed,
        "conflicts": plan.conflicts,
        "files": list(writes),
        "rebuild": snapshot.install.entry in writes and bool(plan.after.entry),
        "checks": operation.checks if operation else [],
        "notes": notes,
        "rescued": operation.rescued if operation else {},
    }
    finish(options, {**outcome, **more}, [*intro, *lines], ok=ok and not plan.conflicts)


def _change(options: Options, ids: tuple[str, ...], enabled: bool, save: bool, flags: Flags) -> None:
    if save and not ids:
        raise click.UsageError("--save needs the ids of the patches to save the choice for.")
    with changing(options, follow=enabled and not flags.dry_run) as managed:
        catalog, manifest = Catalog(options.manifest), None
        if save:
            from patchkit.manifest.edit import editable_manifest, save_enabled

            manifest = editable_manifest(options.manifest)
            _require_listed(ids, catalog, managed.install.version)
        result = (apply_patches if enabled else revert_patches)(managed, catalog, ids, flags)
        saving = [name for name in ids if name not in result.plan.conflicts] if save else []
        if saving and not flags.dry_run:
            save_enabled(options.manifest, dict.fromkeys(saving, enabled))
            managed.standing = f"The choice is made, and saved in {manifest}."
            result.snapshot.catalog.forget()
        verb, choice = "would save" if flags.dry_run else "Saved", "on" if enabled else "off"
        intro = [f"{verb} in {manifest} that {name} is {choice}." for name in saving]
        show_change(options, result, flags, intro, {"saved": manifest} if save else {})


def _require_listed(ids: Iterable[str], catalog: Catalog, version: str) -> None:
    for name in ids:
        if not catalog.manifest(version).get(name):
            raise PatchkitError(
                f"The manifest has no patch `{name}` to save a choice for.", "`patchkit status` lists them."
            )


@command("apply")
@_ids_argument
@dry_run_option
@verify_option
@keep_going_option
@force_option
@_save_option
def apply(options: Options, ids: tuple[str, ...], save: bool, **given: bool) -> None:
    """Bring in every enabled patch, or add the named ones.

    All or nothing: the result must parse, type-check, start and behave, or the install is restored.
    """
    flags = flags_of(given)
    can_ask = os.name == "posix" and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() and not options.json
    if can_ask and not (options.root or flags.dry_run or launcher_is_first()) and needs_private(omp := find_original()):
        from patchkit.cli.private import offer_launcher

        offer_launcher(omp, lambda managed: apply_patches(managed, Catalog(options.manifest), ids, flags))
    _change(options, ids, True, save, flags)


@command("revert")
@_ids_argument
@dry_run_option
@verify_option
@force_option
@_save_option
def revert(options: Options, ids: tuple[str, ...], save: bool, **given: bool) -> None:
    """Take out the named patches, or all of them.

    A named patch stays off until `apply ID`. With no ID, OMP is the published release until the next `apply`.
    """
    _change(options, ids, False, save, flags_of(given))


def flags_of(given: Mapping[str, bool]) -> Flags:
    """Turn a command's options into the engine's flags."""
    return Flags(**given, passed=())
