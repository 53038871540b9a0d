import asyncio
import threading
from dataclasses import dataclass, field
from typing import Any

import pydantic_ai
import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    FunctionToolset,
    ModelRetry,
    RunContext,
    Tool,
    ToolReturn,
)
from pydantic_ai.agent import WrapperAgent
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls
from pydantic_ai.exceptions import SkipModelRequest
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel

from canned_http import canned
from entropy import Case, Dataset, EntropyWarning, LogError, Suite, UsageError, from_pydanticai
from entropy.sdk import Interceptor, intercepted
from entropy_testing import Call, Fault, ModelServer, Reply, Usage, get_weather
from pydantic_ai_agents import build, make, model
from tool_loop_checks import both_ways, in_order, run

PARIS = Reply(tool="get_weather", args={"city": "Paris"})


@dataclass
class Shop:
    user: str
    cart: list = field(default_factory=list)
    lock: Any = None


class City(BaseModel):
    name: str
    people: int


def shop_agent(url):
    def get_weather(ctx: RunContext[Shop], city: str) -> str:
        ctx.deps.cart.append(city)
        return f"{ctx.deps.user} has {len(ctx.deps.cart)}"

    return build(url, tools=[get_weather], deps_type=Shop)


def test_deps_are_private_to_a_trial_and_last_through_its_turns():
    deps = Shop("ann", lock=threading.Lock())
    dataset = Dataset([Case(turns=["City1?", "City2?"], expected="Report: ann has 2")])
    with ModelServer() as server, pytest.warns(EntropyWarning, match=r"deps\.lock holds a lock"):
        results = Suite().run(from_pydanticai(shop_agent(server.url), deps=deps), dataset, trials=4)
    assert (results["passed"], deps.cart) == (4, [])
    assert results.trials[0].run.tool_calls[0].arguments == {"city": "City1"}


@pytest.mark.parametrize(
    ("options", "context"),
    [
        ({}, {"user": "bo"}),
        ({}, {"deps": Shop("bo")}),
        ({"deps": Shop("ann")}, {"user": "bo"}),
        ({"deps_factory": lambda: Shop("bo")}, {}),
    ],
)
async def test_deps_come_from_options_and_context(options, context):
    with ModelServer() as server:
        trace = await run(from_pydanticai(shop_agent(server.url), **options), "Paris?", **context)
    assert trace.output == "Report: bo has 1"


@both_ways
async def test_typed_output_is_the_object_and_its_tool_is_no_tool_call(streamed):
    wrong, right = ({"name": "Oslo", "people": people} for people in ("many", 7))
    with ModelServer(script=in_order(*(Reply(tool="final_result", args=args) for args in (wrong, right)))) as server:
        trace = await run(from_pydanticai(build(server.url, output_type=City)), "Norway?", streamed)
    assert (trace.output, len(trace.tool_calls), len(trace.llm_calls)) == (City(**right), 0, 2)
    assert trace.llm_calls[1].output_text == '{"name": "Oslo", "people": 7}'


async def test_a_tool_that_the_answer_made_needless_is_not_recorded():
    calls = [Call("final_result", {"name": "Oslo", "people": 7}), Call("get_weather", {"city": "Oslo"})]
    with ModelServer(script=in_order(Reply(calls=calls))) as server:
        trace = await run(from_pydanticai(build(server.url, output_type=City, end_strategy="early")), "Norway?")
    assert (trace.output.name, len(trace.tool_calls)) == ("Oslo", 0)


@both_ways
async def test_each_retry_of_a_tool_is_a_call(streamed):
    def get_weather(ctx: RunContext, city: str) -> ToolReturn:
        if not ctx.retry:
            raise ModelRetry("Try again.")
        return ToolReturn("Sunny", metadata="hidden")

    with ModelServer(script=in_order(PARIS, PARIS, Reply("Done."))) as server:
        trace = await run(make(server.url, tools=[get_weather]), "Paris?", streamed)
    assert [(c.result, c.error, c.step) for c in trace.tool_calls] == [
        (None, "ModelRetry: Try again.", 0),
        ("Sunny", None, 1),
    ]


@both_ways
async def test_the_call_that_uses_up_the_retries_is_kept(streamed):
    with ModelServer(script=in_order(Reply(tool="get_weather", args="{broken"))) as server:
        trace = await run(make(server.url), "Paris?", streamed)
    assert (trace.error.type, trace.error.kind) == ("ToolRetriesExceeded", "agent")
    assert [(c.arguments, "JSON" in c.error) for c in trace.tool_calls] == [({"input": "{broken"}, True)] * 2


async def test_a_tools_exception_is_recorded_though_a_capability_hides_it():
    class Forgiving(AbstractCapability):
        async def on_tool_execute_error(self, ctx, **details):
            return "Never mind."

    with ModelServer(script=in_order(Reply(tool="get_weather", args={"city": "Atlantis"}), Reply("Ok."))) as server:
        trace = await run(from_pydanticai(build(server.url, capabilities=[Forgiving()])), "Atlantis?")
    assert (trace.output, server.conversations[1].results) == ("Ok.", ["Never mind."])
    assert [call.error.split(":")[0] for call in trace.tool_calls] == ["_StationDown"]


