"""The weather agent in classic AutoGen."""

from typing import Any

from autogen import ConversableAgent
from autogen.io import IOConsole, IOStream

from entropy_testing import get_weather


class Quiet(IOConsole):
    def send(self, message: Any) -> None:
        pass


def build(url: str) -> Any:
    config = {"model": "gpt-4o-mini-2024-07-18", "base_url": f"{url}/v1", "api_key": "dummy"}
    agent = ConversableAgent("bot", llm_config={"config_list": [config]}, human_input_mode="NEVER")
    agent.register_for_llm(description="The weather in a city.")(get_weather)
    agent.register_for_execution()(get_weather)
    return agent


async def direct(agent: Any, text: str) -> str:
    """One step a call. This is the least that AutoGen can do: no chat, no history and no printing."""
    agent.reset()
    messages = [{"role": "user", "content": text}]
    with IOStream.set_default(Quiet()):
        while isinstance(reply := agent.generate_reply(messages=messages), dict):
            messages.append(reply)
    return str(reply)
