"""A PydanticAI agent with deps. The model is a scripted local server, so this needs no key."""

from dataclasses import dataclass, field

from pydantic_ai import Agent, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from entropy import Case, Dataset, Suite, from_pydanticai
from entropy_testing import ModelServer


@dataclass
class Station:
    sky: str = "sunny"
    lookups: list[str] = field(default_factory=list)


def get_weather(ctx: RunContext[Station], city: str) -> str:
    """Report the weather in a city."""
    ctx.deps.lookups.append(city)  # each trial has its own Station, so this is always the first
    return f"Lookup {len(ctx.deps.lookups)}: {ctx.deps.sky} in {city}."


dataset = Dataset(
    [
        Case("Weather in Paris?", expected="Report: Lookup 1: sunny in Paris."),
        Case("Weather in Paris?", context={"sky": "rain"}, expected="Report: Lookup 1: rain in Paris."),
    ]
)

with ModelServer() as server:
    model = OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(base_url=f"{server.url}/v1", api_key="dummy"))
    agent = Agent(model, instructions="Be concise.", deps_type=Station, tools=[get_weather])
    results = Suite().run(from_pydanticai(agent, deps=Station()), dataset, trials=5)

print(results)
assert results["passed"] == 10
