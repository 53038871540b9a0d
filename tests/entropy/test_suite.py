import asyncio
import os
import random
import sys
import threading
import time
from contextvars import ContextVar

import numpy as np
import pytest

from entropy import (
    BaseAdapter,
    Case,
    EntropyError,
    EntropyWarning,
    Gate,
    Suite,
    UsageError,
    current_trial,
    from_factory,
    traced_tool,
)
from entropy._running import progress
from processes import python

ONE = [Case("x", expected="x")]


def test_errors_stay_in_the_denominator():
    def agent(text):
        index = current_trial().index
        return text if index < 6 else "wrong" if index == 6 else 1 / 0

    results = Suite().run(agent, ONE, trials=10)
    assert [results[key] for key in ("success_rate", "passed", "failed", "errors")] == [0.6, 6, 1, 3]


async def raising(text):
    raise RuntimeError("always")


async def exiting(text):
    sys.exit(0)


async def exiting_in_a_task(text):
    await asyncio.create_task(exiting(text))


async def cancelled(text):
    raise asyncio.CancelledError


async def cancelling_itself(text):
    asyncio.current_task().cancel()
    await asyncio.sleep(1)


@pytest.mark.parametrize(
    "agent",
    [
        raising,
        exiting,
        exiting_in_a_task,
        cancelled,
        cancelling_itself,
        lambda _: sys.exit(0),
        lambda _: next(iter(())),
    ],
)
def test_an_agent_that_raises_or_exits_costs_one_trial(agent):
    results = Suite().run(agent, [Case("ungraded")], trials=3)
    assert (results["errors"], results["success_rate"]) == (3, 0)


@pytest.mark.parametrize(
    "hang",
    [
        "def agent(x):\n    if current_trial().index == 18: time.sleep(600)",
        "async def agent(x):\n    if current_trial().index == 18: await asyncio.sleep(600)",
        "async def agent(x):\n    if current_trial().index == 18: await asyncio.to_thread(time.sleep, 600)",
        "async def agent(x):\n    await asyncio.sleep(0.01)\n    if current_trial().index == 18: time.sleep(600)",
        "async def agent(x):\n    while current_trial().index == 18:\n        try: await asyncio.sleep(600)\n"
        "        except asyncio.CancelledError: pass",
    ],
    ids=["sync", "async", "in a thread", "blocking the loop", "deaf to cancellation"],
)
def test_a_hang_is_one_timeout_and_the_process_ends(hang):
    source = "import asyncio, time\nfrom entropy import *\n" + hang
    source += "\nr = Suite(timeout=0.7, concurrency=4).run(agent, [Case('x')], 20)\nprint(r['passed'], r['timeouts'])"
    assert python(source, timeout=60).stdout.split() == ["19", "1"]


def test_a_timeout_keeps_the_trace_and_reports_its_thread():
    release = threading.Event()

    @traced_tool
    def wait():
        release.wait(30)

    with pytest.warns(EntropyWarning, match="left threads running"):
        results = Suite(timeout=0.3).run(lambda _: wait(), ONE, trials=1)
    release.set()
    assert (results.trials[0].status, results.trials[0].path) == ("timeout", ("wait",))
    assert "left threads running" in str(results)


def test_an_agents_own_timeout_error_is_an_error():
    def agent(text):
        raise TimeoutError

    assert Suite().run(agent, ONE, trials=1).trials[0].status == "error"


def test_trials_start_round_robin_and_are_listed_by_case():
    started = []
    results = Suite().run(started.append, [Case(name, id=name) for name in "bac"], trials=2)
    assert started == list("bacbac")
    assert [(t.case_id, t.index) for t in results.trials] == [(name, index) for name in "bac" for index in (0, 1)]


class Crowd(BaseAdapter):
    inside = most = tasks = 0

    async def _invoke(self, input_text, **kwargs):
        self.inside += 1
        self.most, self.tasks = max(self.most, self.inside), max(self.tasks, len(asyncio.all_tasks()))
        await asyncio.sleep(0)
        self.inside -= 1
        return self._create_builder().build()


@pytest.mark.parametrize(("isolated", "concurrency", "most"), [(False, None, 1), (True, None, 16), (False, 5, 5)])
async def test_a_fixed_pool_of_workers_runs_the_trials(isolated, concurrency, most):
    agent = Crowd("crowd")
    agent.isolated = isolated
    await Suite(concurrency=concurrency).arun(agent, ONE, trials=500)
    assert agent.most == most
    assert agent.tasks <= 2 * most + 2


def test_sync_agents_really_run_at_once():
    together = threading.Barrier(40, timeout=20)
    assert Suite(concurrency=40).run(lambda _: together.wait(), [Case("x")], trials=80)["passed"] == 80


