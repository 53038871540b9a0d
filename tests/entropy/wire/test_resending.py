"""A failed call is sent again, and no fault of the provider's bends a figure."""

import asyncio
import threading
import time
from contextlib import suppress

import httpx
import openai
import pytest
import requests

from entropy import Case, EntropyWarning, Results, Suite, judged
from entropy_testing import Drop, Fault, ModelServer, Raw, Reply, get_weather, weather_script
from entropy_wire.providers import limiter
from model_clients import ask
from raw_loops import client_of, openai_loop, say, text_of
from simulated import faults

pytestmark = [pytest.mark.usefixtures("little_patience"), pytest.mark.filterwarnings("ignore:.*no known price")]
ECHO = [Case("hi", expected="echo: hi")]
WEATHER = [Case("Paris?", expected="Report: It is sunny in Paris.")]
BODY = {"model": "gpt-4o", "messages": [{"role": "user", "content": "hi"}]}


def failing(answer, numbers):
    """The usual model, but for the requests with these numbers."""
    return ModelServer(script=lambda talk: answer if talk.number in numbers else weather_script(talk))


def asking(server, **options):
    client = client_of(server, **options)
    return lambda text: text_of(say(client, text))


class FewAtOnce:
    """A provider that serves so many calls at a time, and gives the rest a 429."""

    def __init__(self, slots, seconds):
        self.slots, self.seconds = threading.Semaphore(slots), seconds

    def __call__(self, talk):
        if not self.slots.acquire(blocking=False):
            return Fault(429)
        time.sleep(self.seconds)
        self.slots.release()
        return weather_script(talk)


@pytest.mark.parametrize(
    "fault", [Fault(503), Fault(429), Drop(), Drop(Reply("cut")), Raw({"error": {"code": 502, "message": "upstream"}})]
)
def test_the_call_is_sent_again_and_no_tool_runs_twice(fault):
    ran = []
    with failing(fault, range(2, 6)) as server:
        agent = openai_loop(client_of(server), lambda city: ran.append(city) or get_weather(city))
        results = Suite().run(agent, WEATHER, trials=1)
    assert (results["passed"], results["retries"], results["redrawn"], ran) == (1, 4, 0, ["Paris"])
    assert (len(results.trials[0].run.llm_calls), len(server.requests)) == (2, 6)


def test_many_resends_are_in_the_summary_with_status_and_host(tmp_path):
    with ModelServer(fail_every=2, fail_status=502) as server:
        Suite().run(asking(server), ECHO, trials=6, log=tmp_path / "run.jsonl")
    assert f"5 after HTTP 502 from {server.url[7:]}" in " ".join(str(Results.load(tmp_path / "run.jsonl")).split())


def test_no_retries_means_no_resends():
    with failing(Fault(503), [1]) as server:
        (trial,) = Suite(retries=0).run(asking(server, max_retries=0), ECHO, trials=1).trials
    assert (trial.provider_error, trial.retries, len(server.requests)) == (True, 0, 1)


@pytest.mark.parametrize(("fault", "requests"), [(Fault(503), 7), (Drop(), 8)])
def test_our_resends_do_not_multiply_with_the_sdks(fault, requests):
    with ModelServer(script=lambda talk: fault) as server:
        (trial,) = Suite(retries=1).run(asking(server, max_retries=1), ECHO, trials=1).trials
    assert (trial.provider_error, len(server.requests)) == (True, 2 * requests)


@pytest.mark.parametrize("retries", [2, 0], ids=["ours", "the SDK's"])
def test_waits_are_no_part_of_the_timeout_or_the_latency(retries, monkeypatch):
    monkeypatch.setattr(limiter, "THROTTLE_SECONDS", 60)
    with failing(Fault(429, {"Retry-After": "2"}), [2]) as server:
        (agent := asking(server))("warm up")
        (trial,) = Suite(timeout=1.5, retries=retries).run(agent, ECHO, trials=1).trials
    assert (trial.status, len(server.requests), len(trial.run.llm_calls)) == ("passed", 3, 1)
    assert max(trial.latency_ms, trial.run.llm_calls[0].latency_ms) < 1500


def test_a_long_wait_is_shown(capsys, monkeypatch):
    monkeypatch.setattr(limiter, "_TELL_AFTER", 0.01)
    with failing(Fault(429, {"Retry-After-Ms": "50"}), [1]) as server:
        Suite().run(asking(server), ECHO, trials=1)
    assert f"Waiting for gpt-4o-mini at {server.url[7:]} (HTTP 429" in capsys.readouterr().err


