"""A classic AutoGen agent and an AgentChat team. The model is a scripted server, so no key is needed."""

from autogen import ConversableAgent
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

from entropy import Case, Suite, contains, from_autogen
from entropy_testing import ModelServer, get_weather

cases = [Case("What is the weather in Paris?", check=contains("sunny"), expected_tools=["get_weather"])]

with ModelServer() as server:
    model = {"model": "gpt-4o-mini-2024-07-18", "base_url": f"{server.url}/v1", "api_key": "dummy-key"}

    classic = ConversableAgent("forecaster", llm_config={"config_list": [model]})
    classic.register_for_llm(description="The weather in a city.")(get_weather)
    print(Suite(seed=42).run(from_autogen(classic), cases, trials=10))

    client = OpenAIChatCompletionClient(**model)
    forecaster = AssistantAgent("forecaster", client, tools=[get_weather], reflect_on_tool_use=True)
    team = RoundRobinGroupChat([forecaster, AssistantAgent("editor", client)], name="desk", max_turns=2)
    results = Suite(seed=42).run(from_autogen(team), cases, trials=10)

print(results)
for message in results.trials[0].run.messages:
    print(f"{message.sender} to {message.recipient}: {message.text}")
