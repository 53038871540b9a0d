"""Trials on two real workers."""

import asyncio
import gc
import os
import random
import threading
import time
from collections import Counter
from functools import partial

import pytest
import urllib3
from distributed import Client

import dask_agents
from dask_agents import Locked, mark, marks, until
from endpoints import endpoint
from entropy import (
    Budget,
    Case,
    EntropyError,
    EntropyWarning,
    Gate,
    Redactor,
    Results,
    Suite,
    UsageError,
    current_trial,
    from_factory,
    from_import,
)
from entropy_dask import DaskExecutor, per_worker
from entropy_dask._cluster import local_cluster
from entropy_replay import check, find_cause, fork, replay
from entropy_report import to_csv
from entropy_simulate import disturb, model_error, reworded, simulated_user, tool_result, typos
from entropy_testing import ModelServer, Reply

ONE = [Case("go")]


@pytest.fixture(scope="module")
def address():
    """A real scheduler with two worker processes, which are started again when they die."""
    with asyncio.Runner() as loop:
        cluster = local_cluster(2, 120)
        ready = loop.run(cluster.__aenter__())
        try:
            yield loop.run(ready())[0]
        finally:
            loop.run(cluster.__aexit__(None, None, None))


@pytest.fixture
def dask(address):
    return DaskExecutor(address, workers=2)


def outputs(results):
    return [trial.run.output for trial in results.trials]


def test_a_seeded_run_gives_the_same_trials_as_it_does_locally(dask):
    cases = [Case(name, check=lambda output: output["roll"] > 2) for name in ("a", "b")]
    local, remote = (Suite(seed=7, executor=where).run(dask_agents.gambler, cases, 10) for where in (None, dask))

    def facts(results):
        return [(t.case_id, t.index, t.status, t.reason, t.run.output, t.path, t.input_tokens) for t in results.trials]

    assert {trial.status for trial in local.trials} == {"passed", "failed", "error"}
    assert facts(remote) == facts(local)
    assert remote["behavioral_entropy"] == local["behavioral_entropy"]


def test_a_workers_own_traffic_does_not_draw_from_a_trials_generator(dask):
    def agent(text):
        before = random.getstate()
        time.sleep(1.2)  # two heartbeats
        return random.getstate() == before

    assert outputs(Suite(seed=7, executor=dask).run(agent, ONE, 2)) == [True, True]


@pytest.mark.parametrize(("concurrency", "each"), [(None, 1), (5, 5)])
def test_every_worker_runs_as_many_trials_at_once_as_the_concurrency(dask, tmp_path, concurrency, each):
    def agent(text):
        mark(tmp_path / "log", f"{os.getpid()} 1")
        until(lambda: len(marks(tmp_path / "log")) >= 2 * each)  # so both workers are full at the same time
        time.sleep(0.02)
        mark(tmp_path / "log", f"{os.getpid()} -1")

    assert Suite(executor=dask, concurrency=concurrency).run(agent, ONE, 6 * each)["passed"] == 6 * each
    now, peak = Counter(), Counter()
    for pid, change in map(str.split, marks(tmp_path / "log")):
        now[pid] += int(change)
        peak[pid] = max(peak[pid], now[pid])
    assert list(peak.values()) == [each, each]
    assert str(os.getpid()) not in peak


def test_per_worker_builds_once_in_each_worker_and_from_factory_for_each_trial(dask, tmp_path):
    results = Suite(executor=dask).run(per_worker(partial(Locked, tmp_path / "once")), ONE, 8)
    assert sorted(map(int, marks(tmp_path / "once"))) == sorted([os.getpid(), *set(outputs(results))])
    Suite(executor=dask).run(from_factory(partial(Locked, tmp_path / "each")), ONE, 8)
    assert len(marks(tmp_path / "each")) == 8


def test_an_agent_that_cannot_be_pickled_runs_by_its_import_path(dask):
    results = Suite(executor=dask).run(from_import("dask_agents:locked"), ONE, 4)
    assert results["passed"] == 4
    assert len(set(outputs(results)) - {os.getpid()}) == 2


