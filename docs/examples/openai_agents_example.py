"""An OpenAI Agents SDK agent that hands over to another. The model is a scripted local server, so this needs no key."""

from agents import Agent, OpenAIResponsesModel, function_tool
from openai import AsyncOpenAI

from entropy import Case, Dataset, Suite, from_openai
from entropy_testing import ModelServer, Reply


@function_tool
def get_weather(city: str) -> str:
    """Report the weather in a city."""
    return f"It is sunny in {city}."


def script(request):
    if "transfer_to_forecaster" in request.tools:
        return Reply(tool="transfer_to_forecaster")
    if request.calls[-1].name == "get_weather":
        return Reply(request.results[-1])
    return Reply(tool="get_weather", args={"city": "Paris"})


case = Case(
    "What is the weather in Paris?",
    check=lambda answer: "sunny" in answer,
    check_run=lambda run: [message.recipient for message in run.messages] == ["forecaster"],
)

with ModelServer(script=script) as server:
    model = OpenAIResponsesModel("gpt-4o-mini", AsyncOpenAI(base_url=f"{server.url}/v1", api_key="dummy"))
    forecaster = Agent(name="forecaster", instructions="Be concise.", model=model, tools=[get_weather])
    triage = Agent(name="triage", instructions="Find the right agent.", model=model, handoffs=[forecaster])
    results = Suite().run(from_openai(triage), Dataset([case]), trials=10)

print(results)
assert results["passed"] == 10
