"""`patchkit apply` and `patchkit revert`, and how any change to the install is reported."""

from collections.abc import Iterable, Iterator, Mapping

import click

from patchkit.cli.common import Options, command, finish, open_workspace
from patchkit.cli.completion import patch_ids
from patchkit.cli.status import describe, patch_lines
from patchkit.commands.status import Report, report
from patchkit.engine import pipeline
from patchkit.engine.pipeline import Result
from patchkit.engine.plan import Flags
from patchkit.engine.workspace import Workspace

dry_run_option = click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
force_option = click.option("--force", is_flag=True, help="Overwrite hand edits, after saving a copy of each.")
verify_option = click.option(
    "--no-verify", "verify", is_flag=True, flag_value=False, default=True, help="Run nothing to check the result."
)
_ids_argument = click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=patch_ids)


def _plan_lines(result: Result) -> Iterator[str]:
    plan = result.plan
    for applied in plan.after.patches:
        if applied not in plan.before.patches or not plan.writes.keys().isdisjoint(applied.paths):
            yield f"would apply {applied.patch.id}"
            yield from (f"  {note}" for note in applied.notes)
    yield from (f"would leave out {name}: {reason}" for name, reason in plan.conflicts.items())
    yield from (f"would write {path}" if change.new else f"would delete {path}" for path, change in plan.writes.items())
    yield from (f"would save your edit of {path}" for path in plan.edits)
    yield from ["would rebuild the bundle"] * plan.rebuild


def _closing_lines(result: Result) -> Iterator[str]:
    if not (operation := result.operation):
        yield "Nothing to do."
        return
    yield from (f"Saved your edit of {path} as {copy}" for path, copy in operation.rescued.items())
    count = len(operation.writes)
    checks = f"; passed: {', '.join(dict.fromkeys(c.partition(':')[0] for c in operation.checks))}"
    yield f"Operation {operation.number}: {count} file{'s' * (count != 1)} changed{checks * bool(operation.checks)}."
    if count:
        yield "Restart any omp that is running."


def show_change(
    options: Options,
    workspace: Workspace,
    result: Result,
    flags: Flags,
    intro: Iterable[str] = (),
    more: Mapping[str, object] = {},
) -> None:
    """Report a change by the states that are then on disk, not by what was meant."""
    plan, operation = result
    removed = [name for name in plan.before.ids if name not in plan.after.ids]
    concerned = {*plan.after.ids, *plan.conflicts}
    # With every file published again, the text has no state to show, and finding them would mean placing each patch.
    all_gone = plan.writes.keys() >= plan.before.sources.keys()
    needs_states = options.json or concerned or not all_gone or plan.after.choice.only is None
    found = report(workspace, plan.conflicts, lenient=True) if needs_states else Report([], True, False)
    # Undoing a capture leaves its edits, which are still that patch.
    concerned |= {p.id for p in found.patches if p.id in removed and p.state in ("applied", "not-live")}
    whole = plan.after.choice.only is None
    shown = [patch for patch in found.patches if patch.id in concerned or (patch.state == "upstream" and whole)]
    if flags.dry_run:
        lines = [*(f"would revert {name}" for name in removed), *_plan_lines(result)] or ["Nothing to do."]
    else:
        reverted = [f"{'reverted':9} {name}" for name in removed if name not in concerned]
        lines = [*reverted, *patch_lines(found._replace(patches=shown), details=False), *_closing_lines(result)]
    dormant = flags.verify and not flags.dry_run and any(patch.state == "not-live" for patch in shown)
    outcome = (describe(workspace.install, found) if options.json else {}) | {
        "dry_run": flags.dry_run,
        "operation": operation and operation.number,
        "added": [name for name in plan.after.ids if name not in plan.before.ids],
        "removed": removed,
        "conflicts": plan.conflicts,
        "files": list(operation.writes if operation else plan.writes),
        "rebuild": plan.rebuild,
        "checks": operation.checks if operation else [],
        "rescued": operation.rescued if operation else {},
    }
    finish(options, {**outcome, **more}, [*intro, *lines], ok=not plan.conflicts and not dormant)


@command("apply")
@_ids_argument
@dry_run_option
@verify_option
@click.option("--keep-going", is_flag=True, help="Leave out a patch that conflicts or fails a check; apply the rest.")
@force_option
def apply(options: Options, ids: tuple[str, ...], **given: bool) -> None:
    """Bring in every enabled patch, or add the named ones.

    All or nothing: the result must parse, start and behave, or the install is restored.
    """
    flags = Flags(**given)
    workspace = open_workspace(options, follow=not flags.dry_run)
    with workspace.accounting():
        show_change(options, workspace, pipeline.apply(workspace, ids, flags), flags)


@command("revert")
@_ids_argument
@dry_run_option
@verify_option
@force_option
def revert(options: Options, ids: tuple[str, ...], **given: bool) -> None:
    """Take out the named patches, or all of them.

    A named patch stays off until `apply ID`. With no ID, OMP is the published release until the next `apply`.
    """
    flags = Flags(**given)
    workspace = open_workspace(options)
    with workspace.accounting():
        show_change(options, workspace, pipeline.revert(workspace, ids, flags), flags)
