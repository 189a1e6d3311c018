"""Putting the launcher's script in place, and taking it away."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import patchkit
from patchkit.base.durable import sync
from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.folders import cache_dir, config_dir, state_dir
from patchkit.commands.launcher.stamps import records_folder, stat_command
from patchkit.omp.install.on_path import commands_on_path, is_launcher, launcher_link


def default_folder(real: Path) -> Path:
    """Where the launcher is now; else ~/.local/bin, if it would work there; else a folder of our own."""
    if is_launcher(launcher_link()):
        return launcher_link().readlink().parent
    usual, folders = Path.home() / ".local/bin", [Path(folder).absolute() for folder in os.get_exec_path()]
    if usual in folders[: folders.index(real.parent)] and not os.path.lexists(usual / "omp"):
        return usual
    return state_dir() / "bin"


def _script(real: Path) -> bytes:
    settings = {
        "pk_python": sys.executable,
        "pk_modules": Path(patchkit.__file__).parent.parent,
        "pk_records": records_folder(),
        "pk_last_seen": real.parent,
    }
    # An editor or cron starts omp with another environment, and the user's choice must be found all the same.
    folders = {
        "HOME": Path.home(),
        "XDG_CONFIG_HOME": config_dir().parent,
        "XDG_STATE_HOME": state_dir().parent,
        "XDG_CACHE_HOME": cache_dir().parent,
    }
    parts = {
        "SETTINGS": "\n".join(f"{name}={shlex.quote(str(value))}" for name, value in settings.items()),
        "FOLDERS": " ".join(f"{name}={shlex.quote(str(value))}" for name, value in folders.items()),
        "STAT": shlex.join(stat_command()),
    }
    template = Path(__file__).with_name("omp.sh").read_text()
    return os.fsencode(re.sub("@([A-Z]+)@", lambda match: parts[match[1]], template))


def require_posix() -> None:
    if os.name != "posix":
        raise PatchkitError(
            "The launcher is a POSIX shell script, so it needs Linux, macOS or WSL.",
            "On Windows, upgrade with `patchkit upgrade`, or run `patchkit apply` after `omp update`.",
        )


def install_launcher(folder: Path, real: Path) -> Path:
    """Write `folder/omp`. There is one launcher, so an earlier one elsewhere goes."""
    launcher = folder.absolute() / "omp"
    if os.path.lexists(launcher) and (launcher.is_symlink() or not is_launcher(launcher)):
        raise Finding(f"{launcher} is not patchkit's, so nothing was changed.", "Name another folder with --dir.")
    folder.mkdir(parents=True, exist_ok=True)
    draft = launcher.with_name(f".omp.{os.getpid()}")
    try:
        draft.write_bytes(_script(real))
        draft.chmod(0o755)
        sync([draft])
        draft.replace(launcher)
    finally:
        draft.unlink(missing_ok=True)
    link = launcher_link()
    if is_launcher(link) and not link.samefile(launcher):
        link.readlink().unlink()
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(launcher)
    return launcher


def remove_launchers(folder: Path | None) -> list[Path]:
    """Delete the launcher in `folder`, or else every one that can be found. Return them."""
    candidates = [folder / "omp"] if folder else [launcher_link(), *commands_on_path()]
    found = list(dict.fromkeys(path.resolve() for path in candidates if is_launcher(path)))
    for launcher in found:
        launcher.unlink()
    if not is_launcher(launcher_link()):
        shutil.rmtree(launcher_link().parent, ignore_errors=True)
    return found
