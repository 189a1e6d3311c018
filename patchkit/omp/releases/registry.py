"""What patchkit asks of the registry."""

import json
import re
import shutil
import tarfile
from pathlib import Path
from typing import Any

from patchkit.base.errors import PatchkitError, Unavailable
from patchkit.base.tree import SCOPE
from patchkit.omp.bun import find_bun
from patchkit.omp.install.packages import PACKAGE
from patchkit.omp.releases.clients import (
    NPM_OPTIONS,
    ask_registry,
    empty_project,
    find_npm,
    isolating_options,
    npm_settings,
)

_VERSION = re.compile(r"\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?")


def require_version(text: str) -> str:
    """Refuse all but an exact version: a package manager would also take a range, an address or a folder."""
    if not _VERSION.fullmatch(text):
        raise PatchkitError(f"{text!r} is not a release of OMP.", "Give all three numbers, such as 18.2.3.")
    return text


def settings_for_bun() -> dict[str, str]:
    """Return npm's settings as Bun's variables. Bun reads ~/.npmrc, but not npm's other files or its proxy."""
    settings = npm_settings()
    names = {"registry": "BUN_CONFIG_REGISTRY", "https-proxy": "HTTPS_PROXY", "proxy": "HTTP_PROXY"}
    names["cafile"] = "NODE_EXTRA_CA_CERTS"
    # npm masks passwords; such a setting is left for Bun to find.
    return {name: value for key, name in names.items() if (value := settings.get(key)) and "***" not in value}


def _view(field: str, purpose: str) -> Any:
    """Return a field of what the registry says about OMP, or None if it has no such field."""
    npm = find_npm()
    client: list[str | Path] = [npm, "view", *NPM_OPTIONS] if npm else [find_bun(), "info", "--json"]
    with empty_project() as project:
        said = ask_registry([*client, f"{PACKAGE}@latest", field], project, purpose)
    found = json.loads(said.strip() or "null")
    return found[0] if isinstance(found, list) and found else found


def latest_version() -> str:
    """Return the newest release of OMP."""
    return require_version(str(_view("version", "find OMP's newest release")))


def release_dates() -> dict[str, str]:
    """Return when each release of OMP was published, in ISO 8601."""
    dates = _view("time", "list OMP's releases") or {}
    return {version: date for version, date in dates.items() if _VERSION.fullmatch(version)}


def download_tarball(package: str, version: str, into: Path) -> Path:
    """Fetch a release of a package (named without the scope) into a folder. The client checks its integrity."""
    name = f"{SCOPE}/{package}"
    require_version(version)
    with empty_project() as project:
        npm = find_npm()
        fetched = _pack_with_npm(npm, name, version, project) if npm else _pack_with_bun(name, version, project)
        into.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(fetched, into / f"{package}-{version}.tgz"))


def _pack_with_npm(npm: str, name: str, version: str, project: Path) -> Path:
    options = ["--ignore-scripts", "--pack-destination=.", "--no-dry-run", *NPM_OPTIONS]
    ask_registry([npm, "pack", f"{name}@{version}", *options], project, f"fetch {name}@{version}")
    return next(project.glob("*.tgz"))


def _pack_with_bun(name: str, version: str, project: Path) -> Path:
    """Bun cannot save a tarball, so have it unpack one into an empty cache, and pack that again.

    Its usual cache will not do: hand edits reach it through hardlinks. The lockfile holds Bun to the published
    integrity, and leaves out the package's dependencies.
    """
    bun, release = find_bun(), f"{name}@{version}"
    published = json.loads(ask_registry([bun, "info", release, "dist", "--json"], project, f"fetch {release}"))
    if not published.get("integrity"):
        raise Unavailable(f"The registry gives no integrity for {release}.", "Install npm, which can check its shasum.")
    wanted = {"dependencies": {name: version}}
    entry: list[object] = [release, published["tarball"], {}, published["integrity"]]
    (project / "package.json").write_text(json.dumps(wanted))
    (project / "bun.lock").write_text(
        json.dumps({"lockfileVersion": 1, "workspaces": {"": wanted}, "packages": {name: entry}})
    )
    ask_registry([bun, "install", "--frozen-lockfile", *isolating_options(project)], project, f"fetch {release}")
    tarball = project / "package.tgz"
    with tarfile.open(tarball, "w:gz", compresslevel=0, dereference=True) as archive:
        archive.add(project / "node_modules" / name, "package")
    return tarball
