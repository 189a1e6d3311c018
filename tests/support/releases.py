"""Real global installs of OMP, taken from npm once, cached, and cloned for each test.

By hand: `python -m tests.support.releases VERSION FOLDER [bun|npm]` makes one, and prints its package folder.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from unittest import mock

import locket
import pytest

from patchkit.base.tree import SCOPE
from patchkit.omp.bun import find_bun
from patchkit.omp.install.fresh import LEAN, native_addon
from patchkit.omp.install.packages import PACKAGE, Install

CACHE = Path(os.environ.get("PATCHKIT_TEST_CACHE") or Path(__file__).parents[2] / ".cache").resolve()
# Taken on import, before any test is given a throwaway home.
MACHINE = dict(os.environ)
_NPMRC = Path(MACHINE.get("npm_config_userconfig") or MACHINE.get("NPM_CONFIG_USERCONFIG") or Path.home() / ".npmrc")
_PACKAGES = {"bun": "install/global/node_modules", "npm": "lib/node_modules"}

# Not every registry has all the siblings of 18.2.9, so it runs with their nearest releases.
_LACKING = {"18.2.9": ["omp-stats", "omptype", "pi-ai", "pi-catalog", "pi-mnemopi", "pi-wire", "snapcompact"]}
_NEAREST_RELEASE = "18.2.11"
_HELD_BACK = ["pi-agent-core", "pi-natives", "pi-tui", "pi-utils"]

RealOmp = Callable[..., Install]


def npm_settings(home: Path) -> dict[str, str]:
    """Return the variables that let npm and Bun reach the machine's registry from a throwaway home."""
    home.mkdir(parents=True, exist_ok=True)
    if _NPMRC.is_file() and not (home / ".npmrc").exists():
        (home / ".npmrc").symlink_to(_NPMRC)
    # Install scripts would fetch a browser and models from elsewhere.
    (home / ".bunfig.toml").write_text("[install]\nignoreScripts = true\n")
    return {
        "npm_config_ignore_scripts": "true",
        "PUPPETEER_SKIP_DOWNLOAD": "1",
        "npm_config_cache": str(CACHE / "npm"),
        "npm_config_update_notifier": "false",
        "npm_config_fund": "false",
        "npm_config_audit": "false",
        "BUN_INSTALL_CACHE_DIR": str(CACHE / "bun"),
    }


@cache
def bun_folder() -> Path:
    """Return a folder that holds `bun` and no `omp`."""
    folder = CACHE / "bin"
    folder.mkdir(parents=True, exist_ok=True)
    with locket.lock_file(CACHE / "bin.lock"):
        if not (folder / "bun").exists():
            with mock.patch.dict(os.environ, {**MACHINE, "XDG_CACHE_HOME": str(CACHE / "xdg")}, clear=True):
                bun = find_bun().resolve()
            (folder / "bun").unlink(missing_ok=True)
            (folder / "bun").symlink_to(bun)
    return folder


def prefix_settings(prefix: Path, manager: str) -> dict[str, str]:
    """Return the variable that makes a package manager's global folder this prefix."""
    return {"BUN_INSTALL" if manager == "bun" else "npm_config_prefix": str(prefix)}


