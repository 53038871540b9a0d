import os
import re

import pytest
from hypothesis import HealthCheck, settings

from forks import FORK, ROOT

# Set before any SDK is imported, and inherited by the processes that tests start.
os.environ.update(
    ANONYMIZED_TELEMETRY="False",
    ANTHROPIC_API_KEY="dummy-key",
    ANTHROPIC_BASE_URL="http://127.0.0.1:9",
    ANTHROPIC_OPEN_TELEMETRY="false",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    DO_NOT_TRACK="1",
    GOOGLE_API_KEY="dummy-key",
    GOOGLE_GEMINI_BASE_URL="http://127.0.0.1:9",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    NO_GCE_CHECK="true",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OPENAI_API_KEY="dummy-key",
    OPENAI_BASE_URL="http://127.0.0.1:9/v1",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


CREW_ONLY = ["entropy-crewai", "entropy-autogen/classic"]
BOTH_FORKS = ["entropy", "entropy-autogen", "entropy-mcp", "test_docs.py"]
# Arithmetic and file formats, which no package that differs between the forks has a part in.
ONCE_IS_ENOUGH = re.compile(r"test_(stats|gate|compare|explain|dataset_files\w*)\.py")


def pytest_ignore_collect(collection_path):
    def within(names):
        return any(collection_path.is_relative_to(ROOT / "tests" / name) for name in names)

    if FORK == "crew" and ONCE_IS_ENOUGH.fullmatch(collection_path.name):
        return True
    if collection_path.is_relative_to(ROOT / "tests") and collection_path != ROOT / "tests":
        return (not within(CREW_ONLY + BOTH_FORKS) if FORK == "crew" else within(CREW_ONLY)) or None


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and sample inputs that may lie beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("there is no shared folder of outside data beside the checkout")
    return folder
