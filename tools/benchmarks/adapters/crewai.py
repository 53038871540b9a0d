"""The weather agent as a CrewAI crew."""

import asyncio

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

from entropy_testing import get_weather


def build(url: str) -> Crew:
    agent = Agent(
        role="assistant",
        goal="answer questions",
        backstory="Be concise.",
        llm=LLM(model="openai/gpt-4o-mini", base_url=f"{url}/v1", api_key="dummy"),
        tools=[tool("get_weather")(get_weather)],
    )
    task = Task(description="Answer the user: {input}", expected_output="A short answer.", agent=agent)
    return Crew(agents=[agent], tasks=[task], tracing=False)


async def direct(agent: Crew, text: str) -> str:
    """In a thread, since kickoff raises inside a running loop."""
    return str(await asyncio.to_thread(agent.kickoff, {"input": text}))
