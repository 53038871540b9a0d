"""For agents, faults and checks drawn at random, the real engine never reports more than is true."""

import random
from contextlib import suppress

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from entropy import Case, Suite, compare

pytestmark = [pytest.mark.usefixtures("little_patience"), pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")]
TRIALS = 120
FAULTS = {
    "503": lambda: httpx.Response(503, headers={"retry-after": "0"}),
    "503, not to be resent": lambda: httpx.Response(503, headers={"retry-after": "0", "x-should-retry": "false"}),
    "500": lambda: httpx.Response(500),
    "404": lambda: httpx.Response(404),
    "too long": lambda: httpx.Response(429, json={"error": {"message": "Request too large"}}),
    "timeout": lambda: httpx.ReadTimeout("slow"),
    "dropped": lambda: httpx.ReadError("reset"),
}


class Provider(httpx.AsyncBaseTransport):
    """It says "yes" at the true rate. Its faults do not depend on what it would have said."""

    def __init__(self, rate, world):
        self.rate, self.world, self.rng = rate, world, random.Random(world["seed"])

    async def handle_async_request(self, request):
        if self.rng.random() < self.world["fault_rate"]:
            if isinstance(fault := FAULTS[self.world["fault"]](), Exception):
                raise fault
            return fault
        text = "yes" if self.rng.random() < self.rate else "no"
        return httpx.Response(200, json={"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})


def run(rate, world):
    client = httpx.AsyncClient(transport=Provider(rate, world), base_url="http://127.0.0.1:9")

    async def ask(text):
        reply = await client.post(
            "/v1/chat/completions", json={"model": "m", "messages": [{"role": "user", "content": text}]}
        )
        return reply.raise_for_status().json()["choices"][0]["message"]["content"]

    async def agent(text):
        try:
            answer = await ask(text)
        except httpx.HTTPError:
            if world["apologises"]:
                return "sorry"
            raise
        for step in range(world["more_calls"][answer == "yes"]):
            with suppress(*[httpx.HTTPError] * world["optional"]):
                await ask(f"step {step}")
        return answer

    checks = {"plain": lambda answer: answer == "yes", "raises if wrong": lambda answer: {"yes": True}[answer]}
    cases = [Case(name, check=checks[world["check"]]) for name in "ab"]
    return Suite(retries=world["retries"], concurrency=8).run(agent, cases, TRIALS // 2)


WORLDS = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**32),
        "fault": st.sampled_from(list(FAULTS)),
        "fault_rate": st.sampled_from([0.3, 0.1, 0]),
        "more_calls": st.sampled_from([(5, 0), (0, 0), (0, 3)]),  # after a wrong answer, and after a right one
        "optional": st.booleans(),
        "apologises": st.booleans(),
        "check": st.sampled_from(["plain", "raises if wrong"]),
        "retries": st.sampled_from([8, 2, 0]),
    }
)


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(WORLDS, st.sampled_from([0.5, 0.3, 0.1]))
def test_the_rate_is_not_above_the_truth_and_a_much_worse_agent_never_passes(world, rate):
    results = run(rate, world)
    assert results["passed"] <= binom.ppf(1 - 1e-4, results["total"], rate)
    assert results["redrawn"] == 0
    assert not compare(
        run(rate + 0.5, world | {"seed": world["seed"] + 1, "fault_rate": 0, "more_calls": (0, 0)}), results
    ).verdict()
