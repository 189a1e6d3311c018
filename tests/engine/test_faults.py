"""A kill, a full disk and Ctrl-C, at every write of every command that writes."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import pytest

from patchkit.base.errors import CheckFailed
from patchkit.base.tree import File
from patchkit.omp.install.disk import STAGING
from tests.support.faults import (
    KILLED,
    Write,
    checkpoint,
    commit_step,
    full_from,
    signal_at,
    start,
    watched,
    writes_of,
)
from tests.support.scenes import CIAO, EXTRA, HOWDY, install_bundled, numbers, rescued, store_of
from tests.support.toy import Run, Toy

pytestmark = pytest.mark.slow
SIBLING = "node_modules/@oh-my-pi/pi-tui/src/box.ts"
RELEASE = {SIBLING: "narrow\n", "old/alone.txt": "alone\n", "run.sh": "true\n"}
EVERY_KIND = {**HOWDY, **EXTRA, SIBLING: "wide\n", "old/alone.txt": None, "run.sh": File(b"true\n", executable=True)}
APPLY = ("apply", "--no-verify")


class Scene(NamedTuple):
    toy: Toy
    command: tuple[str, ...]
    writes: list[Write]
    old: object
    new: object
    logged: int  # How many operations came before.
    reset: Callable[[], None]

    def require_whole(self, step: int) -> bool:
        """Let `status` recover. Return whether the new tree stands, as the log must agree; else the old one does."""
        assert self.toy.run("status").status in (0, 1)
        done = len(numbers(self.toy)) > self.logged
        assert self.toy.snapshot() == (self.new if done else self.old), self.writes[step]
        assert not store_of(self.toy).journal_file.exists()
        return done

    def require_true(self, run: Run, step: int) -> None:
        """What a broken run says of the install must be so, before any recovery."""
        now = {path: file for path, file in self.toy.snapshot().items() if STAGING not in path}
        if run.status == 0 or "was carried out in full" in run.err:
            assert now.items() >= self.new.items(), (self.writes[step], run)
            assert self.require_whole(step)
        elif "may be half changed" in run.err:
            assert not self.require_whole(step)
        else:
            assert "Nothing was changed" in run.err, (self.writes[step], run)
            assert self.toy.snapshot() == self.old, self.writes[step]
            assert not self.require_whole(step)


def stage(toy: Toy, command: tuple[str, ...], status: int = 0) -> Scene:
    toy.run("status")  # Fills the caches, so that each run makes the same writes.
    reset, old, logged = checkpoint(toy, "before"), toy.snapshot(), len(numbers(toy))
    writes = writes_of(toy, command, status)
    new = toy.snapshot()
    assert (new != old) == (status == 0)
    reset()
    return Scene(toy, command, writes, old, new, logged, reset)


def prepare(toy: Toy, monkeypatch: pytest.MonkeyPatch, kind: str, command: str) -> Scene:
    if kind == "bundle":
        install_bundled(toy)
        toy.add_patch("one", HOWDY)
    elif kind == "swaps":
        toy.publish("1.1.0", {"was-file": "file\n", "was-folder/deep/inner.txt": "inner\n"})
        toy.install("1.1.0")
        swaps = {"was-file": None, "was-file/deep/inner.txt": "new\n", "was-folder/deep/inner.txt": None}
        toy.add_patch("one", {**swaps, "was-folder": "new file\n"})
    else:
        toy.publish("1.1.0", RELEASE)
        toy.install("1.1.0")
        toy.add_patch("one", EVERY_KIND)
    if command == "apply":
        return stage(toy, APPLY)
    toy.apply()
    if command == "rollback":
        toy.ok("revert")
    return stage(toy, (command,))


@pytest.fixture(
    params=[
        *(f"{kind}-{command}" for kind in ("sources", "bundle") for command in ("apply", "revert", "rollback")),
        "swaps-apply",
    ]
)
def scene(request: pytest.FixtureRequest, toy: Toy, monkeypatch: pytest.MonkeyPatch) -> Scene:
    return prepare(toy, monkeypatch, *request.param.split("-"))


def test_a_kill_at_any_write_leaves_one_whole_tree(scene: Scene) -> None:
    for step in range(len(scene.writes)):
        assert watched(scene.toy, scene.command, signal_at(step)) == KILLED
        done = scene.require_whole(step)
        assert done == (step > commit_step(scene.writes))
        if not done:
            scene.toy.ok(*scene.command)
            assert scene.toy.snapshot() == scene.new
        scene.reset()


def test_ctrl_c_at_any_write_leaves_one_whole_tree_and_says_which(scene: Scene) -> None:
    for step in range(len(scene.writes)):
        run = watched(scene.toy, scene.command, signal_at(step, signal.SIGINT))
        assert run.status == 130
        assert scene.toy.snapshot() in (scene.old, scene.new), scene.writes[step]
        scene.require_true(run, step)
        scene.reset()


def test_a_full_disk_at_any_write_leaves_one_whole_tree_and_says_which(scene: Scene) -> None:
    # Only a folder that gave way to a file has to be made again, which takes space.
    needs_room = "was-folder" in scene.old
    for step, write in enumerate(scene.writes):
        if write.kind not in ("remove", "rmdir"):
            run = watched(scene.toy, scene.command, full_from(step))
            assert run.status == 0 or (run.status == 2 and "No space left on device" in run.err), run
            assert needs_room or "half changed" not in run.err
            scene.require_true(run, step)
            scene.reset()


@pytest.mark.parametrize("past_commit", [False, True])
@pytest.mark.parametrize("kind", ["sources", "bundle", "swaps"])
def test_a_kill_at_any_write_of_the_recovery(toy: Toy, monkeypatch, kind: str, past_commit: bool) -> None:
    scene = prepare(toy, monkeypatch, kind, "revert" if past_commit else "apply")
    killed_at = commit_step(scene.writes) + past_commit
    watched(toy, scene.command, signal_at(killed_at))
    reset = checkpoint(toy, "killed")
    toy.run("status")  # The first one also writes to the cache.
    reset()
    recovery = writes_of(toy, ["status"], status=1)
    assert len(recovery) > 3
    for step in range(len(recovery)):
        reset()
        assert watched(toy, ["status"], signal_at(step)) == KILLED
        assert scene.require_whole(killed_at) == past_commit


@pytest.mark.parametrize(
    "command", [["log"], ["audit"], ["apply", "--dry-run"], ["rollback", "--dry-run"], ["revert", "--dry-run"]]
)
def test_every_reader_recovers_first(toy: Toy, monkeypatch, command: list[str]) -> None:
    scene = prepare(toy, monkeypatch, "sources", "revert")
    watched(toy, scene.command, signal_at(commit_step(scene.writes)))
    assert "Undid a change that was cut short" in toy.ok(*command).err
    assert toy.snapshot() == scene.old


def test_a_kill_at_any_write_of_a_failed_check_and_its_blame(toy: Toy, monkeypatch) -> None:
    def run_checks(snapshot, record, checks, suites) -> list:
        if "ciao" in record.ids:
            failure = CheckFailed("no Italian")
            failure.check = "starts"
            raise failure
        return []

    for module in ("runner", "blame"):
        monkeypatch.setattr(f"patchkit.engine.{module}.run_checks", run_checks)
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO)
    scene = stage(toy, ("apply",), status=1)
    for step in range(len(scene.writes)):
        assert watched(toy, scene.command, signal_at(step)) == KILLED
        assert not scene.require_whole(step)
        scene.reset()


def test_a_forced_write_that_is_killed_never_loses_the_edit(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.edit({"src/greet.ts": "my work\n"})
    scene = stage(toy, (*APPLY, "--force"))
    for step in range(len(scene.writes)):
        watched(toy, scene.command, signal_at(step))
        assert toy.read("src/greet.ts") == "my work\n" or list(rescued().values()) == [b"my work\n"]
        scene.require_whole(step)
        scene.reset()


def test_a_kill_at_any_write_without_hard_links(toy: Toy, monkeypatch) -> None:
    def refuse(*paths: object) -> None:
        raise PermissionError("this file system has no hard links")

    monkeypatch.setattr(os, "link", refuse)
    toy.add_patch("modes", {**HOWDY, "README.md": File(b"# A toy\n", executable=True)})
    toy.apply()
    scene = stage(toy, ("revert",))
    for step in range(len(scene.writes)):
        watched(toy, scene.command, signal_at(step))
        scene.require_whole(step)
        scene.reset()


@pytest.mark.parametrize("event", ["reinstall", "upgrade", "upgrade unpacked on top"])
def test_nothing_is_restored_over_what_was_installed_after_a_kill(toy: Toy, monkeypatch, event: str) -> None:
    scene = prepare(toy, monkeypatch, "sources", "revert" if event == "reinstall" else "apply")
    # The new release holds the very bytes that the killed run wrote, which a careless recovery would undo.
    toy.publish("1.2.0", {**RELEASE, **EVERY_KIND})
    version = "1.1.0" if event == "reinstall" else "1.2.0"
    for step in range(len(scene.writes)):
        watched(toy, scene.command, signal_at(step))
        if event == "upgrade unpacked on top":
            toy.edit(toy.releases[version])
        else:
            toy.install(version)
        installed = {path: file for path, file in toy.snapshot().items() if STAGING not in path}
        assert toy.states() == {"one": "pending" if event == "reinstall" else "upstream"}
        assert toy.snapshot() == installed, scene.writes[step]
        scene.reset()


def test_an_edit_made_after_a_kill_is_kept(toy: Toy, monkeypatch) -> None:
    scene = prepare(toy, monkeypatch, "sources", "apply")
    watched(toy, scene.command, signal_at(commit_step(scene.writes)))
    edits = {"src/greet.ts": "mine\n", "src/new/deep/extra.ts": "mine too\n"}
    toy.edit(edits)
    toy.run("status")
    recovered = toy.snapshot()
    scene.reset()
    toy.edit(edits)
    assert recovered == toy.snapshot()


def test_an_install_that_is_moved_after_a_kill_is_recovered(toy: Toy, monkeypatch, tmp_path) -> None:
    scene = prepare(toy, monkeypatch, "sources", "apply")
    watched(toy, scene.command, signal_at(commit_step(scene.writes)))
    toy.root = toy.root.rename(tmp_path / "moved")
    assert not scene.require_whole(0)


def test_a_change_cut_short_under_another_store_is_left_for_that_store(toy: Toy, monkeypatch, tmp_path) -> None:
    scene = prepare(toy, monkeypatch, "sources", "apply")
    watched(toy, scene.command, signal_at(commit_step(scene.writes)))
    with monkeypatch.context() as other:
        other.setenv("XDG_STATE_HOME", str(tmp_path / "other"))
        refused = toy.run("revert")
    assert (refused.status, STAGING in refused.err) == (2, True)
    assert not scene.require_whole(0)


def test_a_save_during_the_change_stops_it_and_is_kept(toy: Toy, monkeypatch) -> None:
    scene = prepare(toy, monkeypatch, "sources", "apply")
    toy.edit({"src/greet.ts": "saved just now\n"})
    expected = toy.snapshot()
    staged = max(n for n, write in enumerate(scene.writes) if write.kind == "sync" and write.paths[0].endswith(".new"))
    for step in range(0, staged + 1, 3):
        scene.reset()
        run = watched(
            toy, APPLY, lambda n, _, step=step: toy.edit({"src/greet.ts": "saved just now\n"} if n == step else {})
        )
        assert (run.status, "Nothing was changed" in run.err) == (1, True), run
        assert toy.snapshot() == expected
        for content in store_of(toy).objects_folder.glob("*"):
            store_of(toy).read(content.name)


def test_a_limit_on_file_size_as_the_kernel_enforces_it(toy: Toy) -> None:
    toy.add_patch("large", {**HOWDY, "src/large.ts": "// filler\n" * 20_000})
    scene = stage(toy, APPLY)

    def limited(size: int) -> Run:
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        return toy.run(*APPLY)

    # These stop the first file of all, the journal, the staged file, and the store's copy of the diff.
    for size in (0, 250, 100_000, 210_000):
        run = start(lambda size=size: limited(size))()
        assert (run.status, "File too large" in run.err) == (2, True), run
        scene.require_true(run, 0)
    toy.apply()
    assert toy.snapshot() == scene.new


def test_eight_applies_at_once_make_one_operation(toy: Toy, monkeypatch) -> None:
    scene = prepare(toy, monkeypatch, "sources", "apply")
    shutil.rmtree(store_of(toy).state)
    runs = [wait() for wait in [start(lambda: toy.run(*APPLY, "--json")) for _ in range(8)]]
    assert [run.status for run in runs] == [0] * 8
    assert [run.json["operation"] for run in runs if run.json["operation"]] == [1]
    assert toy.snapshot() == scene.new


def test_eight_different_runs_at_once_take_turns(toy: Toy, monkeypatch) -> None:
    scene = prepare(toy, monkeypatch, "bundle", "revert")
    commands = [APPLY, ("revert",), ("rollback",), ("status",)] * 2
    for _ in range(5):
        runs = [wait() for wait in [start(lambda each=each: toy.run(*each, "--json")) for each in commands]]
        assert [run for run in runs if "error" in run.json] == []
        for run in runs:  # None reports a change in progress as the state of the install.
            assert [patch["state"] for patch in run.json["patches"]] in (["applied"], ["pending"])
        log = toy.ok("log", "--json").json["operations"]
        assert [entry["number"] for entry in log] == list(range(len(log), 0, -1))
        assert toy.snapshot() == (scene.old if log[0]["patches"] else scene.new)


def test_a_slow_check_keeps_others_out_and_sigterm_restores_at_once(toy: Toy, monkeypatch, tmp_path) -> None:
    published, begun = toy.snapshot(), tmp_path / "begun"
    script = f"import time; open({str(begun)!r}, 'w'); time.sleep(600)"
    toy.add_patch("howdy", HOWDY, check={"run": [sys.executable, "-c", script], "timeout": 600})
    command = [sys.executable, "-m", "patchkit", *toy.arguments("apply")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        try:
            while not begun.exists():
                assert first.poll() is None
                time.sleep(0.02)
            monkeypatch.setattr("patchkit.engine.managed._READER_PATIENCE", 0.1)
            waited = toy.run("status")
            assert (waited.status, "Another patchkit is changing" in waited.err) == (2, True)
            assert "howdy" in toy.read("src/greet.ts")
        finally:
            first.terminate()
        assert "Interrupted. Nothing was changed." in first.communicate()[1]
    assert (first.returncode, toy.snapshot()) == (130, published)


def test_the_syncs_come_in_the_order_that_a_power_cut_needs(scene: Scene) -> None:
    root, store = str(scene.toy.root), store_of(scene.toy)
    unsynced: set[str] = set()  # Files whose bytes, and folders whose entries, a power cut could lose.
    commit = commit_step(scene.writes)
    assert scene.writes[commit + 1] == ("sync", (str(store.folder),)), "the commit is safe before the old files go"
    for kind, (source, *rest) in scene.writes[:commit]:
        target = rest[0] if rest else source
        if kind == "rename":
            assert source not in unsynced, "a file takes its name only once its bytes are safe"
        if kind != "sync" and target.startswith(root):
            assert unsynced.isdisjoint(map(str, (store.folder, store.folder.parent))), "the journal comes first"
            assert STAGING in target or not any(STAGING in path for path in unsynced), "the backups come next"
        if kind in ("sync", "rmdir"):
            unsynced.discard(target)
        if kind not in ("sync", "chmod"):
            unsynced.add(target if kind == "write" else os.path.dirname(target))
    needed = (root, str(store.objects_folder), str(store.log_folder), scene.writes[commit].paths[0])
    assert not [path for path in unsynced if path.startswith(needed)], "all that is committed is safe"
