import threading
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelRetryMiddleware, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from entropy import Case, EntropyWarning, Suite, current_trial, from_langgraph
from entropy_testing import Fault, Reply, get_weather
from langchain_agents import calls_then_answers, chat, weather_agent


@wrap_tool_call
def sync_only(request, handler):
    return handler(request)


def test_a_call_has_the_models_arguments_and_the_tools_own_result(server):
    def find(order: int, runtime: ToolRuntime, state: Annotated[dict, InjectedState]) -> dict:
        """Find an order."""
        return {"order": order, "trial": current_trial().index}

    server.script = calls_then_answers("find", {"order": 7})
    run = Suite().run(weather_agent(server.url, [find], name="clerk"), [Case("hi")], trials=2).trials[1].run
    (call,) = run.tool_calls
    assert (call.arguments, call.result, call.step, call.agent) == ({"order": 7}, {"order": 7, "trial": 1}, 0, "clerk")
    assert run.llm_calls[1].input_text.splitlines() == [
        "system: Be concise.",
        "user: hi",
        'assistant: find({"order": 7})',
        'tool: {"order": 7, "trial": 1}',
    ]


def test_text_that_looks_like_json_stays_text(server):
    @tool(return_direct=True)
    def raw() -> str:
        """Give text."""
        return "[1]"

    server.script = calls_then_answers("raw", {})
    run = from_langgraph(weather_agent(server.url, [raw]))("hi")
    assert (run.tool_calls[0].result, run.output, len(run.llm_calls)) == ("[1]", "[1]", 1)


@pytest.mark.parametrize(
    ("name", "args", "problem"),
    [("guess", {}, "not a valid tool"), ("get_weather", {"town": 1}, "city"), ("get_weather", '{"city', "JSON")],
)
def test_an_unknown_tool_or_bad_arguments_is_one_call_with_an_error(server, name, args, problem):
    server.script = calls_then_answers(name, args)
    run = from_langgraph(weather_agent(server.url))("hi")
    (call,) = run.tool_calls
    assert (call.name, call.step, run.events[1]) == (name, 0, call)
    assert problem in call.error


@pytest.mark.parametrize("invoke", [lambda args: get_weather(**args), tool(get_weather).invoke])
def test_a_tool_that_a_node_calls_by_hand_is_recorded_once(server, invoke):
    model = chat(server.url).bind_tools([get_weather])

    def tools(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(invoke(call["args"]), tool_call_id=call["id"]) for call in calls]}

    graph = StateGraph(MessagesState).add_node("model", lambda s: {"messages": [model.invoke(s["messages"])]})
    graph.add_node(tools).add_edge(START, "model").add_conditional_edges("model", tools_condition)
    (call,) = from_langgraph(graph.add_edge("tools", "model"))("Paris?").tool_calls
    assert (call.arguments, call.result, call.step) == ({"city": "Paris"}, "It is sunny in Paris.", 0)


def test_a_structured_response_is_the_answer_and_no_tool_call_even_when_retried(server):
    class Forecast(BaseModel):
        degrees: int

    server.script = lambda request: Reply(tool="Forecast", args={"degrees": 20 if request.results else "warm"})
    run = from_langgraph(weather_agent(server.url, response_format=ToolStrategy(Forecast)))("hi")
    assert (run.output, list(run.tool_calls), len(run.llm_calls)) == (Forecast(degrees=20), [], 2)


def test_content_in_blocks_gives_text(server):
    run = from_langgraph(create_agent(chat(server.url, use_responses_api=True), [get_weather]))("Paris?")
    assert (run.output, run.input_tokens) == ("Report: It is sunny in Paris.", 22)


def test_an_agent_inside_a_tool_is_recorded_under_its_own_name(server):
    inner = weather_agent(server.url, name="forecaster")

    def ask(question: str) -> str:
        """Ask the forecaster."""
        return inner.invoke({"messages": [question]})["messages"][-1].text

    usual, outer = server.script, calls_then_answers("ask", {"question": "Paris?"})
    server.script = lambda request: outer(request) if "ask" in request.tools else usual(request)
    run = from_langgraph(weather_agent(server.url, [ask], name="boss"))("hi")
    assert [call.agent for call in run.llm_calls] == ["boss", "forecaster", "forecaster", "boss"]
    assert [(call.name, call.step) for call in run.tool_calls] == [("ask", 0), ("get_weather", 1)]