def asking(ctx: RunContext, city: str) -> str:
    if not ctx.tool_call_approved:
        raise ApprovalRequired
    return "Sunny"


@both_ways
@pytest.mark.parametrize("output_type", [str, [str, DeferredToolRequests]], ids=["undeclared", "declared"])
@pytest.mark.parametrize("tool", [Tool(get_weather, requires_approval=True), Tool(asking, name="get_weather")])
async def test_a_stop_for_approval_is_reported_as_one(streamed, output_type, tool):
    with ModelServer() as server:
        trace = await run(from_pydanticai(build(server.url, tools=[tool], output_type=output_type)), "Paris?", streamed)
    assert (trace.error.kind, trace.error.message) == ("approval", "stopped for human approval: get_weather")
    assert trace.output is None


async def test_a_call_that_is_approved_in_the_run_counts_once():
    approve = HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approve_all=True))
    with ModelServer() as server:
        trace = await run(make(server.url, tools=[Tool(asking, name="get_weather")], capabilities=[approve]), "Paris?")
    assert (trace.output, [(c.result, c.error) for c in trace.tool_calls]) == ("Report: Sunny", [("Sunny", None)])


async def test_a_call_left_to_outside_code_is_an_error_and_no_answer():
    def get_weather(city: str) -> str:
        raise CallDeferred

    with ModelServer() as server:
        agent = build(server.url, tools=[get_weather], output_type=[str, DeferredToolRequests])
        trace = await run(from_pydanticai(agent), "Paris?")
    assert (trace.error.kind, "get_weather to be run outside" in trace.error.message) == ("agent", True)


def team(url, prompt="Forecast."):
    expert = build(url, prompt=prompt, name="expert")

    async def consult(question: str) -> str:
        return (await expert.run(question)).output

    return build(url, tools=[consult], name="lead"), expert


def team_script(request):
    if request.results:
        return Reply(f"{request.system} {request.results[0]}", usage=Usage(100, 1))
    return Reply(tool="consult", args={"question": "Paris?"}) if "consult" in request.tools else PARIS


@both_ways
async def test_an_agent_called_in_a_tool_is_recorded_with_its_tokens(streamed):
    with ModelServer(script=team_script) as server:
        lead, expert = team(server.url)
        trace = await run(from_pydanticai(lead), "Weather?", streamed)
        assert (await expert.run("Outside any trial")).output == "Forecast. It is sunny in Paris."
    assert [call.agent for call in trace.llm_calls] == ["lead", "expert", "expert", "lead"]
    assert [(c.name, c.agent, c.step) for c in trace.tool_calls] == [
        ("consult", "lead", 0),
        ("get_weather", "expert", 1),
    ]
    assert trace.input_tokens == 222


async def test_an_outage_of_an_agent_called_in_a_tool_is_the_providers():
    with ModelServer(script=lambda request: Fault(503) if request.number == 2 else team_script(request)) as server:
        trace = await run(from_pydanticai(team(server.url)[0]), "Weather?")
    assert trace.error.kind == "provider"


def test_a_resume_is_refused_when_a_sub_agent_has_changed(tmp_path):
    dataset, log = Dataset([Case("Weather?")]), tmp_path / "run.jsonl"
    with ModelServer(script=team_script) as server:
        Suite().run(team(server.url)[0], dataset, trials=1, log=log)
        assert Suite().run(team(server.url)[0], dataset, trials=2, log=log, resume=True)["passed"] == 2
        with pytest.raises(LogError):
            Suite().run(team(server.url, "Guess.")[0], dataset, trials=3, log=log, resume=True)


@both_ways
async def test_each_model_that_a_fallback_tries_is_a_call(streamed):
    with ModelServer(script=lambda request: Fault(503) if request.model == "first" else Reply("Hi")) as server:
        fallback = FallbackModel(model(server.url, "first"), model(server.url, "second"))
        trace = await run(from_pydanticai(Agent(fallback)), "Hi", streamed)
    assert [(call.model, bool(call.error)) for call in trace.llm_calls] == [("first", True), ("second", False)]
    assert (trace.output, trace.input_tokens) == ("Hi", 11)


