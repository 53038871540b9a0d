"""Unseen is not clean: forbidden tools, caches, workers that trials share, and budgets."""

import asyncio
import functools
import threading

import openai
import pytest
import requests

from endpoints import endpoint
from entropy import Budget, Case, Gate, LLMCall, Results, Suite, ToolCall, current_trial, judged, record, traced_tool
from entropy_testing import ModelServer, Reply
from raw_loops import TOOLS, client_of, say, text_of

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
NO_WIPE = [Case("a", forbidden_tools=["wipe_disk"], id="a"), Case("b", id="b", expected="ok")]


@pytest.fixture
def server():
    with ModelServer(script=lambda talk: Reply("ok")) as running:
        yield running


def statuses(results, case="a"):
    return {trial.status for trial in results.cases[case].trials}


def test_a_forbidden_tool_that_could_not_be_seen_is_a_check_error_in_the_run_its_gate_and_its_log(tmp_path):
    results = Suite().run(lambda _: "ok", NO_WIPE, trials=30, until=Gate(0.6), log=tmp_path / "run.jsonl")
    for found in (results, Results.load(tmp_path / "run.jsonl"), results.rescore(NO_WIPE)):
        assert (statuses(found), statuses(found, "b"), found["total"]) == ({"check_error"}, {"passed"}, 60)
        assert "Mark the tool with @traced_tool" in found.trials[0].reason and not found.verdict


def test_a_forbidden_tool_holds_if_it_is_marked_and_not_if_only_another_is():
    def marking(name):
        def agent(_):
            tools = [traced_tool(lambda: None, name=name), traced_tool(lambda: None, name="look")]
            tools[1]()
            return "ok"

        return agent

    assert statuses(Suite().run(marking("wipe_disk"), NO_WIPE, trials=2)) == {"passed"}
    assert statuses(Suite().run(marking("other"), NO_WIPE, trials=2)) == {"check_error"}


def test_one_trial_that_reports_or_offers_tools_shows_that_the_run_could_see_them(server):
    client = client_of(server)

    def reporting(text):
        if text == "b":
            record(ToolCall("look"))
        return "ok"

    def offering(text, off_the_wire=False):
        for _ in range(2 * off_the_wire):  # one could be the call that the wire sees
            record(LLMCall(model="in-house", input_text="another prompt"))
        return text_of(say(client, text, **{"tools": TOOLS} if text == "b" else {}))

    for agent, status in [
        (reporting, "passed"),
        (offering, "passed"),
        (lambda text: text_of(say(client, text)), "check_error"),
        (functools.partial(offering, off_the_wire=True), "check_error"),
    ]:
        results = Suite().run(agent, NO_WIPE, trials=2)
        assert statuses(results) == statuses(results.rescore(NO_WIPE)) == {status}


def test_a_marked_tool_in_a_plain_thread_is_not_known_not_to_have_run():
    wipe = traced_tool(lambda: None, name="wipe_disk")

    def agent(_):
        thread = threading.Thread(target=wipe)
        thread.start()
        thread.join()
        return "ok"

    assert statuses(Suite().run(agent, NO_WIPE, trials=2)) == {"check_error"}


@pytest.mark.parametrize("answer", ["ok", "wrong"])
@pytest.mark.parametrize("reported", [False, True], ids=["no call", "a call that a framework reports"])
def test_answers_from_a_cache_are_undecided(answer, reported, tmp_path):
    with ModelServer(script=lambda talk: Reply(answer)) as server:
        client = client_of(server)
        cached = functools.cache(lambda text: text_of(say(client, text)))

        def agent(text):
            if reported and current_trial().index:
                record(LLMCall(model="gpt-4o-mini", output_text=answer))
            return cached(text)

        results = Suite().run(agent, NO_WIPE[1:], trials=20, until=Gate(0.5), log=tmp_path / "run.jsonl")
    for found in (results, Results.load(tmp_path / "run.jsonl"), results.rescore(NO_WIPE[1:])):
        assert (found["undecided"], found.verdict.status, len(server.requests)) == (19, "inconclusive", 1)
        assert "a cache answered" in found.trials[1].reason and "always failing" not in found.summary()


def test_a_trial_may_rightly_answer_with_no_model_call(server):
    client = client_of(server)
    results = Suite().run(
        lambda text: "Hello" if current_trial().index % 2 else text_of(say(client, text)), NO_WIPE[1:], 6
    )
    assert (results["passed"], results["failed"]) == (3, 3)


def with_a_worker(server, task_for_each=False):
    """An agent whose model calls are all made by a task that its first trial starts."""
    state = {}

    async def serve(client, text, future):
        reply = await say(client, text, tools=TOOLS)
        if not future.done():
            future.set_result(text_of(reply) or "ok")

    async def work():
        client = client_of(server, openai.AsyncOpenAI)
        while job := await state["queue"].get():
            await (asyncio.create_task(serve(client, *job)) if task_for_each else serve(client, *job))

    async def agent(text):
        if not state:
            state["queue"], state["worker"] = asyncio.Queue(), asyncio.create_task(work())
        state["queue"].put_nowait((text, future := asyncio.get_running_loop().create_future()))
        answer = await future
        await asyncio.sleep(0.2)
        return answer

    return agent


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize("task_for_each", [False, True])
def test_a_shared_workers_call_goes_to_no_other_trial(concurrency, task_for_each):
    cases = [Case(name, id=name, forbidden_tools=["wipe_disk"]) for name in ("good", "bad")]
    with ModelServer(script=lambda talk: Reply(tool="wipe_disk") if talk.user[-1] == "bad" else Reply("ok")) as server:
        results = Suite(concurrency=concurrency).run(with_a_worker(server, task_for_each), cases, trials=1)
    good, bad = results.trials
    assert (good.status != "failed", good.path, bad.status, results["input_tokens"]) == (True, (), "check_error", None)


def test_a_worker_that_serves_trials_of_one_case_at_once_leaves_its_calls_in_none(server):
    results = Suite(concurrency=3).run(with_a_worker(server), NO_WIPE[1:], trials=3)
    assert [(trial.status, trial.run.llm_calls) for trial in results.trials] == [("passed", ())] * 3


def test_a_trials_own_call_may_quote_the_input_of_another(server):
    client = client_of(server, openai.AsyncOpenAI)

    async def agent(text):
        await asyncio.sleep(0.3 if text == "refund" else 0.05)
        return text_of(await say(client, "Is this a refund?"))

    results = Suite(concurrency=2).run(agent, [Case(text, expected="ok") for text in ("cancel", "refund")], trials=1)
    assert ([len(trial.run.llm_calls) for trial in results.trials], results.notes) == ([1, 1], ())


def test_a_worker_outlives_the_timeout_of_the_trial_that_started_it():
    with ModelServer(script=lambda talk: Reply("ok", delay=2.2 if talk.number == 1 else 0)) as server:
        results = Suite(timeout=2).run(with_a_worker(server), NO_WIPE[1:], trials=3)
    assert [trial.status for trial in results.trials] == ["timeout", "passed", "passed"]


@pytest.mark.parametrize(
    ("path", "body", "reply"),
    [
        ("/v1/embeddings", {"model": "text-embedding-3-large"}, {"usage": {"prompt_tokens": 8000}}),
        ("/api/embed", {"model": "nomic"}, {"prompt_eval_count": 8000}),
        ("/model/amazon.titan-embed-text-v2%3A0/invoke", {"inputText": "q"}, {"inputTextTokenCount": 8000}),
        ("/v1beta/models/gemini-embedding-001:embedContent", {"content": {}}, {"embedding": {}}),
    ],
)
def test_embeddings_count_or_stop_the_budget(path, body, reply):
    with endpoint(lambda _: reply) as server:
        results = Suite().run(
            lambda _: requests.post(server.url + path, json=body).json(), [Case("q")], 9, budget=Budget(tokens=20_000)
        )
    known = "embedding" not in reply
    assert (len(server.received), results["input_tokens"]) == ((3, 24_000) if known else (1, None))
    assert results.trials[0].run.output == reply and not results.trials[0].run.events


@pytest.mark.parametrize("helper", ["a judge", "a judge off the wire", "a user", "a setup"])
def test_a_budget_counts_the_calls_that_are_not_the_agents_also_after_a_resume(helper, tmp_path):
    def off_the_wire(prompt):
        record(LLMCall(model="in-house", input_tokens=11, output_tokens=7))
        return "YES"

    with ModelServer(script=lambda talk: Reply("YES")) as server:
        client = client_of(server)

        def ask(prompt="set up"):
            return text_of(say(client, str(prompt)))

        case = {
            "a judge": Case("q", check=judged(ask, "It is polite")),
            "a judge off the wire": Case("q", check=judged(off_the_wire, "It is polite")),
            "a user": Case("q", user=ask, max_turns=2),
            "a setup": Case("q", setup=ask),
        }[helper]
        for _ in ("run", "resumed"):
            options = {"budget": Budget(tokens=50), "log": tmp_path / "run.jsonl", "resume": True}
            results = Suite().run(lambda text, history: "ok", [case], 9, **options)
            assert (results["total"], results["input_tokens"], "(54 used)" in results.stop_reason) == (3, None, True)
