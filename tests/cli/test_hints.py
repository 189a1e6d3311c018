"""Every hint works when it is pasted, and none repeats what the user has just tried."""

import re
import shlex
from collections.abc import Callable

import pytest

from tests.support.faults import checkpoint
from tests.support.scenes import BUNDLE, CIAO, HOWDY, install_bundled
from tests.support.toy import GREET, Toy, run_patchkit

pytestmark = pytest.mark.slow
HINT = re.compile(r"`patchkit ([^`]+)`|next: patchkit (.+)")
THERE = {"src/greet.ts": GREET.replace("hello", "howdy there")}
SCENES: dict[str, tuple[Callable[[Toy], object], tuple[str, ...]]] = {}


def scene(*commands: str) -> Callable[[Callable[[Toy], object]], None]:
    """Register a state of things, with the commands whose hints are followed from there."""
    return lambda prepare: SCENES.update({prepare.__name__: (prepare, commands)})


@scene("status", "apply howdi", "show howdy")
def pending(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)


@scene("status", "apply", "apply --keep-going", "show there", "rebase there", "rollback")
def conflict(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("there", toy.diff(THERE, on=HOWDY), requires=["howdy"])
    toy.add_patch("ciao", CIAO)
    toy.apply()
    toy.publish("1.1.0", {"src/greet.ts": GREET.replace("hello", "hi")})
    toy.install("1.1.0")


@scene("status", "apply", "revert", "audit", "show", "bisect -- true")
def edited(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.replace("src/greet.ts", "goodbye", "so long")


@scene("apply", "audit", "capture one src/loud.ts")
def stray_edits_under_a_bundle(toy: Toy) -> None:
    install_bundled(toy)
    toy.add_patch("notes", {"README.md": "notes\n"})
    toy.edit({**CIAO, "src/loud.ts": "export const shout = (text: string) => text;\n"})


@scene("status", "audit")
def edited_entry(toy: Toy) -> None:
    install_bundled(toy)
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.edit({BUNDLE: "// mine\n"})


@scene("status", "apply")
def failed_in_place(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("boom", {"src/loud.ts": 'throw new Error("boom");\nexport const shout = (text: string) => text;\n'})
    toy.apply()
    toy.run("apply")


@scene("status", "revert howdy", "remove howdy")
def required(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY, enabled=False)
    toy.add_patch("there", toy.diff(THERE, on=HOWDY), requires=["howdy"], enabled=False)
    toy.apply("there")


@scene("status", "apply")
def requirement_off(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.ok("revert", "howdy")
    toy.add_patch("ciao", CIAO, requires=["howdy"])


@scene("status", "apply")
def unlisted_and_not_live(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.entries = []
    toy.add_patch("idle", {"src/unused.ts": "export const unused = 1;\n"})
    toy.apply()


@pytest.mark.parametrize("name", SCENES)
def test_the_hints(toy: Toy, name: str) -> None:
    prepare, commands = SCENES[name]
    prepare(toy)
    reset = checkpoint(toy, "prepared")
    for command in commands:
        tried = toy.run(*command.split())
        hints = [shlex.split(quoted or plain) for quoted, plain in HINT.findall(tried.out + tried.err)]
        assert hints, (command, tried)
        after = checkpoint(toy, "tried")
        for hint in hints:
            assert hint[:-4] != command.split(), (command, tried)
            if hint[0] != "upgrade":  # The toy has no package manager; the tests of upgrade go back.
                # A finding is a fair result: a conflict opened for resolving, the rest applied. An error is not.
                followed = run_patchkit(*hint)
                assert "error:" not in followed.err, (command, hint, followed)
            after()
        reset()
