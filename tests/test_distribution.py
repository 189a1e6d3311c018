"""patchkit as users install it: outside the checkout, from a wheel and from a git address."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
# Taken before HOME is a throwaway, so that pip finds the machine's index.
MACHINE = dict(os.environ)


def run(*command: object, cwd: Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.real
@pytest.mark.parametrize(("source", "version"), [("wheel", "19.9.4"), ("git", "14.9.9")])
def test_an_installed_copy_patches_a_real_omp(source: str, version: str, tmp_path: Path, real_omp) -> None:
    copy = tmp_path / "copy"
    for name in ("patchkit", "patches", "manifests"):
        shutil.copytree(PROJECT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitattributes"):
        shutil.copy(PROJECT / name, copy)
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    pip, patchkit = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/patchkit"
    settings = MACHINE | {"PIP_CACHE_DIR": str(tmp_path / "pip")}
    if source == "wheel":
        run(pip, "wheel", "--no-deps", copy, cwd=tmp_path, env=settings)
        wanted = str(next(tmp_path.glob("omp_patchkit-*.whl")))
    else:
        for step in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-m."]):
            run("git", *step, cwd=copy)
        wanted = f"git+{copy.as_uri()}"
    run(pip, "install", wanted, cwd=tmp_path, env=settings)
    shutil.rmtree(copy)

    install = real_omp(version)
    published = (install.root / install.entry).read_bytes()
    applied = json.loads(run(patchkit, "apply", "--json", cwd=tmp_path))
    assert {"parses", "starts", "oracle:codex-byok"} <= set(applied["checks"])
    assert "venv" in Path(json.loads(run(patchkit, "status", "--json", cwd=tmp_path))["manifest"]).parts
    run(patchkit, "revert", cwd=tmp_path)
    run(patchkit, "audit", cwd=tmp_path)
    assert (install.root / install.entry).read_bytes() == published
