"""`partial: true`, and the advice that comes with a conflict."""

from tests.support.toy import GREET, Toy

PATH = "src/loud.ts"


def strings(word: str, **others: str) -> str:
    lines = (f'\tlabel{n}: "{others.get(f"n{n}", word)} {n}",\n\tkey{n}: {n},\n' for n in range(1200))
    return "export const shout = {\n" + "".join(lines) + "};\n"


def test_a_translation_keeps_what_fits(toy: Toy) -> None:
    toy.publish("1.1.0", {PATH: strings("Open")})
    toy.install("1.1.0")
    anchors = {"anchors": {PATH: {"after": ['Ouvrir 7"']}}}
    diff = toy.diff({PATH: strings("Ouvrir")})
    toy.add_patch("french", diff, anchors)
    toy.publish("1.2.0", {PATH: strings("Open", n7="Start", n900="Begin")})
    toy.install("1.2.0")
    for command in ("apply", "status"):
        refused = toy.run(command)
        assert (refused.status, "Only 2 of its 1,200 changes conflict" in refused.err + refused.out) == (1, True)

    toy.add_patch("french", diff, {**anchors, "base": "1.1.0"}, partial=True)
    toy.apply()
    assert toy.read(PATH) == strings("Ouvrir", n7="Start", n900="Begin")
    assert "1,198 of 1,200 changes fit; `patchkit show french" in toy.ok("status").out
    assert len(toy.ok("show", "french", "--json").json["left_out"]) == 2


def test_a_change_that_upstream_took_in_an_amended_form(toy: Toy) -> None:
    added = "".join(f'\tconsole.log("checking the name, step {n}", name.length);\n' for n in range(6))
    toy.add_patch("logs", {"src/greet.ts": GREET.replace('\tconst mark = "!";\n', added + '\tconst mark = "?";\n')})
    toy.publish("1.1.0", {"src/greet.ts": GREET.replace('\tconst mark = "!";\n', added + '\tconst mark = "?!";\n')})
    toy.install("1.1.0")
    assert "amended form" in toy.run("status").out
    assert "`patchkit remove logs" in toy.run("apply").err

    toy.publish("1.2.0", {"src/greet.ts": GREET.replace('"!"', '"."')})
    toy.install("1.2.0")
    assert toy.states() == {"logs": "conflict"}
    assert "amended form" not in toy.run("status").out


def test_a_patch_to_a_comment_that_upstream_rewrote_is_not_said_to_be_there(toy: Toy) -> None:
    toy.publish("1.1.0", {"src/greet.ts": "// Greets.\n" + GREET})
    toy.install("1.1.0")
    toy.add_patch("comment", {"src/greet.ts": "// Says hello.\n" + GREET})
    toy.publish("1.2.0", {"src/greet.ts": "// Welcomes the user.\n" + GREET})
    toy.install("1.2.0")
    [patch] = toy.ok("status", "--json").json["patches"]
    assert ("nothing left to change" in patch["reason"], "comment" in patch["notes"][-1]) == (True, True)
