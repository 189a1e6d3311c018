"""Every command that runs no check, as text and as JSON, with its memory; and what the launcher adds."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.speed.scene import EARLIER, FIRST, RELEASE, SECOND, append, install_on_path, new_line, small_diff
from benchmarks.speed.timing import Job, in_turns, patchkit, peak_megabytes, print_table, run
from patchkit.omp.install.packages import Install
from tests.support.toy import Toy


def _jobs(install: Install, scratch: Path) -> Iterator[tuple[str, Job]]:
    """Each leaves the install ready for the next."""

    def first(*arguments: object) -> Callable[[], object]:
        return lambda: run(patchkit(*arguments))

    def edit() -> None:
        append(install.root / FIRST, new_line())

    yield "--help", patchkit("--help")
    yield "apply --dry-run", patchkit("apply", "--dry-run")
    yield "apply, as checked before", patchkit("apply", prepare=first("revert"))
    yield "revert", patchkit("revert", prepare=first("apply"))
    yield "rollback", patchkit("rollback")
    run(patchkit("apply"))
    for command in ("status", "log", "audit", "show", "show codex-byok", "export codex-byok"):
        yield command, patchkit(*command.split())
    (Path.home() / ".omp/agent").mkdir(parents=True)
    (Path.home() / ".omp/agent/config.yml").write_text("modelRoles: {web: proxy/m}\n")
    (Path.home() / ".omp/agent/models.yml").write_text(
        "providers:\n  proxy: {api: openai-responses, baseUrl: 'https://a.example', apiKey: k, models: [{id: m}]}\n"
    )
    yield "doctor", patchkit("doctor")
    yield "capture ID --no-verify", patchkit("capture", "mine", "--no-verify", prepare=edit)
    yield "bisect, of three patches", patchkit("bisect", "--", "true", status=1)
    (diff := scratch / "a.diff").write_bytes(small_diff(SECOND, EARLIER))
    yield "import FILE", patchkit("import", diff, "--id", "a", "--force")
    yield "rename", patchkit("rename", "b", "a", prepare=first("rename", "a", "b"))
    yield "remove", patchkit("remove", "a", "--no-verify", prepare=first("import", diff, "--id", "a", "--force"))
    yield "rebase FILE", patchkit("rebase", diff, "--from", EARLIER)
    yield "try --no-verify, two releases", patchkit("try", "--no-verify", "19.9.1", RELEASE)


def _launcher_overhead(scratch: Path, rounds: int) -> None:
    """In front of an `omp` that does nothing, since a real one varies by more than the launcher takes."""
    toy = Toy(scratch / "toy")
    toy.publish("1.0.0", {"src/cli.ts": "#!/bin/true\n"})
    toy.install("1.0.0")
    (toy.root / "src/cli.ts").chmod(0o755)
    real, front = scratch / "toy/bin/omp", scratch / "toy/front/omp"
    real.parent.mkdir()
    real.symlink_to(toy.root / "src/cli.ts")
    env = os.environ | {"PATH": os.pathsep.join([str(front.parent), str(real.parent), os.environ["PATH"]])}
    toy.manifest.parent.mkdir()
    toy.add_patch("notes", {"README.md": "patched\n"})
    run(patchkit("--manifest", toy.manifest, "apply", "--no-verify", env=env))
    run(patchkit("launcher", "install", "--dir", front.parent, env=env))
    ms = in_turns({"direct": Job([real], env=env), "launched": Job([front], env=env)}, rounds * 10)
    print(f"\nThe launcher adds {ms['launched'] - ms['direct']:.1f} ms.")


def time_all(scratch: Path, rounds: int) -> None:
    install = install_on_path(RELEASE, scratch / "bun")

    def row(name: str, job: Job) -> list[object]:
        forms = {"text": job, "json": job._replace(command=[job.command[0], "--json", *job.command[1:]])}
        return [f"`{name}`", *in_turns(forms, rounds // 4).values(), peak_megabytes(job)]

    print_table(["Command", "Text, ms", "JSON, ms", "Peak MB"], itertools.starmap(row, _jobs(install, scratch)))
    os.environ |= {"XDG_CACHE_HOME": str(scratch / "cache"), "XDG_STATE_HOME": str(scratch / "state")}
    _launcher_overhead(scratch, rounds)
