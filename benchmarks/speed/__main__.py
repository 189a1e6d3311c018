"""python -m benchmarks.speed [peers|starts|commands|scale]..."""

import compileall
import os
import tempfile
from pathlib import Path
from unittest import mock

import click

import patchkit
from benchmarks.speed import commands, peers, scale, starts
from tests.support.releases import CACHE, bun_folder, npm_settings

PARTS = {"peers": peers.compare, "starts": starts.measure, "commands": commands.time_all, "scale": scale.grow}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--rounds", default=21, show_default=True, help="Runs of each quick command.")
def main(parts: tuple[str, ...], rounds: int) -> None:
    """Print the tables of docs/performance.md. Linux only; nothing outside .cache/ is touched."""
    # As pip does on install; an editable one may never have been compiled.
    compileall.compile_dir(Path(patchkit.__file__).parent, quiet=1)
    path = f"{bun_folder()}{os.pathsep}{os.environ['PATH']}"
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "BUN_INSTALL"))}
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder, "home")
            own = {"HOME": str(home), "PATH": path, "XDG_CACHE_HOME": str(CACHE / "xdg"), **npm_settings(home)}
            with mock.patch.dict(os.environ, kept | own, clear=True):
                PARTS[part](Path(folder), rounds)


main()
