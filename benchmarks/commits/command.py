"""Run one port through a default `patchkit apply`, on a real install of its target."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from patchkit.diffs.write import write_diff
from tests.support.releases import CACHE, bun_folder, clone_release, npm_settings

from .cases import Case, sources


def apply_by_default(case: Case, work: Path) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory(dir=work) as name:
        folder = Path(name)
        install = clone_release(case.target, folder / "prefix")
        (folder / "undo.diff").write_bytes(write_diff(sources(case.base), case.changes))
        (folder / "tmp").mkdir()
        environment = npm_settings(folder / "home") | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(folder / "tmp"))
        environment |= {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(CACHE / "xdg")}
        environment["PYTHONPATH"] = str(Path(__file__).parents[2])
        environment["PATH"] = os.pathsep.join([str(folder / "prefix/bin"), str(bun_folder()), os.environ["PATH"]])

        def patchkit(*arguments: str) -> subprocess.CompletedProcess[str]:
            command = [sys.executable, "-m", "patchkit", *arguments, "--root", str(install.root)]
            return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)

        imported = patchkit("import", "undo.diff", "--id", "undo", "--base", case.base)
        assert "undo" in imported.stdout, imported.stderr
        return patchkit("apply", "undo")
