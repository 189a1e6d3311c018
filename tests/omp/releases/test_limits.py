"""How long a command waits for the registry, and what it does not ask again."""

import random
import socket
import time
from contextlib import ExitStack

import pytest

from patchkit.base.errors import Unavailable
from patchkit.base.tree import MAIN, join_path
from patchkit.omp.releases import limits
from patchkit.omp.releases.published import registry_pack, release_tree
from patchkit.omp.releases.registry import latest_version

pytestmark = pytest.mark.slow

SIBLINGS = ["pi-ai", "pi-tui", "pi-utils"]
SILENCE = 4


@pytest.fixture
def impatient():
    limits.start_command(silence=SILENCE)


@pytest.fixture
def family(mirror):
    """Release 2.0.0, which has siblings."""
    mirror.publish("2.0.0", {join_path(name, "src/index.ts"): f"// {name}\n" for name in SIBLINGS})


def publish_large(mirror):
    noise = random.Random(0)
    mirror.publish("2.0.0", {f"noise/{number}": noise.randbytes(100_000) for number in range(60)})


@pytest.mark.parametrize("trouble", ["mute", "stalling"])
def test_one_silence_is_all_that_a_command_waits_for(mirror, one_client, impatient, trouble):
    mirror.trouble = trouble
    with pytest.raises(Unavailable, match=f"no answer in {SILENCE} s"):
        registry_pack(MAIN, "1.0.0")
    mirror.requests.clear()
    with pytest.raises(Unavailable, match="no answer"):
        registry_pack(MAIN, "1.1.0")
    limits.start_command(ask_again=False)
    with pytest.raises(Unavailable, match="no answer"):
        latest_version()
    assert not mirror.requests

    mirror.trouble = ""
    limits.start_command(ask_again=True)
    assert "src/greet.ts" in registry_pack(MAIN, "1.0.0")
    # The registry has been heard from again.
    mirror.publish("1.2.0")
    limits.start_command(ask_again=False)
    assert "src/greet.ts" in registry_pack(MAIN, "1.2.0")


def test_a_connection_that_is_never_accepted_is_silence_too(mirror, one_client, impatient, home):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server, ExitStack() as queue:
        for _ in range(3):
            waiting = queue.enter_context(socket.socket())
            waiting.setblocking(False)
            waiting.connect_ex(server.getsockname())
        (home / ".npmrc").write_text(f"registry=http://127.0.0.1:{server.getsockname()[1]}/\n")
        with pytest.raises(Unavailable, match="no answer"):
            registry_pack(MAIN, "1.0.0")


def test_a_download_that_is_moving_goes_on(mirror, one_client, impatient):
    publish_large(mirror)
    mirror.trouble, mirror.slow_seconds = "slow", SILENCE + 2
    assert "noise/59" in registry_pack(MAIN, "2.0.0")


def test_a_deadline_stops_even_a_download_that_is_moving(mirror):
    publish_large(mirror)
    mirror.trouble = "slow"
    limits.start_command(seconds=2)
    with pytest.raises(Unavailable, match="too slow"):
        registry_pack(MAIN, "2.0.0")


def test_siblings_are_asked_for_side_by_side(mirror, family, impatient):
    published = release_tree("2.0.0")
    mirror.requests.clear()
    mirror.trouble = "mute"
    published.prefetch(published.packages())
    # One after another, the first would have used up the time.
    assert set(mirror.requests) == {f"/@oh-my-pi/{name}" for name in SIBLINGS}
    assert [published.pack(name) for name in SIBLINGS] == [None] * 3


def test_a_missing_sibling_is_not_asked_for_again_for_a_while(mirror, family, one_client, monkeypatch):
    mirror.publish("2.1.0", {join_path("pi-tui", "src/index.ts"): ""})
    versions, _ = mirror.packages["@oh-my-pi/pi-tui"]
    withheld = versions.pop("2.0.0")
    published = release_tree("2.0.0")
    published.prefetch(published.packages())
    assert [name for name in SIBLINGS if published.confirmed(name)] == ["pi-ai", "pi-utils"]
    versions["2.0.0"] = withheld
    mirror.requests.clear()
    limits.start_command(ask_again=True)
    assert release_tree("2.0.0").pack("pi-tui") is None and not mirror.requests

    later = time.time() + limits.REMEMBERED_SECONDS
    monkeypatch.setattr(limits.time, "time", lambda: later)
    assert limits.recent_failure("pi-tui@2.0.0") is None


def test_a_release_that_the_mirror_lacked_is_asked_for_again_by_a_command_that_mends(mirror):
    with pytest.raises(Unavailable, match="no such version"):
        registry_pack(MAIN, "2.0.0")
    mirror.publish("2.0.0")
    limits.start_command(ask_again=False)
    with pytest.raises(Unavailable, match="no such version"):
        registry_pack(MAIN, "2.0.0")
    limits.start_command(ask_again=True)
    assert "src/greet.ts" in registry_pack(MAIN, "2.0.0")


def test_a_further_copy_of_a_sibling_has_its_pack_and_is_not_listed(family):
    published, copy = release_tree("2.0.0"), "pi-ai/node_modules/@oh-my-pi/pi-utils"
    published.packages = lambda: [MAIN, "pi-utils", copy]
    published.prefetch([copy])
    assert published.pack(copy)["src/index.ts"].data == b"// pi-utils\n"
    assert [path for path in published if path.endswith("index.ts")] == [join_path("pi-utils", "src/index.ts")]
