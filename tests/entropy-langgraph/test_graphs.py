import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy
from pydantic import BaseModel

from entropy import AgentInput, Case, EntropyError, EntropyWarning, Suite, UsageError, find_adapter, from_langgraph
from langchain_agents import chat, converse, weather_agent


def graph_of(state, node, schema=None, **options):
    return StateGraph(state, context_schema=schema).add_node("only", node, **options).add_edge(START, "only")


class Quiz(TypedDict):
    question: str
    notes: list
    answer: str


class Joke(BaseModel):
    topic: str
    joke: str = ""


def test_graphs_are_found_compiled_uncompiled_and_wrapped(server):
    agent = weather_agent(server.url)
    for graph in (agent, agent.builder, agent.with_retry(), agent.bind(), agent.with_fallbacks([agent])):
        binding = find_adapter(graph)
        assert (binding.name, binding()("Paris?").output) == ("langgraph", "Report: It is sunny in Paris.")


def test_what_is_no_graph_or_does_not_compile_is_refused():
    with pytest.raises(UsageError, match="from_langchain"):
        from_langgraph(RunnableLambda(str))
    with pytest.raises(UsageError, match="does not compile"):
        from_langgraph(StateGraph(Quiz))


@pytest.mark.parametrize("given", [{"input": "hi"}, {}, {"messages": []}, [], AgentInput("hi", {"user": "Ann"})])
def test_input_that_create_agent_would_drop_is_an_error(server, given):
    assert from_langgraph(weather_agent(server.url))(given).error.type == "UsageError"
    assert server.requests == []


def test_input_under_a_key_that_no_node_reads_is_an_error(server):
    class State(MessagesState):
        input: str

    graph = graph_of(State, lambda s: {"messages": [chat(server.url).invoke([("system", "Help."), *s["messages"]])]})
    assert 'input_key="messages"' in from_langgraph(graph)("Paris?").error.message
    assert from_langgraph(graph, input_key="messages")("Paris?").output == "echo: Paris?"


def test_a_state_of_the_users_own_gets_the_input_and_gives_the_answer():
    quiz = graph_of(Quiz, lambda state: {"notes": [1], "answer": state["question"] + "!"})
    joke = graph_of(Joke, lambda state: {"joke": state.topic + "!"})
    assert from_langgraph(quiz)("hi").output == "hi!"
    assert "input_key=" in from_langgraph(joke)("hi").error.message
    assert from_langgraph(joke, input_key="topic")("hi").output == "hi!"
    assert from_langgraph(joke)({"topic": "hi"}).output == "hi!"
    assert from_langgraph(joke, output_key="joke")(Joke(topic="hi")).output == "hi!"
    assert from_langgraph(joke)(Joke(topic="hi")).output == "hi!"


def test_a_graph_that_says_nothing_does_not_answer_with_the_input_or_an_earlier_turn():
    def first_turn_only(state):
        return {"messages": [AIMessage("hello")]} if len(state["messages"]) == 1 else {}

    assert from_langgraph(graph_of(Quiz, lambda _: {}))("hi").output is None
    assert converse(graph_of(MessagesState, first_turn_only), "one", "two").trials[0].run.output is None


def test_the_functional_api_gets_what_it_declares():
    @entrypoint(checkpointer=InMemorySaver())
    def join(text: str, *, previous: str | None = None) -> str:
        return (previous or "") + text

    assert [trial.run.output for trial in converse(join, "a", "b", trials=3).trials] == ["ab"] * 3


def test_context_reaches_the_state_the_runtime_and_the_config():
    @dataclass
    class Context:
        user: str

    def node(state, runtime, config):
        return {"answer": [state["notes"], runtime.context.user, config["configurable"]["plan"]]}

    context = {"notes": [1], "user": "Ann", "configurable": {"plan": "gold"}}
    assert from_langgraph(graph_of(Quiz, node, Context))(AgentInput("hi", context)).output == [[1], "Ann", "gold"]


@pytest.mark.parametrize("saver", [None, InMemorySaver()])
@pytest.mark.parametrize("channel", [list, Annotated[list, operator.add]])
def test_history_is_sent_once_whatever_keeps_it(server, saver, channel):
    model = chat(server.url)
    state = TypedDict("state", {"messages": channel})  # noqa: UP013
    graph = graph_of(state, lambda s: {"messages": [model.invoke(s["messages"])]}).compile(checkpointer=saver)
    assert converse(graph, "one", "two", "two").trials[0].run.output == "echo: two"
    last = server.conversations[-1]
    assert (last.user, last.assistant) == (["one", "two", "two"], ["echo: one", "echo: two"])


def test_a_later_turn_sees_the_tool_calls_of_an_earlier_one(server):
    converse(weather_agent(server.url), "City1?", "City2?")
    assert server.conversations[2].results == ["It is sunny in City1."]


def test_a_graph_with_no_messages_and_no_checkpointer_refuses_a_conversation():
    with pytest.raises(EntropyError):
        converse(graph_of(Quiz, lambda _: {}), "one", "two")


@pytest.mark.parametrize("nested", [False, True])
def test_trials_neither_read_nor_write_the_users_checkpoints(server, nested):
    saver, config = InMemorySaver(), {"configurable": {"thread_id": "fixed"}}
    graph = weather_agent(server.url, tools=[], checkpointer=saver).with_config(config)
    graph.invoke({"messages": ["from before"]})
    saved = len(list(saver.list(None)))
    agent = RunnableLambda(lambda x: graph.invoke({"messages": [x["input"]]}, config)) if nested else graph
    results = Suite().run(agent, [Case("hi", expected="echo: hi")], trials=16)
    assert [request.user for request in server.conversations[1:]] == [["hi"]] * 16
    assert (results["passed"], results.notes) == (16, ())
    assert graph.checkpointer is saver and len(list(saver.list(None))) == saved


def test_a_node_cache_does_not_answer_for_another_trial(server):
    model = chat(server.url)
    builder = graph_of(Quiz, lambda state: {"answer": model.invoke(state["question"])}, cache_policy=CachePolicy())
    graph = builder.compile(cache=InMemoryCache())
    graph.invoke({"question": "hi"})
    assert Suite(concurrency=1).run(graph, [Case("hi", expected="echo: hi")], trials=3)["passed"] == 3
    assert len(server.requests) == 4


def test_a_store_is_warned_about_by_name(server):
    with pytest.warns(EntropyWarning, match=r"store \(InMemoryStore\)"):
        results = Suite().run(weather_agent(server.url, store=InMemoryStore()), [Case("hi")], trials=2)
    assert len(results.notes) == 1


def test_a_state_that_is_edited_in_place_gives_its_value_changed_or_not():
    class Draft(TypedDict):
        text: str

    agent = from_langgraph(graph_of(Draft, lambda state: {"text": state["text"].capitalize()}))
    assert [agent("hi").output, agent("Hi").output] == ["Hi", "Hi"]
