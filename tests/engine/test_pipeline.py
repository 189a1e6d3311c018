"""status, apply and revert."""

import itertools
import sys

import pytest

from tests.support.toy import GREET, Toy, snapshot

HOWDY = {"src/greet.ts": GREET.replace("hello", "howdy")}
QUERY = {"src/greet.ts": GREET.replace('"!"', '"?"')}
CIAO = {"src/greet.ts": GREET.replace("goodbye", "ciao")}
SIBLING = "node_modules/@oh-my-pi/pi-tui/src/box.ts"


def test_apply_and_revert_round_trip(toy: Toy) -> None:
    published = toy.snapshot()
    toy.add_patch("howdy", HOWDY)
    assert toy.run("status").status == 1
    assert toy.states() == {"howdy": "pending"}

    assert toy.ok("apply", "--json").json["checks"] == ["parses", "starts", "types"]
    assert toy.read("src/greet.ts") == HOWDY["src/greet.ts"]
    assert toy.states() == {"howdy": "applied"}
    assert toy.run("status").status == 0

    toy.ok("revert")
    assert toy.snapshot() == published
    assert toy.states() == {"howdy": "pending"}


def test_a_second_apply_and_a_dry_run_write_nothing(toy: Toy, home) -> None:
    def stamps() -> object:
        paths = [*toy.root.rglob("*"), *(home / ".local").rglob("*")]
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}

    toy.add_patch("howdy", HOWDY)
    before = stamps()
    planned = toy.ok("apply", "--dry-run", "--json").json
    assert (planned["added"], planned["files"], stamps()) == (["howdy"], ["src/greet.ts"], before)
    toy.ok("apply")
    before = stamps()
    assert toy.ok("apply", "--json").json["operation"] is None
    assert stamps() == before


@pytest.mark.parametrize("order", list(itertools.permutations(["howdy", "query", "ciao"])))
def test_neighbouring_patches_come_and_go_in_any_order(toy: Toy, order: tuple[str, ...]) -> None:
    for name, files in {"howdy": HOWDY, "query": QUERY, "ciao": CIAO}.items():
        toy.add_patch(name, files)

    def standing() -> set[str]:
        words = {"howdy": "howdy", "query": '"?"', "ciao": "ciao"}
        return {name for name, word in words.items() if word in toy.read("src/greet.ts")}

    for count, name in enumerate(order, 1):
        toy.apply(name)
        assert standing() == set(order[:count])
    for count, name in enumerate(order, 1):
        toy.ok("revert", name, "--no-verify")
        assert standing() == set(order[count:])
    assert toy.read("src/greet.ts") == GREET


def test_a_block_that_another_patch_changed_is_not_taken_for_its_twin(toy: Toy) -> None:
    block = "".join(f"step({number});\n" for number in range(30))
    toy.publish("1.1.0", {"src/twins.ts": block * 2})
    toy.install("1.1.0")
    for name in ("first", "second"):
        diff = "--- a/src/twins.ts\n+++ b/src/twins.ts\n@@ -5,3 +5,3 @@\n step(4);\n-step(5);\n+%s();\n step(6);\n"
        toy.add_patch(name, (diff % name).encode())
    assert toy.states() == {"first": "pending", "second": "conflict"}


def test_a_reverted_patch_stays_off_and_an_opt_in_stays_on(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO, enabled=False)
    toy.apply()
    assert toy.states() == {"howdy": "applied", "ciao": "off"}
    toy.apply("ciao")
    toy.ok("revert", "howdy", "--no-verify")
    toy.ok("revert")
    toy.publish("1.1.0")
    toy.install("1.1.0")
    toy.apply()
    assert toy.states() == {"howdy": "off", "ciao": "applied"}


def test_requires(toy: Toy) -> None:
    second = {"src/greet.ts": GREET.replace("hello", "howdy there")}
    toy.add_patch("there", toy.diff(second, on=HOWDY), requires=["howdy"], enabled=False)
    toy.add_patch("howdy", HOWDY, enabled=False)
    toy.apply("there")
    assert toy.read("src/greet.ts") == second["src/greet.ts"]

    refused = toy.run("revert", "howdy")
    assert refused.status == 1
    assert "patchkit revert there howdy" in refused.err

    toy.publish("1.1.0", {"src/greet.ts": "// moved down\n" + GREET})
    toy.install("1.1.0")
    toy.apply()
    assert toy.read("src/greet.ts") == "// moved down\n" + second["src/greet.ts"]


