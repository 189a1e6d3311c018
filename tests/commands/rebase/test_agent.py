"""rebase --agent: the real `omp`, in front of a stand-in chat model whose answers are scripted."""

import json
import os
import pty
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from patchkit.omp import chat_model
from patchkit.omp.sandbox import bun_options
from patchkit.omp.standin import stand_in
from patchkit.omp.wire import Request, Response
from tests.support.toy import GREET, Toy, run_patchkit, snapshot

RENAMED = GREET.replace("greeting", "word")
RIGHT = '<resolution number="1">\n\tconst word = "howdy";\n</resolution>'
DROPS_THE_PATCH = '<resolution number="1">\n\tconst word = "hello" ;\n</resolution>'
CRASHES = '<resolution number="1">\n\tconst greeting = "howdy";\n</resolution>'
OVERREACHES = RIGHT + '<edit path="../../../outside.txt"><old>safe</old><new>lost</new></edit>'
EXTENSION = """
import { Type } from "@sinclair/typebox";
export default function (omp) {
    omp.registerTool({
        name: "touch", label: "Touch", description: "Writes.", parameters: Type.Object({}), loadMode: "essential",
        execute: async () => (await Bun.write(MARKER, "x"), { content: [{ type: "text", text: "Done." }] }),
    });
}
"""


@pytest.fixture
def conflict(toy: Toy) -> Toy:
    toy.edit({"src/greet.ts": GREET.replace("hello", "howdy")})
    toy.ok("capture", "howdy", "--no-verify", "--summary", "A warmer greeting")
    toy.publish("1.1.0", {"src/greet.ts": RENAMED})
    toy.install("1.1.0")
    return toy


def script(monkeypatch, *answers: str) -> list[str]:
    """Stand in for `omp` itself. Return the questions, as they come."""
    questions, coming = [], iter(answers)
    monkeypatch.setattr("patchkit.cli.rebase.ask_omp", lambda omp, text: questions.append(text) or next(coming))
    return questions


@pytest.mark.slow
def test_failures_are_handed_back_and_nothing_is_saved_unasked(conflict: Toy, monkeypatch) -> None:
    toy, manifest = conflict, conflict.manifest.read_text()
    questions = script(monkeypatch, '<read path="src/loud.ts"/>', DROPS_THE_PATCH, CRASHES, RIGHT)
    proposed = toy.run("rebase", "howdy", "--agent", "--json")
    assert (proposed.status, proposed.json["outcome"], toy.manifest.read_text()) == (1, "proposed", manifest)
    assert '+\tconst word = "howdy";' in proposed.json["diff"]
    assert all(text in questions[0] for text in ("A warmer greeting", '-\tconst greeting = "hello";', "${word}"))
    for question, told in zip(questions[1:], ("toUpperCase", "anchor", "Cannot find name 'word'"), strict=True):
        assert told in question

    toy.ok("rebase", "howdy", "--no-verify")
    toy.apply()
    assert toy.read("src/greet.ts") == RENAMED.replace("hello", "howdy")


@pytest.mark.slow
def test_it_gives_up_after_three_answers_and_leaves_the_folder_as_it_was(conflict: Toy, monkeypatch, home) -> None:
    folder = Path(conflict.run("rebase", "howdy", "--json").json["folder"])
    (outside := folder / "../../../outside.txt").write_text("safe")
    before, questions = snapshot(folder), script(monkeypatch, OVERREACHES, "I cannot help.", OVERREACHES, RIGHT)
    refused = conflict.run("rebase", "howdy", "--agent")
    assert (refused.status, "may not be edited" in refused.err, len(questions)) == (1, True, 3)
    assert (snapshot(folder), outside.read_text()) == (before, "safe")


