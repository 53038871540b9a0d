import gc
import sys
import threading

import pytest
from mcp import StdioServerParameters, stdio_client
from pydantic import BaseModel
from strands import ToolContext, tool
from strands.hooks import BeforeInvocationEvent, BeforeToolCallEvent
from strands.multiagent import Swarm
from strands.plugins import Plugin
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage
from strands.tools.mcp import MCPClient
from strands.tools.tools import PythonAgentTool

from entropy import Case, EntropyWarning, Suite, UsageError, find_adapter, from_strands, wrap
from entropy._fingerprints.fingerprint import fingerprint
from entropy.sdk import ToolResult, intercepted
from entropy_testing import Call, Fault, ModelServer, Reply
from forks import ROOT
from parallel_checks import (
    Replacing,
    assert_a_sub_agents_tool_is_intercepted,
    assert_timing_is_no_behaviour,
    calc,
    in_any_order,
    search,
)
from seam_checks import Answering
from strands_kit import bedrock, make, openai


@pytest.fixture
def server():
    with ModelServer(script=in_any_order) as server:
        yield server


def trials(agent, number=1, **case):
    return Suite(retries=0).run(agent, [Case("go", **case)], number).trials


def team(url, model=openai, **options):
    members = [make(url, model, [each], name=f"ask_{each.__name__}").as_tool(**options) for each in (search, calc)]
    return make(url, model, members)


class OneCall:
    """A hook that keeps a count, as the SDK's own examples do."""

    def __init__(self):
        self.lock, self.calls = threading.Lock(), []

    def register_hooks(self, registry):
        registry.add_callback(BeforeToolCallEvent, self.count)

    def count(self, event):
        with self.lock:
            self.calls.append(event.tool_use["name"])
            event.cancel_tool = len(self.calls) > 1 and "Only one."


def test_each_trial_has_its_own_state_and_hooks_and_the_agent_is_unchanged_and_silent(server, capsys):
    @tool(context=True)
    def note(input: str, tool_context: ToolContext) -> list:
        """Note."""
        state = tool_context.agent.state
        state.set("notes", [*state.get("notes"), tool_context.invocation_state["city"]])
        return state.get("notes")

    agent = make(server.url, tools=[note], state={"notes": []}, hooks=[hook := OneCall()])
    assert find_adapter(agent).name == "strands"
    assert [trial.run.tool_calls[0].result for trial in trials(agent, 3, context={"city": "Oslo"})] == ['["Oslo"]'] * 3
    assert (agent.messages, agent.state.get(), hook.calls) == ([], {"notes": []}, [])
    assert agent.event_loop_metrics.cycle_count == 0 and "done" not in capsys.readouterr().out


def test_a_call_that_a_hook_cancels_was_not_made(server):
    (hook := OneCall()).calls.append("earlier")
    (trial,) = trials(make(server.url, tools=[search], hooks=[hook]), expected_tools=["search"])
    assert (trial.status, trial.run.tool_calls[0].error) == ("failed", "not run: Only one.")


@pytest.mark.parametrize("model", [openai, bedrock])
def test_the_timing_of_parallel_sub_agents_is_no_behaviour(server, model):
    assert_timing_is_no_behaviour(team(server.url, model), server)


def test_a_sub_agents_tool_is_intercepted(server):
    assert_a_sub_agents_tool_is_intercepted(from_strands(team(server.url)), server)


def test_a_sub_agent_that_keeps_its_context_keeps_it_for_one_trial(server):
    results = trials(team(server.url, preserve_context=True), 3)
    assert [[(call.name, call.step) for call in t.run.tool_calls] for t in results] == [
        [("ask_search", 0), ("search", 1)]
    ] * 3
    assert [len(request.user) for request in server.conversations if "search" in request.tools] == [1] * 6


def test_a_delegate_gives_the_answer(server):
    server.script = lambda request: in_any_order(request) if "ask_search" in request.tools else Reply("mine")
    assert (from_strands(team(server.url, delegate=True))("go").output, len(server.requests)) == ("mine", 2)


def test_a_sub_agents_swallowed_outage_is_the_providers(server):
    server.script = lambda request: Fault(503) if "search" in request.tools else in_any_order(request)
    assert trials(team(server.url), expected="found")[0].provider_error


@pytest.mark.parametrize("kind", ["module", "generator"])
def test_other_kinds_of_tool_are_recorded_and_intercepted(server, kind):
    @tool(name="search")
    async def stream(q: str):
        """Search."""
        yield "looking"
        yield "found"

    def found(use, **_):
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"text": "found"}]}

    class Louder(Replacing):
        def before_tool(self, request):
            return None

        def after_tool(self, request, result):
            return ToolResult(result.upper())

    own = stream if kind == "generator" else PythonAgentTool("search", stream.tool_spec, found)
    agent = from_strands(make(server.url, tools=[own]))
    runs = [agent("go"), *(intercepted(agent, lambda trial, made=made: made())("go") for made in (Replacing, Louder))]
    assert [run.tool_calls[0].result for run in runs] == ["found", "replaced", "FOUND"]
    assert [request.results for request in server.conversations[1::2]] == [["found"], ["replaced"], ["FOUND"]]


def test_trials_start_from_a_session_and_write_nothing_to_it(server, tmp_path):
    def stored():
        return {path: path.read_bytes() for path in tmp_path.rglob("*.json")}

    def resumed():
        session = SnapshotSessionManager("s", storage=LocalFileStorage(str(tmp_path)))
        return make(server.url, session_manager=session, callback_handler=None)

    server.script = lambda request: Reply("ok")
    resumed()("earlier")
    before = stored()
    trials(resumed(), 2)
    assert [request.user for request in server.conversations[1:]] == [["earlier", "go"]] * 2
    assert before and stored() == before


