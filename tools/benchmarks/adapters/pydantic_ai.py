"""The weather agent on PydanticAI."""

import pydantic_ai
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from entropy_testing import get_weather


def build(url: str) -> Agent[None, str]:
    pydantic_ai.BANNER_ENABLED = False  # showing it also asks a server for the latest version
    model = OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(base_url=f"{url}/v1", api_key="dummy"))
    return Agent(model, name="assistant", instructions="Be concise.", tools=[get_weather])


async def direct(agent: Agent[None, str], text: str) -> str:
    return (await agent.run(text)).output
