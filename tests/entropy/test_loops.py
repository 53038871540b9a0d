import asyncio
import gc
import socket
from contextlib import closing

import pytest

from entropy import Case, Suite, wrap

CASES = [Case("x", expected="x")]


class Client:
    """Binds to its first event loop, as the SDKs' clients do."""

    loop = None

    async def ask(self, text):
        self.loop = self.loop or asyncio.get_running_loop()
        future = self.loop.create_future()
        self.loop.call_soon(future.set_result, text)
        assert self.loop is asyncio.get_running_loop()
        return await future


@pytest.mark.parametrize("bind", [wrap, lambda agent: agent])
def test_a_client_bound_to_its_first_loop_serves_every_later_run(bind):
    agent, suite = bind(Client().ask), Suite()
    runs = [suite.run(agent, CASES, 5), suite.run(agent, CASES, 5), asyncio.run(suite.arun(agent, CASES, 5))]
    assert [results["passed"] for results in runs] == [5, 5, 5]


async def test_a_sync_call_works_inside_the_loop_that_the_agent_belongs_to():
    agent, task = wrap(Client().ask), asyncio.current_task()
    assert (await agent.run("x")).output == "x"
    assert agent("x").output == "x"
    assert Suite().run(agent, CASES, 5)["passed"] == 5
    assert asyncio.current_task() is task
    assert (await agent.run("x")).output == "x"


async def test_run_works_inside_a_running_loop():
    assert Suite().run(Client().ask, CASES, 5)["passed"] == 5


def test_an_idle_loop_is_driven_and_given_back():
    agent, loop = wrap(Client().ask), asyncio.new_event_loop()
    loop.run_until_complete(agent.run("x"))

    async def together():
        return await asyncio.gather(*(agent.run("x") for _ in range(5)))

    assert [run.output for run in (agent("x"), *asyncio.run(together()))] == ["x"] * 6
    assert loop.run_until_complete(agent.run("x")).output == "x"
    loop.close()


def test_an_agent_moves_on_from_a_closed_loop():
    async def free(text):
        return text

    agent = wrap(free)
    assert [asyncio.run(agent.run("x")).output for _ in range(2)] == ["x", "x"]


def test_a_client_that_dies_with_its_loop_is_told_why():
    agent = wrap(Client().ask)
    asyncio.run(agent.run("x"))
    assert "bound to an event loop that is no longer in use" in asyncio.run(agent.run("x")).error.message


def test_an_async_agent_may_call_another_synchronously():
    inner = wrap(Client().ask)

    async def outer(text):
        return inner(text).output

    assert Suite(concurrency=8).run(outer, CASES, 16)["passed"] == 16


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("run", [Suite.run, lambda *args: asyncio.run(Suite.arun(*args))], ids=["run", "arun"])
def test_a_dropped_client_that_closes_late_does_not_hang_another_trial(run):
    late = []

    class Dropped:
        """Like the OpenAI client, it closes its connection some time after it has been collected."""

        def __init__(self, transport):
            self.transport, self.cycle = transport, self
            transport.pause_reading()

        def __del__(self):
            late.append(self.transport)

    async def agent(text):
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = server.getsockname()
            Dropped((await asyncio.get_running_loop().create_connection(asyncio.Protocol, *address))[0])
            with server.accept()[0]:
                gc.collect()
                reader, writer = await asyncio.open_connection(*address)  # it takes the freed descriptor
            with server.accept()[0] as peer, closing(writer):
                late.pop().close()
                peer.sendall(b"x")
                return (await reader.read(1)).decode()

    assert run(Suite(timeout=5), agent, CASES, 1).trials[0].reason == ""
