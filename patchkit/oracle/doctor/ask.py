"""Asks the install's own code what it makes of the user's set-up.

Only the two modules that find OMP's folders and variables run in the user's home. All else runs confined, on copies.
"""

import base64
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patchkit.base.errors import PatchkitError
from patchkit.base.redact import redact
from patchkit.base.tree import SCOPE
from patchkit.omp.install.packages import Install
from patchkit.omp.sandbox import Confinement, TimedOut, confine
from patchkit.omp.wire import Response
from patchkit.oracle.doctor.answers import Answers, read_answers
from patchkit.oracle.home import AGENT_FOLDER

_SCRIPTS = Path(__file__).parent / "scripts"
_TIMEOUT = 120
_SETTINGS_SUFFIXES = (".yml", ".yaml", ".json", ".jsonc")
_OVERLAYS = "PI_CONFIG_FILES"
# These would lead OMP out of the throwaway home, or change how Bun runs.
_LEFT_OUT = re.compile(
    r"(?i)(XDG|BUN|NODE|PATCHKIT)_.*(?<!KEY)|(.*_)?(DIR|ROOT|HOME|PATH|FILE|DB|LOG|CACHE|SOCKET|PWD|TMP|TEMP)"
    r"|.*(PROFILE|APPDATA|TMPDIR)"
)


class Surroundings(NamedTuple):
    """What `omp` would find if it were started in the working folder."""

    env: dict[str, str]  # with what the `.env` files add
    folder: str  # of config.yml
    databases: dict[str, str]  # the path of each, by its usual name


def find_surroundings(install: Install) -> Surroundings:
    if "pi-utils" not in install.packages:
        raise PatchkitError(
            f"doctor runs OMP's code, and {install.root} lacks its dependencies.", "Name a whole install."
        )
    with confine(install) as confinement:
        # A project's own bunfig.toml could preload any code.
        (confinement.home / "bunfig.toml").touch()
        kept = {
            name: value for name, value in confinement.environment.items() if name.startswith(("BUN_", "TMP", "TEMP"))
        }
        options = ["--no-install", f"--config={confinement.home / 'bunfig.toml'}"]
        here = _running(confinement, "surroundings.js", options)._replace(
            environment={**os.environ, **kept, "BUN_OPTIONS": ""}, cwd=Path.cwd()
        )
        done = here.run([str(install.packages["pi-utils"])], _TIMEOUT)
    try:
        found = Surroundings(**json.loads(done.stdout))
    except ValueError:
        raise _unanswered(install, "where its settings are", done.stderr) from None
    env = {name: value for name, value in found.env.items() if name not in kept}
    return found._replace(env=env | {name: os.environ[name] for name in kept if name in os.environ})


def rehearse(
    install: Install, surroundings: Surroundings, query: str, choice: str | None, replies: Mapping[str, Response]
) -> Answers:
    """Let OMP search with no network. Its requests get `replies`, by their address, or else a refusal."""
    variables = {name: value for name, value in surroundings.env.items() if not _LEFT_OUT.fullmatch(name)}
    with confine(install, variables=variables) as confinement:
        originals = _copy_settings(surroundings, confinement)
        question = {
            "root": str(install.root),
            "packages": [f"{SCOPE}/{name}" for name in install.packages],
            "files": list(originals),
            "credentials": str(confinement.home / AGENT_FOLDER / "agent.db"),
            "query": query,
            "choice": choice,
            "replies": {url: _encoded(reply) for url, reply in replies.items()},
        }
        asked, answered = confinement.home / "question.json", confinement.home / "answer.json"
        asked.write_text(json.dumps(question))
        try:
            done = _running(confinement, "rehearse.js").run([str(asked), str(answered)], _TIMEOUT)
        except TimedOut:
            raise PatchkitError(f"OMP {install.version} did not say where a search goes within {_TIMEOUT} s.") from None
        if not answered.exists():
            raise _unanswered(install, "where a search goes", done.stderr)
        text = answered.read_text(encoding="utf-8")
        for copy, original in {**originals, str(confinement.home / AGENT_FOLDER): surroundings.folder}.items():
            old, new = (json.dumps(path, ensure_ascii=False)[1:-1] for path in (copy, original))
            text = text.replace(old, new)
    return read_answers(json.loads(text))


def _running(confinement: Confinement, script: str, options: Sequence[str] = ()) -> Confinement:
    """Return the same confinement, for a script of ours in place of `omp`."""
    bun, *preloads, _ = confinement.command
    return confinement._replace(command=[bun, *options, *preloads, str(_SCRIPTS / script)])


def _copy_settings(surroundings: Surroundings, confinement: Confinement) -> Mapping[str, str]:
    """Copy what OMP may read of the user's and the project's. Return the original of each settings file's copy."""
    agent = confinement.home / AGENT_FOLDER
    copies: dict[Path, Path] = {}
    for folder, copy in ((Path(surroundings.folder), agent), (Path.cwd() / ".omp", confinement.cwd / ".omp")):
        copy.mkdir(parents=True, exist_ok=True)
        found = (path for path in folder.glob("*") if path.suffix in _SETTINGS_SUFFIXES and path.is_file())
        copies |= {copy / path.name: path for path in found}
    if overlays := list(filter(None, surroundings.env.get(_OVERLAYS, "").split(os.pathsep))):
        moved = {confinement.home / f"overlay-{n}.yml": Path(path).expanduser() for n, path in enumerate(overlays)}
        confinement.environment[_OVERLAYS] = os.pathsep.join(map(str, moved))
        copies |= moved
    for copy, original in copies.items():
        shutil.copyfile(original, copy)
    # As files: SQLite writes beside a database even to read it.
    for name, path in surroundings.databases.items():
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(path + suffix, agent / (name + suffix))
    return {str(copy): str(original) for copy, original in copies.items()}


def _encoded(reply: Response) -> dict[str, object]:
    return {
        "status": reply.status,
        "type": reply.content_type,
        "body": base64.b64encode(b"".join(reply.chunks)).decode(),
    }


def _unanswered(install: Install, question: str, stderr: str) -> PatchkitError:
    said = next((line for line in stderr.splitlines() if re.match(r"\w*[Ee]rror: ", line)), "Bun gave no reason.")
    return PatchkitError(
        f"OMP {install.version} could not be asked {question}. {redact(said)}",
        "If `omp q test` runs, this release keeps its code elsewhere than doctor expects.",
    )
