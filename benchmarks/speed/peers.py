"""patchkit against patch-package, quilt, git, npm and Bun, on real releases."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.scene import (
    EARLIER,
    FIRST,
    RELEASE,
    SECOND,
    append,
    conflicting_diff,
    new_line,
    small_diff,
    write_manifest,
)
from benchmarks.speed.timing import Job, in_turns, patchkit, print_table, run
from patchkit.base.tree import MAIN, File
from patchkit.diffs.write import write_diff
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.releases.registry import download_tarball
from tests.support.releases import clone_release

Row = tuple[str, float, str, float]


def _sh(*command: object, cwd: Path) -> None:
    subprocess.run(list(map(str, command)), cwd=cwd, check=True, capture_output=True)


def _unpacked(version: str, project: Path) -> Path:
    """The peers write in place, so they get a copy that shares no file with anything."""
    package = project / "node_modules" / PACKAGE
    package.mkdir(parents=True)
    (project / "package.json").write_text(json.dumps({"name": "peer", "dependencies": {PACKAGE: version}}))
    _sh("tar", "xzf", download_tarball(MAIN, version, project), "--strip-components=1", cwd=package)
    return package


def _applying(scratch: Path, patch_package: list[object], rounds: int) -> Iterator[Row]:
    """One small patch comes and goes beside another. It is a new one in each round, as a user's would be."""
    install, project, plain = (
        clone_release(RELEASE, scratch / "omp"),
        scratch / "peer",
        _unpacked(RELEASE, scratch / "plain"),
    )
    _unpacked(RELEASE, project)
    staying = small_diff(FIRST)
    manifest = write_manifest(scratch / "mine", {"stays": staying, "comes": small_diff(SECOND)})
    ours = partial(patchkit, "--root", install.root, "--manifest", manifest)
    run(ours("apply", "stays"))
    for folder in (project, plain):
        (folder / "patches").mkdir()
    (plain / "patches/series").write_text("comes.diff\n")

    def new_patch() -> None:
        diff = small_diff(SECOND)
        for file in (manifest.with_name("comes.diff"), plain / "patches/comes.diff"):
            file.write_bytes(diff)
        for side in (b" a/", b" b/"):
            diff = diff.replace(side + b"src/", side + f"node_modules/{PACKAGE}/src/".encode())
        (project / f"patches/@oh-my-pi+pi-coding-agent+{RELEASE}.patch").write_bytes(diff)

    jobs = {
        "apply": ours("apply", "comes", "--no-verify", prepare=new_patch),
        "peer apply": Job(patch_package, project),
        "revert": ours("revert", "comes", "--no-verify"),
        "peer revert": Job([*patch_package, "--reverse"], project),
        "git": Job(["git", "apply", "patches/comes.diff"], plain),
        "git back": Job(["git", "apply", "-R", "patches/comes.diff"], plain),
    }
    if shutil.which("quilt"):
        jobs |= {"quilt push": Job(["quilt", "push"], plain), "quilt pop": Job(["quilt", "pop"], plain)}
    ms = in_turns(jobs, rounds)
    yield "`apply ID --no-verify`", ms["apply"], "patch-package", ms["peer apply"]
    yield "`revert ID --no-verify`", ms["revert"], "patch-package `--reverse`", ms["peer revert"]
    if "quilt push" in ms:
        yield "`apply ID --no-verify`", ms["apply"], "`quilt push`", ms["quilt push"]
    yield "`apply ID --no-verify`", ms["apply"], "`git apply`", ms["git"]
    run(Job(patch_package, project))
    yield from _looking(scratch, Job(patch_package, project), rounds)


