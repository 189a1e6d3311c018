"""Every command on 18.2.3, as text and as JSON, with its memory; and what the launcher adds."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.speed.timing import Job, in_turns, patchkit, peak_megabytes, print_table, run
from patchkit.omp.install.packages import Install
from tests.support.releases import clone_release
from tests.support.toy import Toy

_EDITED = "src/web/search/types.ts"


def _jobs(install: Install, scratch: Path) -> Iterator[tuple[str, Job, bool]]:
    """Yield each command with whether it is slow. Each leaves the install ready for the next."""
    serial = itertools.count()

    def first(*arguments: object) -> Callable[[], object]:
        return lambda: run(patchkit(*arguments))

    def edit() -> None:
        file = install.root / _EDITED
        content = file.read_text()
        file.unlink()
        file.write_text(f"// An edit, number {next(serial)}.\n{content}")

    yield "--help", patchkit("--help"), False
    yield "apply --dry-run", patchkit("apply", "--dry-run"), False
    yield "apply, as recorded before", patchkit("apply", prepare=first("revert")), False
    yield "revert", patchkit("revert", prepare=first("apply")), False
    yield "rollback", patchkit("rollback"), False
    run(patchkit("apply"))
    for command in ("status", "log", "audit"):
        yield command, patchkit(command), False
    (Path.home() / ".omp/agent").mkdir(parents=True)
    (Path.home() / ".omp/agent/models.yml").write_text(
        "providers:\n  proxy: {api: openai-responses, baseUrl: 'https://a.example', apiKey: k, models: [{id: m}]}\n"
    )
    yield "doctor", patchkit("doctor"), False
    yield "verify", patchkit("verify"), True
    yield "verify codex-layered-sources --fuzz 1000", patchkit("verify", "codex-layered-sources", "--fuzz", 1000), True
    yield "capture ID, rebuilt and checked", patchkit("capture", "mine", prepare=edit), True
    diff = Path.home() / ".config/patchkit/patches/mine/18.2.3.diff"
    yield "import FILE", patchkit("--manifest", scratch / "m.yaml", "import", diff, "--id", "a", "--force"), False
    yield "rebase FILE", patchkit("rebase", diff, "--from", "18.2.3", "--onto", "18.2.0"), False
    yield "rebase ID", patchkit("rebase", "mine", "--onto", "18.2.0"), False
    yield "try --no-verify 18.2.0 18.2.3", patchkit("try", "--no-verify", "18.2.0", "18.2.3"), True
    yield "try", patchkit("try"), True
    yield "upgrade --dry-run 18.2.0", patchkit("upgrade", "--dry-run", "18.2.0"), True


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
    run(patchkit("--manifest", toy.manifest, "launcher", "install", "--dir", front.parent, env=env))
    ms = in_turns({"direct": Job([real], env=env), "launched": Job([front], env=env)}, rounds * 10)
    print(f"\nThe launcher adds {ms['launched'] - ms['direct']:.1f} ms.")


def time_all(scratch: Path, rounds: int) -> None:
    install = clone_release("18.2.3", prefix := scratch / "bun")
    os.environ |= {"PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}", "BUN_INSTALL": str(prefix)}

    def row(name: str, job: Job, slow: bool) -> list[object]:
        forms = {"text": job, "json": job._replace(command=[job.command[0], "--json", *job.command[1:]])}
        return [f"`{name}`", *in_turns(forms, 1 if slow else rounds // 3).values(), peak_megabytes(job)]

    print_table(["Command", "Text, ms", "JSON, ms", "Peak MB"], itertools.starmap(row, _jobs(install, scratch)))
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    _launcher_overhead(scratch, rounds)
