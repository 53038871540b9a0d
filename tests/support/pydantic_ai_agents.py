from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from entropy import from_pydanticai
from entropy_testing import get_weather


def model(url, name="gpt-4o-mini", **client):
    client = AsyncOpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0, **client)
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client))


def build(url, tools=(get_weather,), prompt="Be concise.", **settings):
    return Agent(model(url), instructions=prompt, tools=tools, **settings)


def make(url, tools=(get_weather,), prompt="Be concise.", **options):
    return from_pydanticai(build(url, tools, prompt), **options)
