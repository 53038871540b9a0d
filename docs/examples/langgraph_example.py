"""A LangGraph agent with one tool, run against a scripted model. No key is needed."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from entropy import Case, Dataset, Suite, contains, from_langgraph
from entropy_testing import ModelServer, get_weather

dataset = Dataset(
    [
        Case("What is the weather in Paris?", check=contains("sunny"), expected_tools=["get_weather"]),
        Case(turns=["Hello.", "And in Paris?"], expected_tools=[("get_weather", {"city": "Paris"})]),
    ]
)

with ModelServer() as server:
    model = ChatOpenAI(model="scripted", base_url=f"{server.url}/v1", api_key="dummy")
    graph = create_agent(model, [get_weather], checkpointer=InMemorySaver())

    results = Suite().run(from_langgraph(graph), dataset, trials=10)

print(f"With a scripted model:\n{results}")
