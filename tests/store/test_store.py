"""The store's format, its bounds, and what happens when it is damaged."""

import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from patchkit.base.hashing import digest
from patchkit.store import retention
from tests.support.faults import checkpoint, commit_step, signal_at, watched, writes_of
from tests.support.scenes import BUNDLE, CIAO, HOWDY, install_bundled, numbers, rescued, store_of
from tests.support.toy import GREET, Toy

DAMAGE: dict[str, Callable[[bytes], bytes]] = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[:-9],
    "zeroed": lambda data: bytes(len(data)),
    "one digit changed": lambda data: (
        data[: data.index(b"\n")] + data[data.index(b"\n") :].replace(b"1", b"2", 1) + b" "
    ),
    "other JSON": lambda data: b"[]\n{}\n",
}
damaged = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
COMMANDS = ["status", "apply", "revert", "rollback", "log", "audit", "apply --dry-run"]


@pytest.fixture
def patched(toy: Toy) -> Toy:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    return toy


def spoil(file: Path, damage: Callable[[bytes], bytes]) -> None:
    file.write_bytes(damage(file.read_bytes()))


def require_named(toy: Toy, file: Path, commands: list[str], complaint: str = "is damaged") -> None:
    before = toy.snapshot()
    for command in commands:
        run = toy.run(*command.split())
        assert (run.status, f"{file} {complaint}" in run.err, toy.snapshot()) == (2, True, before), (command, run)


def kill_before_commit(toy: Toy) -> None:
    reset = checkpoint(toy, "before")
    step = commit_step(writes_of(toy, ["revert"]))
    reset()
    watched(toy, ["revert"], signal_at(step))


@damaged
def test_a_damaged_state_is_named_and_its_remedy_works(patched: Toy, damage) -> None:
    store = store_of(patched)
    spoil(store.head_file, damage)
    require_named(patched, store.head_file, COMMANDS)
    store.folder.rename(patched.manifest.parent / "aside")
    patched.install("1.0.0")
    patched.apply()


def test_a_missing_state_is_not_read_as_nothing_applied(patched: Toy) -> None:
    store_of(patched).head_file.unlink()
    require_named(patched, store_of(patched).head_file, COMMANDS, "is missing")


@damaged
def test_a_damaged_journal_is_named_and_its_remedy_works(patched: Toy, damage) -> None:
    kill_before_commit(patched)
    spoil(journal := store_of(patched).journal_file, damage)
    require_named(patched, journal, COMMANDS)
    patched.install("1.0.0")
    journal.unlink()
    patched.apply()


@damaged
def test_a_damaged_log_entry_is_named_and_stops_only_what_needs_it(patched: Toy, damage) -> None:
    patched.ok("revert")
    spoil(entry := store_of(patched).log_file(1), damage)
    require_named(patched, entry, ["log", "rollback 1"])
    patched.publish("1.1.0")
    patched.install("1.1.0")
    assert f"{entry} is damaged" in patched.apply().err
    entry.unlink()
    assert numbers(patched) == [3, 2]


@damaged
def test_damaged_content_is_never_written_and_its_remedy_works(patched: Toy, damage) -> None:
    spoil(content := store_of(patched).objects_folder / digest(GREET.encode()), damage)
    require_named(patched, content, ["revert", "rollback"])
    content.unlink()
    patched.ok("rollback")
    assert patched.read("src/greet.ts") == GREET


def test_a_store_without_its_contents_still_reverts(toy: Toy, monkeypatch) -> None:
    install_bundled(toy)
    published = toy.snapshot()
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    shutil.rmtree(store_of(toy).objects_folder)
    shutil.rmtree(toy.manifest.parent)
    toy.ok("revert")
    assert toy.snapshot() == published


def test_a_newer_format_is_refused(patched: Toy) -> None:
    head = store_of(patched).head_file
    header, body = head.read_bytes().splitlines(keepends=True)
    assert json.loads(header) == {"format": 2, "checksum": digest(body)}
    spoil(head, lambda data: data.replace(b'"format": 2', b'"format": 3'))
    require_named(patched, head, COMMANDS, "was written by a newer patchkit")


def test_only_the_user_can_read_the_store(patched: Toy) -> None:
    assert store_of(patched).state.stat().st_mode & 0o777 == 0o700


def test_daily_upgrades_do_not_grow_the_store_and_rescued_edits_stay(toy: Toy, monkeypatch) -> None:
    toy.add_patch("howdy", HOWDY)
    counts = []
    for day in range(10, 18):
        install_bundled(toy, f"2.0.{day}", {"src/greet.ts": f"// day {day}\n{GREET}"})
        toy.edit({BUNDLE: f"my edit of day {day}\n"})
        toy.apply("--force")
        counts.append(sum(1 for _ in store_of(toy).folder.rglob("*")))
    assert len(set(counts[retention.KEPT_RELEASES - 1 :])) == 1
    assert numbers(toy) == [8, 7, 6]
    assert sorted(rescued().values()) == [b"my edit of day %d\n" % day for day in range(10, 18)]

    toy.install("2.0.15")
    toy.ok("rollback", 6)
    assert toy.states() == {"howdy": "applied"}


def test_the_log_of_one_release_is_bounded_too(patched: Toy, monkeypatch) -> None:
    monkeypatch.setattr(retention, "KEPT_OPERATIONS", 30)
    for _ in range(99):
        patched.ok("rollback")
    assert numbers(patched) == list(range(100, 70, -1))
    patched.ok("rollback", 71)
    assert patched.states() == {"howdy": "applied"}


def test_a_kill_while_old_data_goes_harms_nothing(patched: Toy) -> None:
    for version in ("1.1.0", "1.2.0", "1.3.0"):
        patched.apply()
        patched.publish(version, {"src/greet.ts": f"// {version}\n{GREET}"})
        patched.install(version)
    published = patched.snapshot()
    patched.run("status")
    reset = checkpoint(patched, "before")
    writes = writes_of(patched, command := ["apply", "--no-verify"])
    assert numbers(patched) == [4, 3, 2]
    for step in range(commit_step(writes) + 1, len(writes)):
        reset()
        watched(patched, command, signal_at(step))
        patched.ok("rollback")
        assert patched.snapshot() == published
        store = store_of(patched)
        assert all(store.has(content) for operation in store.operations() for content in operation.after.contents())


def test_a_store_goes_a_month_after_its_install_and_a_moved_one_stays(toy: Toy, tmp_path: Path) -> None:
    toy.add_patch("ciao", CIAO)
    others = {name: Toy(tmp_path / name) for name in ("gone", "just gone", "moved", "idle")}
    for other in others.values():
        other.releases, other.manifest = toy.releases, toy.manifest
        other.install("1.0.0")
        other.apply()
    others["moved"].root = others["moved"].root.rename(tmp_path / "new place")
    others["moved"].ok("status")
    for name, other in others.items():
        last_used = time.time() - (29 if name == "just gone" else 31) * 24 * 3600
        os.utime(store_of(other).folder, (last_used, last_used))
        if "gone" in name:
            shutil.rmtree(other.root)
    toy.apply()
    assert [name for name, other in others.items() if not store_of(other).folder.exists()] == ["gone"]
