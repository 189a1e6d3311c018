"""The registry, reached only through the user's own npm or Bun, so that their mirror, login and proxy settings hold."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.tree import SCOPE
from patchkit.omp.install.packages import PACKAGE

_VERSION = re.compile(r"\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?")
_TIMEOUT_SECONDS = 1800
# npm's defaults keep an offline user waiting for minutes.
_IMPATIENT = ["--fetch-retries=0", "--fetch-timeout=30000", "--no-update-notifier", "--loglevel=error"]


def require_version(text: str) -> str:
    """Refuse all but an exact version: a package manager would also take a range, an address or a folder."""
    if not _VERSION.fullmatch(text):
        raise PatchkitError(f"{text!r} is not a release of OMP.", "Give all three numbers, such as 18.2.3.")
    return text


def run_client(argv: Sequence[str | Path], cwd: Path, purpose: str, env: Mapping[str, str] | None = None) -> str:
    """Run a package manager and return its output. `purpose` completes "Cannot ..."."""
    try:
        done = subprocess.run(
            argv,
            cwd=cwd,
            # Bun puts BUN_OPTIONS ahead of its subcommand, and may then take that for a script.
            env={**os.environ, "NO_COLOR": "1", "BUN_OPTIONS": "", **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        said = f"no answer in {_TIMEOUT_SECONDS} seconds"
    else:
        if done.returncode == 0:
            return done.stdout
        said = _complaint(done.stderr.strip() or done.stdout)
    raise Unavailable(
        f"Cannot {purpose}. {Path(argv[0]).stem} says: {said}",
        "Check the version, your connection and your registry settings.",
    )


def _complaint(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [re.sub(r"^(npm )?error:? (notarget )?", "", line) for line in lines if "error" in line.lower()]
    # A mirror's address may carry a password.
    return re.sub(r"//[^/@\s]+@", "//", "; ".join((errors or lines)[:2]))


@contextmanager
def _project() -> Iterator[Path]:
    """An empty project, so that no settings are picked up from the working directory."""
    with tempfile.TemporaryDirectory(prefix="patchkit-") as folder:
        Path(folder, "package.json").write_text("{}")
        yield Path(folder)


def _npm() -> str | None:
    """Return npm, unless it is missing or the user's registry is set where only Bun looks."""
    folders = [os.environ.get("XDG_CONFIG_HOME") or Path.home(), Path.home()]
    settings = [path for folder in folders if (path := Path(folder, ".bunfig.toml")).is_file()]
    set_for_bun = os.environ.get("BUN_CONFIG_REGISTRY") or any(
        re.search(rb"(?m)^[^#\n]*\b(registry|scopes)\b", path.read_bytes()) for path in settings
    )
    return None if set_for_bun and shutil.which("bun") else shutil.which("npm")


def _bun() -> Path:
    from patchkit.omp.bun import find_bun

    return find_bun()


def settings_for_bun() -> dict[str, str]:
    """Return npm's settings as Bun's variables. Bun reads ~/.npmrc, but not npm's other files or its proxy."""
    if not (npm := _npm()):
        return {}
    with _project() as project:
        settings = json.loads(run_client([npm, "config", "list", "--json"], project, "read npm's settings"))
    names = {"registry": "BUN_CONFIG_REGISTRY", "https-proxy": "HTTPS_PROXY", "proxy": "HTTP_PROXY"}
    names["cafile"] = "NODE_EXTRA_CA_CERTS"
    # npm masks passwords; such a setting is left for Bun to find.
    return {name: value for key, name in names.items() if (value := settings.get(key)) and "***" not in value}


def latest_version() -> str:
    """Return the newest release of OMP."""
    npm = _npm()
    client: list[str | Path] = [npm, "view", *_IMPATIENT] if npm else [_bun(), "info"]
    with _project() as project:
        return run_client([*client, f"{PACKAGE}@latest", "version"], project, "find OMP's newest release").strip()


def download_tarball(package: str, version: str, into: Path) -> Path:
    """Fetch a release of a package (named without the scope) into a folder. The client checks its integrity."""
    name = f"{SCOPE}/{package}"
    require_version(version)
    with _project() as project:
        npm = _npm()
        fetched = _pack_with_npm(npm, name, version, project) if npm else _pack_with_bun(name, version, project)
        into.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(fetched, into / f"{package}-{version}.tgz"))


def _pack_with_npm(npm: str, name: str, version: str, project: Path) -> Path:
    options = ["--ignore-scripts", "--pack-destination=.", "--no-dry-run", *_IMPATIENT]
    run_client([npm, "pack", f"{name}@{version}", *options], project, f"fetch {name}@{version}")
    return next(project.glob("*.tgz"))


def _pack_with_bun(name: str, version: str, project: Path) -> Path:
    """Bun cannot save a tarball, so have it unpack one into an empty cache, and pack that again.

    Its usual cache will not do: hand edits reach it through hardlinks. The lockfile holds Bun to the published
    integrity, and leaves out the package's dependencies.
    """
    bun, release = _bun(), f"{name}@{version}"
    published = json.loads(run_client([bun, "info", release, "dist", "--json"], project, f"fetch {release}"))
    if not published.get("integrity"):
        raise Unavailable(f"The registry gives no integrity for {release}.", "Install npm, which can check its shasum.")
    wanted = {"dependencies": {name: version}}
    entry: list[object] = [release, published["tarball"], {}, published["integrity"]]
    (project / "package.json").write_text(json.dumps(wanted))
    (project / "bun.lock").write_text(
        json.dumps({"lockfileVersion": 1, "workspaces": {"": wanted}, "packages": {name: entry}})
    )
    run_client([bun, "install", "--frozen-lockfile", *isolating_options(project)], project, f"fetch {release}")
    tarball = project / "package.tgz"
    with tarfile.open(tarball, "w:gz", compresslevel=1, dereference=True) as archive:
        archive.add(project / "node_modules" / name, "package")
    return tarball


def isolating_options(scratch: Path) -> list[str]:
    """Return the options of a `bun install` that runs no scripts and shares no files with any other install."""
    return ["--ignore-scripts", "--linker=hoisted", f"--cache-dir={scratch / 'cache'}"]