def test_constant_throttling_is_the_providers_error_and_not_a_timeout():
    with ModelServer(script=lambda talk: Fault(429, {"Retry-After-Ms": "300"})) as server:
        results = Suite(timeout=0.5, concurrency=4).run(asking(server), ECHO, trials=4)
    assert [(trial.status, trial.provider_error) for trial in results.trials] == [("error", True)] * 4


@pytest.mark.filterwarnings("ignore:.*left threads")  # the thread may end just before its trial does, or just after
def test_an_agent_that_tries_for_ever_still_ends():
    ended = threading.Event()

    def agent(text):
        try:
            while True:
                with suppress(openai.APIError):
                    return ask_once(text)
        finally:
            ended.set()

    with failing(Fault(503), range(2, 10**6)) as server:
        (ask_once := asking(server, max_retries=0))("warm up")
        (trial,) = Suite(timeout=0.5, retries=0).run(agent, ECHO, trials=1).trials
        assert ended.wait(20)
    assert trial.provider_error


def test_no_trial_is_lost_to_a_provider_that_serves_few_at_once(monkeypatch):
    monkeypatch.setattr(limiter, "THROTTLE_SECONDS", 60)
    with ModelServer(script=FewAtOnce(4, 0.03)) as server:
        results = Suite(concurrency=32).run(asking(server, max_retries=0), ECHO, trials=64)
    assert (results["passed"], results["redrawn"]) == (64, 0)
    assert len(server.requests) < 3 * 64


def test_an_outage_at_the_start_loses_no_trial(monkeypatch):
    monkeypatch.setattr(limiter, "OUTAGE_SECONDS", 60)
    with failing(Fault(503), range(60)) as server:
        results = Suite(concurrency=8).run(asking(server), ECHO, trials=16)
    assert (results["passed"], results["redrawn"]) == (16, 0)


def test_a_dead_endpoint_stops_the_run():
    with ModelServer() as server:
        agent = asking(server, max_retries=0)
    with pytest.warns(EntropyWarning, match="APIConnectionError"):
        assert Suite(concurrency=4).run(agent, ECHO, trials=1000)["total"] < 10


@pytest.mark.parametrize(
    ("dialect", "refusal"),
    [
        ("chat", Raw({"error": {"code": "insufficient_quota", "message": "No credit."}}, 429)),
        ("anthropic", Fault(400, message="Your credit balance is too low to access the Anthropic API.")),
        ("gemini", Fault(400, message="API key not valid. Please pass a valid API key.")),
        ("bedrock", Fault(403)),
    ],
)
def test_a_refused_key_stops_the_run_at_once(dialect, refusal):
    with ModelServer(script=lambda talk: refusal) as server, pytest.warns(EntropyWarning, match="stopped after 5"):
        results = Suite().run(lambda _: ask(dialect, server), ECHO, trials=100)
    assert ({trial.run.error.kind for trial in results.trials}, len(server.requests)) == ({"access"}, 5)


@pytest.mark.parametrize("library", [httpx, requests])
def test_a_fault_through_a_bare_client_is_the_providers(library):
    with ModelServer(script=lambda talk: Fault(429)) as server:
        url = f"{server.url}/v1/chat/completions"
        results = Suite(retries=0).run(lambda _: library.post(url, json=BODY).json()["choices"], ECHO, trials=1)
    assert (results.trials[0].provider_error, results.trials[0].run.error.status_code) == (True, 429)


def test_a_bad_request_is_the_agents_error_and_is_not_resent():
    with ModelServer(script=lambda talk: Fault(400)) as server:
        (trial,) = Suite().run(asking(server), ECHO, trials=1).trials
    assert (trial.status, trial.provider_error, len(server.requests)) == ("error", False, 1)


