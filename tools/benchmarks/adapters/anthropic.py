"""The weather agent on an Anthropic client."""

from typing import Any

from anthropic import AsyncAnthropic, beta_tool

from entropy import BaseAdapter, from_anthropic
from entropy_testing import get_weather

REQUEST: dict[str, Any] = {"model": "claude-test", "system": "Be concise.", "max_tokens": 1024}
TOOLS = [beta_tool(get_weather).to_dict()]


def build(url: str) -> BaseAdapter:
    """Bound already, since a bare client has no tools."""
    return from_anthropic(AsyncAnthropic(base_url=url, api_key="dummy"), tools=[get_weather], **REQUEST)


async def direct(agent: BaseAdapter, text: str) -> str:
    """The usual tool loop, on the agent's client."""
    messages: list[Any] = [{"role": "user", "content": text}]
    while True:
        reply = await agent._agent.messages.create(messages=messages, tools=TOOLS, **REQUEST)
        uses = [block for block in reply.content if block.type == "tool_use"]
        if not uses:
            return "".join(block.text for block in reply.content)
        results = [{"type": "tool_result", "tool_use_id": use.id, "content": get_weather(**use.input)} for use in uses]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
