"""AgentChat agents on the scripted server."""

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient

from entropy_testing import get_weather

MODEL = "gpt-4o-mini-2024-07-18"
# A collected AsyncOpenAI closes its sockets a second time, by number, which can silence a live connection on the loop.
_clients = []


def client(url, **options):
    made = OpenAIChatCompletionClient(model=MODEL, base_url=f"{url}/v1", api_key="dummy", max_retries=0, **options)
    _clients.append(made)
    return made


def speaker(url, name, model_client=None, **options):
    """An agent whose system prompt is its name, so that a script can tell who asks."""
    return AssistantAgent(name, model_client or client(url), **{"system_message": name} | options)


def with_tools(url, *tools, **options):
    return speaker(url, "bot", tools=list(tools), reflect_on_tool_use=True, **options)


def weather_agent(url, **options):
    return with_tools(url, get_weather, **options)
