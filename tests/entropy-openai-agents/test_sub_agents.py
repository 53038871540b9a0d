import pytest
from agents import (
    GuardrailFunctionOutput,
    RunConfig,
    Runner,
    SQLiteSession,
    function_tool,
    handoff,
    input_guardrail,
)
from pydantic import BaseModel

from entropy import Case, Dataset, EntropyWarning, LogError, Suite, from_openai
from entropy_testing import Call, Fault, ModelServer, Reply, Usage, get_weather
from openai_sdk_agents import build
from tool_loop_checks import both_ways, in_order, run


def script(request):
    """The lead passes the question to the expert, who looks up the weather."""
    if "transfer_to_expert" in request.tools:
        return Reply(tool="transfer_to_expert")
    if any("sunny" in result or "error" in result for result in request.new_results):
        return Reply(f"{request.system} {request.new_results[-1]}", usage=Usage(100, 1))
    if "consult" in request.tools:
        return Reply(tool="consult", args={"input": request.user[-1]})
    return Reply(tool="get_weather", args={"city": "Paris"})


def expert(url, prompt="Expert:", **settings):
    return build(url, prompt=prompt, name="expert", **settings)


def lead(url, tools=(), **settings):
    return build(url, tools, "Lead:", name="lead", **settings)


def consulting(url, agent=None, **options):
    return lead(url, [(agent or expert(url)).as_tool("consult", "Ask the expert.", **options)])


def outline(trace):
    return [(e.sender, e.kind, e.recipient) if e.type == "message" else (e.agent, e.type) for e in trace.events]


@both_ways
@pytest.mark.parametrize("link", [lambda agent: agent, handoff], ids=["agent", "handoff"])
async def test_a_handoff_is_one_message_and_no_tool_call(streamed, link):
    with ModelServer(script=script) as server:
        target = expert(server.url)
        first = lead(server.url, handoffs=[link(target)])
        target.handoffs.append(link(first))
        trace = await run(from_openai(first), "Paris?", streamed)
    assert trace.output == "Expert: It is sunny in Paris."
    assert outline(trace) == [
        ("lead", "llm_call"),
        ("lead", "handoff", "expert"),
        ("expert", "llm_call"),
        ("expert", "tool_call"),
        ("expert", "llm_call"),
    ]


async def test_a_handoff_keeps_its_input_and_those_that_the_sdk_ignores_are_left_out():
    class Reason(BaseModel):
        why: str

    calls = [Call("transfer_to_expert", {"why": "rain"}), Call("transfer_to_other")]
    with ModelServer(script=in_order(Reply(calls=calls), Reply("Done."))) as server:
        link = handoff(expert(server.url), input_type=Reason, on_handoff=lambda context, reason: None)
        trace = await run(from_openai(lead(server.url, handoffs=[link, build(server.url, name="other")])), "Hi")
    assert ([(m.recipient, m.text) for m in trace.messages], len(trace.tool_calls)) == (
        [("expert", '{"why": "rain"}')],
        0,
    )


def test_the_next_turn_goes_to_the_agent_that_took_over_and_the_next_trial_does_not():
    with ModelServer(script=script) as server:
        agent = lead(server.url, handoffs=[expert(server.url)])
        results = Suite(concurrency=1).run(agent, Dataset([Case(turns=["Paris?", "And now?"])]), trials=2)
    assert [request.system for request in server.conversations] == (["Lead:"] + ["Expert:"] * 4) * 2
    assert results["passed"] == 2


@both_ways
@pytest.mark.parametrize("options", [{}, {"run_config": RunConfig()}, {"on_stream": lambda event: None}], ids=" ".join)
async def test_an_agent_used_as_a_tool_is_recorded_with_its_tokens(streamed, options):
    with ModelServer(script=script) as server:
        trace = await run(from_openai(consulting(server.url, **options)), "Paris?", streamed)
    assert [call.agent for call in trace.llm_calls] == ["lead", "expert", "expert", "lead"]
    assert [(call.name, call.step, call.result) for call in trace.tool_calls] == [
        ("consult", 0, "Expert: It is sunny in Paris."),
        ("get_weather", 1, "It is sunny in Paris."),
    ]
    assert trace.input_tokens == 222


