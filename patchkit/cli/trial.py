"""`patchkit try`, and how a rehearsal is shown."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

import click

from patchkit.base.errors import PatchkitError
from patchkit.cli.common import Options, command, finish, open_snapshot, plural
from patchkit.commands.trial import ChosenPatches, Verdict, chosen_patches, place_on, run_suites
from patchkit.manifest.load import load_manifest
from patchkit.manifest.locations import builtin_manifest
from patchkit.omp.releases.registry import latest_version, require_version

_COLOURS = {"fits": "green", "ported": "yellow", "now upstream": "green", "conflict": "red", "failed": "red"}


def exact_version(text: str) -> str:
    return require_version(latest_version() if text == "latest" else text.removeprefix("v"))


def describe_trial(version: str, verdicts: Sequence[Verdict], error: str | None = None) -> dict[str, object]:
    patches = [
        each._asdict() | {"needed": each.needed, "behaviours": [behaviour._asdict() for behaviour in each.behaviours]}
        for each in verdicts
    ]
    return {"version": version, "ok": not error and all(v.ok for v in verdicts), "error": error, "patches": patches}


def _state(verdict: Verdict, width: int) -> str:
    label = "now upstream" if verdict.state == "upstream" else verdict.state
    return click.style(label, fg=_COLOURS[label]) + " " * (width - len(label))


def _remarks(verdict: Verdict, verbose: bool) -> Iterator[str]:
    """All but the reason's first line."""
    if verbose or verdict.state == "failed":
        yield from verdict.reason.split("\n")[1:]
    yield from verdict.notes if verbose or verdict.state != "ported" else ()
    if verdict.needed is False and verdict.state != "upstream":
        yield f"no longer needed: OMP passes its checks without it; `patchkit revert {verdict.id}` switches it off"


def _summary(verdict: Verdict) -> str:
    if not verdict.ok:
        return verdict.reason.partition("\n")[0].removesuffix(":")
    said = [verdict.notes[0].removeprefix("ported ")] if verdict.state == "ported" else []
    if verdict.behaviours:
        said.append(
            f"passes {plural(len(verdict.behaviours), 'check')}" + ", and is still needed" * bool(verdict.needed)
        )
    if verdict.unknown:
        said.append(f"{verdict.unknown} unknown")
    return "; ".join(said)


def _behaviour_lines(verdict: Verdict) -> Iterator[str]:
    """Name each behaviour that changed or fails. The rest, which are most, are counted."""
    for marks in ((False, False), (True, False), (False, True)):
        if names := [each.name for each in verdict.behaviours if (each.before, each.after) == marks]:
            before, after = ("pass" if passed else "fail" for passed in marks)
            yield f"{len(names)} {before} before, {after} after:"
            yield from (f"  {line}" for line in textwrap.wrap(", ".join(names), 64, break_on_hyphens=False))
    if steady := sum(bool(each.before and each.after) for each in verdict.behaviours):
        yield f"{steady} pass before and after"


def trial_lines(version: str, verdicts: Sequence[Verdict], verbose: bool) -> Iterator[str]:
    yield f"OMP {version}" + ": no patches are chosen" * (not verdicts)
    width = max((len(verdict.id) for verdict in verdicts), default=0)
    for verdict in verdicts:
        yield f"{_state(verdict, 14)}{verdict.id:{width}}  {_summary(verdict)}".rstrip()
        details = [*_remarks(verdict, verbose), *(_behaviour_lines(verdict) if verbose else ())]
        yield from (f"{'':14}{line}" for line in details)


def _table(trials: Mapping[str, Sequence[Verdict]], verbose: bool) -> Iterator[str]:
    cells = {(verdict.id, version): verdict for version, verdicts in trials.items() for verdict in verdicts}
    names = list(dict.fromkeys(name for name, _ in cells))
    first, width = max(map(len, ["patch", *names])) + 2, max(12, *map(len, trials)) + 2
    yield ("patch".ljust(first) + "".join(version.ljust(width) for version in trials)).rstrip()
    for name in names:
        row = (_state(cells[name, v], width) if (name, v) in cells else "-".ljust(width) for v in trials)
        yield (name.ljust(first) + "".join(row)).rstrip()
    for (name, version), verdict in cells.items():
        if remarks := [*[_summary(verdict)] * (not verdict.ok), *_remarks(verdict, verbose)]:
            yield from ("", f"{name} on {version}:", *(f"  {line}" for line in remarks))


def _default_version(chosen: ChosenPatches) -> str:
    version = chosen.record.version
    return str(chosen.catalog.manifest(version).verified or load_manifest(builtin_manifest(), version).verified)


@command("try")
@click.argument("versions", nargs=-1, metavar="[VERSION]...")
@click.option("--no-verify", is_flag=True, help="Only place the patches, which needs no install and no Bun.")
def try_(options: Options, versions: tuple[str, ...], no_verify: bool) -> None:
    """Rehearse your patches on releases, in a sandbox.

    Your install is not touched, and none is needed. VERSION may be `latest`. The default is the newest release that
    the manifest is verified on.
    """
    try:
        snapshot = open_snapshot(options)
    except PatchkitError:
        if options.root:
            raise
        snapshot = None
    chosen = chosen_patches(snapshot, options.manifest, even_if_reverted=True)
    releases = list(dict.fromkeys(map(exact_version, versions))) or [_default_version(chosen)]
    chosen.catalog.manifest(releases[0])  # A broken manifest is no release's fault.
    trials: dict[str, list[Verdict]] = {version: [] for version in releases}
    # Only the details of a single release say how it does in each check without the patches.
    errors, brisk = {}, len(releases) > 1 or not (options.verbose or options.json)
    for version in releases:
        try:
            verdicts = place_on(chosen, version)
            trials[version] = verdicts if no_verify else run_suites(chosen, version, verdicts, brisk)
        except PatchkitError as error:
            if len(releases) == 1:
                raise
            errors[version] = error.message
    lines = list(
        _table(trials, options.verbose)
        if releases[1:]
        else trial_lines(releases[0], trials[releases[0]], options.verbose)
    )
    lines += [f"\n{version} was not tried: {message}" for version, message in errors.items()]
    conflicts = [(v.id, version) for version, verdicts in trials.items() for v in verdicts if v.state == "conflict"]
    lines += [f"`patchkit rebase {name} --onto {version}` lets you resolve it." for name, version in conflicts[:1]]
    described = [describe_trial(version, verdicts, errors.get(version)) for version, verdicts in trials.items()]
    ok = all(release["ok"] for release in described)
    try:
        finish(options, {"verified": not no_verify, "releases": described}, lines, ok)
    except click.exceptions.Exit as ending:
        raise click.exceptions.Exit(PatchkitError.exit_status if errors else ending.exit_code) from None
