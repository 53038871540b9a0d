import pytest

from entropy_testing import ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
