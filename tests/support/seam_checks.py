"""What the tests of tool interception and of parallel work share, whatever the framework."""

import re
import sys
import threading
from pathlib import Path

from entropy import Case, Suite, find_adapter
from entropy.sdk import Interceptor, ToolResult, intercepted
from entropy_replay import fork, replay
from entropy_testing import Call, Reply

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "I am Ada."},
    {"role": "assistant", "content": "Hello, Ada."},
    {"role": "user", "content": "Who am I?"},
]


def with_image(url=f"data:image/png;base64,{PIXEL}"):
    return [{"role": "user", "content": [{"type": "text", "text": "What?"}, {"type": "image", "image": url}]}]


class Bank:
    """Owns a tool that has a side effect, and that really fails while ``closed``."""

    def __init__(self):
        self.paid, self.closed = [], False

        def pay(amount: int) -> str:
            """Pay an amount."""
            if self.closed:
                raise ConnectionError("the bank is closed")
            self.paid.append(amount)
            return "paid"

        async def async_pay(amount: int) -> str:
            """Pay an amount."""
            return pay(amount)

        async_pay.__name__ = "pay"
        self.pay, self.async_pay = pay, async_pay


def paying(request):
    """A script that calls ``pay`` once, and repeats what it was told."""
    return Reply(f"Told: {request.results[-1]}") if request.results else Reply(tool="pay", args={"amount": 5})


class Answering(Interceptor):
    def __init__(self, answer, name="pay"):
        self.answer, self.name, self.seen = answer, name, []

    def before_tool(self, request):
        if request.name != self.name:
            return None
        self.seen.append(dict(request.arguments))
        if isinstance(self.answer, Exception):
            raise self.answer
        return ToolResult(self.answer)


def through(agent, interceptor):
    return intercepted(find_adapter(agent)(), lambda trial: interceptor)


def assert_intercepts(server, agent, bank, input="Pay 5."):
    """An injected exception looks just as a real one does, a given result reaches the model, and nothing is paid."""

    def outcome(bound):
        before = len(server.requests)
        run = bound(input)
        sent = re.sub(r"call_\w+|adk-[\w-]+", "ID", str(server.requests[before:]))
        return sent, run.output, run.error and str(run.error), [(c.name, c.error) for c in run.tool_calls]

    bank.closed = True
    real = outcome(find_adapter(agent)())
    assert ("pay", "ConnectionError: the bank is closed") in real[3]
    bank.closed, failing = False, Answering(ConnectionError("the bank is closed"))
    assert outcome(through(agent, failing)) == real
    assert failing.seen[0] == {"amount": 5}
    run = through(agent, Answering("declined"))(input)
    assert (run.error, run.tool_calls[-1].result, bank.paid) == (None, "declined", [])
    assert (through(agent, Answering(None, name="another"))(input).error, bank.paid) == (None, [5])


def left() -> str:
    """Go left."""
    return "went left"


def right() -> str:
    """Go right."""
    return "went right"


def finish() -> str:
    """Finish."""
    return "finished"


def in_either_order(server, agent, others=None):
    """Two trials of an agent whose parts have one tool each. ``left``'s model is slow in one, ``right``'s in the other.

    ``others`` are the calls that a part with other tools asks for, all at once.
    The first trial must also replay and fork.
    """
    slow, overtaken = [], threading.Event()

    def script(request):
        own = [name for name in ("left", "right", "finish") if name in request.tools]
        if own == slow[-1:] and not request.new_results:
            assert overtaken.wait(30), "the parts did not run at once"
        elif own and request.new_results:
            overtaken.set()
        if request.new_results or not request.tools:
            return Reply(f"{own[0] if own else 'all'} done", delay=0.3 if own == slow[-1:] else 0)
        return Reply(calls=[Call(own[0])] if own else others)

    def setup():
        slow.append(["left", "right"][len(slow)])
        overtaken.clear()
        yield

    server.script = script
    results = Suite(concurrency=1).run(agent, [Case("Go.", setup=setup)], trials=2, progress=False)
    assert [trial.run.error for trial in results.trials] == [None, None], results.trials[0].reason
    orders = [[call.name for call in trial.run.tool_calls if call.name in slow] for trial in results.trials]
    assert [order[0] for order in orders] == ["right", "left"], "timing did not change the order of the calls"

    slow.append("neither")
    cases, sent, first = [Case("Go.", id=results.trials[0].case_id)], len(server.requests), results.trials[0]
    (again,) = replay(agent, cases, first).trials
    assert (again.reason, again.path, len(server.requests)) == ("", first.path, sent), again.reason
    (forked,) = fork(agent, cases, first, at=2, trials=1).trials
    assert (forked.reason, forked.path, len(server.requests) - sent) == ("", first.path, len(first.exchanges) - 2)
    return results


def has_race_note(results):
    return any(trial.run.metadata.get("answer_race") for trial in results.trials) and "parallel" in str(results.notes)


MCP_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_stdio_server.py"))]}


async def assert_intercepts_mcp(server, agent):
    """An injected exception is told to the model in the words in which the server tells of a real one."""

    def script(request):
        if request.results:
            return Reply("Done.")
        name = "get_weather" if "get_weather" in request.tools else request.tools[0]  # CrewAI makes up its own
        return Reply(tool=name, args={"city": "Atlantis" if "Atlantis" in request.user[-1] else "Oslo"})

    class Flooded(Interceptor):
        def before_tool(self, request):
            raise ConnectionError("The station in Atlantis is under water.")

    server.script, told = script, []
    for bound, city in ((find_adapter(agent)(), "Atlantis"), (through(agent, Flooded()), "Oslo")):
        (call,) = (await bound.run(city)).tool_calls
        told.append((server.conversations[-1].results, bool(call.error)))
    assert told[0][1] and told[0] == told[1], told
