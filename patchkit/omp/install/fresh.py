"""Installs a release into a folder of our own, sharing no file with the user's installs or caches."""

import json
import tempfile
from pathlib import Path

from patchkit.base import progress
from patchkit.base.tree import SCOPE
from patchkit.omp.bun import find_bun
from patchkit.omp.install.packages import PACKAGE, Install, read_package_json
from patchkit.omp.machine import reporting_full
from patchkit.omp.releases.clients import ask_registry, isolating_options, run_client
from patchkit.omp.releases.registry import require_version, settings_for_bun

# Speech and embedding models, which take most of the space and no part in a check.
LEAN = ["--omit=optional", "--omit=peer"]


def install_release(version: str, folder: Path, lean: bool = True) -> Install:
    """Install a release that runs. A lean one serves for checks, a whole one for daily use."""
    require_version(version)
    bun, settings = find_bun(), settings_for_bun()
    progress.step(f"Installing OMP {version} in a folder of its own")
    folder = folder.absolute()
    with reporting_full(folder.parent):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_text(json.dumps({"private": True}))
    # Beside the install, so that files are linked out of the cache instead of copied.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        settings["BUN_TMPDIR"] = scratch
        add = [str(bun), "add", "--exact", *isolating_options(Path(scratch)), *(LEAN if lean else [])]
        ask_registry([*add, f"{PACKAGE}@{version}"], folder, f"install OMP {version}", settings)
        install = Install(folder / "node_modules" / PACKAGE)
        if lean and (addon := native_addon(install, bun)):
            ask_registry([*add, addon], folder, f"install {addon}", settings)
    return Install(install.root)


def native_addon(install: Install, bun: Path) -> str | None:
    """Return the one optional package that a release cannot start without, if it has one."""
    natives = install.folder_of("pi-natives")
    addons = read_package_json(natives).get("optionalDependencies") if natives else None
    if not addons:
        return None
    platform = run_client([bun, "--print", "process.platform + '-' + process.arch"], install.root, "run Bun").strip()
    name = f"{SCOPE}/pi-natives-{platform}"
    return f"{name}@{addons[name]}" if name in addons else None
