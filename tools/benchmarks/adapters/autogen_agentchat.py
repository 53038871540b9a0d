"""The weather agent in AutoGen AgentChat."""

from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_core import CancellationToken
from autogen_ext.models.openai import OpenAIChatCompletionClient

from entropy_testing import get_weather


def build(url: str) -> Any:
    client = OpenAIChatCompletionClient(model="gpt-4o-mini-2024-07-18", base_url=f"{url}/v1", api_key="dummy")
    return AssistantAgent("bot", client, tools=[get_weather], reflect_on_tool_use=True)


async def direct(agent: Any, text: str) -> str:
    await agent.on_reset(CancellationToken())
    return str((await agent.run(task=text)).messages[-1].content)
