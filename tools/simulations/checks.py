"""``check`` and ``try_fixes`` on the real engine: whether the new rate is unbiased, and how often a change is caught.

The model is a function behind httpx's mock transport, so every call goes through the wire and none to a socket.
"""

import json
import random
import warnings
from collections.abc import Callable, Iterator
from statistics import fmean, stdev
from typing import Any, NamedTuple

import httpx

from entropy import Case, EntropyWarning, Suite, compare
from entropy_replay import check, try_fixes

from .agents import Tables

SYSTEM, PRICE = "Answer the customer.", "$48"


class Change(NamedTuple):
    """The new agent. A price with no unit is misread half the time; ``flaky`` is how often the price tool gives one."""

    system: str = SYSTEM
    price: str = PRICE
    flaky: float = 0.0
    broken: int | None = None  # a case that the new prompt makes fail

    def rate(self, case: int) -> float:
        vague = (self.flaky if self.price == PRICE else 1.0) if case % 5 == 0 else 0.0
        return 0.0 if case == self.broken else (0.6 if case % 2 else 1.0) * (1 - vague / 2)


class Shop:
    """An agent of ``steps`` tool calls and an answer. One case in five looks up a price with its last call but one."""

    def __init__(self, seed: int, steps: int) -> None:
        self.rng, self.steps, self.calls = random.Random(seed), steps, 0

    def agent(self, change: Change) -> Callable[[str], Any]:
        client = httpx.AsyncClient(transport=httpx.MockTransport(self._reply), base_url="http://127.0.0.1")
        system = change.system + f" Fail task {change.broken}." * (change.broken is not None)

        async def shop(task: str) -> Any:
            messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
            while True:
                reply = await client.post("/v1/chat/completions", json={"model": "m", "messages": messages})
                messages.append(message := reply.json()["choices"][0]["message"])
                if "tool_calls" not in message:
                    return message["content"]
                price = "4800" if self.rng.random() < change.flaky else change.price
                result = price if message["tool_calls"][0]["function"]["name"] == "get_price" else "ok"
                messages.append({"role": "tool", "tool_call_id": "call", "content": result})

        return shop

    def _reply(self, request: httpx.Request) -> httpx.Response:
        self.calls += 1
        system, task, *rest = (message["content"] for message in json.loads(request.content)["messages"])
        case, done = int(task.split()[-1]), len(rest) // 2
        message: dict[str, Any] = {"role": "assistant", "content": None}
        if done < self.steps:
            name = "get_price" if done == max(self.steps - 2, 0) and case % 5 == 0 else "look"
            message["tool_calls"] = [{"id": "call", "type": "function", "function": {"name": name, "arguments": "{}"}}]
        else:
            rate = Change(price="4800" if "4800" in rest else PRICE).rate(case) * (f"Fail {task}." not in system)
            rate = float(system) if system[0].isdigit() else rate
            message["content"] = "right" if self.rng.random() < rate else "wrong"
        return httpx.Response(200, json={"choices": [{"message": message, "finish_reason": "stop"}]})


class Found(NamedTuple):
    error: float  # the new rate less the true one
    covers: bool
    change_covers: bool
    verdict: str
    live: float  # its calls, as a share of a fresh run's
    fresh_verdict: str  # of a comparison with as many fresh trials


def check_once(change: Change, seed: int, cases: int = 20, trials: int = 10, steps: int = 1) -> Found:
    shop, suite = Shop(seed, steps), Suite(seed, concurrency=16)
    dataset = [Case(f"task {n}", expected="right", id=str(n)) for n in range(cases)]
    was, truth = (fmean(map(agent.rate, range(cases))) for agent in (Change(), change))
    baseline = suite.run(shop.agent(Change()), dataset, trials, progress=False)
    calls = shop.calls
    checked = check(shop.agent(change), dataset, baseline, suite, progress=False)
    assert checked.live_calls == shop.calls - calls
    (low, high), (least, most) = checked.results["success_rate_ci"], checked.comparison.ci

    def fresh(task: str) -> str:
        return "right" if shop.rng.random() < change.rate(int(task.split()[-1])) else "wrong"

    return Found(
        checked.results["success_rate"] - truth,
        low <= truth <= high,
        least <= truth - was <= most,
        checked.comparison.verdict().status,
        checked.live_calls / calls,
        compare(baseline, Suite().run(fresh, dataset, trials, progress=False)).verdict().status,
    )


def fix_is_found(seed: int) -> bool:
    """Whether 100 trials each tell a fix of 70% from an agent of 50%, when one call remains."""
    shop, cases = Shop(seed, steps=1), [Case("task 1", expected="right")]
    agents = {"now": shop.agent(Change("0.5")), "fix": shop.agent(Change("0.7"))}
    (failed,) = Suite().run(shop.agent(Change("0")), cases, 1, progress=False).trials
    tried = try_fixes(agents, cases, failed, at=1, suite=Suite(concurrency=16), progress=False)
    assert shop.calls == 2 + 200
    return tried.leaders == ["fix"]


CHANGES = {
    "none": Change(),
    "a harmless edit of the system prompt": Change(system="Please answer the customer."),
    "one tool's result, which costs 8 points": Change(price="4800"),
    "that result in half of the tool's calls, at random": Change(flaky=0.5),
}


def _row(name: str, found: list[Found]) -> list[Any]:
    errors = [one.error * 100 for one in found]
    return [
        name,
        fmean(one.live for one in found),
        f"{fmean(errors):+.2f} ± {1.96 * stdev(errors) / len(errors) ** 0.5:.2f}",
        fmean(one.covers for one in found),
        fmean(one.change_covers for one in found),
        *(fmean(one.verdict == status for one in found) for status in ("fail", "inconclusive")),
        fmean(one.fresh_verdict == "fail" for one in found),
    ]


def _rows(runs: int) -> Iterator[list[Any]]:
    for name, change in CHANGES.items():
        steps = 5 if change.price != PRICE else 1  # their number matters only to the share of live calls
        yield _row(name, [check_once(change, seed, steps=steps) for seed in range(runs)])
    found = [check_once(Change(broken=2), seed, trials=5) for seed in range(runs)]
    yield _row("an edit of the prompt that breaks one case, at 5 trials a case", found)


def tables(runs: int = 200) -> Tables:
    warnings.simplefilter("ignore", EntropyWarning)
    head = ["Change", "Live calls", "Error of the rate", "Its interval covers", "That of the change covers"]
    yield "Checks", [*head, "Fails", "Inconclusive", "Fresh trials fail"], _rows(runs)
    yield "Trying a fix", ["70% is told from 50%"], [[fmean(map(fix_is_found, range(runs)))]]