def install_globally(version: str, prefix: Path, manager: str = "bun", linker: str = "hoisted") -> Install:
    """Run `bun install -g` or `npm install -g` on a prefix, as a user would to install or to upgrade."""
    bun = bun_folder() / "bun"
    with tempfile.TemporaryDirectory() as home:
        kept = {name: value for name, value in MACHINE.items() if not name.startswith(("XDG_", "BUN_INSTALL"))}
        env = {**kept, "HOME": home, **npm_settings(Path(home)), **prefix_settings(prefix, manager)}
        with open(f"{home}/.bunfig.toml", "a") as settings:
            settings.write(f'linker = "{linker}"\nglobalStore = false\n')

        def add(package: str) -> None:
            command = [bun if manager == "bun" else "npm", "install", "-g", "--ignore-scripts", *LEAN, package]
            done = subprocess.run(command, env=env, cwd=home, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr

        if lacking := _LACKING.get(version):
            nearest = {f"{SCOPE}/{name}": _NEAREST_RELEASE for name in lacking}
            nearest |= {f"{SCOPE}/{name}": version for name in _HELD_BACK}
            (prefix / "install/global").mkdir(parents=True)
            (prefix / "install/global/package.json").write_text(json.dumps({"overrides": nearest}))
        add(f"{PACKAGE}@{version}")
        install = Install(prefix / _PACKAGES[manager] / PACKAGE)
        if addon := native_addon(install, bun):
            add(f"{addon.rpartition('@')[0]}@{_NEAREST_RELEASE}" if lacking else addon)
        if lacking:
            _relabel(install.packages["pi-natives"], _NEAREST_RELEASE)
    return Install(prefix / _PACKAGES[manager] / PACKAGE)


def _relabel(package: Path, version: str) -> None:
    """pi-natives loads only an addon of its own version."""
    path = package / "package.json"
    content = json.loads(path.read_bytes())
    path.unlink()
    path.write_text(json.dumps({**content, "version": version}, indent="\t"))


def cached_prefix(version: str, manager: str = "bun") -> Path:
    """Return the pristine global prefix of a release. Never write in it."""
    prefix = CACHE / "installs" / f"{manager}-{version}"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locket.lock_file(f"{prefix}.lock"):
        if not prefix.exists():
            unfinished = Path(f"{prefix}.part")
            shutil.rmtree(unfinished, ignore_errors=True)
            install_globally(version, unfinished, manager)
            unfinished.rename(prefix)
    return prefix


def clone_release(version: str, prefix: Path, manager: str = "bun") -> Install:
    """Make a disposable global install, with `omp` in `prefix/bin`. Its files are hardlinks: replace, never edit."""
    source = cached_prefix(version, manager)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    same_disk = source.stat().st_dev == prefix.parent.stat().st_dev
    subprocess.run(["cp", "-al" if same_disk else "-a", source, prefix], check=True)
    # The package manager's own records are the files that it rewrites in place.
    for record in [*prefix.glob("install/global/*.*"), *prefix.glob("lib/node_modules/.package-lock.json")]:
        content = record.read_bytes()
        record.unlink()
        record.write_bytes(content)
    # A hardlink's ctime, which the launcher watches, would change with every other clone.
    (prefix / "bin/omp").unlink()
    (prefix / "bin/omp").symlink_to((source / "bin/omp").readlink())
    return Install(prefix / _PACKAGES[manager] / PACKAGE)


def prefix_of(install: Install) -> Path:
    return next(folder for folder in install.root.parents if (folder / "bin/omp").is_symlink())


@pytest.fixture
def registry_access(monkeypatch: pytest.MonkeyPatch) -> None:
    """Let the test's own npm and Bun reach the registry, and put Bun on PATH."""
    for name, value in npm_settings(Path.home()).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(bun_folder()), prepend=os.pathsep)


@pytest.fixture
def real_omp(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, registry_access: None) -> Iterator[RealOmp]:
    """`real_omp(version, manager="bun")` makes a fresh global install. The latest one made is the `omp` on PATH."""
    prefixes: list[Path] = []

    def make(version: str, manager: str = "bun") -> Install:
        prefix = tmp_path / f"{manager}-{len(prefixes)}"
        prefixes.append(prefix)
        install = clone_release(version, prefix, manager)
        monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
        for name, value in prefix_settings(prefix, manager).items():
            monkeypatch.setenv(name, value)
        return install

    yield make
    for prefix in prefixes:
        shutil.rmtree(prefix, ignore_errors=True)


if __name__ == "__main__":
    print(clone_release(sys.argv[1], Path(sys.argv[2]).absolute(), *sys.argv[3:]).root)
