"""The weather agent on LangGraph, and the usual way to call it."""

from typing import Any

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from entropy_testing import get_weather


def build(url: str) -> Any:
    model = ChatOpenAI(model="gpt-4o-mini", base_url=f"{url}/v1", api_key=SecretStr("dummy"))
    return create_agent(model, [get_weather], system_prompt="Be concise.")


async def direct(agent: Any, text: str) -> str:
    state = await agent.ainvoke({"messages": [{"role": "user", "content": text}]})
    return str(state["messages"][-1].text)