@pytest.mark.parametrize(
    ("case", "status", "reason"),
    [
        (ECHO[0], "failed", "expected 'echo: hi'"),
        (Case("hi"), "error", "ProviderError"),
        (Case("hi", expected="Sorry."), "passed", ""),
    ],
)
@pytest.mark.filterwarnings("ignore:Some trials went on")
def test_a_swallowed_fault_leaves_a_trial_undecided_unless_it_passed(case, status, reason):
    def agent(text):
        with suppress(openai.APIError):
            return ask_once(text)
        return "Sorry."

    with ModelServer(script=lambda talk: Fault(503)) as server:
        ask_once = asking(server, max_retries=0)
        (trial,) = Suite(retries=0).run(agent, [case], trials=1).trials
    assert (trial.status, trial.undecided, trial.reason[: len(reason)]) == (status, status != "passed", reason)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_fallback_is_graded_as_usual_and_a_dead_primary_is_not_waited_for(concurrency, monkeypatch):
    def agent(text):
        try:
            return text_of(say(client, text, "gpt-4o"))
        except openai.APIError:
            return text_of(say(client, text))

    monkeypatch.setattr(limiter, "OUTAGE_SECONDS", 600)
    with ModelServer(script=lambda talk: Fault(503) if talk.model == "gpt-4o" else weather_script(talk)) as server:
        client, cases = client_of(server), [*ECHO, Case("ho", expected="something else")]
        with pytest.warns(EntropyWarning, match="gpt-4o-mini at .* answered in place of gpt-4o"):
            results = Suite(concurrency=concurrency).run(agent, cases, trials=20)
    assert (results["passed"], results["provider_errors"], results.complete) == (20, 0, True)
    assert sum(talk.model == "gpt-4o" for talk in server.conversations) < 40 * 3


def test_an_agents_own_deadline_is_not_spent_by_our_wait(monkeypatch):
    async def agent(text):
        with suppress(TimeoutError):
            async with asyncio.timeout(1.5):
                return text_of(await say(client, text))

    monkeypatch.setattr(limiter, "THROTTLE_SECONDS", 60)
    with failing(Fault(429, {"Retry-After": "30"}), [1]) as server:
        client = client_of(server, openai.AsyncOpenAI)
        (trial,) = Suite().run(agent, ECHO, trials=1).trials
    assert (trial.status, trial.redrawn) == ("passed", False)


def test_an_agents_own_deadline_on_a_slow_model_is_its_failure():
    async def agent(text):
        async with asyncio.timeout(0.1):
            return await say(client, text)

    with ModelServer(latency=5) as server:
        client = client_of(server, openai.AsyncOpenAI)
        (trial,) = Suite().run(agent, ECHO, trials=1).trials
    assert (trial.status, trial.provider_error, trial.retries) == ("error", False, 0)


def test_a_call_inside_an_open_stream_does_not_queue_behind_it(monkeypatch):
    def agent(text):
        with say(client, text, stream=True, stream_options={"include_usage": True}) as stream:
            inner = text_of(say(client, text))
            return list(stream) and inner

    monkeypatch.setattr(limiter, "THROTTLE_SECONDS", 600)
    with failing(Fault(429), [1]) as server:  # which leaves room for one call at a time
        client = client_of(server)
        assert Suite().run(agent, ECHO, trials=1)["passed"] == 1


def test_a_judges_call_is_resent_too():
    with ModelServer(script=lambda talk: Reply("YES") if talk.number > 5 else Fault(503)) as server:
        results = Suite().run(lambda text: text, [Case("hi", check=judged(asking(server), "It greets."))], trials=1)
    assert results["passed"] == 1


@pytest.mark.parametrize(("first_bad", "tries"), [(1, 7), (2, 14)])
def test_a_trial_starts_again_only_before_any_reply_and_a_resume_draws_none_twice(first_bad, tries, tmp_path):
    again = first_bad == 1
    with failing(Fault(503), range(first_bad, first_bad + tries)) as server:
        (trial,) = Suite().run(openai_loop(client_of(server)), WEATHER, trials=1).trials
    assert (trial.passed, trial.undecided, trial.redrawn) == (again, not again, False)
    assert len(server.requests) == 9 if again else len(server.requests) > 1 + 7  # a later call gets more tries

    with failing(Fault(503), [first_bad]) as server:
        agent, log = openai_loop(client_of(server, max_retries=0)), tmp_path / "run.jsonl"
        assert Suite(retries=0).run(agent, WEATHER, trials=1, log=log)["provider_errors"] == 1
        Suite().run(agent, WEATHER, trials=1, log=log, resume=True)
    assert [(trial.passed, trial.redrawn) for trial in Results.load(log).trials] == [(True, False)]
    assert len(server.requests) == 3


@pytest.mark.parametrize("wire", [True, False])
def test_faults_that_hit_long_trials_more_leave_the_interval_and_the_gate_right(wire):
    found = faults.simulate(wire, runs=20, trials=40)
    assert found.covered >= 0.9 and found.wrong_pass <= 0.05 and found.wrong_fail <= 0.05
    if wire:
        assert abs(found.reported - faults.TRUE_RATE) < 0.05 and found.undecided == 0
    else:  # the long trials are lost, and the rate is the lower end of a range
        assert found.reported < faults.TRUE_RATE + 0.05 and found.undecided > 0.2
