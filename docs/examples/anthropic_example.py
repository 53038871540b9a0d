"""An Anthropic client with a tool. The model is a scripted local server, so this needs no key."""

from anthropic import Anthropic

from entropy import Case, Dataset, Suite, from_anthropic
from entropy_testing import ModelServer


def get_weather(city: str) -> str:
    """Report the weather in a city."""
    return f"It is sunny in {city}."


case = Case("What is the weather in Paris?", check=lambda answer: "sunny" in answer, expected_tools=["get_weather"])

with ModelServer() as server:
    client = Anthropic(base_url=server.url, api_key="dummy")
    agent = from_anthropic(client, model="claude-sonnet-4-6", system="Be concise.", tools=[get_weather])
    results = Suite().run(agent, Dataset([case]), trials=10)

print(results)
assert results["passed"] == 10
