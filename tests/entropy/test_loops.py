import asyncio
import gc
import itertools
import socket
import sys
import time
import warnings
from contextlib import closing

import pytest

from entropy import Case, Suite, wrap
from entropy_core.runtime import loops
from processes import python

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


def test_asyncio_is_patched_only_for_agents_that_may_connect_and_only_if_it_has_the_target():
    python("""
        import asyncio
        from asyncio.selector_events import _SelectorTransport as Transport
        from entropy import Case, Suite

        original = Transport.__del__
        Suite().run(lambda text: text, [Case("a")])
        asyncio.run(Suite().arun(lambda text: text, [Case("a")]))
        assert Transport.__del__ is original

        async def agent(text):
            return text

        del asyncio.selector_events._SelectorTransport
        assert asyncio.run(Suite().arun(agent, [Case("a")]))["passed"] == 10
    """)


@pytest.mark.parametrize("delay", [0, 0.05])
def test_ctrl_c_just_as_a_run_is_handed_to_its_loop_stops_it(delay, monkeypatch, tmp_path):
    calls, submit = [], asyncio.run_coroutine_threadsafe

    def interrupted(coroutine, loop):
        future = submit(coroutine, loop)
        if (tmp_path / "run.jsonl").exists():
            time.sleep(delay)
            raise KeyboardInterrupt
        return future

    async def agent(text):
        calls.append(text)
        await asyncio.sleep(0.001)

    monkeypatch.setattr(asyncio, "run_coroutine_threadsafe", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        Suite().run(agent, CASES, trials=100_000, log=tmp_path / "run.jsonl")
    made = len(calls)
    time.sleep(0.1)
    assert len(calls) == made <= caught.value.results["total"] + 1


def test_ctrl_c_at_any_moment_of_a_wait_leaves_the_loop_working():
    """It must not come while the waiting thread holds a lock that the loop needs, as that of a future."""
    loop = loops.background_loop()

    def interrupted_at(moment):
        seen = itertools.count()

        def trace(frame, event, _):
            # Python ignores an exception in a finalizer.
            if event == "return" and frame.f_code.co_name not in ("_remove", "__del__") and next(seen) == moment:
                raise KeyboardInterrupt
            return trace

        earlier, work = sys.gettrace(), asyncio.sleep(0.002)
        try:
            gc.disable()
            sys.settrace(trace)
            loops.block_on(loop, work)
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(earlier)
            gc.enable()
        return False

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of work that never began
        for moment in itertools.takewhile(interrupted_at, itertools.count()):
            assert asyncio.run_coroutine_threadsafe(asyncio.sleep(0.005, "alive"), loop).result(5) == "alive", moment
        gc.collect()
    assert moment > 10
