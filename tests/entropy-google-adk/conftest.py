import pytest

from entropy import from_google_adk
from entropy_testing import ModelServer


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture(params=["plain", "streamed"])
def run(request):
    """Runs an agent once, in each of the two ways."""

    async def run(agent, input="Weather in Paris?", **options):
        bound = from_google_adk(agent, **options)
        if request.param == "plain":
            return await bound.run(input)
        return [event async for event in bound.run_stream(input)][-1].data

    return run
