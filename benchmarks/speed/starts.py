"""The commands that run OMP, measured in starts: the time until the published `omp` has a session ready."""

import os
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.scene import (
    EARLIER,
    FIRST,
    RELEASE,
    append,
    conflicting_diff,
    install_on_path,
    new_line,
    small_diff,
    write_manifest,
)
from benchmarks.speed.timing import Job, in_turns, patchkit, print_table, run
from patchkit.base.folders import cache_dir, state_dir
from patchkit.omp.checks import IDLE_MODEL, OPEN_A_SESSION
from patchkit.omp.install.packages import Install
from patchkit.omp.sandbox import bun_options, confine
from tests.support.releases import clone_release

_SLOW_ROUNDS = 3


def _until_ready(install: Install) -> float:
    with confine(install, files=IDLE_MODEL) as omp:
        began = time.perf_counter()
        with omp.start(OPEN_A_SESSION, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as session:
            next(line for line in session.stdout if b'"ready"' in line)
            return (time.perf_counter() - began) * 1000


def _median(job: Job, rounds: int = _SLOW_ROUNDS) -> float:
    return in_turns({"": job}, rounds)[""]


def _fresh(version: str, prefix: Path) -> None:
    """An install that patchkit has never seen, as after an upgrade."""
    for folder in (prefix, state_dir()):
        shutil.rmtree(folder, ignore_errors=True)
    clone_release(version, prefix)


def _rows(scratch: Path, install: Install) -> Iterator[tuple[str, float]]:
    prefix, mine = scratch / "bun", ("--manifest", scratch / "mine/manifest.yaml")

    def renew() -> None:
        _fresh(RELEASE, prefix)

    def new_patch() -> None:
        write_manifest(scratch / "mine", {"mine": small_diff(FIRST)})

    yield "The first `apply --no-verify` after an upgrade", _median(patchkit("apply", "--no-verify", prepare=renew), 7)
    yield "A checked `apply` of the default patches", _median(patchkit("apply", prepare=renew))

    def renew_types_too() -> None:
        renew()
        for kind in ("type-projects", "type-errors"):
            shutil.rmtree(cache_dir() / kind, ignore_errors=True)

    first = patchkit("apply", prepare=renew_types_too)
    yield "The same, with the first type check of this release", _median(first, 1)
    yield "`verify`", _median(patchkit("verify"), 1)
    renew()
    yield "A checked `apply` of one's own patch", _median(patchkit(*mine, "apply", prepare=new_patch))
    capture = patchkit(*mine, "capture", "mine", prepare=lambda: append(install.root / FIRST, new_line()))
    yield "A checked `capture`", _median(capture)

    def new_export() -> None:
        append(install.root / "src/tools/bash.ts", f"export const mark{os.getpid()}_{time.time_ns()} = 1;\n")

    yield "The same, of a new export in a widely used file", _median(capture._replace(prepare=new_export))
    renew()
    yield "`try`", _median(patchkit("try"), 1)

    def earlier(manifest: Path) -> None:
        _fresh(EARLIER, prefix)
        run(patchkit("--manifest", manifest, "apply", "--no-verify"))

    earlier(write_manifest(scratch / "stuck", {"stuck": conflicting_diff()}, EARLIER, include=["builtin"]))
    yield "`upgrade` that meets a conflict", _median(patchkit("upgrade", status=1))
    # A `bun` that does the package manager's step at once, from an install that is ready.
    real_bun, ready, fake = shutil.which("bun"), scratch / "ready", scratch / "instant/bun"
    fake.parent.mkdir()
    swap = f'mv "{prefix}" "{ready}.old" && mv "{ready}" "{prefix}"'
    fake.write_text(f'#!/bin/sh\ncase "$*" in\n"install --global"*) {swap} ;;\n*) exec "{real_bun}" "$@" ;;\nesac\n')
    fake.chmod(0o755)

    def before_upgrade() -> None:
        shutil.rmtree(f"{ready}.old", ignore_errors=True)
        earlier(write_manifest(scratch / "fine", {"mine": small_diff(FIRST, EARLIER)}, EARLIER, include=["builtin"]))
        clone_release(RELEASE, ready)

    aside = os.environ | {"PATH": f"{fake.parent}{os.pathsep}{os.environ['PATH']}"}
    upgrade = patchkit("upgrade", prepare=before_upgrade, env=aside)
    yield "`upgrade` that succeeds, less the package manager", _median(upgrade)


def _mute_registry(scratch: Path) -> Iterator[tuple[str, float]]:
    """The first start behind the launcher after an upgrade, with an empty cache and a registry that never answers."""
    prefix, front, temporary = scratch / "bun", scratch / "front", scratch / "temporary"
    temporary.mkdir()
    _fresh(EARLIER, prefix)
    env = os.environ | {"PATH": f"{front}{os.pathsep}{os.environ['PATH']}", "XDG_CACHE_HOME": str(scratch / "cache")}
    run(patchkit("apply", "--no-verify", env=env))
    run(patchkit("launcher", "install", "--dir", front, env=env))
    shutil.rmtree(prefix)
    clone_release(RELEASE, prefix)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        env |= {"npm_config_registry": f"http://127.0.0.1:{mute.getsockname()[1]}", "BUN_OPTIONS": bun_options()}
        env |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temporary))
        yield "The launcher re-applies, while the registry is mute", run(Job([front / "omp", "--version"], env=env))


def measure(scratch: Path, rounds: int) -> None:
    published, install = clone_release(RELEASE, scratch / "published"), install_on_path(RELEASE, scratch / "bun")
    run(patchkit("apply", "--no-verify"))
    laps = [(_until_ready(published), _until_ready(install)) for _ in range(rounds // 2 + 1)][1:]
    start, patched = map(statistics.median, zip(*laps, strict=True))
    first = [("The published `omp` starts", start), ("The patched `omp` starts", patched)]
    rows = (
        [name, ms, f"{ms / start:.2f}"]
        for rows in (first, _rows(scratch, install), _mute_registry(scratch))
        for name, ms in rows
    )
    print_table([f"On {RELEASE}", "ms", "Starts"], rows)
