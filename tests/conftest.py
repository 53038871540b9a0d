import gc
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
    AWS_EC2_METADATA_DISABLED="true",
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


CREW_ONLY = ["entropy-crewai", "entropy-llamaindex", "entropy-strands", "entropy/wire/crew", "entropy-autogen/classic"]
# What differs between the forks is the HTTP clients, the model SDKs, mcp and pydantic.
BOTH_FORKS = ["entropy/wire", "entropy-autogen", "entropy-mcp", "released", "test_docs.py", "test_docstrings.py"]
BOTH_FORKS += [
    f"entropy/test_{name}.py"
    for name in (
        "adapters",
        "cold_start",
        "faults",
        "framework_versions",
        "helpers",
        "log_format",
        "plugins",
        "records",
    )
]
# Tests of the wire that no such package has a part in, or that need every provider's client.
ONCE_IS_ENOUGH = re.compile(
    r"test_(taps|resending|provider\w*|one_draw|masking|mending|resuming_by_replay|never_too_good)\.py"
)
# A quick run has these alone, less the tests marked slow. The rest import frameworks, install or start processes.
QUICK = [
    "entropy",
    "entropy-cli",
    "entropy-import",
    "entropy-otel",
    "entropy-report",
    "entropy-replay",
    "entropy-simulate",
    "released",
]
NOT_QUICK = ["entropy-cli/test_process.py", "entropy-report/test_browser.py", "entropy/wire/test_providers.py"]
NOT_QUICK += ["entropy/wire/test_provider_tools.py", "entropy/wire/test_provider_unread.py"]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the quick tests")


def pytest_configure(config):
    gc.set_threshold(20_000)
    config.addinivalue_line("markers", "slow: takes seconds, and is left out by --quick")
    if config.getoption("quick"):
        config.option.markexpr = "not slow"


def pytest_collection_finish():
    """The frameworks that were imported hold millions of objects, which each full collection would walk."""
    gc.freeze()


def pytest_itemcollected(item):
    """A test that starts another Python is slow."""
    if isinstance(item, pytest.Function) and {"subprocess", "python"} & set(item.function.__code__.co_names):
        item.add_marker("slow")


def pytest_ignore_collect(collection_path, config):
    def within(names):
        return any(collection_path.is_relative_to(ROOT / "tests" / name) for name in names)

    if FORK == "crew" and ONCE_IS_ENOUGH.fullmatch(collection_path.name):
        return True
    if collection_path.is_relative_to(ROOT / "tests") and collection_path != ROOT / "tests":
        if config.getoption("quick") and (within(NOT_QUICK) or not within(QUICK)):
            return True
        if FORK == "crew" and collection_path == ROOT / "tests/entropy":
            return None
        return (not within(CREW_ONLY + BOTH_FORKS) if FORK == "crew" else within(CREW_ONLY)) or None


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and sample inputs that may lie beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("there is no shared folder of outside data beside the checkout")
    return folder
