import dspy
import pytest
from dspy.clients.cache import Cache

from entropy_testing import ModelServer


@pytest.fixture(autouse=True)
def users_cache(monkeypatch):
    """DSPy's cache as a user has it, but in memory alone."""
    monkeypatch.setitem(vars(dspy), "cache", Cache(False, True, None))
    return dspy.cache


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server
