"""Run a CrewAI crew many times. A scripted server on 127.0.0.1 plays the model, so this needs no key."""

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

from entropy import Case, Suite, from_crewai
from entropy_testing import ModelServer, get_weather

cases = [Case("What is the weather in Paris?", check=lambda answer: "sunny" in answer, expected_tools=["get_weather"])]

with ModelServer() as server:
    forecaster = Agent(
        role="Forecaster",
        goal="Answer questions about the weather",
        backstory="You always look it up.",
        llm=LLM(model="openai/gpt-4o-mini", base_url=f"{server.url}/v1", api_key="dummy"),
        tools=[tool("get_weather")(get_weather)],
    )
    task = Task(description="Answer the user: {input}", expected_output="One sentence.", agent=forecaster)
    results = Suite(seed=42).run(from_crewai(Crew(agents=[forecaster], tasks=[task])), cases, trials=10)

print(results)
assert results["passed"] == 10
