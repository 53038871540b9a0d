import pytest
from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

from entropy_testing import Conformance, get_weather

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
# "replay" would start the program over a hundred times. test_claude_agent.py has replays.
ALSO = ["wire", "no_wire", "refused_calls", "no_messages"]


@tool("get_weather", "The weather in a city.", {"city": str})
async def weather(arguments):
    return {"content": [{"type": "text", "text": get_weather(arguments["city"])}]}


def make_agent(url):
    return ClaudeAgentOptions(
        model="claude-sonnet-4-5",
        tools=[],
        mcp_servers={"weather": create_sdk_mcp_server("weather", tools=[weather])},
        allowed_tools=["mcp__weather__get_weather"],
        env={"ANTHROPIC_BASE_URL": url, "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "1"},  # the suite knows the tool's bare name
    )


@pytest.mark.parametrize("check", Conformance(make_agent, also=ALSO).checks, ids=str)
def test_conformance(check):
    check()