def test_an_mcp_client_outlives_the_copies_and_an_injected_exception_is_the_servers_own(server):
    class Down(Answering):
        def before_tool(self, request):
            return super().before_tool(request) if request.arguments["city"] == "Paris" else None

    calls = [Call("get_weather", {"city": city}) for city in ("Atlantis", "Paris", "Oslo")]
    server.script = lambda request: Reply("Done.") if request.results else Reply(calls=calls)
    program = StdioServerParameters(command=sys.executable, args=[str(ROOT / "tests/support/mcp_stdio_server.py")])
    agent = make(server.url, tools=[MCPClient(lambda: stdio_client(program, sys.__stderr__))])
    try:
        trials(agent)
        gc.collect()
        error = ConnectionError("The station in Atlantis is under water.")
        run = intercepted(from_strands(agent), lambda trial: Down(error, "get_weather"))("go")
    finally:
        agent.cleanup()
    real, injected, good = server.conversations[-1].results
    assert (injected, good) == (real, "20 C in Oslo")
    assert {call.arguments["city"] for call in run.tool_calls if call.error} == {"Atlantis", "Paris"}


def test_an_exception_injected_in_a_sub_agent_is_worded_as_its_own(server):
    def fail(event: BeforeInvocationEvent):
        raise ConnectionError("down")

    def lead(**options):
        return from_strands(make(server.url, tools=[make(server.url, name="pay", **options).as_tool()]))

    lead(hooks=[fail])("go")
    intercepted(lead(), lambda trial: Answering(ConnectionError("down")))("go")
    assert [request.results for request in server.conversations[1::2]] == [["Agent error: down"]] * 2


@pytest.mark.filterwarnings("error::entropy.EntropyWarning")
def test_a_plugins_own_agent_is_copied_with_it(server):
    class Advice(Plugin):
        name = "advice"

        def __init__(self):
            super().__init__()
            self.adviser = make(server.url, tools=[search], system_prompt="Advise.")

        @tool
        async def consult(self, input: str) -> str:
            """Ask."""
            return str(await self.adviser.invoke_async(input))

    trials(make(server.url, tools=[], plugins=[plugin := Advice()]), 2)
    assert [request.user for request in server.conversations if request.system == "Advise."] == [["x"]] * 4
    assert plugin.adviser.messages == []


def test_a_swarm_is_refused_and_not_run_as_a_plain_callable(server):
    with pytest.raises(UsageError, match="A Swarm cannot be copied.*function that builds"):
        trials(Swarm([make(server.url)], max_iterations=2))


def test_an_agent_that_has_run_or_that_a_tool_shares_gets_a_note(server):
    inner = make(server.url, tools=[search], callback_handler=None)
    inner("earlier")
    with pytest.warns(EntropyWarning, match="has run before"):
        from_strands(inner)("go")

    def consult(input: str) -> str:
        """Ask."""
        return str(inner(input))

    with pytest.warns(EntropyWarning, match="tool consult uses an agent that all trials share"):
        assert not from_strands(make(server.url, tools=[consult])).isolated


def test_structured_output_is_the_answer_and_no_tool_call(server):
    class Forecast(BaseModel):
        sky: str

    server.script = lambda request: Reply(tool="Forecast", args={"sky": "blue"})
    run = from_strands(make(server.url, structured_output_model=Forecast))("go")
    assert (run.output, list(run.tool_calls)) == (Forecast(sky="blue"), [])


def test_an_interrupt_is_a_stop_for_approval(server):
    @tool(context=True)
    def refund(input: str, tool_context: ToolContext) -> str:
        """Refund."""
        return tool_context.interrupt("may I refund")

    error = from_strands(make(server.url, tools=[refund]))("go").error
    assert error.kind == "approval" and "may I refund" in error.message


@pytest.mark.parametrize("model", [openai, bedrock])
def test_an_agent_in_a_loop_ends_at_max_model_calls(server, model):
    server.script = lambda request: Reply(tool="search", args={"q": "x"})
    run = from_strands(make(server.url, model, [search]), max_model_calls=2)("go")
    assert (run.error.type, run.error.kind, len(server.requests)) == ("TooManyModelCalls", "agent", 2)
    with pytest.raises(UsageError, match="max_model_calls"):
        from_strands(make(server.url), max_model_calls=0)


def test_the_wire_alone_finds_tool_results_though_each_bedrock_call_has_its_own_thread(server):
    agent = make(server.url, bedrock, [search], callback_handler=None)
    assert [call.result for call in wrap(lambda text: str(agent(text)))("go").tool_calls] == ["found"]


def test_the_fingerprint_follows_the_definition_and_not_the_address():
    def of(url="http://127.0.0.1:9", tools=(search,), settings=None, **options):
        agent = make(url, tools=tools, **options)
        agent.model.update_config(params=settings)
        return fingerprint(from_strands(agent).fingerprint())

    other_code = tool(calc, name="search", description="Search.")
    changes = [
        {"system_prompt": "Shout."},
        {"tools": [other_code]},
        {"settings": {"max_tokens": 9}},
        {"hooks": [OneCall()]},
    ]
    assert of("http://127.0.0.1:10") == of() and of() not in [of(**change) for change in changes]


def test_a_run_that_is_cancelled_has_no_answer(server):
    @tool(context=True)
    def give_up(input: str, tool_context: ToolContext) -> str:
        """Stop."""
        tool_context.agent.cancel()
        return "stopping"

    error = from_strands(make(server.url, tools=[give_up]))("go").error
    assert error.kind == "agent" and "cancelled" in error.message
