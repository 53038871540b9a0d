import pytest

from a2a_kit import Host


@pytest.fixture(scope="package")
def host():
    host = Host()
    yield host
    host.server.should_exit = host.server.force_exit = True
    host.thread.join()


@pytest.fixture
def agent(host):
    return host.agent()
