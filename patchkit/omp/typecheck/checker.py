"""Runs `bun check` on a project, and reads what it prints."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from patchkit.base.errors import CheckFailed, Unavailable
from patchkit.omp.bun import empty_environment, fetch_bun, fetch_tool, find_bun
from patchkit.omp.machine import scratch_folder
from patchkit.omp.sandbox import Confinement
from patchkit.omp.typecheck.problems import TypeProblem, means_crash
from patchkit.omp.typecheck.project import CODE, path_at

_FIRST_WITH_CHECK = Version("1.4.4")
_TIMEOUT = 300
_OPTIONS = {
    "target": "ESNext",
    "lib": ["ESNext"],
    "module": "ESNext",
    "moduleResolution": "Bundler",
    "moduleDetection": "force",
    "customConditions": ["bun"],
    "jsx": "preserve",
    "types": ["bun"],
    "strict": True,
    "skipLibCheck": True,
    "allowArbitraryExtensions": True,
    "allowImportingTsExtensions": True,
    "resolveJsonModule": True,
    # Bun compiles each file alone, so it fails on a type that is re-exported as if it were a value.
    "isolatedModules": True,
    "noEmit": True,
}
# One error that a working check must report, and can only if it has Bun's own types.
_PROBE, _PROBE_CODE = "probe.ts", 2322
_DECLARED_BY_BUN = {".txt", ".toml", ".yaml", ".yml", ".jsonc", ".json5", ".xml", ".html"}
_AS_TEXT = 'declare module "*%s" { const text: string; export default text; }\n'
_ERROR = re.compile(r"(?P<place>.+?)\((?P<line>\d+),(?P<column>\d+)\): error TS(?P<code>\d+): (?P<message>.*)")


class Checker(NamedTuple):
    bun: Path
    version: str
    types: Path

    def own_files(self, endings: set[str]) -> dict[str, str]:
        """Return the files that a project needs beside OMP's, whose names have these endings."""
        assets = sorted(ending for ending in endings - {*CODE, *_DECLARED_BY_BUN} if ending[1:].isalnum())
        files = {
            _PROBE: "export const probe: number = Bun.version;\n",
            "assets.d.ts": "".join(_AS_TEXT % ending for ending in assets),
        }
        settings = {
            "compilerOptions": {**_OPTIONS, "typeRoots": [self.types.parent.as_posix()]},
            "include": [*files, "packages/*/src"],
            # The dashboard's code is for the browser, and the types that it needs are not installed.
            "exclude": ["packages/omp-stats/src/client"],
        }
        return {**files, "tsconfig.json": json.dumps(settings)}

    def errors_in(self, folder: Path) -> tuple[list[TypeProblem], bool]:
        """Return a project's errors, and whether types were checked at all: an error of syntax prevents that."""
        # To a Bun that cannot check incrementally, `--incremental` is a compiler option without effect.
        done = _run(self.bun, ["check", "--no-script", "--no-pretty", "--all", "--incremental"], folder)
        # Indented lines explain the error above them.
        lines = [line for line in done.stdout.split("\n") if line[:1].strip()]
        errors = [error for line in lines if (error := _ERROR.fullmatch(line))]
        complete = any((error["place"], int(error["code"])) == (_PROBE, _PROBE_CODE) for error in errors)
        sources = cache(lambda place: re.split(r"\r\n|[\n\r\u2028\u2029]", _text(folder / place)))
        problems = []
        for error in errors:
            if path := path_at(error["place"]):
                line, column, code = (int(error[name]) for name in ("line", "column", "code"))
                message = error["message"].replace(f"{folder.as_posix()}/packages/", "")
                source = "".join(sources(error["place"])[line - 1 : line]).strip()[:500]
                crashes = not complete or means_crash(code, message)
                problems.append(TypeProblem(path, line, column, code, message, source, crashes))
        if done.returncode != 1 or len(errors) < len(lines) or not (complete or problems):
            strange = [line for line in lines if not _ERROR.fullmatch(line)] or done.stderr.splitlines() or ["nothing"]
            raise Unavailable(
                f"The type checker of Bun {self.version} gave no usable answer (exit status {done.returncode}). "
                f"It said: {strange[0][:200]}"
            )
        return problems, complete


def _text(file: Path) -> str:
    return file.read_bytes().decode("utf-8-sig", "replace")


def find_checker() -> Checker:
    """Return the user's Bun if it can check types, else a fetched one, with the types of Bun itself."""
    for find in (find_bun, fetch_bun):
        version = _version_of(bun := find())
        if version and version >= _FIRST_WITH_CHECK:
            # The newest types that are not ahead of this Bun.
            return Checker(bun, str(version), fetch_tool(f"@types/bun@1 - {version}"))
    raise Unavailable(f"No Bun of version {_FIRST_WITH_CHECK} or later can be had.", "Run `bun upgrade`.")


def _version_of(bun: Path) -> Version | None:
    try:
        return Version(_run(bun, ["--version"]).stdout.strip().partition("-")[0])
    except InvalidVersion:
        return None


def _run(bun: Path, arguments: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    with scratch_folder() as home:
        try:
            return Confinement([str(bun)], empty_environment(home), home, folder or home).run(arguments, _TIMEOUT)
        except CheckFailed:
            raise Unavailable(f"Bun's type checker did not finish within {_TIMEOUT} s.") from None
