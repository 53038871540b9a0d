"""Two ways to wait, so that what a call goes through is written once, as a coroutine, for sync and async callers."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from ..runtime.loops import background_loop, block_on, running_loop

_T = TypeVar("_T")


class Awaiting:
    """Waits on the running event loop."""

    def holds_up_a_loop(self) -> bool:
        return False

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def result(self, future: Future[_T]) -> _T:
        return await asyncio.wrap_future(future)

    async def resolve(self, value: _T | Awaitable[_T]) -> _T:
        """What a sync or async function gave."""
        return await value if inspect.isawaitable(value) else value


class Blocking(Awaiting):
    """Blocks the thread and never suspends, so ``run_now`` can run a coroutine that waits only this way."""

    def holds_up_a_loop(self) -> bool:
        return running_loop() is not None

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def result(self, future: Future[_T]) -> _T:
        return future.result()

    async def resolve(self, value: _T | Awaitable[_T]) -> _T:
        return block_on(background_loop(), AWAITING.resolve(value)) if inspect.isawaitable(value) else value


AWAITING, BLOCKING = Awaiting(), Blocking()


def run_now(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: _T = end.value
        return result
    raise AssertionError("a blocking call tried to wait on an event loop")
