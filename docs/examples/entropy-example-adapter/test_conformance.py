"""Run with pytest, once this distribution and entropy-testing are installed."""

import pytest
from tinyagent import Agent

from entropy_testing import Conformance, get_weather


def make_agent(url):
    return Agent(f"{url}/v1", "gpt-4o-mini", tools=[get_weather])


@pytest.mark.parametrize("check", Conformance(make_agent, live_streams=False).checks, ids=str)
def test_conformance(check):
    check()
