"""Enter a case's setup, whichever kind of context manager it makes."""

import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from ..runtime import threads


async def enter_setup(stack: AsyncExitStack, setup: Callable[[], Any], in_thread: bool) -> Any:
    async def call(function: Callable[..., Any], *args: Any) -> Any:
        return await threads.run_in_thread(function, *args) if in_thread else function(*args)

    if inspect.isgeneratorfunction(setup):
        setup = contextmanager(setup)
    elif inspect.isasyncgenfunction(setup):
        setup = asynccontextmanager(setup)
    manager = await call(setup)
    manager = await manager if inspect.iscoroutine(manager) else manager
    # The manager is told of no exception: the agent's are data by now, and a timeout must not skip its clean-up.
    if isinstance(manager, AbstractAsyncContextManager):
        state = await manager.__aenter__()
        stack.push_async_callback(manager.__aexit__, None, None, None)
    elif hasattr(manager, "__enter__"):
        state = await call(manager.__enter__)
        stack.push_async_callback(call, manager.__exit__, None, None, None)
    else:
        raise TypeError(f"setup returned a {type(manager).__name__}; it must make a context manager")
    return state
