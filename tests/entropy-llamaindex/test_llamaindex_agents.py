import asyncio

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, ReActAgent
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import CustomQueryEngine
from llama_index.core.tools import FunctionTool, QueryEngineTool
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent
from mcp.types import CallToolResult, TextContent
from pydantic import BaseModel

from entropy import Case, EntropyWarning, Suite, UsageError, find_adapter, from_llamaindex
from entropy._fingerprints.fingerprint import fingerprint
from entropy.sdk import intercepted
from entropy_testing import Call, ModelServer, Reply
from llamaindex_kit import llm, make, react
from parallel_checks import Replacing, assert_timing_is_no_behaviour, calc, in_any_order, search

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def server():
    with ModelServer(script=in_any_order) as server:
        yield server


def trials(agent, number=1, **case):
    return Suite(retries=0).run(agent, [Case(**case if "turns" in case else {"input": "go"} | case)], number).trials


def test_each_trial_has_its_own_state_with_the_cases_context_and_the_agent_is_unchanged(server):
    async def note(ctx: Context, input: str) -> str:
        async with ctx.store.edit_state() as store:
            store["state"]["notes"].append(store["state"]["city"])
            return str(store["state"]["notes"])

    agent = make(server.url, tools=[note], initial_state={"notes": []})
    before = dict(vars(agent)), dict(vars(agent.tools[0]))
    assert find_adapter(agent).name == "llamaindex"
    calls = [trial.run.tool_calls[0] for trial in trials(agent, 3, context={"city": "Oslo"})]
    assert [(call.arguments, call.result) for call in calls] == [({"input": "x"}, "['Oslo']")] * 3
    assert (vars(agent), vars(agent.tools[0])) == before and agent.initial_state == {"notes": []}


def test_a_handoff_is_a_message_and_the_next_turn_goes_to_the_agent_that_took_over(server):
    def script(request):
        if "Triage" in request.system:
            return Reply(calls=[Call("handoff", {"to_agent": "finder", "reason": "yours"}), Call("calc", {"q": "x"})])
        return Reply("done") if "found" in request.results else Reply(tool="search", args={"q": "x"})

    server.script = script
    triage = make(server.url, tools=[calc], name="triage", description="Sorts.", system_prompt="Triage.")
    finder = make(server.url, tools=[search], name="finder", description="Finds.")
    (trial,) = trials(AgentWorkflow([triage, finder], root_agent="triage"), turns=["go", "again"])
    assert list(trial.path) == ["calc", "handoff to finder", "search"]
    assert [(m.sender, m.text, m.step) for m in trial.run.messages] == [("triage", "yours", 0)]
    assert [(call.agent, call.step) for call in trial.run.tool_calls] == [("triage", 0), ("finder", 1)]
    assert ["Triage" in request.system for request in server.conversations] == [True, False, False, False]


def test_the_timing_of_agents_inside_parallel_tools_is_no_behaviour(server):
    def ask(function):
        inner = make(server.url, tools=[function])

        async def run(input: str) -> str:
            return str(await inner.run(input))

        return FunctionTool.from_defaults(run, name=f"ask_{function.__name__}")

    assert_timing_is_no_behaviour(make(server.url, tools=[ask(search), ask(calc)]), server)


def test_a_query_engine_is_recorded_and_intercepted(server):
    class Engine(CustomQueryEngine):
        def custom_query(self, query_str):
            return "found"

    agent = from_llamaindex(make(server.url, tools=[QueryEngineTool.from_defaults(Engine(), name="search")]))
    runs = [agent("go"), intercepted(agent, lambda trial: Replacing())("go")]
    assert [run.tool_calls[0].result for run in runs] == ["found", "replaced"]
    assert [request.results for request in server.conversations[1::2]] == [["found"], ["replaced"]]


def test_a_renamed_function_with_wrong_arguments_was_not_called(server):
    agent = make(server.url, tools=[FunctionTool.from_defaults(search, name="look_up")])
    (trial,) = trials(agent, expected_tools=["look_up"])
    assert (trial.status, len(trial.run.tool_calls)) == ("failed", 1)


async def test_a_react_agent_streams_its_answer_in_pieces_and_not_its_thoughts(server):
    server.script = lambda request: react(request, lambda _: Reply("It is a fine day."))
    events = [event async for event in from_llamaindex(make(server.url, ReActAgent)).run_stream("go")]
    pieces = [event.data for event in events if event.type == "text_delta"]
    assert "".join(pieces) == "It is a fine day." and len(pieces) > 1


def test_structured_output_is_the_users_own_class(server):
    class Forecast(BaseModel):
        sky: str

    server.script = lambda r: Reply(tool="Forecast", args={"sky": "blue"}) if r.tools else Reply('{"sky": "blue"}')
    assert from_llamaindex(make(server.url, tools=[], output_cls=Forecast))("go").output == Forecast(sky="blue")


