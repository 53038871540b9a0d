import pytest

from crewai_agents import WeatherFlow, agent, crew
from entropy_testing import Conformance

# One recorder serves all three kinds, so agents and flows take only the checks of what differs.
OWN_TO_EACH_KIND = {
    "calls_are_recorded_once_and_in_order",
    "outages_are_the_providers",
    "trials_share_nothing",
    "conversations_keep_their_own_history",
    "conversations_are_refused",
    "text_is_streamed_live",
}


def own_checks(make_agent, **can):
    return [check for check in Conformance(make_agent, **can).checks if check.name in OWN_TO_EACH_KIND]


@pytest.mark.parametrize("check", Conformance(crew).checks, ids=str)
def test_a_crew_conforms(check):
    check()


@pytest.mark.parametrize("check", own_checks(agent), ids=str)
def test_an_agent_conforms(check):
    check()


@pytest.mark.parametrize("check", own_checks(WeatherFlow, conversations=False), ids=str)
def test_a_flow_conforms(check):
    check()
