"""Classic AutoGen agents on the scripted server."""

from autogen import ConversableAgent

from entropy_testing import get_weather

MODEL = "gpt-4o-mini-2024-07-18"


def config(url, **entry):
    return {"config_list": [{"model": MODEL, "base_url": f"{url}/v1", "api_key": "dummy", "max_retries": 0, **entry}]}


def speaker(url, name, **options):
    """An agent whose system prompt is its name, so that a script can tell who asks."""
    return ConversableAgent(name, **{"system_message": name, "llm_config": config(url)} | options)


def with_tool(agent, tool, executor=None):
    agent.register_for_llm(description="A tool.")(tool)
    (executor or agent).register_for_execution()(tool)
    return agent


def weather_agent(url):
    return with_tool(speaker(url, "bot"), get_weather)
