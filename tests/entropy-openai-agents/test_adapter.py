import asyncio
import subprocess
import sys
from dataclasses import dataclass, field

import pytest
from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    RunConfig,
    RunContextWrapper,
    Runner,
    ShellTool,
    ToolGuardrailFunctionOutput,
    WebSearchTool,
    function_tool,
    tool_input_guardrail,
)
from agents.lifecycle import RunHooksBase
from agents.mcp import MCPServerStdio
from agents.tracing import TracingProcessor, get_trace_provider, set_trace_provider
from agents.tracing.provider import DefaultTraceProvider
from pydantic import BaseModel

from canned_http import canned
from entropy import AdapterError, Case, Dataset, Suite, UsageError, from_openai
from entropy.sdk import Interceptor, ToolResult, intercepted
from entropy_testing import Call, ModelServer, Reply, get_weather
from openai_sdk_agents import build, make, model
from tool_loop_checks import both_ways, in_order, run

ATLANTIS = Reply(tool="get_weather", args={"city": "Atlantis"})
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


@pytest.mark.parametrize(
    ("tool", "config"),
    [
        (function_tool(get_weather), {}),
        (function_tool(get_weather, failure_error_function=lambda context, error: f"Oops: {error}"), {}),
        (function_tool(get_weather), {"tool_error_formatter": lambda details: "Formatted"}),
    ],
)
async def test_the_model_is_told_of_a_tools_exception_exactly_as_without_us(tool, config):
    with ModelServer(script=lambda request: Reply("No.") if request.results else ATLANTIS) as server:
        agent = build(server.url, [tool])
        trace = await run(from_openai(agent, run_config=config), "Atlantis?")
        await Runner.run(agent, "Atlantis?", run_config=config)
    assert server.requests[0] == server.requests[2]
    assert server.conversations[1].results == server.conversations[3].results
    assert (trace.output, trace.tool_calls[0].error.split(":")[0]) == ("No.", "_StationDown")


async def by_hand(context: RunContextWrapper, arguments: str) -> str:
    return get_weather(arguments)


@both_ways
@pytest.mark.parametrize(
    "tool",
    [function_tool(get_weather, failure_error_function=None), FunctionTool("get_weather", "", SCHEMA, by_hand)],
    ids=["no handler", "by hand"],
)
async def test_a_tools_503_that_ends_the_run_is_the_agents(streamed, tool):
    with ModelServer(script=in_order(ATLANTIS)) as server:
        trace = await run(make(server.url, [tool]), "Atlantis?", streamed)
    assert (trace.error.kind, [call.error.split(":")[0] for call in trace.tool_calls]) == ("agent", ["_StationDown"])


async def test_tools_that_time_out_or_are_rejected_are_calls_with_an_error():
    async def slow() -> str:
        await asyncio.Event().wait()

    guard = tool_input_guardrail(lambda data: ToolGuardrailFunctionOutput.reject_content("Forbidden."))
    tools = [function_tool(slow, timeout=0.01), function_tool(get_weather, tool_input_guardrails=[guard])]
    calls = [Call("slow"), Call("get_weather", {"city": "Paris"})]
    with ModelServer(script=in_order(Reply(calls=calls), Reply("Sorry."))) as server:
        trace = await run(make(server.url, tools), "Go")
    assert [call.error for call in trace.tool_calls] == ["cancelled, with a timeout of 0.01 s", "not run: Forbidden."]


@both_ways
async def test_a_stop_for_approval_is_reported_as_one(streamed):
    with ModelServer() as server:
        trace = await run(make(server.url, [function_tool(get_weather, needs_approval=True)]), "Paris?", streamed)
    assert (trace.error.kind, trace.error.message) == ("approval", "stopped for human approval: get_weather")
    assert (trace.output, len(trace.tool_calls)) == (None, 0)


async def test_typed_output_is_the_object():
    class City(BaseModel):
        name: str

    with ModelServer(script=in_order(Reply('{"name": "Oslo"}'))) as server:
        assert (await run(from_openai(build(server.url, output_type=City)), "Norway?")).output == City(name="Oslo")


@dataclass
class Shop:
    user: str
    cart: list = field(default_factory=list)


def test_the_run_context_is_private_to_a_trial_and_takes_the_cases_fields():
    def get_weather(ctx: RunContextWrapper[Shop], city: str) -> str:
        ctx.context.cart.append(city)
        return f"{ctx.context.user} has {len(ctx.context.cart)}"

    shop, case = Shop("ann"), Case(turns=["City1?", "City2?"], context={"user": "bo"}, expected="Report: bo has 2")
    with ModelServer() as server:
        results = Suite().run(make(server.url, [get_weather], context=shop), Dataset([case]), trials=4)
    assert (results["passed"], shop) == (4, Shop("ann"))


