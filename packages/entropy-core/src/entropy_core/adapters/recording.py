"""Let a plain function add to the trace of the trial that it runs in."""

import functools
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar, overload
from weakref import WeakKeyDictionary

from ..intercepting.tools import named_arguments
from ..records.events import Event, LLMCall
from ..tracing import strays
from ..tracing.pending import PendingToolCall
from ..tracing.scope import active_pool, active_scope
from ..tracing.turn import TurnBuilder, active_builder, open_builder

_F = TypeVar("_F", bound=Callable[..., Any])

_marked: WeakKeyDictionary[Callable[..., Any], str] = WeakKeyDictionary()


def marked_tools() -> frozenset[str]:
    """The names of the tools that have ``@traced_tool``, whose calls by a plain agent are sure to be seen."""
    return frozenset(_marked.copy().values())


def _note_marked(name: str) -> None:
    if (scope := active_scope.get()) is not None:
        scope.marked |= {name}


def _builder_for(kind: str) -> TurnBuilder | None:
    """The builder for an event of the calling code. If it has none, mark the running trials as lacking a call."""
    scope, builder = active_scope.get(), active_builder.get()
    if (builder is None) if scope is None else scope.outlived():
        if kind == "tool_call":
            strays.report_tool_call()
        elif kind == "llm_call":
            strays.report_model_call()
        return None
    if scope is None:
        return builder
    strays.note_task(scope)
    return open_builder(scope)


def record(event: Event) -> None:
    """Add an event to the trace of the agent that is running. Outside a trial, do nothing.

    The wire sees most model calls by itself. One that is also recorded here still counts once. In a
    trial that has timed out, recording a model call ends the agent's code, so that it spends no more.

    Args:
        event: An ``LLMCall``, a ``ToolCall`` or a ``Message`` that has ended.

    Raises:
        UsageError: If it is none of those.

    Example:
        >>> record(LLMCall(model="in-house", input_tokens=120, output_tokens=8))
    """
    if builder := _builder_for(getattr(event, "type", "")):
        pooled = active_pool.get() and isinstance(event, Event)
        builder.add(event.model_copy(update={"origin": "joined"}) if pooled else event)
        if event.type == "llm_call" and (scope := active_scope.get()) is not None:
            scope.refuse_if_abandoned()
    elif isinstance(event, LLMCall) and (scope := active_scope.get()) is not None:
        on_the_wire = any(seen.caller == scope.caller for seen in scope.calls.seen)
        if not on_the_wire:  # as from a judge, which a budget counts
            scope.add_extra(scope.caller, event)


@overload
def traced_tool(tool: _F, *, name: str | None = None) -> _F: ...
@overload
def traced_tool(*, name: str | None = None) -> Callable[[_F], _F]: ...
def traced_tool(tool: Any = None, *, name: str | None = None) -> Any:
    """Record each call of a plain agent's tool, with its real result or exception. Outside a trial, it just runs.

    It also lets interceptors, and so injected faults, reach the tool.

    Args:
        tool: A sync or async function.
        name: Its name in the trace, if not the function's own.

    Returns:
        A function that takes the same arguments.

    Example:
        >>> @traced_tool
        ... def refund(order_id: str) -> str: ...
    """
    if tool is None:
        return functools.partial(traced_tool, name=name)
    known_as = name or getattr(tool, "__name__", type(tool).__name__)
    _note_marked(known_as)  # a tool that a trial defines may be gone when the trial is graded

    def start(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[PendingToolCall | None, Callable[..., Any]]:
        """The call's place in the trace, and the function to run."""
        builder = _builder_for("tool_call")
        if builder is None or not builder.agent.is_plain:
            return None, tool
        _note_marked(known_as)
        call = builder.start_traced_tool(known_as, named_arguments(tool, args, kwargs))
        return call, builder.wrap_tool(known_as, tool) if builder.intercepts_tools else tool

    async def finish(call: PendingToolCall | None, pending: Any) -> Any:
        with call or nullcontext():
            result = await pending
        if call:
            call.finish(result)
        return result

    @functools.wraps(tool)
    async def traced_async(*args: Any, **kwargs: Any) -> Any:
        call, run = start(args, kwargs)
        with call or nullcontext():
            return await finish(call, run(*args, **kwargs))

    @functools.wraps(tool)
    def traced(*args: Any, **kwargs: Any) -> Any:
        call, run = start(args, kwargs)
        with call or nullcontext():
            result = run(*args, **kwargs)
        if call and inspect.iscoroutine(result):
            return finish(call, result)
        if call:
            call.finish(result)
        return result

    marked = traced_async if inspect.iscoroutinefunction(tool) else traced
    _marked[marked] = known_as
    return marked