async def test_a_sub_agents_words_are_not_streamed_as_the_answer():
    with ModelServer(script=script) as server:
        events = from_openai(consulting(server.url, on_stream=lambda event: None)).run_stream("Paris?")
        text = "".join([event.data async for event in events if event.type == "text_delta"])
    assert text == "Lead: Expert: It is sunny in Paris."


async def test_agents_that_guardrails_and_tools_run_are_recorded():
    with ModelServer(script=script) as server:
        inner = expert(server.url)

        @input_guardrail(run_in_parallel=False)
        async def screen(context, agent, input):
            await Runner.run(inner, input)
            return GuardrailFunctionOutput(None, tripwire_triggered=False)

        async def consult(input: str) -> str:
            return (await Runner.run(inner, input)).final_output

        trace = await run(from_openai(lead(server.url, [consult], input_guardrails=[screen])), "Paris?")
        outside = await Runner.run(inner, "Paris?")
    assert [call.agent for call in trace.llm_calls] == ["expert", "expert", "lead", "expert", "expert", "lead"]
    assert outside.last_agent is inner


@both_ways
async def test_a_sub_agents_outage_is_the_providers_and_not_a_wrong_answer(streamed):
    with ModelServer(script=lambda r: Fault(429, {"Retry-After": "2"}) if r.number == 2 else script(r)) as server:
        trace = await run(from_openai(consulting(server.url)), "Paris?", streamed)
    assert (trace.error.kind, trace.error.retry_after, trace.output) == ("provider", 2, None)


async def test_a_sub_agents_own_failure_goes_to_the_model_as_usual():
    with ModelServer(script=lambda request: Fault(400) if request.number == 2 else script(request)) as server:
        trace = await run(from_openai(consulting(server.url)), "Paris?")
    assert (trace.error, trace.tool_calls[0].error.split(":")[0]) == (None, "BadRequestError")


@both_ways
async def test_a_sub_agents_stop_for_approval_is_the_runs(streamed):
    with ModelServer(script=script) as server:
        careful = expert(server.url, tools=[function_tool(get_weather, needs_approval=True)])
        trace = await run(from_openai(consulting(server.url, careful)), "Paris?", streamed)
    assert (trace.error.kind, trace.error.message) == ("approval", "stopped for human approval: get_weather")


async def test_an_agent_tools_session_lasts_for_a_trial_and_is_left_as_it_was():
    session, seed = SQLiteSession("shared"), [{"role": "user", "content": "Seed"}]
    await session.add_items(seed)
    with ModelServer(script=script) as server:
        agent = consulting(server.url, session=session)
        await Suite(concurrency=1).arun(agent, Dataset([Case(turns=["A", "B"])]), trials=2)
    heard = [request.user for request in server.conversations if request.system == "Expert:"]
    assert heard == ([["Seed", "A"]] * 2 + [["Seed", "A", "B"]] * 2) * 2
    assert await session.get_items() == seed


async def test_history_kept_at_the_provider_is_warned_about():
    with ModelServer(script=script) as server, pytest.warns(EntropyWarning, match="expert has a conversation_id"):
        await run(from_openai(consulting(server.url, conversation_id="conv_1")), "Paris?")


@pytest.mark.parametrize("team", [consulting, lambda url, agent: lead(url, handoffs=[handoff(agent)])])
def test_a_resume_is_refused_when_a_sub_agents_prompt_has_changed(tmp_path, team):
    dataset, log = Dataset([Case("Paris?")]), tmp_path / "run.jsonl"
    with ModelServer(script=script) as server:
        url = server.url
        Suite().run(team(url, expert(url)), dataset, trials=1, log=log)
        assert Suite().run(team(url, expert(url)), dataset, trials=2, log=log, resume=True)["passed"] == 2
        with pytest.raises(LogError):
            Suite().run(team(url, expert(url, "Guess:")), dataset, trials=3, log=log, resume=True)
