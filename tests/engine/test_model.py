"""Random commands, hand edits, reinstalls and upgrades, against a model that knows nothing of diffs or stores."""

import shutil
from itertools import count
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from patchkit.base.folders import state_dir
from tests.support.scenes import BUNDLE, CIAO, EXTRA, HOWDY, entry_text, install_bundled, rescued
from tests.support.toy import GREET, Run, Toy

PATCHES = {"howdy": HOWDY, "ciao": CIAO, "extra": EXTRA}
pytestmark = pytest.mark.slow
BUNDLED = "2.0.0"
EDIT = "// hand edit "
Texts = dict[str, str]
forces = st.sampled_from([False, False, True])
versions = st.sampled_from(["1.0.0", "1.1.0", BUNDLED])
names = st.sampled_from(list(PATCHES))


class Moment(NamedTuple):
    version: str
    applied: set[str]
    off: set[str]
    disk: Texts


def paths_of(patches: set[str]) -> set[str]:
    return {path for name in patches for path in PATCHES[name]}


class Machine(RuleBasedStateMachine):
    def __init__(self, toy: Toy, seen: set[str]) -> None:
        super().__init__()
        shutil.rmtree(state_dir(), ignore_errors=True)
        self.toy, self.seen = toy, seen
        self.recorded = Moment("1.0.0", set(), set(), {})
        self.log: list[tuple[Moment, Moment]] = []
        self.serial = count()

    def disk(self) -> Texts:
        return {path: file[0].decode() for path, file in self.toy.snapshot().items() if file}

    def expected(self, patches: set[str]) -> Texts:
        texts = {path: file.data.decode() for path, file in self.toy.releases[self.toy.version].items()}
        for name, old, new in (("howdy", "hello", "howdy"), ("ciao", "goodbye", "ciao")):
            if name in patches:
                texts["src/greet.ts"] = texts["src/greet.ts"].replace(old, new)
        if "extra" in patches:
            texts = {path: text for path, text in (texts | EXTRA).items() if text}
        if patches and self.toy.version == BUNDLED:
            texts |= {BUNDLE: entry_text(self.toy)}
        return texts

    def now(self) -> Moment:
        """A recorded patch stands as long as any of its files is not the published one."""
        disk, published = self.disk(), self.expected(set())
        applied = self.recorded.applied if self.recorded.version == self.toy.version else set()
        standing = {name for name in applied if any(disk.get(path) != published.get(path) for path in PATCHES[name])}
        return Moment(self.toy.version, standing, self.recorded.off, disk)

    def run(self, command: list[object], force: bool, applied: set[str], off: set[str]) -> Run:
        """What holds for every command: a refusal changes nothing, a change is logged, and no edit is lost."""
        before = self.now()
        run = self.toy.run(*command, "--json", *["--force"] * force)
        disk = self.disk()
        if run.status == 0 and (number := run.json["operation"]):
            self.recorded = Moment(before.version, applied, off, disk)
            self.log.append((before, self.recorded))
            assert number == len(self.log)
        else:
            assert disk == before.disk
        for path, text in before.disk.items():
            if EDIT in text and disk.get(path) != text:
                assert text.encode() in rescued().values()
                self.seen.add("rescued")
        self.seen.add(f"{command[0]}: {run.status}")
        return run

    def change(self, command: list[object], force: bool, wanted: set[str], off: set[str]) -> None:
        now, target = self.now(), self.expected(wanted)
        built = {BUNDLE}
        concerned = paths_of(now.applied) | paths_of(wanted) | built
        edited = {path for path in concerned if EDIT in now.disk.get(path, "")}
        if len(command) > 1 and not force:  # A named patch has no business with the files of the others.
            recorded = self.expected(now.applied)
            spared = {p for p in edited & paths_of(now.applied) & paths_of(wanted) if recorded.get(p) == target.get(p)}
            concerned, edited = concerned - spared, edited - spared
        run = self.run([*command, "--no-verify"], force, wanted, off)
        if edited and not force:
            assert run.status == 1
            assert all(path in run.json["error"] for path in edited)
        else:
            assert run.status == 0, run
            texts = now.disk | {path: target.get(path) for path in concerned}
            assert self.disk() == {path: text for path, text in texts.items() if text}

    @initialize(version=versions, patched=st.sampled_from([True, True, False]))
    def begin(self, version: str, patched: bool) -> None:
        self.toy.install(version)
        if patched:
            self.apply_all(force=False)

    @rule(force=forces)
    def apply_all(self, force: bool) -> None:
        self.change(["apply"], force, set(PATCHES) - self.recorded.off, self.recorded.off)

    @rule(name=names, force=forces)
    def apply_one(self, name: str, force: bool) -> None:
        self.change(["apply", name], force, self.now().applied | {name}, self.recorded.off - {name})

    @rule(force=forces)
    def revert_all(self, force: bool) -> None:
        self.change(["revert"], force, set(), self.recorded.off)

    @rule(name=names, force=forces)
    def revert_one(self, name: str, force: bool) -> None:
        self.change(["revert", name], force, self.now().applied - {name}, self.recorded.off | {name})

    @precondition(lambda self: self.log)
    @rule(back=st.none() | st.integers(0, 5), force=forces)
    def rollback(self, back: int | None, force: bool) -> None:
        number = None if back is None else max(len(self.log) - back, 0)
        then = self.log[number - 1][1] if number else self.log[-1 if number is None else 0][0]
        now = self.now()
        undisturbed = number is None and now.disk == self.log[-1][1].disk
        run = self.run(["rollback", *[number] * (number is not None)], force, then.applied, then.off)
        if then.version != now.version:
            assert f"patchkit upgrade {then.version}" in run.json["hint"]
            self.seen.add("stopped at an upgrade")
        elif undisturbed and not force:
            assert self.disk() == then.disk, run
        elif run.status:
            assert not force
            assert any(EDIT in text and path in run.json["error"] for path, text in now.disk.items())
        else:
            disk, clean = self.disk(), self.expected(then.applied)
            for path in {*disk, *then.disk, *now.disk}:
                left_alone = [now.disk[path]] if EDIT in now.disk.get(path, "") else []
                assert disk.get(path) in (then.disk.get(path), clean.get(path), *left_alone)

    # Under a bundle any edit stops the switch to the sources, which has tests of its own.
    @precondition(lambda self: self.toy.version != BUNDLED)
    @rule(path=st.sampled_from(["src/greet.ts", "src/loud.ts", "README.md", "src/new/deep/extra.ts"]))
    def edit_by_hand(self, path: str) -> None:
        self.toy.edit({path: f"{self.disk().get(path, '')}{EDIT}{next(self.serial)}\n"})

    @precondition(lambda self: self.toy.version != BUNDLED)
    @rule(name=names, revert=st.booleans(), force=forces)
    def edit_and_go_on(self, name: str, revert: bool, force: bool) -> None:
        """Left to chance, a command would seldom meet an edit in its own files."""
        self.edit_by_hand(next(iter(PATCHES[name])))
        (self.revert_one if revert else self.apply_one)(name, force)

    @rule(version=st.none() | versions)
    def reinstall_or_upgrade(self, version: str | None) -> None:
        self.toy.install(version or self.toy.version)

    @invariant()
    def status_tells_the_truth(self) -> None:
        now = self.now()
        clean = self.expected(now.applied)
        for name, state in self.toy.states().items():
            if name not in now.applied:
                assert state == ("off" if name in now.off else "pending")
            elif any(EDIT in now.disk.get(path, "") for path in PATCHES[name]):
                assert state == "modified"
            else:
                assert state == (
                    "applied" if all(now.disk.get(p) == clean.get(p) for p in PATCHES[name]) else "pending"
                )


def test_random_histories_agree_with_the_model(toy: Toy) -> None:
    for name, files in PATCHES.items():
        toy.add_patch(name, files)
    toy.publish("1.1.0", {"src/greet.ts": "// moved down\n" + GREET})
    install_bundled(toy, BUNDLED)
    seen: set[str] = set()
    chosen = settings(
        derandomize=True,
        database=None,
        phases=[Phase.generate],  # Shrinking would take minutes, and a history is short enough to read.
        deadline=None,
        max_examples=60,
        stateful_step_count=25,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(toy, seen), settings=chosen)
    outcomes = {f"{command}: {status}" for command in ("apply", "revert", "rollback") for status in (0, 1)}
    assert seen == outcomes | {"rescued", "stopped at an upgrade"}
