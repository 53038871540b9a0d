import asyncio
import time
from collections import Counter
from email.utils import formatdate

import openai
import pytest

from entropy import (
    AgentRun,
    BaseAdapter,
    Budget,
    Case,
    EntropyWarning,
    LLMCall,
    Price,
    RunError,
    Suite,
    UsageError,
    current_trial,
    record,
    traced_tool,
    wrap,
)
from entropy_core.tracing import retrying
from entropy_testing import ModelServer
from outages import fail_a_call, sdk_error

ONE = [Case("x", expected="x")]


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(retrying, "_FIRST_BACKOFF", 0.001)


def throw(error, cause=None):
    raise error from cause


@pytest.mark.parametrize(
    "fault",
    [
        lambda: throw(sdk_error(429)),
        lambda: throw(sdk_error(408)),
        lambda: throw(RuntimeError("wrapped"), sdk_error(529)),
        lambda: throw(ExceptionGroup("grouped", [KeyError(), sdk_error(500, "api.openai.com")])),
        lambda: AgentRun(error=sdk_error(503)),
        lambda: AgentRun(error=RunError(type="Busy", kind="provider", status_code=503)),
        lambda: wrap(lambda _: throw(sdk_error(429)))("x").raise_for_error(),
    ],
)
@pytest.mark.parametrize("first", [True, False])
def test_a_trial_starts_again_only_if_the_provider_failed_its_first_call(fault, first):
    attempts = Counter()

    def agent(text):
        index = current_trial().index
        attempts[index] += 1
        fails = (index, attempts[index]) == (1, 1)
        if not (fails and first):
            record(LLMCall(input_tokens=10, output_tokens=1))
        if fails:
            record(LLMCall(error="failed"))
        return fault() if fails else text

    results = Suite().run(agent, ONE, trials=5)
    figures = [results[key] for key in ("total", "passed", "provider_errors", "retries", "redrawn", "input_tokens")]
    assert figures == ([5, 5, 0, 1, 0, 50] if first else [5, 4, 1, 0, 0, 50])


def test_a_fault_that_outlasts_the_retries_is_the_providers_error_and_no_behaviour():
    results = Suite(retries=1).run(lambda x: fail_a_call(503) if current_trial().index else x, ONE, trials=4)
    assert [results[key] for key in ("errors", "provider_errors", "retries", "success_rate")] == [3, 3, 3, 0.25]
    assert results["behavioral_entropy"] == 0


@pytest.mark.parametrize(
    "agent",
    [
        lambda _: throw(sdk_error(400)),
        lambda _: throw(type("NotFound", (Exception,), {"status_code": 404})()),
        lambda _: throw(ConnectionError("the agent's own database")),
        lambda _: traced_tool(throw)(sdk_error(503)),
        lambda _: "wrong",
    ],
)
def test_an_agents_own_failures_are_never_retried_and_never_stop_the_run(agent):
    results = Suite().run(agent, ONE, trials=40)
    assert [results[key] for key in ("total", "passed", "retries", "provider_errors")] == [40, 0, 0, 0]


def test_an_adapter_can_name_its_own_providers_faults():
    class Mine(BaseAdapter):
        async def _invoke(self, input_text, **kwargs):
            raise LookupError

        def classify_error(self, exc):
            return "provider" if isinstance(exc, LookupError) else None

    results = Suite().run(Mine("m"), ONE, trials=1)
    assert (results["provider_errors"], results["retries"]) == (1, 0)  # nothing shows that it was its first call


def test_retry_after_is_read_in_each_of_its_forms():
    def wait(**headers):
        return RunError.from_exception(sdk_error(429, **headers)).retry_after

    assert wait(**{"Retry-After": "2"}) == 2
    assert wait(**{"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert wait(**{"retry-after": formatdate(time.time() + 3600, usegmt=True)}) == pytest.approx(3600, abs=60)
    assert wait(**{"retry-after": "soon"}) is wait(**{"retry-after": "nan"}) is None


def test_no_retry_comes_before_the_provider_allows_it():
    times = []

    def agent(text):
        times.append(time.monotonic())
        fail_a_call(429, **{"retry-after": "0.2" if len(times) == 1 else "3600"})

    assert Suite(retries=5).run(agent, ONE, trials=1)["retries"] == 1
    assert times[1] - times[0] >= 0.19


def test_backoff_grows_and_is_jittered():
    error = RunError(type="Busy", kind="provider")
    first, fourth = ({retrying.backoff(error, retries) for _ in range(20)} for retries in (0, 3))
    assert len(first) == 20
    assert max(first) < min(fourth)


def asking(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0)
    return lambda text: client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])


