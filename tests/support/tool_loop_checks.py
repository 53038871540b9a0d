"""Tests that hold for every adapter with a tool loop, beyond the conformance suite.

A subclass gives ``make(url, tools=, prompt=)``, which builds a bound agent whose client does not retry.
"""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from entropy import AgentInput, Case, Dataset, EntropyWarning, LogError, Suite, Turn, current_trial
from entropy.sdk import Interceptor, ToolResult, intercepted
from entropy_testing import Call, Drop, Fault, ModelServer, Reply, Usage, get_weather
from nested_checks import NestedChecks

both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])


async def run(agent, input, streamed=False, **context):
    input = AgentInput(input, context)
    if not streamed:
        return await agent.run(input)
    return [event async for event in agent.run_stream(input)][-1].data


def in_order(*replies):
    """A script that gives these replies, and then repeats the last."""
    return lambda request: replies[min(request.number, len(replies)) - 1]


class ToolLoopChecks(NestedChecks):
    package = framework = ""

    def test_importing_and_listing_load_no_framework(self):
        code = f"import sys, entropy, {self.package}; print(entropy.list_adapters(), {self.framework!r} in sys.modules)"
        printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        assert repr(self.package.removeprefix("entropy_").replace("_", "-")) in printed
        assert printed.endswith(" False\n")

    @both_ways
    async def test_a_request_is_recorded_as_readable_lines(self, streamed):
        with ModelServer() as server:
            trace = await run(self.make(server.url), "Paris?", streamed)
        assert trace.llm_calls[1].input_text.splitlines() == [
            "system: Be concise.",
            "user: Paris?",
            'assistant: get_weather({"city": "Paris"})',
            "tool: It is sunny in Paris.",
        ]
        call = trace.tool_calls[0]
        assert (call.arguments, call.result, call.step) == ({"city": "Paris"}, "It is sunny in Paris.", 0)

    @both_ways
    async def test_input_tokens_include_cached_ones(self, streamed):
        with ModelServer(script=in_order(Reply("Hi", usage=Usage(100, 5, cached=80)))) as server:
            (call,) = (await run(self.make(server.url), "Hi", streamed)).llm_calls
        assert (call.input_tokens, call.cached_tokens, call.output_tokens) == (100, 80, 5)

    @both_ways
    @pytest.mark.parametrize(
        ("fault", "kind", "wait"),
        [
            (Fault(429, {"Retry-After": "3"}), "provider", 3),
            (Fault(529), "provider", None),
            (Fault(401), "access", None),
            (Drop(Reply("It is sunny today.")), "provider", None),
        ],
        ids=["429", "529", "401", "cut off"],
    )
    async def test_a_fault_half_way_keeps_the_trace_and_its_kind(self, streamed, fault, kind, wait):
        with ModelServer(script=in_order(Reply(tool="get_weather", args={"city": "Paris"}), fault)) as server:
            trace = await run(self.make(server.url), "Paris?", streamed)
        assert (trace.error.kind, trace.error.retry_after, trace.output) == (kind, wait, None), trace.error
        assert [(event.type, bool(event.error)) for event in trace.events] == [
            ("llm_call", False),
            ("tool_call", False),
            ("llm_call", True),
        ]

    @both_ways
    async def test_a_dead_endpoint_is_the_providers(self, streamed):
        with ModelServer() as server:
            agent = self.make(server.url)
        assert (await run(agent, "Hi", streamed)).error.kind == "provider"

    @both_ways
    async def test_a_tools_503_is_recorded_as_itself_and_is_no_outage(self, streamed):
        with ModelServer(script=in_order(Reply(tool="get_weather", args={"city": "Atlantis"}), Reply("No."))) as server:
            trace = await run(self.make(server.url), "Atlantis?", streamed)
        assert [call.error for call in trace.tool_calls] == ["_StationDown: The station in Atlantis is under water."]
        assert trace.error is None or trace.error.kind == "agent"

    @both_ways
    @pytest.mark.parametrize("call", [Call("no_such_tool", {"a": 1}), Call("get_weather", {"town": "Oslo"})])
    async def test_unknown_tools_and_bad_arguments_are_calls_with_an_error(self, streamed, call):
        with ModelServer(script=in_order(Reply(calls=[call]), Reply("Sorry."))) as server:
            trace = await run(self.make(server.url), "Hi", streamed)
        (recorded,) = trace.tool_calls
        assert (recorded.name, recorded.arguments, recorded.step) == (call.name, call.args, 0)
        assert call.name in recorded.error or "city" in recorded.error, recorded.error
        assert trace.events[1] is recorded

    async def test_an_interceptor_is_not_asked_about_a_call_with_bad_arguments(self):
        class Replacing(Interceptor):
            def before_tool(self, request):
                return ToolResult("Hail.")

        with ModelServer(script=in_order(Reply(tool="get_weather", args={"town": "Oslo"}), Reply("No."))) as server:
            trace = await run(intercepted(self.make(server.url), lambda trial: Replacing()), "Hi")
        assert trace.tool_calls[0].error and "Hail." not in server.conversations[1].results

    async def test_a_runaway_loop_ends_as_an_error(self):
        with ModelServer(script=in_order(Reply(tool="get_weather", args={"city": "Paris"}))) as server:
            trace = await run(self.make(server.url, **self.cap(3)), "Hi")
        assert (trace.error.kind, len(server.requests), len(trace.llm_calls)) == ("agent", 3, 3)

    async def test_data_is_sent_as_json_and_messages_as_messages(self):
        chat = [
            {"role": "user", "content": "A"},
            {"role": "assistant", "content": "B"},
            {"role": "user", "content": "C"},
        ]
        with ModelServer(script=in_order(Reply("Fine."))) as server:
            agent = self.make(server.url)
            for input in ({"order": 7}, 0, chat):
                assert (await run(agent, input)).output == "Fine."
        assert [(c.user, c.assistant) for c in server.conversations] == [
            (['{"order": 7}'], []),
            (["0"], []),
            (["A", "C"], ["B"]),
        ]

    async def test_input_or_context_that_cannot_reach_the_model_is_an_error(self):
        with ModelServer() as server:
            agent = self.make(server.url)
            empty, unread = await run(agent, ""), await run(agent, "Hi", customer="Ann")
        assert "The input is empty" in empty.error.message
        assert (unread.error.type, "customer" in unread.error.message, server.requests) == ("UsageError", True, [])

    def test_a_later_turn_holds_the_earlier_tool_calls(self):
        case = Case(turns=["City1?", Turn("City2?", expected="Report: It is sunny in City2.")])
        with ModelServer() as server:
            results = Suite().run(self.make(server.url), Dataset([case]), trials=1)
        assert results["passed"] == 1
        assert server.conversations[2].calls == [Call("get_weather", {"city": "City1"})]
        assert server.conversations[2].results == ["It is sunny in City1."]

    def test_a_sync_tool_that_hangs_costs_one_timeout_and_no_further_model_call(self):
        release, threads = threading.Event(), []

        def get_weather(city: str) -> str:
            """Report the weather."""
            if current_trial().index == 0:
                threads.append(threading.current_thread())
                release.wait(60)
            return f"trial {current_trial().index}"

        with ModelServer() as server:
            agent = self.make(server.url, tools=[get_weather])
            agent("Warm up")
            before = len(server.requests)
            try:
                with pytest.warns(EntropyWarning, match="left threads running"):
                    results = Suite(timeout=2).run(agent, Dataset([Case("Paris?")]), trials=3)
            finally:
                release.set()
            agent("Let the late tool's run go on, if it would")
        assert [trial.run.output for trial in results.trials] == [None, "Report: trial 1", "Report: trial 2"]
        assert (results["timeouts"], len(server.requests) - 2 * before, threads[0].daemon) == (1, 5, True)

    async def test_sync_tools_of_all_trials_run_at_once_on_the_callers_loop(self):
        together = threading.Barrier(3)

        def get_weather(city: str) -> str:
            """Report the weather."""
            together.wait(20)
            return "Sunny"

        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        with ModelServer() as server:
            agent, case = self.make(server.url, tools=[get_weather]), Case("Paris?", expected="Report: Sunny")
            assert (await Suite().arun(agent, Dataset([case]), trials=3))["passed"] == 3

    async def test_leaving_a_stream_stops_the_agent(self):
        started, cancelled = asyncio.Event(), asyncio.Event()

        async def get_weather(city: str) -> str:
            """Report the weather."""
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        with ModelServer() as server:
            listener = asyncio.create_task(run(self.make(server.url, tools=[get_weather]), "Paris?", streamed=True))
            await asyncio.wait_for(started.wait(), 30)
            listener.cancel()
            await asyncio.wait_for(cancelled.wait(), 30)
            await asyncio.sleep(0.1)
        assert len(server.requests) == 1

    def test_a_resume_takes_another_port_but_not_another_prompt_or_tool(self, tmp_path):
        def other(city: str) -> str:
            return "Rain."

        other.__name__, other.__doc__ = get_weather.__name__, get_weather.__doc__
        dataset, options = Dataset([Case("Paris?")]), {"log": tmp_path / "run.jsonl", "resume": True}
        with ModelServer() as first, ModelServer() as second:
            agent = self.make(first.url)
            Suite().run(agent, dataset, trials=1, log=options["log"])
            Suite().run(agent, dataset, trials=2, **options)
            assert Suite().run(self.make(second.url), dataset, trials=3, **options)["passed"] == 3
            with pytest.raises(LogError):
                Suite().run(self.make(second.url, prompt="Be verbose."), dataset, trials=4, **options)
            with pytest.raises(LogError):
                Suite().run(self.make(second.url, tools=[other]), dataset, trials=4, **options)
        assert len(second.requests) == 2