def test_a_slow_serial_run_hints_at_concurrency(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SLOW_SECONDS", 0)
    Suite(concurrency=1).run(str, ONE)
    assert capsys.readouterr().err == ""
    Suite().run(str, ONE)
    assert capsys.readouterr().err.count("concurrency=16") == 1


def test_trials_do_not_share_inputs_or_context_variables():
    visits = ContextVar("visits", default=0)

    async def agent(history, seen):
        history.append("again")
        seen["count"] += 1
        visits.set(visits.get() + 1)
        return len(history), seen["count"], visits.get()

    case = Case(["hello"], context={"seen": {"count": 0}}, expected=(2, 1, 1))
    results = Suite().run(agent, [case], trials=5)
    assert results["passed"] == 5
    assert case.input == results.trials[0].run.input == ["hello"]


def test_what_cannot_be_copied_is_named():
    with pytest.warns(EntropyWarning, match=r"context\['guard'\] holds a lock"):
        Suite().run(str, [Case("x", context={"guard": threading.Lock()})], trials=2)


def test_a_factory_builds_an_agent_for_each_trial():
    class Counter:
        count = 0

        def __call__(self, text):
            self.count += 1
            return self.count

    async def later():
        return Counter()

    for make in (Counter, later):
        assert Suite().run(from_factory(make), [Case("x", expected=1)], trials=20)["passed"] == 20


def draws(suite, cases):
    async def agent(text):
        await asyncio.sleep(random.SystemRandom().random() / 1000)
        return current_trial().seed, current_trial().rng.random()

    return {(t.case_id, t.index): t.run.output for t in suite.run(agent, cases, trials=10).trials}


def test_seeds_depend_on_the_suite_seed_the_case_and_the_index_alone():
    cases = [Case(name) for name in "abc"]
    first = draws(Suite(1), cases)
    assert first == draws(Suite(1, concurrency=16), cases[::-1])
    others = [*draws(Suite(2), cases).values(), *draws(Suite(), cases).values(), *draws(Suite(), cases).values()]
    assert len({seed for seed, _ in [*first.values(), *others]}) == 120


def test_global_generators_are_seeded_for_each_trial_and_restored():
    def outputs():
        results = Suite(seed=0).run(lambda _: (random.random(), np.random.rand()), [Case("x")], trials=5)
        return [number for trial in results.trials for number in trial.run.output]

    before = random.getstate(), np.random.get_state()[1].tolist()
    first = outputs()
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    assert first == outputs()
    assert len(set(first)) == 10


def test_outside_a_trial_there_is_none():
    assert current_trial(None) is None
    with pytest.raises(UsageError, match="outside a trial"):
        current_trial()


def test_trial_starts_are_spaced_by_the_rate_limit():
    starts = []

    async def agent(text):
        starts.append(time.monotonic())

    began = time.monotonic()
    Suite(concurrency=8, trials_per_minute=1200).run(agent, [Case("x")], trials=6)
    assert all(start - began >= 0.049 * number for number, start in enumerate(starts))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Suite().run(str, []), "no cases"),
        (lambda: Suite().run(str, ONE, trials=0), "trials must be a whole number of at least 1"),
        (lambda: Suite().run(str, ONE, trials=2.5), "whole number"),
        (lambda: Suite().run(str, ONE, trials=10**12), "over the limit of 10,000,000"),
        (lambda: Suite().run(str, ONE, resume=True), "needs the log"),
        (lambda: Suite().run(str, ONE, until=0.9), "takes a gate"),
        (lambda: Suite().run(str, [Case("x")], until=Gate(0.9)), "ungraded"),
        (lambda: Suite().run(str, ONE, budget=5), "takes a budget"),
        (lambda: Suite(concurrency=0), "concurrency"),
        (lambda: Suite(timeout=float("nan")), "timeout"),
        (lambda: Suite(retries=-1), "retries"),
        (lambda: Suite(seed="a"), "seed"),
        (lambda: Suite(executor="ray"), "no executor 'ray'"),
        (lambda: Suite(prices={"m": 3}), "prices="),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(ValueError, match=message) as raised:
        call()
    assert isinstance(raised.value, EntropyError)


def test_progress_shows_only_where_someone_watches(capsys, monkeypatch):
    Suite().run(str, ONE, trials=7)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    Suite().run(str, ONE, trials=7)
    assert "7/7" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal(monkeypatch):
    screen, terminal = os.openpty()
    monkeypatch.setenv("TERM", "xterm")
    with open(terminal, "w", encoding="utf-8") as stderr, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        Suite().run(str, ONE, trials=7)
        monkeypatch.undo()
        stderr.write("END")
        stderr.flush()
        text = b""
        while b"END" not in text:
            text += shown.read(65536)
    assert b"7/7" in text


def test_an_interrupted_run_leaves_its_results(capsys):
    def agent(text):
        if current_trial().index == 3:
            raise KeyboardInterrupt
        return text

    suite = Suite()
    with pytest.raises(KeyboardInterrupt) as raised:
        suite.run(agent, ONE, trials=10)
    assert raised.value.results is suite.results
    assert (suite.results["passed"], suite.results["complete"]) == (3, False)
    assert "INCOMPLETE: 3 of 10 trials; interrupted" in capsys.readouterr().err


async def test_cancelling_arun_stops_its_trials():
    started, stopped = asyncio.Event(), []

    async def agent(text):
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            stopped.append(current_trial().index)

    run = asyncio.create_task(Suite(concurrency=3).arun(agent, ONE))
    await started.wait()
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert sorted(stopped) == [0, 1, 2]


@pytest.mark.parametrize("method", ["run", "arun", "rerun", "arerun", "experiment", "aexperiment"])
def test_a_runs_warning_points_at_the_callers_line(method):
    agent = {"a": str, "b": str} if "experiment" in method else str
    arguments = agent, [Case("x", id="x", expected_tools=["look"])], [("x", 0)] if "rerun" in method else 1

    async def awaiting():
        await getattr(Suite(), method)(*arguments)

    with pytest.warns(EntropyWarning, match="saw an empty trace") as caught:
        asyncio.run(awaiting()) if method.startswith("a") else getattr(Suite(), method)(*arguments)
    assert {warning.filename for warning in caught if warning.category is EntropyWarning} == {__file__}