async def test_a_cases_context_alone_is_a_dict():
    with ModelServer() as server:
        await run(make(server.url, prompt=lambda ctx, agent: f"Serve {ctx.context['user']}."), "Hi", user="bo")
    assert server.conversations[0].system == "Serve bo."


def test_what_hooks_change_on_the_agent_stays_in_the_trial():
    class Meddling(AgentHooks):
        async def on_start(self, context, agent):
            agent.instructions += "!"
            agent.tools[0].description += "!"
            agent.model_settings.max_tokens = (agent.model_settings.max_tokens or 0) + 100

    with ModelServer(script=in_order(Reply("Hi"))) as server:
        agent = build(server.url, hooks=Meddling())
        Suite().run(agent, Dataset([Case("Hi")]), trials=4)
    sent = {(r["instructions"], r["tools"][0]["description"][-2:], r["max_output_tokens"]) for r in server.requests}
    assert sent == {("Be concise.!", ".!", 100)}
    assert (agent.instructions, agent.model_settings.max_tokens) == ("Be concise.", None)


async def test_the_users_run_hooks_are_called_as_without_us():
    def hooks(heard):
        def hook(name):
            async def note(self, *args, **kwargs):
                heard.append(name)

            return note

        return type("Noting", (RunHooksBase,), {n: hook(n) for n in dir(RunHooksBase) if n.startswith("on_")})()

    ours, theirs = [], []
    with ModelServer() as server:
        await run(make(server.url, hooks=hooks(ours)), "Paris?")
        await Runner.run(build(server.url), "Paris?", hooks=hooks(theirs))
    assert ours == theirs != []


async def test_a_model_given_by_name_is_recorded_and_sent_the_sdks_own_defaults(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        agent = Agent(name="plain", model="openai/gpt-5")
        trace = await run(from_openai(agent), "Hi")
        await Runner.run(agent, "Hi")
        replaced = await run(from_openai(agent, run_config=RunConfig(model=model(server.url))), "Hi")
    assert server.requests[0] == server.requests[1]
    assert [(c.model, c.input_tokens) for c in (*trace.llm_calls, *replaced.llm_calls)] == [
        ("gpt-5", 11),
        ("gpt-4o-mini", 11),
    ]


@pytest.fixture
def exported():
    """The SDK's tracing turned on, with a list in place of the exporter that uploads."""
    seen, original, provider = [], get_trace_provider(), DefaultTraceProvider()
    methods = dict.fromkeys(TracingProcessor.__abstractmethods__, lambda self, *items, **_: seen.extend(items))
    provider.set_processors([type("Listing", (TracingProcessor,), methods)()])
    provider.set_disabled(False)
    set_trace_provider(provider)
    yield seen
    set_trace_provider(original)


@both_ways
async def test_no_trace_is_exported_unless_the_user_opts_in(exported, streamed):
    with ModelServer() as server:
        inner = build(server.url, [])

        async def get_weather(city: str) -> str:
            return (await Runner.run(inner, city)).final_output

        for options in ({}, {"run_config": RunConfig(workflow_name="mine")}):
            trace = await run(make(server.url, [get_weather], **options), "Paris?", streamed)
            assert (trace.output, exported) == ("Report: echo: Paris", [])
        await run(make(server.url, tracing=True), "Paris?", streamed)
    assert exported


def response(*output, **fields):
    usage = {"input_tokens": 9, "output_tokens": 4, "total_tokens": 13}
    usage |= {"input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}}
    usage |= {"output_tokens_details": {"reasoning_tokens": 0}}
    return {"id": "r", "object": "response", "status": "completed", "output": list(output), "usage": usage} | fields


def answering(*responses, tools=()):
    return from_openai(
        Agent(name="a", model=model("http://127.0.0.1", http_client=canned(*responses)[0]), tools=[*tools])
    )


async def test_hosted_and_shell_tools_are_recorded():
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"type": "search", "query": "x"}}
    shell = {"type": "shell_call", "id": "s", "call_id": "c", "status": "completed", "action": {"commands": ["date"]}}
    words = [{"type": "output_text", "text": "Done.", "annotations": []}]
    answer = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": words}
    tools = [WebSearchTool(), ShellTool(executor=lambda request: "Monday")]
    trace = await run(answering(response(search, shell), response(answer), tools=tools), "Go")
    assert trace.output == "Done."
    assert [(call.name, call.arguments, call.result, call.step) for call in trace.tool_calls] == [
        ("web_search", search["action"], None, 0),
        ("shell", shell["action"], "Monday", 0),
    ]