def test_an_agent_that_workers_cannot_build_is_an_error_that_gives_the_cause(dask):
    driver = os.getpid()

    def make():
        if os.getpid() != driver:
            raise ImportError("no such framework")
        return str

    with pytest.raises(UsageError, match="could not build the agent.*ImportError: no such framework"):
        Suite(executor=dask).run(per_worker(make), ONE)


def test_a_module_that_starts_a_run_when_it_is_imported_is_told_to_guard_it(dask, address, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    module = (
        "import os, entropy, entropy_dask\n"
        "def agent(text): return text\n"
        "if os.getpid() {} " + str(os.getpid()) + ":\n"
        f"    entropy.Suite(executor=entropy_dask.DaskExecutor({address!r})).run(agent, [entropy.Case('a')])\n"
    )
    for name, where in [("runs_in_the_driver", "=="), ("runs_in_a_worker", "!=")]:
        (tmp_path / f"{name}.py").write_text(module.format(where))
        with pytest.raises(UsageError, match='Put the run under `if __name__ == "__main__"'):
            Suite(executor=dask).run(from_import(f"{name}:agent", tmp_path), ONE)


def test_values_that_cannot_come_back_do_not_lose_their_trial(dask, tmp_path):
    cases = [Case("hi", check=lambda output: output.text == "hi", expected_tools=["fetch"])]
    with pytest.warns(EntropyWarning, match="could not be pickled back"):
        results = Suite(executor=dask).run(dask_agents.holder, cases, 2, log=tmp_path / "run.jsonl")
    run = results.trials[0].run
    assert (results["passed"], run.output["text"], run.tool_calls[0].result) == (2, "hi", "Picky: nope")
    assert sorted(note.split()[1] for note in results.notes) == ["Holder", "Picky", "lock"]
    with pytest.raises(EntropyError, match="output"):
        Results.load(tmp_path / "run.jsonl").rescore(cases)


def test_an_output_comes_back_as_the_users_own_class(dask):
    class Answer(int):
        pass

    assert [type(output) for output in outputs(Suite(executor=dask).run(Answer, [Case("4")], 1))] == [Answer]


def test_the_driver_keeps_the_log_the_budget_and_the_gate(dask, tmp_path):
    suite, log = Suite(seed=1, executor=dask), tmp_path / "run.jsonl"
    with pytest.warns(EntropyWarning, match="budget of 60 tokens"):
        assert suite.run(dask_agents.gambler, ONE, 10, log=log, budget=Budget(tokens=60))["total"] in (4, 5)
    suite.run(dask_agents.gambler, ONE, 10, log=log, resume=True)
    assert [trial.index for trial in Results.load(log).trials] == list(range(10))
    gated = suite.run(str.upper, [Case("a", expected="b")], 100, until=Gate(success_rate=0.9))
    assert gated.verdict.status == "fail"
    assert gated["total"] < 20


@pytest.mark.filterwarnings("ignore:Blocking code")
def test_an_async_agent_that_blocks_its_workers_loop_costs_one_timeout(dask):
    async def agent(text):
        if current_trial().index == 0:
            time.sleep(20)
        await asyncio.sleep(0)

    results = Suite(executor=dask, concurrency=2, timeout=0.5).run(agent, ONE, 6)
    assert [trial.status for trial in results.trials] == ["timeout"] + ["passed"] * 5


def test_the_current_client_is_used_and_nothing_is_left_behind(address):
    def held():
        gc.collect()
        return sum(type(found).__name__ in ("_Host", "_Job", "Pool", "TrialRunner") for found in gc.get_objects())

    def trials_held():
        gc.collect()
        return sum(type(found).__name__ == "Trial" for found in gc.get_objects())

    def agent(text):
        return (os.getpid(), trials_held() if current_trial().index == 299 else None)

    with Client(address) as client:
        client.wait_for_workers(2)
        before = client.run(held)
        results = Suite(executor="dask", concurrency=8).run(agent, ONE, 300)
        assert {pid for pid, _ in outputs(results)} == set(client.run(os.getpid).values())
        assert outputs(results)[-1][1] <= 32
        assert client.run(held) == before
        assert client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) == 0