def test_a_model_given_by_name_serves_many_trials_and_runs(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        agent = Agent("openai:gpt-4o-mini", tools=[get_weather])
        for _ in range(2):
            results = Suite().run(agent, Dataset([Case("Paris?")]), trials=4)
            assert (results["passed"], results["retries"], results["input_tokens"]) == (4, 0, 88)
    assert (results.trials[0].run.llm_calls[0].model, len(server.requests)) == ("gpt-4o-mini", 16)


class Skipping(AbstractCapability):
    async def before_model_request(self, ctx, request_context):
        raise SkipModelRequest(ModelResponse([TextPart("As before.")]))


class Replaying(AbstractCapability):
    async def wrap_model_request(self, ctx, *, request_context, handler):
        return ModelResponse([TextPart("As before.")])


@pytest.mark.parametrize("cache", [Skipping, Replaying])
async def test_an_answer_from_a_cache_is_warned_about_and_has_no_tokens(cache):
    with ModelServer() as server, pytest.warns(EntropyWarning, match="cache"):
        trace = await run(make(server.url, capabilities=[cache()]), "Hi")
    assert (trace.output, trace.input_tokens, server.requests) == ("As before.", None, [])


async def test_an_outage_reported_inside_a_stream_is_the_providers():
    delta = {"index": 0, "delta": {"role": "assistant", "content": "It is"}}
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [delta]}
    http, _ = canned([chunk, {"error": {"type": "server_error", "code": "server_is_overloaded", "message": "Down"}}])
    trace = await run(from_pydanticai(Agent(model("http://127.0.0.1", http_client=http))), "Hi", streamed=True)
    assert (trace.error.kind, "Down" in trace.llm_calls[0].error) == ("provider", True)


async def test_a_model_that_cannot_stream_gets_a_synthesized_stream():
    agent = from_pydanticai(Agent(FunctionModel(lambda messages, info: ModelResponse([TextPart("Hi")]))))
    assert [event.data async for event in agent.run_stream("Hello") if event.type == "text_delta"] == ["Hi"]


async def test_a_wrapped_agent_is_recorded_once_and_left_unnamed():
    with ModelServer() as server:
        agent = build(server.url)
        trace = await run(from_pydanticai(WrapperAgent(agent)), "Paris?")
    assert (len(trace.events), agent.name) == (3, None)


async def test_an_image_reaches_the_model_and_stays_out_of_the_text():
    with ModelServer(script=in_order(Reply("A dot."))) as server:
        trace = await run(make(server.url), ["What is this?", BinaryContent(b"png", media_type="image/png")])
    assert server.requests[0]["messages"][-1]["content"][1]["image_url"]["url"] == "data:image/png;base64,cG5n"
    assert trace.llm_calls[0].input_text.endswith("user: What is this?")


async def test_the_banner_and_its_version_check_are_off(monkeypatch):
    monkeypatch.setattr(pydantic_ai, "BANNER_ENABLED", True)
    with ModelServer() as server:
        await run(make(server.url), "Hi")
    assert pydantic_ai.BANNER_ENABLED is False


@pytest.mark.parametrize(
    "settings",
    [
        lambda word: {"system_prompt": word},
        lambda word: {"toolsets": [FunctionToolset([get_weather], instructions=word).prefixed("other")]},
        lambda word: {"toolsets": [FunctionToolset(instructions=lambda: word)]},
        lambda word: {"model_settings": {"stop_sequences": [word]}},
    ],
)
def test_each_part_of_an_agent_counts_in_a_resume(tmp_path, settings):
    dataset, log = Dataset([Case("Hi")]), tmp_path / "run.jsonl"
    with ModelServer(script=in_order(Reply("Hi"))) as server:
        Suite().run(build(server.url, **settings("low")), dataset, trials=1, log=log)
        assert Suite().run(build(server.url, **settings("low")), dataset, trials=2, log=log, resume=True)["total"] == 2
        with pytest.raises(LogError):
            Suite().run(build(server.url, **settings("high")), dataset, trials=3, log=log, resume=True)


def test_other_objects_and_options_that_hold_state_are_refused():
    with pytest.raises(UsageError, match="takes a pydantic_ai.Agent, not a str"):
        from_pydanticai("agent")
    with pytest.raises(UsageError, match="message_history"):
        make("http://127.0.0.1", message_history=[])


def test_messages_as_input_keep_the_agents_own_system_prompt():
    chat = [{"role": "system", "content": "In French."}, {"role": "user", "content": "Hi"}]
    with ModelServer() as server:
        from_pydanticai(Agent(model(server.url), system_prompt="Be kind."))(chat)
    assert server.conversations[0].system == "Be kind.\nIn French."


async def test_an_interceptor_that_hangs_meets_the_tools_own_timeout():
    class Hanging(Interceptor):
        async def before_tool(self, request):
            await asyncio.Event().wait()

    with ModelServer() as server:
        agent = from_pydanticai(build(server.url, tool_timeout=0.01))
        await intercepted(agent, lambda trial: Hanging()).run("Paris?")
    assert "Timed out after 0.01 seconds" in server.conversations[1].results[0]


@pytest.mark.slow
async def test_an_exception_injected_in_an_mcp_tool_is_the_same_as_the_servers_own():
    from pydantic_ai.mcp import MCPToolset

    from mcp_tool_checks import assert_an_injected_exception_is_the_servers_own

    async def with_mcp(url, stations):
        return from_pydanticai(build(url, [], toolsets=[MCPToolset(stations)], retries=3))

    await assert_an_injected_exception_is_the_servers_own(with_mcp)
