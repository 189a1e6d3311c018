"""`patchkit audit --source`."""

import json
import subprocess
from pathlib import Path

import pytest

from patchkit.base.tree import split_path
from patchkit.omp.releases.packs import write_pack
from patchkit.omp.releases.published import release_folder
from tests.support.toy import GREET, Toy, as_file, snapshot

SIBLING = "node_modules/@oh-my-pi/pi-agent-core/src/loop.ts"
FOLDERS = {"pi-coding-agent": "coding-agent", "pi-agent-core": "agent"}
HOWDY = GREET.replace("hello", "howdy")
DESCRIPTION = {"name": "@oh-my-pi/pi-coding-agent", "version": "2.0.0", "files": ["src", "!src/**/*.test.ts"]}
# What publishing makes, and what it leaves out.
ONLY_PUBLISHED = {"LICENSE": "MIT\n", "dist/types/cli.d.ts": "", "src/views.generated.js": "views\n"}
ONLY_COMMITTED = {"test/greet.test.ts": "", "src/greet.test.ts": "", "src/.gitignore": "", "tsconfig.json": "{}"}


class Clone:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        self.git("init", "--quiet")

    def git(self, *arguments: str) -> str:
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, subject: str, files) -> str:
        for path, content in files.items():
            package, inner = split_path(path)
            location = self.folder / "packages" / FOLDERS[package] / inner
            location.parent.mkdir(parents=True, exist_ok=True)
            location.write_bytes(file.data) if (file := as_file(content)) else location.unlink()
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def clone(toy: Toy, tmp_path: Path) -> Clone:
    toy.publish("2.0.0", {SIBLING: "loop\n", **ONLY_PUBLISHED}, cached=False)
    release = toy.releases["2.0.0"]
    release["package.json"] = as_file(json.dumps(json.loads(release["package.json"].data) | DESCRIPTION))
    toy.install("2.0.0")
    for package in FOLDERS:
        own = [(split_path(path)[1], file) for path, file in release.items() if split_path(path)[0] == package]
        write_pack(release_folder("2.0.0") / f"{package}.pack", own)
    made = Clone(tmp_path / "a clone")
    sources = {path: file for path, file in release.items() if path not in ONLY_PUBLISHED}
    made.commit("chore: bump version to 2.0.0", sources | ONLY_COMMITTED | {"package.json": json.dumps(DESCRIPTION)})
    return made


def audit(toy: Toy, clone: Clone, *arguments: str) -> dict:
    return toy.run("audit", "--json", "--source", clone.folder, *arguments).json


def owners(report: dict) -> dict[str, tuple[str, str]]:
    return {each["path"]: (each["owner"], each["change"]) for each in report["differences"]}


def test_the_release_commit_is_found_and_the_work_tree_is_not_touched(toy: Toy, clone: Clone):
    release = clone.git("rev-parse", "HEAD")
    clone.commit("chore: bump version to 2.0.01", {"src/greet.ts": HOWDY})
    (clone.folder / "packages/coding-agent/src/loud.ts").write_text("not committed")
    before = snapshot(clone.folder)
    report = audit(toy, clone)
    assert (report["ok"], report["commit"], report["differences"]) == (True, release, [])
    assert list(report["checked"]) == list(FOLDERS)
    assert snapshot(clone.folder) == before


def test_a_tag_wins_and_a_bare_clone_serves(toy: Toy, clone: Clone, tmp_path, monkeypatch):
    tagged = clone.commit("Mend the release", {})
    clone.git("tag", "--annotate", "--message", "A release", "v2.0.0")
    clone.git("clone", "--quiet", "--bare", ".", str(tmp_path / "bare"))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    assert toy.ok("audit", "--json", "--source", tmp_path / "bare").json["commit"] == tagged


def test_a_fork_differs_in_what_it_would_publish(toy: Toy, clone: Clone):
    clone.commit("Fork", {"src/greet.ts": HOWDY, "src/new.ts": "new\n", SIBLING: None, "test/new.test.ts": ""})
    report = audit(toy, clone, "--ref", "HEAD", "--diff")
    assert not report["ok"]
    assert owners(report) == {
        SIBLING: ("source", "added"),
        "src/greet.ts": ("source", "edited"),
        "src/new.ts": ("source", "missing"),
    }
    assert '-\tconst greeting = "howdy";\n+\tconst greeting = "hello";' in report["differences"][1]["diff"]
    assert list(owners(audit(toy, clone, "--ref", "HEAD", "--package", "pi-agent-core"))) == [SIBLING]


def test_a_patch_explains_only_its_own_part(toy: Toy, clone: Clone):
    toy.add_patch("howdy", {"src/greet.ts": HOWDY})
    toy.apply()
    assert owners(audit(toy, clone)) == {"src/greet.ts": ("patch", "edited")}
    assert owners(audit(toy, clone, "--ref", clone.commit("Take the patch", {"src/greet.ts": HOWDY}))) == {}
    further = clone.commit("Go further", {"src/greet.ts": HOWDY.replace("goodbye", "ciao")})
    assert owners(audit(toy, clone, "--ref", further)) == {"src/greet.ts": ("source", "edited")}


def test_what_publishing_makes_is_held_against_the_release(toy: Toy, clone: Clone):
    toy.edit({"src/views.generated.js": "edited\n", "src/greet.ts": HOWDY})
    assert owners(audit(toy, clone)) == dict.fromkeys(["src/greet.ts", "src/views.generated.js"], ("stray", "edited"))


def test_a_package_that_the_source_lacks_is_unchecked(toy: Toy, clone: Clone):
    clone.commit("Drop it", {SIBLING: None, "node_modules/@oh-my-pi/pi-agent-core/package.json": None})
    report = audit(toy, clone, "--ref", "HEAD")
    assert (report["ok"], report["unchecked"]) == (True, {"pi-agent-core": "not in the source"})


def test_bad_sources_are_explained(toy: Toy, clone: Clone, tmp_path):
    other = Clone(tmp_path / "other")
    other.commit("Something else", {})
    for arguments, complaint in [
        (["--source", toy.manifest.parent], "is not a git repository"),
        (["--source", other.folder], "neither a tag v2.0.0 nor a commit"),
        (["--source", other.folder, "--ref", "HEAD"], "has no pi-coding-agent"),
        (["--source", clone.folder, "--ref", "absent"], "has no commit 'absent'"),
        (["--source", clone.folder, "--ref=--all"], "has no commit '--all'"),
        (["--ref", "HEAD"], "--ref needs --source"),
    ]:
        done = toy.run("audit", *arguments)
        assert (done.status, complaint in done.err) == (2, True), done