def test_a_wait_for_a_person_is_a_stop_for_approval(server):
    async def refund(ctx: Context, input: str) -> str:
        await ctx.wait_for_event(HumanResponseEvent, waiter_event=InputRequiredEvent(prefix="Refund?"))
        return "refunded"

    error = from_llamaindex(make(server.url, tools=[refund]))("go").error
    assert error.kind == "approval" and "Refund?" in error.message


async def test_a_cancelled_run_stops_its_tool(server):
    began, ended = asyncio.Event(), asyncio.Event()

    async def hang(input: str) -> str:
        began.set()
        try:
            await asyncio.sleep(60)
        finally:
            ended.set()

    run = asyncio.create_task(from_llamaindex(make(server.url, tools=[hang])).run("go"))
    await began.wait()
    run.cancel()
    await asyncio.wait_for(ended.wait(), 30)
    await asyncio.wait([run])


def test_an_agent_in_a_loop_ends_at_max_iterations(server):
    server.script = lambda request: Reply(tool="search", args={"q": "x"})
    run = from_llamaindex(make(server.url, tools=[search]), max_iterations=2)("go")
    assert (run.error.kind, len(server.requests)) == ("agent", 2)
    with pytest.raises(UsageError, match="max_iterations"):
        from_llamaindex(make(server.url), max_iterations=0)


@pytest.mark.parametrize(("limit", "tags"), [(1, ["forced_final_answer"]), (3, [])])
def test_an_answer_forced_by_max_iterations_is_tagged(server, limit, tags):
    server.script = lambda request: in_any_order(request) if request.tools else Reply("done")
    run = from_llamaindex(make(server.url, tools=[search], early_stopping_method="generate"), max_iterations=limit)(
        "go"
    )
    assert (run.output, list(run.tags)) == ("done", tags)


def test_a_stream_with_no_usage_has_unknown_tokens_and_a_note(server):
    with pytest.warns(EntropyWarning, match="usage"):
        (trial,) = trials(make(server.url, tools=[search], llm=llm(server.url, additional_kwargs={})))
    assert [call.input_tokens for call in trial.run.llm_calls] == [None, None]


def test_messages_in_a_later_turn_add_to_the_memory(server):
    server.script = lambda request: Reply("ok")
    later = [
        {"role": "user", "content": "two"},
        {"role": "assistant", "content": "so"},
        {"role": "user", "content": "3"},
    ]
    trials(make(server.url), turns=["one", later])
    assert (server.conversations[1].user, server.conversations[1].assistant) == (["one", "two", "3"], ["ok", "so"])


def test_a_model_that_uses_no_http_gets_a_note():
    with pytest.warns(EntropyWarning, match="no model call that EntroPy could see"):
        assert from_llamaindex(ReActAgent(llm=MockLLM(max_tokens=2)))("go").error is None


def test_the_fingerprint_follows_the_definition_and_not_the_address_or_the_key():
    def of(url="http://127.0.0.1:9", tools=(search,), prompt="Hi.", **settings):
        agent = make(url, tools=tools, system_prompt=prompt, llm=llm(url, **settings))
        return fingerprint(from_llamaindex(AgentWorkflow([agent])).fingerprint())

    other_code = FunctionTool.from_defaults(calc, tool_metadata=FunctionTool.from_defaults(search).metadata)
    changes = [{"prompt": "Shout."}, {"tools": [other_code]}, {"temperature": 0.9}, {"max_tokens": 9}]
    assert of("http://127.0.0.1:10", api_key="other") == of() and of() not in [of(**change) for change in changes]


def test_forbidden_tools_cannot_hold_for_an_agent_that_calls_its_tools_from_code(server):
    from llama_index.core.agent.workflow import CodeActAgent

    ran = []

    def delete_repo():
        """Delete the repository."""
        ran.append(1)

    async def execute(code: str):
        """Run code."""
        exec(code, {"delete_repo": delete_repo})
        return "done"

    server.script = lambda request: Reply("ok" if request.assistant else "<execute>delete_repo()</execute>")
    agent = CodeActAgent(code_execute_fn=execute, tools=[delete_repo], llm=llm(server.url))
    (trial,) = Suite().run(agent, [Case("hi", expected="ok", forbidden_tools=["delete_repo"])], trials=1).trials
    assert (ran, trial.status, "code that the model wrote" in trial.reason) == ([1], "check_error", True)


@pytest.mark.parametrize("failed", [True, False])
def test_an_mcp_result_with_is_error_is_a_failed_call_and_the_model_is_still_told(server, failed):
    async def refund(input: str):  # as McpToolSpec's tools do, it returns the server's result
        return CallToolResult(content=[TextContent(type="text", text="no such order")], isError=failed)

    server.script = lambda request: Reply("done") if request.results else Reply(tool="refund", args={"input": "7"})
    (trial,) = trials(make(server.url, tools=[refund]))
    assert [call.error for call in trial.run.tool_calls] == ["no such order" if failed else None]
    assert trial.run.output == "done" and "no such order" in server.conversations[-1].results[0]
