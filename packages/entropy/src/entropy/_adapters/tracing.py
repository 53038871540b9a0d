"""Let a plain function add to the trace of the trial that it runs in."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast, overload

from .._records.builder import PendingToolCall
from .._records.events import Event
from .base import BaseAdapter, active_builder

_F = TypeVar("_F", bound=Callable[..., Any])


def record(event: Event) -> None:
    """Add an ``LLMCall``, ``ToolCall`` or ``Message`` to the current trace. Outside a trial, do nothing."""
    if builder := active_builder.get():
        builder.add(event)


@overload
def traced_tool(tool: _F, *, name: str | None = None) -> _F: ...
@overload
def traced_tool(*, name: str | None = None) -> Callable[[_F], _F]: ...
def traced_tool(tool: Any = None, *, name: str | None = None) -> Any:
    """Record each call of a sync or async tool in the current trace. Outside a trial, the tool just runs."""
    if tool is None:
        return functools.partial(traced_tool, name=name)
    signature = inspect.signature(tool)

    def start(args: tuple[Any, ...], kwargs: dict[str, Any]) -> PendingToolCall | None:
        builder = active_builder.get()
        if builder is None or not cast(BaseAdapter, builder._owner)._traces_tools:
            return None
        return builder.start_tool_call(name or tool.__name__, _arguments(signature, args, kwargs))

    async def finish(call: PendingToolCall | None, pending: Any) -> Any:
        with _failing(call):
            result = await pending
        if call:
            call.finish(result)
        return result

    @functools.wraps(tool)
    async def traced_async(*args: Any, **kwargs: Any) -> Any:
        call = start(args, kwargs)
        with _failing(call):
            return await finish(call, tool(*args, **kwargs))

    @functools.wraps(tool)
    def traced(*args: Any, **kwargs: Any) -> Any:
        call = start(args, kwargs)
        with _failing(call):
            result = tool(*args, **kwargs)
        if call and inspect.iscoroutine(result):
            return finish(call, result)
        if call:
            call.finish(result)
        return result

    return traced_async if inspect.iscoroutinefunction(tool) else traced


@contextmanager
def _failing(call: PendingToolCall | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if call:
            call.fail(error)
        raise


def _arguments(signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError:  # the call itself is about to fail, and say why
        return {"args": args, **kwargs}
    named = {name: value for name, value in bound.items() if name not in ("self", "cls")}
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            named |= named.pop(parameter.name, {})
    return named
