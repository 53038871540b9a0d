import asyncio
import functools
import threading

import pytest

from entropy import (
    AdapterError,
    AgentAdapter,
    AgentInput,
    AgentRun,
    BaseAdapter,
    Case,
    GenericAdapter,
    LLMCall,
    StreamEvent,
    Suite,
    ToolCall,
    UsageError,
    from_custom,
    record,
    require_attributes,
    traced_tool,
    wrap,
)


class Echo(BaseAdapter):
    async def _invoke(self, input_text, **kwargs):
        builder = self._create_builder(model="echo-1")
        builder.input_text = input_text
        builder.add_llm_call(LLMCall(input_text=str(input_text), input_tokens=3, output_tokens=1))
        if input_text == "fail":
            raise KeyError("half-way")
        builder.add_tool_call(ToolCall(name="t"))
        builder.output_text = f"{input_text}{kwargs.get('mark', '')}"
        builder.tags.append("tag")
        builder.metadata["k"] = 1
        return builder.build()


async def streamed(agent, input):
    return [event async for event in agent.run_stream(input)]


async def test_one_invoke_serves_every_style():
    agent = Echo("echo")
    runs = [agent("hi"), await agent.run("hi"), await agent.invoke("hi"), (await streamed(agent, "hi"))[-1].data]
    assert {(r.output, r.llm_calls[0].model, r.tool_calls[0].name, r.tags) for r in runs} == {
        ("hi", "echo-1", "t", ("tag",))
    }
    assert (await agent.run(AgentInput("hi", {"mark": "!"}))).output == "hi!"
    assert (await agent.invoke("hi", mark="?")).output == "hi?"
    assert agent.name == "echo"
    assert isinstance(agent, AgentAdapter)


async def test_a_failure_keeps_the_events_so_far():
    agent = Echo("echo")
    for run in (agent("fail"), await agent.run("fail")):
        assert (run.error.type, len(run.events), run.input) == ("KeyError", 1, "fail")
        assert "half-way" in run.error.traceback
    with pytest.raises(AdapterError) as raised:
        await agent.invoke("fail")
    assert isinstance(raised.value.__cause__, KeyError)
    assert raised.value.trace.input_tokens == 3
    assert [event.type for event in await streamed(agent, "fail")] == ["run_start", "llm_call", "error", "run_end"]


def test_an_invoke_that_forgets_its_return_is_an_error():
    class Forgetful(BaseAdapter):
        async def _invoke(self, input_text, **kwargs):
            pass

    assert "builder.build()" in Forgetful("f")("x").error.message


async def test_a_stream_is_made_up_from_a_finished_run():
    agent = wrap(lambda x: AgentRun(input=x, output="done", events=[ToolCall("t")]))
    events = await streamed(agent, "x")
    assert [event.type for event in events] == ["run_start", "tool_call", "text_delta", "run_end"]
    assert events[2].data == "done"


async def test_a_stream_is_live_where_the_agent_streams():
    heard = threading.Event()

    def agent(text):
        yield "one "
        assert heard.wait(10)
        yield "two"

    deltas = []
    async for event in wrap(agent).run_stream("x"):
        if event.type == "text_delta":
            deltas.append(event.data)
            heard.set()
    assert deltas == ["one ", "two"]
    assert event.data.output == "one two"


async def test_leaving_a_stream_stops_the_agent():
    stopped = asyncio.Event()

    async def agent(text):
        try:
            yield "first"
            await asyncio.sleep(60)
        finally:
            stopped.set()

    events = wrap(agent).run_stream("x")
    assert [(await anext(events)).type for _ in range(2)] == ["run_start", "text_delta"]
    await events.aclose()
    await asyncio.wait_for(stopped.wait(), 10)


async def shout(text):
    return text.upper()


class Shouter:
    async def __call__(self, text):
        return text.upper()


@pytest.mark.parametrize("fn", [str.upper, shout, lambda text: shout(text), functools.partial(shout), Shouter()])
@pytest.mark.parametrize("bind", [GenericAdapter, wrap, wrap(), from_custom])
def test_any_callable_is_an_agent(bind, fn):
    assert bind(fn)("hi").output == "HI"


def test_context_goes_to_the_parameters_that_take_it():
    given = AgentInput("q", {"user": "ada", "plan": "free"})
    assert wrap(lambda x, **context: context)(given).output == given.context
    assert wrap(lambda x, user: user)(given).output == "ada"
    assert wrap(lambda x: x)(given).output == "q"


def test_what_cannot_be_called_is_refused():
    with pytest.raises(UsageError, match="callable"):
        wrap("agent")


@traced_tool
def search(query, limit=3):
    if not query:
        raise ValueError("empty")
    return [query]


@traced_tool(name="fetch")
async def download(url):
    return "page"


def test_tools_and_records_join_the_trace():
    async def agent(text):
        record(LLMCall(model="m", input_tokens=5, output_tokens=1))
        search(text)
        await download(url="u")
        search("", limit=1)

    run = wrap(agent)("q")
    assert [(c.name, c.arguments, c.result, c.error) for c in run.tool_calls] == [
        ("search", {"query": "q"}, ["q"], None),
        ("fetch", {"url": "u"}, "page", None),
        ("search", {"query": "", "limit": 1}, None, "ValueError: empty"),
    ]
    assert run.input_tokens == 5


def test_tracing_does_nothing_outside_a_trial():
    record(LLMCall())
    assert search("q") == ["q"]
    assert wrap(str)("x").events == ()


def test_a_traced_tool_is_not_counted_again_inside_a_framework():
    class Framework(BaseAdapter):
        async def _invoke(self, input_text, **kwargs):
            builder = self._create_builder()
            builder.start_tool_call("search").finish(search(input_text))
            return builder.build()

    assert len(Framework("f")("q").tool_calls) == 1


def test_concurrent_trials_keep_their_own_events():
    async def agent(text):
        search(text)
        await asyncio.sleep(0.001)
        await asyncio.to_thread(search, text)

    results = Suite(concurrency=16).run(agent, [Case(str(n), id=n) for n in range(16)], trials=2)
    assert all([c.arguments["query"] for c in t.run.tool_calls] == [t.case_id] * 2 for t in results.trials)


def test_the_suite_takes_any_object_with_async_run():
    class Mine:
        async def run(self, input):
            return AgentRun(input=input.query, output=input.query + input.context["mark"])

    class Streaming(Mine):
        async def run_stream(self, input):
            call = ToolCall("from_stream")
            yield StreamEvent("tool_call", call)
            yield StreamEvent("run_end", AgentRun(output="a!", events=[call]))

    cases = [Case("a", expected="a!", context={"mark": "!"})]
    assert isinstance(Mine(), AgentAdapter)
    assert Suite().run(Mine(), cases, trials=2)["passed"] == 2
    assert [(t.passed, t.path) for t in Suite().run(Streaming(), cases, trials=1).trials] == [(True, ("from_stream",))]


def test_an_sdk_without_a_private_attribute_is_refused():
    require_attributes(threading.Event(), "_flag")
    with pytest.raises(AdapterError, match="threading.Event has no _gone"):
        require_attributes(threading.Event(), "_flag", "_gone")
