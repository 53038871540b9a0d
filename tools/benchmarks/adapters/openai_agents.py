"""The weather agent on the OpenAI Agents SDK."""

from agents import Agent, OpenAIResponsesModel, RunConfig, Runner, function_tool
from openai import AsyncOpenAI

from entropy_testing import get_weather


def build(url: str) -> Agent[None]:
    model = OpenAIResponsesModel("gpt-4o-mini", AsyncOpenAI(base_url=f"{url}/v1", api_key="dummy"))
    return Agent(name="assistant", instructions="Be concise.", model=model, tools=[function_tool(get_weather)])


async def direct(agent: Agent[None], text: str) -> str:
    return str((await Runner.run(agent, text, run_config=RunConfig(tracing_disabled=True))).final_output)
