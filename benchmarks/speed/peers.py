"""patchkit against patch-package, quilt, git, npm and Bun, on real releases."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from patchkit.engine.workspace import Workspace

from benchmarks.speed.timing import Job, in_turns, patchkit, print_table, run
from patchkit.base.folders import state_dir
from patchkit.base.tree import MAIN
from patchkit.diffs.write import write_diff
from patchkit.omp.install.packages import PACKAGE, Install
from patchkit.omp.releases.registry import download_tarball
from patchkit.omp.sandbox import confine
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


def _default_patches(install: Install) -> bytes:
    workspace = Workspace(install)
    stack = workspace.new_stack()
    stack.add_fitting([patch for patch in workspace.manifest.patches if patch.enabled])
    return write_diff(workspace.published, stack.tree.changes)


def _append(file: Path, text: str) -> None:
    content = file.read_text()
    file.unlink()
    file.write_text(content + text)


def _applying(scratch: Path, patch_package: list[object], rounds: int) -> Iterator[Row]:
    source, bundled = (clone_release(version, scratch / version) for version in ("14.9.9", "18.2.3"))
    project, plain = scratch / "patch-package", _unpacked("14.9.9", scratch / "plain")
    _unpacked("14.9.9", project)
    diff = _default_patches(source)
    for folder in (project, plain):
        (folder / "patches").mkdir()
    (plain / "patches/search.diff").write_bytes(diff)
    (plain / "patches/series").write_text("search.diff\n")
    for side in (b" a/", b" b/"):
        diff = diff.replace(side + b"src/", side + f"node_modules/{PACKAGE}/src/".encode())
    (project / "patches/@oh-my-pi+pi-coding-agent+14.9.9.patch").write_bytes(diff)
    run(patchkit("--root", bundled.root, "apply", "--no-verify"))

    jobs = {
        "apply": patchkit("--root", source.root, "apply", "--no-verify"),
        "peer apply": Job(patch_package, project),
        "status": patchkit("--root", source.root, "status"),
        "no-op": patchkit("--root", source.root, "apply"),
        "peer no-op": Job(patch_package, project),
        "bundled status": patchkit("--root", bundled.root, "status"),
        "bundled no-op": patchkit("--root", bundled.root, "apply"),
        "revert": patchkit("--root", source.root, "revert"),
        "peer revert": Job([*patch_package, "--reverse"], project),
        "git": Job(["git", "apply", "patches/search.diff"], plain),
        "git back": Job(["git", "apply", "-R", "patches/search.diff"], plain),
        "python": Job([sys.executable, "-c", ""]),
    }
    if shutil.which("quilt"):
        jobs |= {"quilt push": Job(["quilt", "push"], plain), "quilt pop": Job(["quilt", "pop"], plain)}
    ms = in_turns(jobs, rounds)
    yield "`apply --no-verify`, 14.9.9", ms["apply"], "patch-package", ms["peer apply"]
    yield "`revert`, 14.9.9", ms["revert"], "patch-package `--reverse`", ms["peer revert"]
    for prefix, version in (("", "14.9.9"), ("bundled ", "18.2.3")):
        yield f"`status`, {version}", ms[f"{prefix}status"], "patch-package, nothing to do", ms["peer no-op"]
        yield f"No-op `apply`, {version}", ms[f"{prefix}no-op"], "patch-package, nothing to do", ms["peer no-op"]
    if "quilt push" in ms:
        yield "`apply --no-verify`, 14.9.9", ms["apply"], "`quilt push`", ms["quilt push"]
        yield "`revert`, 14.9.9", ms["revert"], "`quilt pop`", ms["quilt pop"]
    yield "`apply --no-verify`, 14.9.9", ms["apply"], "`git apply`", ms["git"]
    yield "`status`, 14.9.9", ms["status"], "the bare interpreter", ms["python"]

    def forget_all() -> None:
        """With its store, patchkit would reuse the bundle and the checks of the last round."""
        run(patchkit("--root", bundled.root, "revert"))
        shutil.rmtree(state_dir())

    with confine(bundled) as omp:
        search = Job([*omp.command, "q", "--provider", "codex", "anything"], omp.cwd, status=1, env=omp.environment)
        ms = in_turns({"apply": patchkit("--root", bundled.root, "apply", prepare=forget_all), "q": search}, 5)
    yield "Default `apply`, 18.2.3", ms["apply"], "15 `omp q` runs", 15 * ms["q"]


def _auditing_and_capturing(scratch: Path, patch_package: list[object], rounds: int) -> Iterator[Row]:
    install = clone_release("18.2.0", scratch / "18.2.0")
    project, bun_project = scratch / "npm", scratch / "bun"
    package = _unpacked("18.2.0", project)
    tarball, unpacked = next(project.glob("*.tgz")), scratch / "unpacked"

    def empty_folder() -> None:
        shutil.rmtree(unpacked, ignore_errors=True)
        unpacked.mkdir()

    audit = patchkit("--root", install.root, "audit", "--package", MAIN)
    untar = Job(["sh", "-c", 'tar xzf "$0" && diff -r package "$1"', tarball, package], unpacked, empty_folder)
    ms = in_turns({"audit": audit, "untar": untar}, rounds)
    yield "`audit` of one package, 18.2.0", ms["audit"], "untar and `diff -r`", ms["untar"]
    npm_diff = Job(["npm", "diff", f"--diff={PACKAGE}@18.2.0", f"--diff={package}", "--ignore-scripts"], project)
    ms = in_turns({"audit": audit, "npm": npm_diff}, 3)
    yield "`audit` of one package, 18.2.0", ms["audit"], "`npm diff`", ms["npm"]

    bun_project.mkdir()
    (bun_project / "package.json").write_text("{}")
    _sh("bun", "add", "--ignore-scripts", "--omit=optional", "--omit=peer", f"{PACKAGE}@18.2.0", cwd=bun_project)
    (project / "package-lock.json").write_text(json.dumps({"dependencies": {PACKAGE: {"version": "18.2.0"}}}))
    (project / ".npmrc").write_text("omit[]=optional\nomit[]=peer\nignore-scripts=true\n")
    # No bundle is built from this file, which leaves the rebuild out; every file of every package is still read.
    edited, serial = "README.md", itertools.count()

    def edit(folder: Path) -> None:
        _append(folder / edited, f"An edit, number {next(serial)}.\n")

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
    yield "`capture`, 18.2.0, no rebuild", ms["capture"], "`bun patch --commit`", ms["bun"]
    ms = in_turns({"capture": capture, "peer": Job([*patch_package, PACKAGE], project, lambda: edit(package))}, 1)
    yield "`capture`, 18.2.0, no rebuild", ms["capture"], "patch-package", ms["peer"]


def compare(scratch: Path, rounds: int) -> None:
    _sh("npm", "install", "--prefix", scratch / "tools", "patch-package", cwd=scratch)
    patch_package = ["node", scratch / "tools/node_modules/patch-package/index.js", "--error-on-fail"]
    os.environ["GIT_CEILING_DIRECTORIES"] = str(scratch)
    parts = (_applying, _auditing_and_capturing)
    rows = (row for part in parts for row in part(scratch, patch_package, rounds))
    print_table(
        ["Operation", "patchkit, ms", "Beside", "ms", "Ratio"], ((*row, f"{row[3] / row[1]:.2f}x") for row in rows)
    )
