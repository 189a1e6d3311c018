"""Ten times the usual size: time and memory should grow no faster than the work."""

import os
import random
import socket
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.timing import Job, in_turns, patchkit, peak_megabytes, print_table, with_children
from patchkit.engine.managed import ManagedInstall
from patchkit.omp.install.packages import Install
from patchkit.store.records import seal
from tests.support.toy import Toy


def _source(rng: random.Random, lines: int) -> list[str]:
    return [f"export const value{number} = {rng.getrandbits(48)};\n" for number in range(lines)]


def _many_patches(toy: Toy, size: int) -> None:
    """Five patches to a file, each made alone, so that four in five are merged."""
    rng = random.Random(size)
    files = {f"src/file{number}.ts": _source(rng, 500) for number in range(size // 5)}
    _install(toy, {path: "".join(lines) for path, lines in files.items()})
    for number in range(size):
        lines = list(files[path := f"src/file{number // 5}.ts"])
        lines[number % 5 * 90 + 5] = f"export const patched{number} = true;\n"
        toy.add_patch(f"patch-{number}", {path: "".join(lines)})


def _many_files(toy: Toy, size: int) -> None:
    rng = random.Random(size)
    files = {f"src/folder{number // 50}/file{number}.ts": "".join(_source(rng, 100)) for number in range(size)}
    _install(toy, files)
    toy.add_patch("wide", {path: text.replace("value50 ", "patched ") for path, text in files.items()})


def _long_file(toy: Toy, size: int) -> None:
    """Near-identical lines, and a patch that has to be ported."""
    lines = [f"\t[0, 0, {number // 1000 if number % 1000 == 0 else 0}],\n" for number in range(size)]
    _install(toy, {"src/table.ts": "".join(lines)})
    patched = ["\t[1, 1, 1],\n" if number % 5000 == 1001 else line for number, line in enumerate(lines)]
    toy.add_patch("deep", {"src/table.ts": "".join(patched)})
    _install(toy, {"src/table.ts": "".join(["// A new first line.\n", *lines, "// And a last.\n"])}, "1.1.0")


def _long_log(toy: Toy, size: int) -> None:
    _many_patches(toy, 5)
    toy.apply()
    toy.ok("revert")
    store = ManagedInstall(Install(toy.root)).store
    pair = store.operation(2), store.operation(1)
    for number in range(1, size + 1):
        file = store.log_file(number) if number < size else store.head_file
        file.write_bytes(seal(pair[number % 2]._replace(number=number).to_json()))


def _install(toy: Toy, files: dict[str, str], version: str = "1.0.0") -> None:
    toy.publish(version, files)
    toy.install(version)


CASES = {
    "patches": (_many_patches, 200),
    "files in one patch": (_many_files, 5_000),
    "near-identical lines, ported": (_long_file, 100_000),
    "operations in the log": (_long_log, 10_000),
}


def _rows(scratch: Path) -> Iterator[list[object]]:
    for name, (make, largest) in CASES.items():
        for size in (largest // 10, largest):
            folder = scratch / f"{make.__name__}-{size}"
            os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
            toy = Toy(folder)
            toy.manifest.parent.mkdir(parents=True)
            make(toy, size)
            commands = (
                ["apply", "--no-verify"],
                ["status"],
                ["show", toy.entries[-1]["id"]],
                ["audit"],
                ["log"],
                ["revert"],
            )
            jobs: dict[str, Job] = {command[0]: patchkit(*toy.arguments(*command)) for command in commands}
            yield [f"{size:,} {name}", *in_turns(jobs, 3).values(), max(map(peak_megabytes, jobs.values()))]


def _wide_capture(folder: Path) -> None:
    """With no type check to be had, since the toy's registry is not reachable."""
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    toy, rng = Toy(folder), random.Random(0)
    files = {f"src/folder{number // 50}/file{number}.ts": "".join(_source(rng, 400)) for number in range(5_000)}
    _install(toy, files)
    toy.edit({path: text.replace("value50 ", "patched ") for path, text in files.items()})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = os.environ | {"npm_config_registry": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        offline["npm_config_cache"] = str(folder / "npm")
        seconds, megabytes = with_children(patchkit(*toy.arguments("capture", "wide"), env=offline))
    print(f"\nA checked `capture` of 5,000 files takes {seconds:.1f} s, and {megabytes:.0f} MB with Bun, less types.")


def grow(scratch: Path, rounds: int) -> None:
    print_table(
        ["Size", "`apply`, ms", "`status`", "`show`", "`audit`", "`log`", "`revert`", "Peak MB"], _rows(scratch)
    )
    _wide_capture(scratch / "capture")
