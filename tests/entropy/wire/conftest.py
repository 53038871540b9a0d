import pytest

from entropy_core.tracing import retrying
from entropy_wire.providers import limiter
from entropy_wire.sending import sender


@pytest.fixture
def quick_restarts(monkeypatch):
    monkeypatch.setattr(retrying, "_FIRST_BACKOFF", 0.001)


@pytest.fixture
def little_patience(monkeypatch, quick_restarts):
    """The same rules, with far shorter waits."""
    monkeypatch.setattr(sender, "FIRST_PAUSE", 0.001)
    for name, seconds in {"OUTAGE": 1.0, "THROTTLE": 1.0, "SCOUT": 0.1, "_PROBE": 0.02}.items():
        monkeypatch.setattr(limiter, f"{name}_SECONDS", seconds)
