"""Runs the examples in the README and the docs, page by page, on real releases.

Every `console` block is run, and its output compared; `...` stands for any text, and `~` for the home folder. Every
`yaml` block that starts with `format: 1` is held against the schema. Comments set the stage:

    <!-- omp: 14.9.9 -->      a global Bun install of this release in ~/.bun; later ones upgrade it
    <!-- user: name -->       go on in another, empty home folder; $OLD_HOME is the last one
    <!-- $ command -->        a step that the page describes in words, or an assertion
    <!-- file: ~/path -->     the next block is saved as this file

OMP calls out unasked, so `omp` is a Bash function here, which runs it in the sandbox and adds a line to $OMP_RUNS.
"""

import doctest
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import click
import jsonschema
import pytest
import yaml

from patchkit import __version__
from patchkit.cli.main import patchkit
from patchkit.manifest.schema import SCHEMA
from tests.support.releases import clone_release, install_globally, npm_settings

PROJECT = Path(__file__).parents[1]
README, CHINESE = PROJECT / "README.md", PROJECT / "README.zh-CN.md"
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")])
PIECE = re.compile(r"<!-- (omp:|user:|\$|file:) (.*?) -->|^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PROGRESS = re.compile(r"^[A-Z].* \.\.\.\n", re.MULTILINE)
SANDBOXED_OMP = """
import sys
from pathlib import Path
from patchkit.omp.install.packages import PACKAGE, Install
from patchkit.omp.sandbox import run_omp

done = run_omp(Install(Path.home() / ".bun/install/global/node_modules" / PACKAGE), sys.argv[1:])
sys.stdout.write(done.stdout + done.stderr)
sys.exit(done.returncode)
"""
OMP_FUNCTION = f'omp() {{ echo >> "$OMP_RUNS"; {shlex.join([sys.executable, "-c", SANDBOXED_OMP])} "$@"; }}'


def by_name(page: Path) -> str:
    return page.name


def shell(command: str) -> subprocess.CompletedProcess[str]:
    assert not re.search(r"(\bsh -c|bisect --|xargs|env|exec) '?omp\b", command), "only Bash has the sandboxed omp"
    return subprocess.run(
        ["bash", "-c", f"{OMP_FUNCTION}; export -f omp; {command}"],
        cwd=Path.home(),
        text=True,
        timeout=900,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        # A test run that was started in the background would hand down that Ctrl-C is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def run_transcript(transcript: str) -> None:
    for example in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        command, _, shown = example.partition("\n")
        printed = PROGRESS.sub("", shell(command).stdout).replace(str(Path.home()), "~")
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, printed, flags), f"$ {command}\n{printed}"


@pytest.mark.real
@pytest.mark.parametrize("page", [p for p in PAGES if "```console" in p.read_text() and p != CHINESE], ids=by_name)
def test_the_examples_print_what_the_page_shows(page: Path, tmp_path: Path, registry_access, monkeypatch) -> None:
    path = os.environ["PATH"]

    def become(user: str) -> Path:
        home = tmp_path / user
        npm_settings(home)
        folders = [home / ".local/bin", home / ".bun/bin", sysconfig.get_path("scripts"), path]
        monkeypatch.setenv("OLD_HOME", str(Path.home()))
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("BUN_INSTALL", str(home / ".bun"))
        monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
        return home / ".bun"

    monkeypatch.setenv("OMP_RUNS", str(tmp_path / "runs"))
    prefix, destination = become("first"), None
    for directive, argument, language, block in PIECE.findall(page.read_text()):
        if directive == "omp:":
            (install_globally if prefix.exists() else clone_release)(argument, prefix)
        elif directive == "user:":
            prefix = become(argument)
        elif directive == "$":
            done = shell(argument)
            assert done.returncode == 0, f"$ {argument}\n{done.stdout}"
        elif directive == "file:":
            destination = Path(argument).expanduser()
        elif destination:
            destination.parent.mkdir(parents=True, exist_ok=True)
            destination.write_text(block)
            destination = None
        elif language == "console":
            run_transcript(block)
    shutil.rmtree(tmp_path, ignore_errors=True)


def test_the_chinese_readme_has_the_same_examples_links_and_numbers() -> None:
    def facts(page: Path) -> list[object]:
        text = page.read_text()
        blocks = [block for *_, block in PIECE.findall(text) if block]
        prose = PIECE.sub("", text)
        return [blocks, re.findall(r"\]\((?!README)(.*?)\)", prose), sorted(re.findall(r"\d+(?:\.\d+)*", prose))]

    assert facts(CHINESE) == facts(README)


def test_each_quoted_message_stands_in_the_source() -> None:
    messages = re.findall(r"^\| `(.*?)` \|", (PROJECT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    files = [*PROJECT.glob("patchkit/**/*"), *PROJECT.glob("patches/**/*")]
    source = "\n".join(file.read_text() for file in files if file.suffix in (".py", ".js", ".ts", ".sh"))
    assert messages
    assert [text for text in messages if not re.search(".+".join(map(re.escape, text.split("..."))), source)] == []


def test_the_reference_has_every_command() -> None:
    rows = re.findall(r"^\| (.*?) \|", (PROJECT / "docs/reference.md").read_text(), re.MULTILINE)
    assert set(patchkit.list_commands(click.Context(patchkit))) <= set(re.findall(r"`(\w+)", " ".join(rows)))


def test_the_changelog_begins_with_this_version() -> None:
    assert re.findall(r"^## (.*)", (PROJECT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == __version__


def test_the_example_manifests_are_valid() -> None:
    blocks = [block for page in PAGES for *_, language, block in PIECE.findall(page.read_text()) if language == "yaml"]
    manifests = [block for block in blocks if re.search(r"^format: 1", block, re.MULTILINE)]
    assert manifests
    for block in manifests:
        jsonschema.validate(yaml.safe_load(block), SCHEMA)


def sections(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", PIECE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=by_name)
def test_links_lead_to_files_and_sections(page: Path) -> None:
    prose = re.sub(r"`[^`\n]*`", "", PIECE.sub("", page.read_text()))
    for name, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not section or section in sections(target), f"{name}#{section}"
