"""Runs the examples in the README and the docs, page by page, on real releases.

Every `console` block is run, and its output compared; `...` stands for any text, and `~` for the home folder. Every
`yaml` block that starts with `format: 1` is held against the schema. Comments set the stage:

    <!-- omp: 14.9.9 -->      a global Bun install of this release in ~/.bun; later ones upgrade it
    <!-- $ command -->        a step that the page describes in words
    <!-- file: ~/path -->     the next block is saved as this file
"""

import doctest
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import jsonschema
import pytest
import yaml

from patchkit.manifest.schema import SCHEMA
from tests.support.releases import clone_release, install_globally

PROJECT = Path(__file__).parents[1]
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")])
PIECE = re.compile(r"<!-- (omp:|\$|file:) (.*?) -->|^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PROGRESS = re.compile(r"^[A-Z].* \.\.\.\n", re.MULTILINE)


def by_name(page: Path) -> str:
    return page.name


def shell(command: str, home: Path) -> subprocess.CompletedProcess[str]:
    assert not re.match(r"omp\b", command), "OMP calls out unasked, so an example cannot run it directly"
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    return subprocess.run(["bash", "-c", command], cwd=home, text=True, timeout=900, **output)


def run_transcript(transcript: str, home: Path) -> None:
    for example in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        command, _, shown = example.partition("\n")
        printed = PROGRESS.sub("", shell(command, home).stdout).replace(str(home), "~")
        expected = PROGRESS.sub("", shown)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected, printed, flags), f"$ {command}\n{printed}"


@pytest.mark.real
@pytest.mark.parametrize("page", [page for page in PAGES if "```console" in page.read_text()], ids=by_name)
def test_the_examples_print_what_the_page_shows(page: Path, home: Path, registry_access, monkeypatch) -> None:
    prefix = home / ".bun"
    monkeypatch.setenv("BUN_INSTALL", str(prefix))
    folders = [home / ".local/bin", prefix / "bin", sysconfig.get_path("scripts")]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)), prepend=os.pathsep)
    destination = None
    for directive, argument, language, block in PIECE.findall(page.read_text()):
        if directive == "omp:":
            (install_globally if prefix.exists() else clone_release)(argument, prefix)
        elif directive == "$":
            done = shell(argument, home)
            assert done.returncode == 0, done.stdout
        elif directive == "file:":
            destination = Path(argument).expanduser()
        elif destination:
            destination.parent.mkdir(parents=True, exist_ok=True)
            destination.write_text(block)
            destination = None
        elif language == "console":
            run_transcript(block, home)
    shutil.rmtree(prefix, ignore_errors=True)


def test_the_example_manifests_are_valid() -> None:
    blocks = [block for page in PAGES for *_, language, block in PIECE.findall(page.read_text()) if language == "yaml"]
    manifests = [block for block in blocks if re.search(r"^format: 1", block, re.MULTILINE)]
    assert manifests
    for block in manifests:
        jsonschema.validate(yaml.safe_load(block), SCHEMA)


@pytest.mark.parametrize("page", PAGES, ids=by_name)
def test_links_lead_to_files(page: Path) -> None:
    prose = PIECE.sub("", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"`[^`\n]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []
