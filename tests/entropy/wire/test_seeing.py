"""The wire sees an unmodified agent's calls, each once."""

import asyncio
import contextvars
import random
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import requests

from entropy import (
    AgentRun,
    Budget,
    Case,
    EntropyWarning,
    Gate,
    LLMCall,
    Results,
    Suite,
    judged,
    record,
    traced_tool,
    wrap,
)
from entropy.sdk import BaseAdapter, run_in_thread
from entropy_testing import Call, ModelServer, Reply, get_weather
from raw_loops import async_loop, client_of, openai_loop, say, text_of, tool_loop

pytestmark = pytest.mark.filterwarnings("error::entropy.EntropyWarning")
WEATHER = Case("Weather in Paris?", expected="Report: It is sunny in Paris.")


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def only_run(agent, case=WEATHER, **settings):
    (trial,) = Suite(**settings).run(agent, [case], trials=1).trials
    assert trial.passed, trial.reason
    return trial.run


def kinds(run):
    return [getattr(event, "name", "model") for event in run.events]


def test_a_raw_loop_that_uses_a_tool_fails_a_check_against_tools(server):
    case = Case("Weather in Paris?", check_run=lambda run: not run.tool_calls)
    results = Suite(concurrency=8).run(openai_loop(client_of(server)), [case], trials=30)
    assert results["passed"] == 0
    assert Gate(0.9).judge(results).status == "fail"


def test_a_raw_loop_gets_its_calls_tools_results_tokens_and_cost(server):
    (trial,) = Suite().run(openai_loop(client_of(server)), [WEATHER], trials=1).trials
    first, tool, last = trial.run.events
    assert (tool.name, tool.arguments, tool.result) == ("get_weather", {"city": "Paris"}, "It is sunny in Paris.")
    assert (tool.step, tool.origin, first.model, first.host) == (0, "wire", "gpt-4o-mini", server.url[7:])
    assert last.output_text == trial.run.output
    assert (trial.input_tokens, trial.output_tokens) == (22, 14)
    assert trial.cost == pytest.approx((22 * 0.15 + 14 * 0.6) / 1e6)
    assert [exchange.ok for exchange in trial.exchanges] == [True, True]


def test_a_loop_on_requests_is_seen(server):
    run = only_run(tool_loop(lambda body: requests.post(f"{server.url}/v1/chat/completions", json=body).json()))
    assert kinds(run) == ["model", "get_weather", "model"]
    assert run.tool_calls[0].result == "It is sunny in Paris."


def test_concurrent_trials_keep_their_own_calls(server):
    client = client_of(server, openai.AsyncOpenAI)
    cases = [Case(f"Weather in City{n}?", expected_tools=[("get_weather", {"city": f"City{n}"})]) for n in range(16)]

    async def agent(question):
        return await async_loop(client, question)

    results = Suite(concurrency=16).run(agent, cases, trials=2)
    assert results["passed"] == 32
    assert sum(len(trial.run.llm_calls) for trial in results.trials) == len(server.requests) == 64


def test_a_raw_loop_gets_divergences():
    def script(talk):
        return Reply("done") if talk.results else Reply(tool="get_weather") if talk.number % 3 else Reply("guess")

    with ModelServer(script=script) as server:
        agent = openai_loop(client_of(server), tool=lambda: "sunny")
        results = Suite().run(agent, [Case("x", expected="done")], trials=6)
    assert {trial.path for trial in results.trials} == {(), ("get_weather",)}


def test_with_the_wire_off_nothing_is_seen_and_a_note_says_so(server):
    case = Case("Weather in Paris?", check_run=lambda run: not run.tool_calls)
    with pytest.warns(EntropyWarning, match="saw an empty trace"):
        (trial,) = Suite(wire=False).run(openai_loop(client_of(server)), [case], trials=1).trials
    assert (trial.run.events, trial.exchanges) == ((), None)


@pytest.mark.parametrize("criteria", [{"check_run": lambda run: not run.tool_calls}, {"expected_tools": ["refund"]}])
def test_criteria_on_tools_get_a_note_if_nothing_was_recorded(criteria):
    with pytest.warns(EntropyWarning, match="saw an empty trace"):
        Suite().run(lambda _: "done", [Case("x", **criteria)], trials=2)


def test_a_check_of_the_run_that_ignores_its_events_gets_no_note():
    assert Suite().run(lambda _: "done", [Case("x", check_run=lambda run: run.output == "done")], trials=2).notes == ()


@pytest.mark.parametrize("name", ["get_weather", "weather_by_city"])
def test_a_traced_tool_counts_once_under_either_name(server, name):
    run = only_run(openai_loop(client_of(server), traced_tool(get_weather, name=name)))
    assert kinds(run) == ["model", name, "model"]
    assert run.tool_calls[0].origin == "reported"


def test_a_traced_helper_does_not_hide_the_tool_that_calls_it(server):
    lookup = traced_tool(lambda city: 21, name="lookup")
    run = only_run(openai_loop(client_of(server), lambda city: lookup(city) and get_weather(city)))
    assert kinds(run) == ["model", "get_weather", "lookup", "model"]


def test_a_traced_tool_that_was_asked_for_and_never_run_is_no_call():
    both = Reply(calls=[Call("get_weather", {"city": "Paris"}), Call("refund")])
    with ModelServer(script=lambda talk: both) as server:
        client, tool = client_of(server), traced_tool(get_weather)
        run = only_run(lambda text: say(client, text) and tool("Paris"), Case("x"))
    assert kinds(run) == ["model", "get_weather"]


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "gpt-4o-mini", "input_tokens": 11, "output_tokens": 7},
        {"model": "my-alias"},
        {"model": "gpt-4o-mini", "input_tokens": 100, "output_tokens": 100, "started_at": 5.0, "latency_ms": 1.0},
        {},
    ],
)
def test_a_call_that_the_program_records_itself_counts_once(server, fields):
    client = client_of(server)

    def send(body):
        reply = client.chat.completions.create(**body)
        record(LLMCall(**fields))
        return reply.model_dump()

    run = only_run(tool_loop(send))
    assert kinds(run) == ["model", "get_weather", "model"]
    assert (run.input_tokens, run.output_tokens) == (22, 14)


def test_a_recorded_call_of_a_model_off_the_wire_is_kept(server):
    client = client_of(server)

    def agent(text):
        record(LLMCall(model="in-house", input_tokens=5, output_tokens=2))
        return text_of(say(client, text))

    assert [call.model for call in only_run(agent, Case("x"), prices={"in-house": (1, 1)}).llm_calls] == [
        "in-house",
        "gpt-4o-mini",
    ]


def test_a_reported_call_counts_once_though_the_process_pauses_as_it_starts(server):
    class Pausing(str):
        def __bool__(self):
            time.sleep(0.3)
            return True

    class Reporting(BaseAdapter):
        async def _invoke(self, input):
            builder = self._create_builder()
            call = builder.start_llm_call(Pausing("gpt-4o-mini"))
            builder.output = text_of(await run_in_thread(say, client, input))
            call.finish(builder.output)
            return builder.build()

    client = client_of(server)
    say(client, "The first request is slow.")
    assert [call.input_tokens for call in only_run(Reporting(), Case("x")).llm_calls] == [11]


def test_a_run_that_the_agent_makes_itself_counts_each_call_once(server):
    client = client_of(server)

    def agent(text):
        answer = text_of(say(client, text))
        return AgentRun(output=answer, events=(LLMCall(model="gpt-4o-mini", output_text=answer),))

    assert [call.input_tokens for call in only_run(agent, Case("x")).llm_calls] == [11]


@pytest.mark.parametrize("passes_on", ["text", "run", "events"])
def test_an_inner_bound_agent_joins_the_trace_once(server, passes_on):
    inner = wrap(openai_loop(client_of(server), traced_tool(get_weather)))

    def outer(text):
        run = inner(text)
        for event in run.events if passes_on == "events" else ():
            record(event)
        return run if passes_on == "run" else run.output

    run = only_run(outer)
    assert kinds(run) == ["model", "get_weather", "model"]
    assert run.input_tokens == 22


def test_a_judges_calls_stay_out_of_the_trace_and_in_the_record():
    with ModelServer(script=lambda talk: Reply("YES")) as server:
        client = client_of(server)

        def agent(text):
            return text_of(say(client, text))

        checks = [judged(agent, "It agrees."), lambda answer: agent(answer) == "YES"]
        (trial,) = Suite().run(agent, [Case("x", check=checks)], trials=1).trials
    assert (trial.passed, len(trial.run.events), trial.input_tokens) == (True, 1, 11)
    assert [exchange.caller for exchange in trial.exchanges] == ["agent", "check", "check"]


def two_tools(talk):
    delay = random.random() / 100
    return Reply("done", delay=delay) if talk.results else Reply(tool=talk.user[0], delay=delay)


@pytest.mark.parametrize("traced", [False, True])
def test_calls_in_a_thread_pool_are_seen_in_an_order_that_ignores_timing(traced):
    with ModelServer(script=two_tools) as server, ThreadPoolExecutor(8) as pool:
        client = client_of(server)

        def part(name):
            return openai_loop(client, traced_tool(lambda: "ok", name=name) if traced else lambda: "ok")(name)

        results = Suite(concurrency=4).run(lambda _: str([*pool.map(part, "abc")]), [Case("x")], trials=8)
    assert {trial.path for trial in results.trials} == {("a", "b", "c")}
    assert {trial.input_tokens for trial in results.trials} == {66}


def test_conversations_that_run_at_once_have_no_order():
    with ModelServer(script=two_tools) as server:
        client = client_of(server, openai.AsyncOpenAI)

        async def agent(_):
            return str(await asyncio.gather(*(async_loop(client, name, lambda: "ok") for name in "abc")))

        results = Suite(concurrency=4).run(agent, [Case("x")], trials=8)
    assert len({trial.path for trial in results.trials}) == 1
    assert [call.result for call in results.trials[0].run.tool_calls] == ["ok"] * 3


def test_a_pool_does_not_get_the_users_own_variables():
    mine = contextvars.ContextVar("mine", default="unset")

    def agent(_):
        mine.set("set")
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(mine.get).result()

    assert only_run(agent, Case("x")).output == "unset"


def test_calls_from_a_thread_with_no_trial_leave_the_totals_unknown(server):
    client = client_of(server)

    def agent(text):
        thread = threading.Thread(target=say, args=(client, text))
        thread.start()
        thread.join()

    with pytest.warns(EntropyWarning, match="Some calls came from a thread with no trial"):
        results = Suite().run(lambda text: say(client, text) and agent(text), [Case("x")], trials=3)
    assert (results["input_tokens"], len(results.trials[0].run.llm_calls)) == (None, 1)


@pytest.mark.parametrize(
    ("usage", "model", "budget", "note"),
    [
        ({"usage": None}, "gpt-4o", Budget(tokens=10), "gave no token usage"),
        ({}, "home-made", Budget(usd=1), "home-made has no known price"),
    ],
)
def test_a_wire_call_of_unknown_usage_or_price_gets_a_note_and_stops_a_budget(usage, model, budget, note, tmp_path):
    with ModelServer(script=lambda talk: Reply("hi", **usage)) as server:
        client, log = client_of(server), tmp_path / "run.jsonl"

        def agent(text):
            return text_of(say(client, text, model))

        for _ in ("run", "resumed"):
            with pytest.warns(EntropyWarning, match=f"{note}|the budget cannot be kept"):
                results = Suite().run(agent, [Case("x")], trials=3, budget=budget, log=log, resume=True)
            assert any(note in text for text in results.notes) and "cannot be kept" in results.stop_reason
            assert (len(server.requests), results.trials[0].cost) == (1, None)


def test_an_abandoned_trials_calls_are_refused_and_what_it_spent_is_counted():
    ended = threading.Semaphore(0)
    with ModelServer(latency=0.02) as server:
        client = client_of(server)
        say(client, "warm up")

        def agent(text):
            try:
                while True:
                    try:
                        say(client, text)
                    except Exception:
                        time.sleep(0.01)
            finally:
                ended.release()

        warnings.filterwarnings("ignore", ".*left threads")  # a thread may end just before its trial, or just after
        results = Suite(timeout=0.3).run(agent, [Case("x")], trials=2)
        assert ended.acquire(timeout=20) and ended.acquire(timeout=20)
    assert sum(trial.output_tokens for trial in results.trials) == 7 * (len(server.requests) - 1)


@pytest.mark.parametrize("how", ["record", "builder"])
def test_an_abandoned_trial_that_reports_its_own_calls_is_stopped_too(how):
    spent, ended = [], threading.Event()

    def loop(report):
        try:
            for _ in range(1000):
                report()
                spent.append(1)
                time.sleep(0.02)
        finally:
            ended.set()

    class Reporting(BaseAdapter):
        async def _invoke(self, input):
            builder = self._create_builder()
            await run_in_thread(loop, lambda: builder.start_llm_call("m").finish(output_tokens=1))

    agent = Reporting() if how == "builder" else lambda text: loop(lambda: record(LLMCall(model="m", output_tokens=1)))
    with warnings.catch_warnings(action="ignore"):
        (trial,) = Suite(timeout=0.3).run(agent, [Case("x")], trials=1).trials
    assert ended.wait(10) and trial.status == "timeout"
    # A call that is recorded has been paid for already, so the one that ends the loop counts too.
    assert trial.output_tokens == len(spent) + (how == "record") < 1000


def test_no_header_or_key_reaches_the_log(server, tmp_path):
    client = client_of(server, default_headers={"X-Team": "blue-falcon"}, default_query={"key": "in-the-url"})
    Suite().run(openai_loop(client), [WEATHER], trials=1, log=tmp_path / "run.jsonl")
    (trial,) = Results.load(tmp_path / "run.jsonl").trials
    kept = (tmp_path / "run.jsonl").read_text() + repr(trial.exchanges)
    assert "It is sunny" in repr(trial.exchanges)
    assert not any(secret in kept for secret in ("blue-falcon", "dummy-key", "in-the-url"))