def test_a_wrong_key_stops_the_run_with_one_message():
    with ModelServer(fail_every=1, fail_status=401) as server, pytest.warns(EntropyWarning, match="API key") as caught:
        results = Suite().run(asking(server.url), ONE, trials=1000)
    assert (len(caught), len(server.requests), results["provider_errors"], results["complete"]) == (1, 5, 5, False)
    assert str(results).startswith("INCOMPLETE: 5 of 1,000 trials")


def test_quick_refusals_do_not_stop_a_run_whose_slow_trials_work():
    async def agent(text):
        if 0 < current_trial().index < 7:
            raise sdk_error(401)
        await asyncio.sleep(0.05 * (current_trial().index == 0))
        return text

    assert Suite(concurrency=2, retries=0).run(agent, ONE, trials=12)["passed"] == 6


def using(model, **usage):
    return lambda text: record(LLMCall(model=model, **{"input_tokens": 1000, "output_tokens": 100} | usage)) or text


@pytest.mark.parametrize(
    ("agent", "prices", "cost"),
    [
        (using("gpt-4o-mini"), None, (1000 * 0.15 + 100 * 0.6) / 1e6),
        (using("openai/gpt-4o-mini", cached_tokens=800), None, (200 * 0.15 + 800 * 0.075 + 100 * 0.6) / 1e6),
        (
            using("claude-sonnet-4-20250514", cached_tokens=500, cache_write_tokens=300),
            None,
            (200 * 3 + 500 * 0.3 + 300 * 3.75 + 100 * 15) / 1e6,
        ),
        (using("mine-2026-01-01", cached_tokens=800), {"mine": Price(2, 10, cached=1)}, 0.0022),
        (using("gpt-4o-mini"), {"gpt-4o-mini": {"input": 1, "output": 0}}, 0.001),
        (using("local"), {"local": (0, 0)}, 0),
        (using("nobody-knows-this-model"), None, None),
        (using("gpt-4o-mini", input_tokens=None), None, None),
        (str, None, None),
    ],
)
def test_cost(agent, prices, cost):
    assert Suite(prices=prices).run(agent, ONE, trials=2)["cost"] == (cost and pytest.approx(2 * cost))


def test_one_unpriced_call_makes_the_total_unknown():
    results = Suite().run(lambda model: using(model)(model), [Case("gpt-4o-mini", id="a"), Case("mystery")], trials=1)
    assert results["cost"] is None
    assert results.cases["a"]["cost"] > 0
    assert "Cost unknown" in str(results)


@pytest.mark.parametrize(
    ("budget", "agent", "total", "reason"),
    [
        (Budget(tokens=3000), using("m"), 3, "3,000 tokens is spent"),
        (Budget(usd=0.0045), using("m"), 5, r"\$0.0045 is spent"),
        (Budget(usd=1), using("mystery"), 1, "no known price"),
        (Budget(tokens=10**6), using("m", output_tokens=None), 1, "no token usage"),
    ],
)
def test_a_budget_stops_the_run_cleanly(budget, agent, total, reason):
    with pytest.warns(EntropyWarning, match=reason):
        results = Suite(prices={"m": (1, 0)}).run(agent, ONE, trials=100, budget=budget)
    assert (results["passed"], results["total"], results["complete"]) == (total, total, False)


def test_a_budget_spent_on_the_last_trial_leaves_the_run_complete():
    results = Suite().run(using("m"), ONE, trials=2, budget=Budget(tokens=2200))
    assert (results.complete, results.stop_reason) == (True, None)


def test_a_budget_that_sees_no_calls_stops_the_run():
    with pytest.warns(
        EntropyWarning, match="after 10 of 50 trials: the budget cannot be kept, since no trial has shown"
    ):
        Suite().run(str, ONE, trials=50, budget=Budget(tokens=1))


@pytest.mark.parametrize("limits", [{}, {"usd": 0}, {"tokens": -1}, {"usd": "5"}])
def test_a_budget_needs_a_limit(limits):
    with pytest.raises(UsageError):
        Budget(**limits)
