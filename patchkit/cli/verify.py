"""`patchkit verify`."""

import random
import shlex
import textwrap
from collections.abc import Iterator

import click

from patchkit.cli.common import Options, command, finish, open_install
from patchkit.cli.completion import patch_ids
from patchkit.commands.verify import Fuzz, verify_patches
from patchkit.engine.catalog import Catalog
from patchkit.omp.outcome import Outcome

_MOST_CASES = 20_000
_SHOWN_PER_PATCH = 5


@command("verify")
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=patch_ids)
@click.option("--scenario", "only", multiple=True, metavar="NAME", help="Run this scenario alone. May be repeated.")
@click.option(
    "--fuzz", type=click.IntRange(1, _MOST_CASES), metavar="N", help="Run N generated replies, and some configs."
)
@click.option("--seed", type=int, metavar="S", help="For --fuzz. Default: a random one.")
def verify(options: Options, ids: tuple[str, ...], only: tuple[str, ...], fuzz: int | None, seed: int | None) -> None:
    """Hold the real omp against the Python reference.

    Checks the named patches, or else the enabled ones, whether or not they are applied. Exits with 1 on a mismatch.
    """
    if seed is not None and not fuzz:
        raise click.UsageError("--seed goes with --fuzz.")
    generated = Fuzz(fuzz, random.randrange(1_000_000) if seed is None else seed) if fuzz else None
    managed = open_install(options)
    outcomes = verify_patches(managed, Catalog(options.manifest), ids, only, generated)

    def again(patch: str, outcome: Outcome) -> str:
        words = ["patchkit", "verify", patch, "--scenario", outcome.scenario]
        given = {
            "--fuzz": fuzz,
            "--seed": generated and generated.seed,
            "--root": options.root,
            "--manifest": options.manifest,
        }
        return shlex.join(words + [str(word) for pair in given.items() if pair[1] is not None for word in pair])

    def lines() -> Iterator[str]:
        yield f"OMP {managed.install.version}" + (f", seed {generated.seed}" if generated else "")
        width = max(map(len, outcomes), default=0)
        for patch, results in outcomes.items():
            failed = [outcome for outcome in results if outcome.failed]
            unknown = sum(outcome.unknown for outcome in results)
            verdict = (
                "failed" if failed else "none" if not results else "unknown" if unknown == len(results) else "passed"
            )
            colour = {"failed": "red", "passed": "green"}.get(verdict)
            count = f"{len(results) - len(failed) - unknown} of {len(results)} scenarios pass"
            count = count + f"; {unknown} unknown on this release" * bool(unknown) if results else "nothing to run"
            yield f"{click.style(f'{verdict:7}', fg=colour)} {patch:{width}}  {count}"
            for outcome in failed[:_SHOWN_PER_PATCH]:
                yield f"  {click.style(outcome.scenario, bold=True)}"
                yield from (f"    {line}" for line in [*outcome.differences(), f"again: {again(patch, outcome)}"])
            if rest := failed[_SHOWN_PER_PATCH:]:
                names = f"also: {', '.join(outcome.scenario for outcome in rest)}"
                yield from (f"  {line}" for line in textwrap.wrap(names, 76, break_on_hyphens=False))

    scenarios = [
        {"patch": patch, **outcome._asdict(), "again": again(patch, outcome)}
        for patch, results in outcomes.items()
        for outcome in results
    ]
    result = {
        "version": managed.install.version,
        "seed": generated and generated.seed,
        "scenarios": scenarios,
        "unchecked": [patch for patch, results in outcomes.items() if not results],
    }
    finish(options, result, lines(), not any(each.failed for results in outcomes.values() for each in results))
