"""Provider faults that hit long trials more often, through the real engine and the real wire.

The agent is right 70% of the time, in one call. Otherwise it is wrong, after eight. Each request fails 30% of the time.
"""

import random
from statistics import fmean
from typing import NamedTuple

import httpx

from entropy import AgentRun, Case, Gate, LLMCall, RunError, Suite, record

from .agents import Tables

TRUE_RATE, FAULT_RATE = 0.7, 0.3
REPLY = {
    "choices": [{"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1, "completion_tokens": 1},
}
UNAVAILABLE = RunError(type="Unavailable", kind="provider", status_code=503, retry_after=0)


class Provider(httpx.AsyncBaseTransport):
    """Not a ``MockTransport``, whose faults the wire would never resend."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._rng.random() < FAULT_RATE:
            return httpx.Response(503, headers={"retry-after": "0"})
        return httpx.Response(200, json=REPLY)


class Rates(NamedTuple):
    reported: float
    undecided: float
    covered: float
    wrong_pass: float
    wrong_fail: float


def simulate(wire: bool, runs: int, trials: int = 100) -> Rates:
    rng = random.Random(11)
    client = httpx.AsyncClient(transport=Provider(rng), base_url="http://127.0.0.1:9")

    async def agent(text: str) -> bool | AgentRun:
        right = rng.random() < TRUE_RATE
        for step in range(1 if right else 8):
            request = {"model": "gpt-4o", "messages": [{"role": "user", "content": f"step {step}"}]}
            failed = (await client.post("/v1/chat/completions", json=request)).is_error
            if not wire:
                record(LLMCall(model="gpt-4o", error="HTTP 503" if failed else None))
            if failed:
                return AgentRun(error=UNAVAILABLE)
        return right

    def one_run() -> Rates:
        results = Suite(retries=8, wire=wire).run(agent, [Case("go", expected=True)], trials, progress=False)
        (low, high), verdict = results["success_rate_ci"], Gate(TRUE_RATE).judge(results).status
        shares = results["success_rate"], results["undecided"] / trials
        return Rates(*shares, low <= TRUE_RATE <= high, verdict == "pass", verdict == "fail")

    return Rates(*map(fmean, zip(*(one_run() for _ in range(runs)), strict=True)))


def tables() -> Tables:
    head = ["The agent's calls", "Mean rate", "Undecided", "Interval holds 70%", "Gate at 70% passes", "fails"]
    rows = ([name, *simulate(wire, 400)] for name, wire in [("on the wire", True), ("off it", False)])
    yield "400 runs of 100 trials, with retries=8", head, rows
