"""Record the tools that a classic agent executes. AutoGen turns their results and exceptions into text."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from typing import Any

from entropy_core.sdk import PendingToolCall

from .._copying import is_from_autogen, with_cell
from .._recorder import Recorder

_running: ContextVar[PendingToolCall | None] = ContextVar("entropy_autogen_tool", default=None)
StartCall = Callable[[Any, dict[str, Any], str | None], PendingToolCall | None]


def _recording(function: Callable[..., Any], run: Callable[..., Any]) -> Callable[..., Any]:
    """A function like ``function`` that calls ``run``, and ends the call in progress with its result or exception."""

    async def finish_later(result: Any) -> Any:
        with _running.get() or nullcontext() as call:
            result = await result
        if call:
            call.finish(result)
        return result

    def record(*args: Any, **kwargs: Any) -> Any:
        with _running.get() or nullcontext() as call:
            result = run(*args, **kwargs)
        if inspect.isawaitable(result):
            return finish_later(result)
        if call:
            call.finish(result)
        return result

    async def record_async(*args: Any, **kwargs: Any) -> Any:
        return await record(*args, **kwargs)

    return wraps(function)(record_async if inspect.iscoroutinefunction(function) else record)


def _closes_over(function: Any, name: str) -> bool:
    return inspect.isfunction(function) and name in function.__code__.co_freevars


def _intercepted(function: Callable[..., Any], name: str, recorder: Recorder) -> Callable[..., Any]:
    """The function, run through the interceptors of the turn in progress, if it has any and this is a tool call."""

    def run(*args: Any, **kwargs: Any) -> Any:
        if not (recorder.builder.intercepts_tools and _running.get()):
            return function(*args, **kwargs)
        arguments = {key: value for key, value in kwargs.items() if not is_from_autogen(type(value))}
        call_tool = recorder.builder.acall_tool if inspect.iscoroutinefunction(function) else recorder.builder.call_tool
        return call_tool(name, arguments, lambda: function(*args, **kwargs))

    return run


def _recorded_tool(function: Any, name: str, recorder: Recorder) -> Any:
    inner = getattr(function, "__wrapped__", None)
    # register_for_execution wraps a tool twice: to load its arguments, and to serialize its result.
    if inner and hasattr(function, "_origin") and _closes_over(function, "func") and _closes_over(inner, "serialize"):
        own = _recording(function._origin, _intercepted(function._origin, name, recorder))
        run = function = with_cell(function, "func", with_cell(inner, "func", own))
    else:
        run = _intercepted(function, name, recorder)
    wrapper: Any = _recording(function, run)
    wrapper.entropy_wrapper = wrapper
    return wrapper


def watch_tools(agent: Any, start: StartCall, recorder: Recorder) -> None:
    """``start`` opens the record of a call, or gives ``None`` for one that is no tool call."""
    execute, a_execute = agent.execute_function, agent.a_execute_function

    @contextmanager
    def recorded(request: dict[str, Any], call_id: str | None) -> Iterator[Callable[[Any], Any]]:
        function = agent._function_map.get(request.get("name"))
        if function is not None and getattr(function, "entropy_wrapper", None) is not function:
            agent._function_map[request["name"]] = _recorded_tool(function, request["name"], recorder)
        call = start(agent, request, call_id)

        def end(outcome: tuple[bool, dict[str, Any]]) -> Any:
            if call and outcome[0]:
                call.finish(outcome[1].get("content"))
            elif call:  # an unknown tool or broken arguments, unless the tool's wrapper has ended it
                call.fail(str(outcome[1].get("content")).removeprefix("Error: "))
            return outcome

        token = _running.set(call)
        try:
            with call or nullcontext():
                yield end
        finally:
            _running.reset(token)

    def execute_function(func_call: dict[str, Any], call_id: str | None = None, **options: Any) -> Any:
        with recorded(func_call, call_id) as end:
            return end(execute(func_call, call_id=call_id, **options))

    async def a_execute_function(func_call: dict[str, Any], call_id: str | None = None, **options: Any) -> Any:
        with recorded(func_call, call_id) as end:
            return end(await a_execute(func_call, call_id=call_id, **options))

    agent.execute_function, agent.a_execute_function = execute_function, a_execute_function
