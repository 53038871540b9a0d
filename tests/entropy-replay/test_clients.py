"""Replay and fork on bare clients, with no adapter."""

import asyncio
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import requests

from entropy import Case, Suite, from_factory
from entropy_replay import fork, replay
from entropy_testing import Call, Conformance, Reply
from model_clients import CLIENTS, ask
from raw_loops import client_of, say, text_of, tool_loop

pytestmark = pytest.mark.filterwarnings("ignore::entropy.EntropyWarning")
CASES = [Case("go")]
AT_ONCE = Suite(concurrency=16)


def outputs(results):
    return [(trial.status, trial.run.output) for trial in results.trials]


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("dialect", CLIENTS)
def test_each_providers_own_client_replays_and_forks(server, dialect, stream):
    server.script = lambda request: Reply(f"No. {request.number}", calls=[Call("get_weather", {"city": "Oslo"})])

    def agent(_):
        return [["".join(seen.pieces), seen.calls] for seen in (ask(dialect, server, stream) for _ in range(2))]

    recorded = Suite().run(agent, CASES, trials=1)
    assert outputs(replay(agent, CASES, recorded)) == outputs(recorded)
    (forked,) = fork(agent, CASES, recorded.trials[0], at=1, trials=1).trials
    assert forked.run.output == [[f"No. {number}", [("get_weather", {"city": "Oslo"})]] for number in (1, 3)]


def over_requests(url):
    return lambda body: requests.post(f"{url}/v1/chat/completions", json=body).json()


def over_openai(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy")
    return lambda body: client.chat.completions.create(**body).model_dump()


@pytest.mark.parametrize("over", [over_requests, over_openai])
def test_a_hand_written_loop_passes_the_conformance_checks(over):
    def make(url):
        send = over(url)

        def agent(question, history):
            messages = [*history, {"role": "user", "content": question}]
            return tool_loop(lambda body: send(body | {"messages": messages + body["messages"][1:]}))(question)

        return from_factory(lambda: agent)

    for check in Conformance(make, also="replay").checks[-3:]:
        check()


@pytest.mark.parametrize("how", ["tasks", "threads"])
def test_parallel_sub_agents_get_their_own_replies_whichever_is_first(server, how):
    server.script = lambda request: Reply(f"{request.user[0][:1]}{request.number}")
    sync, concurrent, order = client_of(server), client_of(server, openai.AsyncOpenAI), ["a", "b", "c"]

    async def chain(name):
        return text_of(await say(concurrent, text_of(await say(concurrent, name))))

    async def tasks(_):
        return sorted(await asyncio.gather(*map(chain, order)))

    def threads(_):
        with ThreadPoolExecutor(3) as pool:
            return sorted(pool.map(lambda name: text_of(say(sync, text_of(say(sync, name)))), order))

    agent = tasks if how == "tasks" else threads
    recorded = AT_ONCE.run(agent, CASES, trials=16)
    order.reverse()
    assert outputs(replay(agent, CASES, recorded, suite=AT_ONCE)) == outputs(recorded)
    assert len(server.requests) == 16 * 6
    for at in range(1, 6):
        sent = len(server.requests)
        forks = fork(agent, CASES, recorded.trials[0], at, trials=2, suite=AT_ONCE)
        assert (forks["passed"], len(server.requests) - sent) == (2, 2 * (6 - at))


def test_requests_that_differ_only_in_a_lasting_id_are_told_apart(server):
    server.script = lambda request: Reply(f"about {request.user[0]}")
    client, ids = client_of(server), [str(uuid.uuid4()) for _ in range(2)]

    def agent(_):
        return {one: text_of(say(client, one)) for one in ids}

    recorded = Suite().run(agent, CASES, trials=1)
    ids.reverse()
    assert outputs(replay(agent, CASES, recorded)) == outputs(recorded)


def test_lanes_finish_in_the_recorded_order_so_a_join_that_depends_on_it_does_not_drift(server):
    client, b_is_in = client_of(server, openai.AsyncOpenAI), threading.Event()

    def script(request):
        if request.user[0] == "a":
            b_is_in.wait(30)
            time.sleep(0.1)
        return Reply(request.user[0])

    async def agent(_):
        finished = []

        async def lane(name):
            finished.append(text_of(await say(client, name)))
            b_is_in.set()

        await asyncio.gather(lane("a"), lane("b"))
        return text_of(await say(client, " then ".join(finished)))

    server.script = script
    recorded = Suite().run(agent, CASES, trials=1)
    assert outputs(replay(agent, CASES, recorded)) == outputs(recorded) == [("passed", "b then a")]
    assert outputs(fork(agent, CASES, recorded.trials[0], at=2, trials=1)) == outputs(recorded)
