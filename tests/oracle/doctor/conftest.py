"""`doctor` asks a real OMP. Its only gateways are stand-ins on loopback."""

import pytest

from patchkit.oracle.home import files_of
from patchkit.oracle.scenario import Setup


@pytest.fixture
def configure(home, monkeypatch):
    """Make a set-up the user's own, and work in a project of theirs."""
    (home / ".omp/agent").mkdir(parents=True)
    (home / "project").mkdir()
    monkeypatch.chdir(home / "project")
    monkeypatch.setenv("no_proxy", "*")

    def make(setup: Setup, files: dict[str, str] = {}) -> None:
        for name in ("models.yml", "agent.db"):
            (home / ".omp/agent" / name).unlink(missing_ok=True)
        for name, content in (files_of(setup) | files).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for name, value in setup.env.items():
            monkeypatch.setenv(name, value)

    return make