def _looking(scratch: Path, peer: Job, rounds: int) -> Iterator[Row]:
    """With the default patches applied and checked."""
    ours = partial(patchkit, "--root", clone_release(RELEASE, scratch / "default").root)
    run(ours("apply"))
    stuck = write_manifest(scratch / "stuck", dict.fromkeys("abc", conflicting_diff()), EARLIER, include=["builtin"])
    filler = File("".join(f"export const filler{number} = {number};\n" for number in range(600)).encode())
    huge = write_diff({}, {f"src/filler/{number}.ts": filler for number in range(1100)})
    large = write_manifest(scratch / "large", {"huge": huge}, include=["builtin"])
    run(ours("--manifest", large, "revert", "huge"))
    run(ours("apply"))
    jobs = {
        "status": ours("status"),
        "no-op": ours("apply"),
        "peer": peer,
        "conflicts": ours("--manifest", stuck, "status", status=1),
        "large": ours("--manifest", large, "status"),
        "python": Job([sys.executable, "-c", "import click"]),
    }
    ms = in_turns(jobs, rounds)
    yield "`status`", ms["status"], "patch-package, nothing to do", ms["peer"]
    yield "`apply`, nothing to do", ms["no-op"], "patch-package, nothing to do", ms["peer"]
    yield "`status`, three patches in conflict", ms["conflicts"], "a clean `status`", ms["status"]
    yield f"`status`, a patch of {len(huge) / 1e6:.0f} MB that is off", ms["large"], "a clean `status`", ms["status"]
    yield "`status`", ms["status"], "Python, importing click", ms["python"]


def _auditing_and_capturing(scratch: Path, patch_package: list[object], rounds: int) -> Iterator[Row]:
    install = clone_release(RELEASE, scratch / "audited")
    project, bun_project = scratch / "npm", scratch / "bun"
    package = _unpacked(RELEASE, project)
    tarball, unpacked = next(project.glob("*.tgz")), scratch / "unpacked"

    def empty_folder() -> None:
        shutil.rmtree(unpacked, ignore_errors=True)
        unpacked.mkdir()

    audit = patchkit("--root", install.root, "audit", "--package", MAIN)
    untar = Job(["sh", "-c", 'tar xzf "$0" && diff -r package "$1"', tarball, package], unpacked, empty_folder)
    ms = in_turns({"audit": audit, "untar": untar}, rounds)
    yield "`audit` of one package", ms["audit"], "untar and `diff -r`", ms["untar"]
    npm_diff = Job(["npm", "diff", f"--diff={PACKAGE}@{RELEASE}", f"--diff={package}", "--ignore-scripts"], project)
    ms = in_turns({"audit": audit, "npm": npm_diff}, 3)
    yield "`audit` of one package", ms["audit"], "`npm diff`", ms["npm"]

    bun_project.mkdir()
    (bun_project / "package.json").write_text("{}")
    _sh("bun", "add", "--ignore-scripts", "--omit=optional", "--omit=peer", f"{PACKAGE}@{RELEASE}", cwd=bun_project)
    (project / "package-lock.json").write_text(json.dumps({"dependencies": {PACKAGE: {"version": RELEASE}}}))
    (project / ".npmrc").write_text("omit[]=optional\nomit[]=peer\nignore-scripts=true\n")

    def edit(folder: Path) -> None:
        append(folder / FIRST, new_line())

    def begin_bun_patch() -> None:
        _sh("bun", "patch", "--ignore-scripts", "--omit=optional", "--omit=peer", PACKAGE, cwd=bun_project)
        edit(bun_project / "node_modules" / PACKAGE)

    capture = patchkit("--root", install.root, "capture", "mine", "--no-verify", prepare=lambda: edit(install.root))
    commit = [
        "bun",
        "patch",
        "--ignore-scripts",
        "--omit=optional",
        "--omit=peer",
        "--commit",
        f"node_modules/{PACKAGE}",
    ]
    ms = in_turns({"capture": capture, "bun": Job(commit, bun_project, begin_bun_patch)}, 7)
    yield "`capture --no-verify`", ms["capture"], "`bun patch --commit`", ms["bun"]
    ms = in_turns({"capture": capture, "peer": Job([*patch_package, PACKAGE], project, lambda: edit(package))}, 1)
    yield "`capture --no-verify`", ms["capture"], "patch-package", ms["peer"]


def compare(scratch: Path, rounds: int) -> None:
    _sh("npm", "install", "--prefix", scratch / "tools", "patch-package", cwd=scratch)
    patch_package = ["node", scratch / "tools/node_modules/patch-package/index.js", "--error-on-fail"]
    os.environ["GIT_CEILING_DIRECTORIES"] = str(scratch)
    parts = (_applying, _auditing_and_capturing)
    rows = (row for part in parts for row in part(scratch, patch_package, rounds))
    print_table(
        ["Operation", "patchkit, ms", "Beside", "ms", "Ratio"], ((*row, f"{row[3] / row[1]:.2f}x") for row in rows)
    )
