"""Shows progress on stderr: a line for each step, and on a terminal a bar for work that is counted."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from patchkit.base import progress


def _say(message: str) -> None:
    click.echo(f"{message} ...", err=True)


def show_progress() -> None:
    """Show the progress of the command that is about to run."""
    said: set[str] = set()

    @contextmanager
    def count(message: str, total: int) -> Iterator[progress.Advance]:
        if sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            layout = "{desc} {bar} {n}/{total}"
            with tqdm(desc=message, total=total, bar_format=layout, leave=False, mininterval=0) as bar:
                yield bar.update
            return
        if message not in said:
            said.add(message)
            _say(message)
        yield lambda: None

    progress.listeners[:] = [_say]
    progress.counters[:] = [count]