async def test_cancelling_a_run_stops_its_trials_on_the_workers(dask, tmp_path):
    async def agent(text):
        mark(tmp_path / "log", "started")
        try:
            await asyncio.sleep(60)
        finally:
            mark(tmp_path / "log", "stopped")

    task = asyncio.create_task(Suite(executor=dask).arun(agent, ONE, 10))
    await asyncio.to_thread(until, lambda: len(marks(tmp_path / "log")) == 2)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await asyncio.to_thread(until, lambda: marks(tmp_path / "log") == ["started"] * 2 + ["stopped"] * 2, 10)


@pytest.mark.filterwarnings("ignore:A Dask worker died")
def test_a_trial_that_keeps_killing_workers_is_an_error_and_its_neighbours_are_not(dask, tmp_path):
    results = Suite(executor=dask, concurrency=3).run(dask_agents.killer, [Case(str(tmp_path))], 8)
    assert [trial.status for trial in results.trials] == ["passed", "error", *["passed"] * 6]
    assert results.trials[1].reason.startswith("WorkerDied: its worker died 3 times")
    starts = Counter(line.split()[0] for line in marks(tmp_path / "starts"))
    assert sorted(starts.values()) == [1] * 5 + [2, 2, 3]
    assert sum(trial.redrawn for trial in results.trials if trial.passed) == 2


def test_a_langgraph_agents_trials_are_neither_lost_nor_doubled_when_a_worker_is_killed(dask, tmp_path):
    cases = [Case(f"Weather in City{n}?", expected=f"Report: It is sunny in City{n}.") for n in range(3)]
    with ModelServer() as server, pytest.warns(EntropyWarning, match="A Dask worker died"):
        agent = per_worker(partial(dask_agents.weather_graph, server.url, tmp_path))
        results = Suite(executor=dask, concurrency=4).run(agent, cases, 6, log=tmp_path / "run.jsonl")
    assert (results["passed"], results["total"], results["input_tokens"]) == (18, 18, 18 * 22)
    assert {trial.path for trial in results.trials} == {("get_weather",)}
    assert sum('"type":"trial"' in line.replace(" ", "") for line in marks(tmp_path / "run.jsonl")) == 18
    assert all(len(request.user) == 1 for request in server.conversations)
    builds = Counter(marks(tmp_path / "builds"))
    assert set(builds.values()) == {1}
    assert marks(tmp_path / "killed")[0] in builds


def test_the_wire_sees_and_resends_a_raw_loops_calls_on_workers(dask, tmp_path):
    case = Case("Paris?", expected_tools=["get_weather"])
    with ModelServer(fail_every=3, fail_status=503, fail_headers={"Retry-After": "0"}) as server:
        agent = per_worker(partial(dask_agents.raw_weather, server.url))
        results = Suite(executor=dask, concurrency=2).run(agent, [case], 6, log=tmp_path / "run.jsonl")
    assert (results["passed"], results["input_tokens"], results["redrawn"]) == (6, 6 * 22, 0)
    assert results["retries"] == len(server.requests) - 12 > 0
    assert {len(trial.exchanges) for trial in Results.load(tmp_path / "run.jsonl").trials} == {2}


def test_a_check_and_its_retest_run_on_workers(dask, tmp_path):
    suite, cases = Suite(executor=dask), [Case("x", expected="Yes.")]

    def agent(url, system, text):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        reply = urllib3.request("POST", f"{url}/v1/chat/completions", json={"model": "m", "messages": messages})
        return reply.json()["choices"][0]["message"]["content"]

    with ModelServer(script=lambda request: Reply(request.system)) as server:
        baseline = suite.run(partial(agent, server.url, "Yes."), cases, 3, log=tmp_path / "main.jsonl")
        assert check(partial(agent, server.url, "Yes."), cases, baseline, suite).reused_calls == 3
        worse = check(partial(agent, server.url, "No."), cases, baseline, suite)
        assert (worse.live_calls, len(server.requests), worse.comparison.verdict().status) == (23, 26, "fail")