def test_a_patch_whose_requirement_is_off_is_not_applied(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.ok("revert", "howdy")
    toy.add_patch("ciao", CIAO, requires=["howdy"])
    assert "requires howdy, which is off" in toy.run("apply").err
    assert toy.states() == {"howdy": "off", "ciao": "conflict"}


def test_one_conflict_stops_all_unless_keep_going(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO)
    toy.publish("1.1.0", {"src/greet.ts": GREET.replace("hello", "good day")})
    toy.install("1.1.0")
    published = toy.snapshot()

    refused = toy.run("apply")
    assert refused.status == 1
    assert all(text in refused.err for text in ("howdy does not fit", '"howdy"', '"good day"'))
    assert toy.snapshot() == published

    assert toy.run("apply", "--keep-going", "--no-verify").status == 1
    assert toy.states() == {"howdy": "conflict", "ciao": "applied"}

    toy.publish("1.2.0")
    toy.install("1.2.0")
    toy.apply()
    assert toy.states() == {"howdy": "applied", "ciao": "applied"}


@pytest.mark.parametrize(
    ("anchors", "complaint"),
    [
        ({"before": ["const absent"]}, "not 0 times"),
        ({"before": ["name: string"]}, "not 2 times"),
        ({"after": ["lostCall("]}, "would be missing"),
    ],
)
def test_anchors_decide(toy: Toy, anchors: dict, complaint: str) -> None:
    toy.add_patch("howdy", HOWDY, {"anchors": {"src/greet.ts": {"before": ['"hello"'], "after": ['"howdy"']}}})
    toy.apply()
    toy.add_patch("howdy", HOWDY, {"anchors": {"src/greet.ts": anchors}})
    refused = toy.run("apply", "--no-verify")
    assert refused.status == 1
    assert complaint in refused.err


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [("export function shout( {\n", "src/loud.ts:1"), ('throw new Error("boom");\nexport const shout = 1;\n', "boom")],
)
def test_a_failed_check_restores_all_and_names_the_patch(toy: Toy, broken: str, complaint: str) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("broken", {"src/loud.ts": broken})
    toy.add_patch("ciao", CIAO)
    published = toy.snapshot()

    failed = toy.run("apply")
    assert failed.status == 1
    assert complaint in failed.err
    assert "`patchkit revert broken " in failed.err
    assert toy.snapshot() == published

    assert toy.run("apply", "--keep-going").status == 1
    assert toy.states() == {"howdy": "applied", "broken": "pending", "ciao": "applied"}


def test_an_omp_that_was_broken_before_is_not_blamed_on_a_patch(toy: Toy) -> None:
    toy.publish("1.1.0", {"src/loud.ts": 'throw new Error("boom");\nexport const shout = 1;\n'})
    toy.install("1.1.0")
    toy.add_patch("howdy", HOWDY)
    assert "even without patches" in toy.run("apply").err


def test_the_users_check_runs_on_new_code_only(toy: Toy) -> None:
    count = toy.manifest.parent / "count"
    script = f"open({str(count)!r}, 'a').write('x')"
    toy.add_patch("howdy", HOWDY, check={"run": [sys.executable, "-c", script]})
    for command in ("apply", "apply", "revert", "apply", "rollback", "rollback"):
        toy.ok(command)
    assert count.read_text() == "x"

    toy.add_patch("ciao", CIAO, check={"run": [sys.executable, "-c", "raise SystemExit('not good')"]})
    failed = toy.run("apply")
    assert "not good" in failed.err
    assert "patchkit revert ciao" in failed.err


def test_upstream_by_range_and_by_content(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("baseless", HOWDY, {"base": None}, enabled=False)
    toy.add_patch("ciao", CIAO, upstream=">=1.1")
    toy.publish("1.1.0", HOWDY)
    toy.install("1.1.0")
    published = toy.snapshot()
    assert toy.states() == {"howdy": "upstream", "baseless": "off", "ciao": "upstream"}
    toy.apply("howdy", "baseless", "ciao")
    assert set(toy.states().values()) == {"upstream"}
    assert toy.snapshot() == published


def test_a_newer_release_gets_the_newest_variant_and_is_called_untested(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY, {"omp": ">=1,<1.1"})
    assert not toy.run("status", "--json").json["patches"][0]["untested"]
    toy.publish("19.0.0-canary.3")
    toy.install("19.0.0-canary.3")
    assert "untested" in toy.apply().out
    assert toy.states() == {"howdy": "applied"}

    toy.publish("0.9.0")
    toy.install("0.9.0")
    assert "no variant for OMP 0.9.0" in toy.run("apply").err


def test_an_unlisted_patch_stays_until_it_is_reverted(toy: Toy) -> None:
    file = toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.entries = []
    file.unlink()
    toy.add_patch("ciao", CIAO)
    toy.apply()
    assert toy.states() == {"howdy": "unlisted", "ciao": "applied"}

    toy.publish("1.1.0", {"src/greet.ts": "// moved down\n" + GREET})
    toy.install("1.1.0")
    toy.apply("ciao")
    toy.apply()
    assert "howdy" in toy.read("src/greet.ts")

    toy.ok("revert", "howdy", "--no-verify")
    toy.apply()
    assert toy.states() == {"ciao": "applied"}
    assert "howdy" not in toy.read("src/greet.ts")


def test_a_patch_can_be_reverted_while_the_manifest_is_broken(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO)
    toy.apply()
    toy.manifest.write_text("patches: [")
    assert "applied   ciao" in toy.ok("revert", "howdy", "--no-verify").out
    assert toy.read("src/greet.ts") == CIAO["src/greet.ts"]


def test_a_sibling_package_is_patched(toy: Toy) -> None:
    toy.publish("1.1.0", {SIBLING: "export const width = 1;\n"})
    toy.install("1.1.0")
    toy.add_patch("wide", {SIBLING: "export const width = 2;\n"})
    toy.ok("apply")
    assert toy.read(SIBLING) == "export const width = 2;\n"

    toy.install("1.0.0")
    assert toy.states() == {"wide": "conflict"}


def test_shared_files_are_added(toy: Toy) -> None:
    (toy.manifest.parent / "extra.ts").write_text("export const extra = 1;\n")
    toy.add_patch("howdy", HOWDY, files={"src/new/extra.ts": "extra.ts"})
    toy.apply()
    assert toy.read("src/new/extra.ts") == "export const extra = 1;\n"
    (toy.manifest.parent / "extra.ts").write_text("export const extra = 2;\n")
    assert toy.states() == {"howdy": "outdated"}


def test_offline_the_files_as_first_found_serve(toy: Toy) -> None:
    toy.publish("2.0.0", cached=False)
    toy.install("2.0.0")
    toy.replace("src/greet.ts", "goodbye", "ciao")
    found = toy.snapshot()
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO)

    assert toy.run("apply", "--no-verify", "--keep-going").status == 1
    report = toy.run("status", "--json").json
    assert not report["runtime"]["confirmed"]
    assert [patch["state"] for patch in report["patches"]] == ["applied", "conflict"]
    assert toy.run("capture", "mine").status == 2

    # Once the release can be had, the edit that was taken for published is known for what it is.
    toy.publish("2.0.0")
    assert toy.states()["howdy"] == "modified"
    toy.ok("revert")
    assert toy.snapshot() == found


