"""The weather agent on LlamaIndex."""

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI

from entropy_testing import get_weather


def build(url: str) -> FunctionAgent:
    usage = {"stream_options": {"include_usage": True}}
    llm = OpenAI("gpt-4o-mini", api_base=f"{url}/v1", api_key="dummy", additional_kwargs=usage)
    return FunctionAgent(tools=[get_weather], llm=llm, system_prompt="Be concise.")


async def direct(agent: FunctionAgent, text: str) -> str:
    return str(await agent.run(text))