def test_logged_trials_replay_and_fork_on_workers(dask, tmp_path):
    cases, suite = [Case("Paris?", expected="no")], Suite(executor=dask)
    with ModelServer() as server:
        agent = per_worker(partial(dask_agents.raw_weather, server.url))
        Suite().run(agent, cases, 2, log=tmp_path / "run.jsonl")
        logged = Results.load(tmp_path / "run.jsonl")
        assert (replay(agent, cases, logged, suite=suite)["failed"], len(server.requests)) == (2, 4)
        assert (fork(agent, cases, logged.trials[0], 1, 3, suite=suite)["failed"], len(server.requests)) == (3, 7)
        with pytest.raises(EntropyError, match="without an executor"):
            find_cause(agent, cases, logged.trials[0], suite=suite)


def test_too_few_workers_is_an_error(address):
    with pytest.raises(EntropyError, match="of the 3 Dask workers needed"):
        Suite(executor=DaskExecutor(address, workers=3, wait=1.5)).run(str, ONE)


def test_what_cannot_be_pickled_is_named_with_the_fix(dask):
    lock = threading.Lock()
    for suite, agent, case, message in [
        ({}, Locked(), Case("a"), r"The agent Locked .*from_import.*per_worker"),
        ({}, per_worker(lambda: lock and str), Case("a"), "The factory of str cannot be pickled"),
        ({}, str, Case("a", id="mine", check=lambda _: lock), "The case 'mine' cannot be pickled"),
        ({"behavior": lambda _: lock}, str, Case("a"), "behavior= cannot be pickled"),
    ]:
        with pytest.raises(UsageError, match=message):
            Suite(executor=dask, **suite).run(agent, [case])


def test_a_disturbed_agent_and_a_simulated_user_give_the_same_trials_as_they_do_locally(dask):
    def agent(text, history):
        return text, dask_agents.roll(6)

    user = simulated_user(lambda prompt: "[END]" if prompt.count("Assistant:") > 1 else "More", lambda case: case.id)
    shaky = disturb(agent, tool_result(0, rate=0.5), typos(0), reworded(lambda prompt: "Roll again"), model_error())
    with pytest.warns(EntropyWarning, match="never fired"):
        local, remote = (Suite(7, executor=where).run(shaky, [Case("go", user=user)], 8) for where in (None, dask))
    assert outputs(remote) == outputs(local) and local["passed"] == 8
    assert len({roll == 0 for _, roll in outputs(remote)}) == 2
    assert remote.notes == local.notes and len(local.notes) == 2


def test_the_driver_masks_the_workers_secrets_and_gets_only_those_that_a_trial_holds(dask, tmp_path):
    def agent(url):
        key, kept = (f"{start}{os.urandom(12).hex()}" for start in ("FAKE", "KEPT"))
        urllib3.request("GET", url, headers={"Authorization": f"Bearer {key}", "X-Api-Key": kept})
        os.environ["ONLY_HERE_PASSWORD"] = "FAKE-pw-1"
        return f"{key} FAKE-pw-1"

    with endpoint(lambda request: "ok") as server:
        cases = [Case(server.url, check=lambda answer: answer.startswith("FAKE"))]
        logged = Suite(executor=dask).run(agent, cases, 2, log=tmp_path / "log")
        unlogged = Suite(executor=dask).run(agent, cases, 2)
    assert (logged["passed"], outputs(Results.load(tmp_path / "log"))) == (2, ["[redacted] [redacted]"] * 2)
    assert "FAKE" not in (tmp_path / "log").read_text() + to_csv(unlogged)
    kept = " ".join(request.headers["x-api-key"] for request in server.received)
    assert Redactor()(kept) == kept
