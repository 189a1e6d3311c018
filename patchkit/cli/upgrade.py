"""`patchkit upgrade`."""

import click

from patchkit.base.rescue import saved_lines
from patchkit.cli.change import flags_of, keep_going_option, show_change, verify_option
from patchkit.cli.common import Options, command, finish, open_install
from patchkit.cli.trial import describe_trial, exact_version, trial_lines
from patchkit.commands.upgrade.steps import Upgrader


@command("upgrade")
@click.argument("version", required=False)
@click.option("--dry-run", is_flag=True, help="Stop after the rehearsal.")
@verify_option
@keep_going_option
@click.option("--force", is_flag=True, help="Go on despite hand edits, after saving a copy of each.")
def upgrade(options: Options, version: str | None, **given: bool) -> None:
    """Rehearse a release, then move to it with your patches.

    The default is the newest release; an older one takes you back. Nothing changes unless every patch works there.
    """
    flags = flags_of(given)
    wanted = None if version in (None, "latest") else exact_version(str(version))
    upgrader = Upgrader(lambda: open_install(options, follow=not flags.dry_run), options.root, options.manifest, flags)
    old, new, verdicts, held_back, result = upgrader.run(wanted)
    lines = [f"OMP {held_back} is younger than your minimum release age allows."] * bool(held_back)
    lines += saved_lines(upgrader.rescued)
    outcome: dict[str, object] = {"from": old, "to": new, "rehearsal": describe_trial(new, verdicts)}
    outcome |= {"held_back": held_back} | ({"rescued": upgrader.rescued} if upgrader.rescued else {})
    if result:
        lines.append(f"OMP {old} is now {new}." if old != new else f"OMP is {new} already.")
        return show_change(options, result, flags, lines, outcome | {"upgraded": old != new})
    lines += [*trial_lines(new, verdicts, options.verbose), f"Nothing was changed: OMP {old} stays."]
    if troubled := [verdict for verdict in verdicts if not verdict.ok]:
        name = troubled[0].id
        mend = f"`patchkit rebase {name} --onto {new}` lets you resolve it, " * (troubled[0].state == "conflict")
        rest = f", and `patchkit upgrade {new} --keep-going` goes on without it" * (not flags.keep_going)
        lines.append(f"{mend}`patchkit revert {name}` switches it off{rest}.")
    return finish(options, outcome | {"upgraded": False, "dry_run": flags.dry_run}, lines, ok=not troubled)