def test_a_handoff_is_one_message_and_no_tool_call(server):
    def transfer_to_billing():
        """Hand over."""
        return Command(goto="billing", graph=Command.PARENT)

    server.script = lambda request: Reply(tool=request.tools[0]) if request.tools else Reply("paid")
    graph = StateGraph(MessagesState).add_edge(START, "triage")
    graph.add_node("triage", weather_agent(server.url, [transfer_to_billing], name="triage"))
    run = from_langgraph(graph.add_node("billing", weather_agent(server.url, [], name="billing")))("hi")
    assert [event.type for event in run.events] == ["llm_call", "message", "llm_call"]
    assert [(m.sender, m.recipient, m.kind) for m in run.messages] == [("triage", "billing", "handoff")]
    assert run.output == "paid"


def test_a_tool_that_only_sounds_like_a_handoff_is_a_tool_call(server):
    def transfer_to_savings(amount: int) -> int:
        """Move money."""
        return amount

    server.script = calls_then_answers("transfer_to_savings", {"amount": 5})
    run = from_langgraph(weather_agent(server.url, [transfer_to_savings]))("hi")
    assert ([(call.result, call.step) for call in run.tool_calls], list(run.messages)) == ([(5, 0)], [])


@tool("get_weather")
def ask_first(city: str) -> str:
    """Ask a person."""
    return interrupt(f"May I look up {city}?")


@pytest.mark.parametrize("saver", [None, InMemorySaver()])
@pytest.mark.parametrize(
    ("options", "what"),
    [
        ({"tools": [ask_first]}, "May I look up Paris?"),
        ({"tools": [ask_first], "middleware": [sync_only]}, "May I look up Paris?"),
        ({"middleware": [HumanInTheLoopMiddleware({"get_weather": True})]}, "get_weather"),
        ({"interrupt_before": ["tools"]}, "interrupt_before"),
    ],
)
async def test_a_stop_for_approval_is_reported_as_that(server, saver, options, what):
    agent = from_langgraph(weather_agent(server.url, checkpointer=saver, **options))
    streamed = [event async for event in agent.run_stream("Paris?")][-1].data
    for run in (await agent.run("Paris?"), streamed):
        assert (run.error.kind, run.output, len(run.llm_calls)) == ("approval", None, 1)
        assert what in run.error.message


@pytest.mark.parametrize("middleware", [[], [sync_only], [ModelRetryMiddleware()]])
def test_a_runaway_loop_ends_as_an_error_at_the_limit(server, middleware, caplog):
    server.script = lambda _: Reply(tool="get_weather", args={"city": "Paris"})
    run = from_langgraph(weather_agent(server.url, middleware=middleware), max_model_calls=3)("hi")
    assert "max_model_calls" in run.error.message
    assert (len(server.requests), len(run.llm_calls), len(run.tool_calls)) == (3, 3, 3)
    assert not [record for record in caplog.records if record.name.startswith("lang")]


def test_a_429_is_retried_and_a_dead_endpoint_is_the_providers(server):
    server.script = lambda request: Fault(429, {"Retry-After": "0"}) if request.number == 2 else Reply("ok")
    results = Suite().run(weather_agent(server.url), [Case("hi", expected="ok")], trials=5)
    assert (results["passed"], results["retries"]) == (5, 1)
    with type(server)() as closed:
        agent = from_langgraph(weather_agent(closed.url))
    assert agent("hi").error.kind == "provider"


async def test_a_tools_503_is_the_agents_error_when_streamed_too(server):
    server.script = calls_then_answers("get_weather", {"city": "Atlantis"})
    run = [event async for event in from_langgraph(weather_agent(server.url)).run_stream("hi")][-1].data
    assert (run.error.kind, bool(run.tool_calls[0].error)) == ("agent", True)


def test_a_sync_tool_that_hangs_costs_one_trial(server):
    release = threading.Event()

    def slow() -> str:
        """Hang in the first trial."""
        return str(current_trial().index or release.wait(60))

    server.script = calls_then_answers("slow", {})
    agent = from_langgraph(weather_agent(server.url, [slow]))
    with pytest.warns(EntropyWarning, match="threads running"):
        results = Suite(timeout=3, concurrency=2).run(agent, [Case("hi", expected="done")], trials=3)
    release.set()
    assert [trial.status for trial in results.trials] == ["timeout", "passed", "passed"]
    assert [call.name for call in results.trials[0].run.tool_calls] == ["slow"]
