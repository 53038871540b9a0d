import os
import tempfile

import pytest

from entropy_testing import ModelServer


@pytest.fixture(autouse=True)
def temporary(monkeypatch, tmp_path):
    """The folder for temporary files. Claude Code gets nothing of the developer's settings, login or proxy."""
    for name in list(os.environ):
        if name.startswith(("CLAUDE", "ANTHROPIC_AUTH")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("home", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "tmp"


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server
