"""A tiny stand-in for OMP, with releases of its own, for the tests that are about patchkit and not about OMP."""

import contextlib
import io
import json
import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pytest
import yaml

from patchkit.base.tree import MAIN, SCOPE, File, Overlay, join_path, split_path
from patchkit.cli.main import main
from patchkit.diffs.write import write_diff
from patchkit.omp.releases.packs import write_pack
from patchkit.omp.releases.published import release_folder
from tests.support.bun_types import lend_bun_types

Files = Mapping[str, str | bytes | File | None]

GREET = """\
import { shout } from "./loud";

export function greet(name: string): string {
\tconst greeting = "hello";
\tconst mark = "!";
\treturn shout(`${greeting} ${name}${mark}`);
}

export function leave(name: string): string {
\tconst farewell = "goodbye";
\treturn `${farewell} ${name}`;
}
"""
SOURCES: Files = {
    "src/cli.ts": 'import { greet } from "./greet";\n\nconsole.log(JSON.stringify({ type: "ready" }), greet(""));\n',
    "src/greet.ts": GREET,
    "src/loud.ts": "export function shout(text: string): string {\n\treturn text.toUpperCase();\n}\n",
    "README.md": "# A toy\n",
}


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def run_patchkit(*arguments: object) -> Run:
    """Run the command line in this process."""
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", "surrogateescape", write_through=True) for _ in range(2)]
    with contextlib.redirect_stdout(streams[0]), contextlib.redirect_stderr(streams[1]):
        status = main([str(argument) for argument in arguments])
    out, err = (stream.buffer.getvalue().decode(errors="surrogateescape") for stream in streams)
    return Run(status, out, err)


def as_file(content: str | bytes | File | None) -> File | None:
    return File(content.encode()) if isinstance(content, str) else File(content) if type(content) is bytes else content


def snapshot(folder: Path) -> dict[str, object]:
    """Every file with its bytes and its mode, and every folder."""
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), path.stat().st_mode) if path.is_file() else None
        for path in folder.rglob("*")
    }


class Toy:
    def __init__(self, folder: Path) -> None:
        self.root = folder / "prefix/node_modules" / SCOPE / MAIN
        self.manifest = folder / "dotfiles/manifest.yaml"
        self.releases: dict[str, dict[str, File]] = {}
        self.entries: list[dict[str, Any]] = []
        self.version = ""

    def publish(self, version: str, files: Files = {}, cached: bool = True, entry: str = "src/cli.ts") -> None:
        """Make a release of the usual sources and `files`. One that is not `cached` cannot be had."""
        tree = {path: file for path, content in {**SOURCES, **files}.items() if (file := as_file(content))}
        packages = {split_path(path)[0] for path in tree}
        for package in packages:
            description: dict[str, object] = {"name": f"{SCOPE}/{package}", "version": version}
            if package == MAIN:
                siblings = {f"{SCOPE}/{name}": version for name in sorted(packages - {MAIN})}
                description |= {"bin": {"omp": entry}, "dependencies": siblings}
            if given := tree.get(join_path(package, "package.json")):
                description |= json.loads(given.data)
            tree[join_path(package, "package.json")] = File(json.dumps(description).encode())
        self.releases[version] = tree
        for package in packages if cached else ():
            own = [(split_path(path)[1], file) for path, file in tree.items() if split_path(path)[0] == package]
            write_pack(release_folder(version) / f"{package}.pack", own)

    def install(self, version: str) -> None:
        """Install, reinstall or upgrade: as npm does, this wipes the folder."""
        shutil.rmtree(self.root, ignore_errors=True)
        self.version = version
        self.edit(self.releases[version])

    def edit(self, files: Files) -> None:
        for path, content in files.items():
            location = self.root / path
            location.unlink(missing_ok=True)
            if file := as_file(content):
                location.parent.mkdir(parents=True, exist_ok=True)
                location.write_bytes(file.data)
                location.chmod(0o755 if file.executable else 0o644)

    def read(self, path: str) -> str:
        return (self.root / path).read_bytes().decode()

    def replace(self, path: str, old: str, new: str) -> None:
        assert old in self.read(path)
        self.edit({path: self.read(path).replace(old, new, 1)})

    def diff(self, files: Files, on: Files = {}, base: str | None = None) -> bytes:
        before = Overlay(self.releases[base or self.version], {path: as_file(text) for path, text in on.items()})
        return write_diff(before, {path: as_file(content) for path, content in files.items()})

    def add_patch(self, name: str, diff: Files | bytes, variant: Mapping[str, Any] = {}, **fields: Any) -> Path:
        """List a patch, or replace one. Return its diff file."""
        file = self.manifest.parent / f"{name}.diff"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(diff if isinstance(diff, bytes) else self.diff(diff))
        chosen = {key: value for key, value in {"base": self.version, "diff": file.name, **variant}.items() if value}
        entry = {"id": name, **fields, "variants": [chosen]}
        known = [other["id"] for other in self.entries]
        self.entries = [entry if other["id"] == name else other for other in self.entries] + [entry] * (
            name not in known
        )
        self.save_manifest()
        return file

    def save_manifest(self) -> None:
        self.manifest.write_text(yaml.safe_dump({"format": 1, "patches": self.entries}, sort_keys=False))

    def arguments(self, *arguments: object) -> list[str]:
        return ["--root", str(self.root), "--manifest", str(self.manifest), *map(str, arguments)]

    def run(self, *arguments: object) -> Run:
        return run_patchkit(*self.arguments(*arguments))

    def ok(self, *arguments: object) -> Run:
        done = self.run(*arguments)
        assert done.status == 0, done
        return done

    def apply(self, *arguments: object) -> Run:
        return self.ok("apply", "--no-verify", *arguments)

    def states(self) -> dict[str, str]:
        return {patch["id"]: patch["state"] for patch in self.run("status", "--json").json["patches"]}

    def snapshot(self) -> dict[str, object]:
        return snapshot(self.root)


@pytest.fixture
def offline(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Point npm at a port of ours on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("npm_config_registry", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture
def toy(tmp_path: Path, home: Path, registry_access: None, offline: None) -> Iterator[Toy]:
    """Release 1.0.0, installed, with an empty manifest. `registry_access` is for Bun, which runs the checks."""
    umask = os.umask(0o022)
    lend_bun_types()
    made = Toy(tmp_path)
    made.publish("1.0.0")
    made.install("1.0.0")
    made.manifest.parent.mkdir()
    made.save_manifest()
    yield made
    os.umask(umask)