@both_ways
@pytest.mark.parametrize(
    ("ending", "kind", "tokens"),
    [
        (
            response(status="failed", usage=None, error={"code": "rate_limit_exceeded", "message": "Wait"}),
            "provider",
            None,
        ),
        (response(status="failed", usage=None, error={"code": "invalid_prompt", "message": "No"}), "agent", None),
        (response(status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "agent", 9),
    ],
    ids=["throttled", "blocked", "incomplete"],
)
async def test_a_response_that_ends_badly_under_status_200_keeps_its_kind_and_tokens(streamed, ending, kind, tokens):
    event = {"type": f"response.{ending['status']}", "response": ending, "sequence_number": 0}
    trace = await run(answering([event] if streamed else ending), "Hi", streamed)
    assert (trace.error.kind, trace.input_tokens, len(trace.llm_calls)) == (kind, tokens, 1)


async def test_a_stream_that_just_ends_is_the_providers():
    event = {"type": "response.created", "response": response(status="in_progress", model="m"), "sequence_number": 0}
    assert (await run(answering([event]), "Hi", streamed=True)).error.kind == "provider"


MCP_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("stations", log_level="CRITICAL")

@server.tool()
def get_weather(city: str) -> str:
    return {"Paris": "Sunny"}[city]

server.run()
"""


async def test_mcp_tools_are_recorded_in_a_sync_run_inside_the_servers_own_block():
    calls = [Call("get_weather", {"city": city}) for city in ("Paris", "Atlantis")]
    command = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
    async with MCPServerStdio(command, client_session_timeout_seconds=60) as stations:
        with ModelServer(script=in_order(Reply(calls=calls), Reply("Done."))) as server:
            results = Suite().run(build(server.url, [], mcp_servers=[stations]), Dataset([Case("Go")]), trials=1)
    recorded = {call.arguments["city"]: (call.result, bool(call.error)) for call in results.trials[0].run.tool_calls}
    assert (results["passed"], recorded) == (1, {"Paris": ("Sunny", False), "Atlantis": (None, True)})


@pytest.mark.slow
async def test_an_exception_injected_in_an_mcp_tool_is_the_same_as_the_servers_own():
    class Scripted(Interceptor):
        def before_tool(self, request):
            if request.arguments == {"city": "Oslo"}:
                return ToolResult("Hail")
            if request.arguments == {"city": "Paris"}:
                raise KeyError("Atlantis")

    calls = [Call("get_weather", {"city": city}) for city in ("Atlantis", "Paris", "Oslo")]
    command = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
    async with MCPServerStdio(command, client_session_timeout_seconds=60) as stations:
        with ModelServer(script=in_order(Reply(calls=calls), Reply("Done."))) as server:
            agent = from_openai(build(server.url, [], mcp_servers=[stations]))
            trace = await intercepted(agent, lambda trial: Scripted()).run("Go")
    real, injected, replaced = server.conversations[1].results
    assert (injected, replaced, agent.tool_names()) == (real, "Hail", None)
    assert [call.error for call in trace.tool_calls] == [real, real, None]


async def test_an_sdk_that_lacks_a_private_attribute_gets_a_clear_error():
    with ModelServer() as server:
        agent = build(server.url)
        del agent._implicit_model_settings
        with pytest.raises(AdapterError, match="has no _implicit_model_settings"):
            await from_openai(agent).invoke("Hi")
    assert server.requests == []


@pytest.mark.parametrize(("file", "named"), [("agents/__init__.py", "agents"), ("agents.py", "agents.py")])
def test_a_users_own_agents_that_hides_the_sdk_is_named(tmp_path, file, named):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("class Agent: ...")
    code = "import agents, entropy; entropy.from_openai(agents.Agent())"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stderr
    assert f"UsageError: Your {tmp_path / named} hides the OpenAI Agents SDK" in printed


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"agent": "text"}, "takes an Agent of the OpenAI Agents SDK, not a str"),
        ({"max_turns": None}, "max_turns must be"),
        ({"hooks": AgentHooks()}, "agents.RunHooks"),
        ({"run_config": {"modle": "x"}}, "run_config is not .*modle"),
    ],
)
def test_bad_arguments_are_refused(options, problem):
    with pytest.raises(UsageError, match=problem):
        from_openai(**{"agent": Agent(name="a")} | options)
