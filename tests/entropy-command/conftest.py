import os

import pytest

from entropy_testing import ModelServer
from entropy_wire.gateway.upstreams import _MODEL_SETTING


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """The provider of every program in these tests, and the only one that their environment or folder names."""
    for name in list(os.environ):
        if _MODEL_SETTING.fullmatch(name) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server
