import fcntl
import os
from pathlib import Path

from patchkit.base.durable import replace_file


def test_on_macos_the_drive_is_flushed_before_the_rename_and_after_it(tmp_path: Path, monkeypatch) -> None:
    target, flushes = tmp_path / "state.jsonl", []
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, call: flushes.append((call, os.path.exists(target))))
    replace_file(target, b"committed")
    assert flushes == [(51, False), (51, True)]
