import pytest

from mcp_sessions import in_another_thread


@pytest.fixture(scope="session")
def session():
    """One session with the SDK's own server, which is slow to start."""
    with in_another_thread("stdio") as session:
        yield session
