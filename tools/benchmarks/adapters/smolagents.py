"""The weather agent on smolagents."""

import asyncio

from smolagents import OpenAIModel, ToolCallingAgent, tool

import entropy_testing
from entropy_testing import Conversation, Reply


def get_weather(city: str) -> str:
    """Get the weather in a city.

    Args:
        city: The city's name.
    """
    return entropy_testing.get_weather(city)


def script(request: Conversation) -> Reply:
    """smolagents sends a tool's result as a user's message, and takes the answer as a call of ``final_answer``."""
    if "Observation:" in request.user[-1]:
        return Reply(tool="final_answer", args={"answer": "It is sunny in Paris."})
    return Reply(tool="get_weather", args={"city": "Paris"})


def build(url: str) -> ToolCallingAgent:
    model = OpenAIModel("gpt-4o-mini", api_base=f"{url}/v1", api_key="dummy")
    return ToolCallingAgent([tool(get_weather)], model, verbosity_level=-1)


async def direct(agent: ToolCallingAgent, text: str) -> str:
    return str(await asyncio.to_thread(agent.run, text))
