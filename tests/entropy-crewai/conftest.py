import warnings

import pytest
from crewai.llms import retry

from entropy import EntropyWarning
from entropy_testing import ModelServer


@pytest.fixture(autouse=True)
def quick_and_private(monkeypatch, tmp_path):
    """CrewAI keeps databases in the user's data folder, and sleeps for seconds after a 429."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr(retry, "_LLM_RATE_LIMIT_INITIAL_DELAY_SECONDS", 0)
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="crewai")
    warnings.filterwarnings("error", category=EntropyWarning, module="entropy_crewai")


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server
