"""Putting the launcher's script in place, and taking it away.

OMP's updater replaces the first `omp` on PATH, also when it runs by itself inside a session. It refuses a symlink to
a script (18.2 and later), and leaves alone what has a manager.json one folder up (19). So the launcher is both.
"""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import patchkit
from patchkit.base.durable import replace_file, sync
from patchkit.base.errors import Finding, PatchkitError
from patchkit.base.folders import cache_dir, config_dir, make_state_dir, state_dir
from patchkit.commands.launcher.stamps import records_folder, stat_command
from patchkit.omp.install.on_path import commands_on_path, installed_launcher, is_launcher, launcher_link, shell_word

TEMPLATE = Path(__file__).with_name("omp.sh")
# Beside the link and not in the state folder, so that it outlives the loss of that folder and a move of the home.
_OWN_FOLDER = ".patchkit-launcher"
_SCRIPT = f"{_OWN_FOLDER}/bin/omp"


def _launcher_behind(path: Path) -> Path:
    """Return the `omp` that was installed, given any link to it. That of patchkit 0.1 is the script itself."""
    script = path.resolve()
    return script.parents[2] / "omp" if script.match(_SCRIPT) else script


def default_folder(real: Path) -> Path:
    """Where the launcher is now; else a usual folder, if it would work there; else a folder of our own."""
    if launcher := installed_launcher():
        return launcher.parent
    folders = [Path(folder).absolute() for folder in os.get_exec_path()]
    for usual in (Path.home() / ".local/bin", Path.home() / "bin"):
        if usual in folders[: folders.index(real.parent)] and not os.path.lexists(usual / "omp"):
            return usual
    return Path.home() / ".local/share/patchkit/bin"


def _whereabouts(launcher: Path) -> str:
    return (
        f"pk_home={shlex.quote(str(Path.home()))}\n"
        "# If the home folder has moved, so has all that lay in it.\n"
        f'[ "$0" -ef {shlex.quote(str(launcher))} ] && [ -d "$pk_home" ] || pk_home=${{HOME-}}\n'
    )


def _script(launcher: Path, real: Path) -> bytes:
    paths: dict[str, str | Path] = {
        "pk_python": sys.executable,
        "pk_modules": Path(patchkit.__file__).parent.parent,
        "pk_last_seen": real.parent,
        # An editor or cron starts omp with another environment, and the user's choice must be found all the same.
        "pk_config": config_dir().parent,
        "pk_state": state_dir().parent,
        "pk_cache": cache_dir().parent,
        **dict(zip(("pk_stat", "pk_stat_option", "pk_stat_format"), stat_command(), strict=True)),
    }
    settings = "\n".join(f"{name}={shell_word(path, 'pk_home')}" for name, path in paths.items())
    return os.fsencode(TEMPLATE.read_text().replace("@SETTINGS@", _whereabouts(launcher) + settings))


def require_posix() -> None:
    if os.name != "posix":
        raise PatchkitError(
            "The launcher is a POSIX shell script, so it needs Linux, macOS or WSL.",
            "On Windows, upgrade with `patchkit upgrade`, or run `patchkit apply` after `omp update`.",
        )


def _replace_link(link: Path, target: str) -> None:
    draft = link.with_name(f".{link.name}.{os.getpid()}")
    draft.symlink_to(target)
    draft.replace(link)
    sync([link.parent])


def install_launcher(folder: Path, real: Path) -> Path:
    """Write `folder/omp`. There is one launcher, so an earlier one elsewhere goes."""
    launcher, script, earlier = folder.resolve() / "omp", folder.resolve() / _SCRIPT, installed_launcher()
    is_ours = os.readlink(launcher) == _SCRIPT if launcher.is_symlink() else is_launcher(launcher)
    if os.path.lexists(launcher) and not is_ours:
        raise Finding(f"{launcher} is not patchkit's, so nothing was changed.", "Name another folder with --dir.")
    replace_file(script.parents[1] / "manager.json", json.dumps({"name": "patchkit"}).encode())
    replace_file(script, _script(launcher, real), mode=0o755)
    _replace_link(launcher, _SCRIPT)
    if earlier and earlier.parent.resolve() != launcher.parent:
        _delete(earlier)
    make_state_dir()
    records_folder().mkdir(parents=True, exist_ok=True)
    _replace_link(launcher_link(), os.path.relpath(launcher, launcher_link().parent.resolve()))
    return folder.absolute() / "omp"


def renew_launcher(running: Path | None, real: Path) -> None:
    """Write the launcher again if another patchkit wrote it, the home has moved, or the state has forgotten it."""
    known = installed_launcher()
    found = running or next(filter(is_launcher, commands_on_path()), None)
    if not (launcher := known or (found and _launcher_behind(found))):
        return
    script, body = os.fsdecode(launcher.read_bytes()), TEMPLATE.read_text().partition("@SETTINGS@")[2]
    if not script.endswith(body):
        shutil.rmtree(records_folder(), ignore_errors=True)  # Their layout goes with the script.
    elif known and launcher.is_symlink() and _whereabouts(launcher) in script:
        return
    install_launcher(launcher.parent, real)


def _delete(launcher: Path) -> None:
    launcher.unlink(missing_ok=True)
    shutil.rmtree(launcher.with_name(_OWN_FOLDER), ignore_errors=True)


def remove_launchers(folder: Path | None) -> list[Path]:
    """Delete the launcher in `folder`, or else every one that can be found. Return them."""
    candidates = [folder / "omp"] if folder else [launcher_link(), *commands_on_path()]
    found = list(dict.fromkeys(_launcher_behind(path) for path in candidates if is_launcher(path)))
    for launcher in found:
        _delete(launcher)
    if not is_launcher(launcher_link()):
        shutil.rmtree(launcher_link().parent, ignore_errors=True)
    return found