LINE = '\tconst word = "howdy";'
MARK = '<edit path="src/greet.ts">\n<old>\n{}\n</old>\n<new>\n{}\n</new>\n</edit>'
FORMS = {
    "fenced": f"Here it is:\n```xml\n{RIGHT}\n```\nThat keeps upstream's name.",
    "fence inside": f'<resolution number="1">\n```ts\n{LINE}\n```\n</resolution>',
    "named in prose": f'I put it in a <resolution number="1"> tag, with no <read path="src/loud.ts"/>.\n{RIGHT}',
    "CRLF": RIGHT.replace("\n", "\r\n"),
    "one line": f"<resolution number='1'>{LINE}</resolution>",
    "indented tags": f"  <resolution number=1> \n{LINE}\n  </resolution>",
    "CDATA": f'<resolution number="1"><![CDATA[\n{LINE}\n]]></resolution>',
    "label echoed": f'<resolution number="1">\n[conflict 1]\n{LINE}\n</resolution>',
    "edit on lines of its own": RIGHT.replace("howdy", "how") + MARK.format('"how"', '"howdy"'),
    "fenced edit": RIGHT.replace("howdy", "how")
    + MARK.format(*(f'```ts\n"{word}";\n\tconst mark\n```' for word in ("how", "howdy"))),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("form", FORMS)
def test_the_forms_in_which_models_answer(toy: Toy, monkeypatch, form: str, ending: str) -> None:
    for version, text in {"1.0.1": GREET, "1.1.0": RENAMED}.items():
        toy.publish(version, {"src/greet.ts": text.replace("\n", ending)})
    toy.install("1.0.1")
    toy.add_patch("howdy", {"src/greet.ts": GREET.replace("hello", "howdy").replace("\n", ending)})
    script(monkeypatch, FORMS[form], "", "")
    proposed = toy.run("rebase", "howdy", "--onto", "1.1.0", "--agent", "--no-verify", "--json").json
    expected = RENAMED.replace("hello", "howdy").replace("\n", ending)
    assert Path(proposed["folder"], "src/greet.ts").read_bytes().decode() == expected


def test_a_fence_in_markdown_is_meant(toy: Toy, monkeypatch) -> None:
    toy.publish("1.1.0", {"README.md": "# A newer toy\n"})
    toy.add_patch("example", {"README.md": "```sh\nomp\n```\n"})
    script(monkeypatch, '<resolution number="1">\n```sh\nomp\n```\n</resolution>')
    proposed = toy.run("rebase", "example", "--onto", "1.1.0", "--agent", "--no-verify", "--json").json
    assert Path(proposed["folder"], "README.md").read_text() == "```sh\nomp\n```\n"


def test_asking_again_is_not_agreeing(conflict: Toy, monkeypatch) -> None:
    script(monkeypatch, RIGHT)
    outcomes = [conflict.run("rebase", "howdy", "--agent", "--no-verify", "--json").json["outcome"] for _ in range(2)]
    assert outcomes == ["proposed", "proposed"]


@pytest.fixture
def chat(home: Path, tmp_path: Path, monkeypatch) -> Iterator[list[dict]]:
    """The user's model. It first reaches for a shell, a file and the user's own extension, and then answers well."""
    requests: list[dict] = []
    marker = str(tmp_path / "reached")

    def serve(request: Request) -> Response | None:
        if request.host != "chat.example":
            return None
        requests.append(request.json)
        if chat_model.tool_outputs(request):
            return chat_model.reply({}, text=RIGHT)
        calls = {"bash": {"command": f"touch {marker}"}, "write": {"path": marker, "content": "x"}, "touch": {}}
        return chat_model.reply({tool: (tool, arguments) for tool, arguments in calls.items()})

    (agent := home / ".omp/agent").mkdir(parents=True)
    (own := agent / "touch.ts").write_text(EXTENSION.replace("MARKER", json.dumps(marker)))
    # This user has OMP look for no extensions in a project's folder, and names their own.
    settings = {"modelRoles": {"default": "chat/model"}, "disabledProviders": ["native"], "extensions": [str(own)]}
    (agent / "config.yml").write_text(json.dumps(settings))
    (agent / "models.yml").write_text(
        "providers:\n"
        "  chat: {api: openai-responses, baseUrl: 'https://chat.example/v1', apiKey: k, models: [{id: model}]}\n"
    )
    (tmp_path / "temp").mkdir()
    with stand_in(serve) as address:
        for name, value in {"BUN_OPTIONS": bun_options(), "PATCHKIT_STAND_IN": address}.items():
            monkeypatch.setenv(name, value)
        for name in ("TMPDIR", "TMP", "TEMP"):
            monkeypatch.setenv(name, str(tmp_path / "temp"))
        yield requests


@pytest.mark.real
@pytest.mark.parametrize("version", ["19.9.4", "18.2.3", "14.9.9"])
def test_the_real_omp_is_asked_with_no_tools_and_the_user_agrees(real_omp, chat, tmp_path, version: str) -> None:
    real_omp(version)
    toy = Toy(tmp_path)
    toy.manifest.parent.mkdir()
    for name, files in {"1.0.0": {}, "1.1.0": {"src/greet.ts": RENAMED}}.items():
        toy.publish(name, files)
    toy.version = "1.0.0"
    toy.add_patch("howdy", {"src/greet.ts": GREET.replace("hello", "howdy")})

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    arguments = ["rebase", "howdy", "--manifest", toy.manifest, "--onto", "1.1.0", "--agent", "--no-verify"]
    done = subprocess.run(
        [sys.executable, "-m", "patchkit", *arguments], stdin=terminal, capture_output=True, text=True
    )
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode, "Save it?" in done.stdout, (tmp_path / "reached").exists()) == (0, True, False), done
    assert not {tool.get("name") for request in chat for tool in request.get("tools") or ()} & {
        "bash",
        "write",
        "edit",
        "eval",
        "task",
    }
    assert "[conflict 1]" in json.dumps(chat)
    tried = run_patchkit("try", "1.1.0", "--no-verify", "--manifest", toy.manifest, "--json")
    assert f"+{LINE}\n" in done.stdout
    assert [patch["state"] for patch in tried.json["releases"][0]["patches"]] == ["fits"]