def test_an_edit_found_offline_is_not_overwritten_later(toy: Toy) -> None:
    toy.publish("2.0.0", cached=False)
    toy.install("2.0.0")
    toy.replace("src/greet.ts", "goodbye", "my own words")
    toy.add_patch("howdy", HOWDY)
    toy.apply()
    toy.publish("2.0.0")
    assert toy.run("apply", "--no-verify").status == 1
    assert "my own words" in toy.read("src/greet.ts")


def test_the_choice_and_the_log_follow_a_moved_install(toy: Toy, tmp_path) -> None:
    published = toy.snapshot()
    toy.add_patch("howdy", HOWDY)
    toy.add_patch("ciao", CIAO, enabled=False)
    toy.apply("ciao")
    toy.root = toy.root.rename(tmp_path / "moved")
    assert toy.states() == {"howdy": "pending", "ciao": "applied"}
    toy.ok("rollback")
    assert snapshot(toy.root) == published


def test_a_bare_tarball_of_a_bundled_release_is_never_called_applied(toy: Toy) -> None:
    toy.publish("1.1.0", {"dist/cli.js": "bundle\n", SIBLING: ""}, entry="dist/cli.js")
    toy.install("1.1.0")
    toy.edit({SIBLING: None, "node_modules/@oh-my-pi/pi-tui/package.json": None})
    toy.add_patch("howdy", HOWDY)
    assert toy.run("apply").status == 1
    assert toy.states() == {"howdy": "not-live"}


@pytest.mark.parametrize("path", ["dist/cli.js", "node_modules/@oh-my-pi/omp-stats/src/client/app.tsx"])
def test_a_diff_that_could_never_run_is_refused(toy: Toy, path: str) -> None:
    toy.publish("1.1.0", {"dist/cli.js": "bundle\n", path: "built\n"}, entry="dist/cli.js")
    toy.install("1.1.0")
    toy.add_patch("futile", {path: "edited\n"})
    refused = toy.run("apply")
    assert refused.status == 2
    assert path in refused.err


def test_errors_are_json_too_and_options_work_after_the_command(toy: Toy) -> None:
    toy.add_patch("howdy", HOWDY)
    failed = toy.run("apply", "howdi", "--json")
    assert failed.status == 2
    assert "`howdy`" in failed.json["error"]
    assert toy.run("--json", "apply", "--no-such-option").json["ok"] is False


@pytest.mark.parametrize("changed", ["first", "second"])
def test_status_knows_that_a_patch_in_place_would_conflict(toy: Toy, changed: str) -> None:
    toy.add_patch("first", HOWDY)
    toy.add_patch("second", CIAO)
    toy.apply()
    word = "goodbye" if changed == "first" else "hello"
    toy.add_patch(changed, {"src/greet.ts": GREET.replace(word, "hey")})
    found = toy.run("status", "--json").json
    assert "second does not fit" in found["obstacle"]["error"]
    assert "patchkit apply" not in [patch["next"] for patch in found["patches"] if patch["id"] == changed]
    assert "clashes with first" in toy.run("apply").err
