from inspect import isfunction

from agents import Agent, OpenAIResponsesModel, function_tool
from openai import AsyncOpenAI

from entropy import from_openai
from entropy_testing import get_weather


def model(url, kind=OpenAIResponsesModel, **client):
    return kind("gpt-4o-mini", AsyncOpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0, **client))


def build(url, tools=(get_weather,), prompt="Be concise.", name="assistant", kind=OpenAIResponsesModel, **settings):
    tools = [function_tool(tool) if isfunction(tool) else tool for tool in tools]
    return Agent(name=name, instructions=prompt, model=model(url, kind), tools=tools, **settings)


def make(url, tools=(get_weather,), prompt="Be concise.", kind=OpenAIResponsesModel, **options):
    return from_openai(build(url, tools, prompt, kind=kind), **options)
