"""Plain callables, and objects with ``async run``, as bound agents."""

import inspect
from collections.abc import Callable, Mapping
from types import CoroutineType
from typing import Any, cast, overload

from ..errors import UsageError
from ..records.error import RunError
from ..records.events import LLMCall, Message, ToolCall
from ..records.run import AgentInput, AgentRun, Trace
from ..runtime.threads import is_async, run_in_thread
from ..tracing.builder import TraceBuilder
from ..tracing.turn import TurnBuilder
from .base import BaseAdapter


def _as_run(result: Any, builder: TraceBuilder) -> AgentRun:
    """Keep a run that the agent made itself, with whatever it recorded on the side."""
    if not isinstance(result, AgentRun):
        builder.output = result
        return builder.build()
    own = set(map(id, result.events))
    if recorded := tuple(event for event in builder.build().events if id(event) not in own):
        return result.model_copy(update={"events": result.events + recorded})
    return result


class GenericAdapter(BaseAdapter):
    """Any callable. Sync ones run in threads; a returned ``AgentRun`` is kept; a generator's text is streamed.

    The context goes to ``**kwargs``, or to the parameters that it names. A parameter called ``history``
    gets a conversation's earlier messages.

    Args:
        fn: The function. It is given the input first.
        name: The agent's name in the results. By default it is the function's.

    Raises:
        UsageError: ``fn`` cannot be called.
    """

    runs_tools = is_plain = True

    def __init__(self, fn: Callable[..., Any], *, name: str | None = None) -> None:
        if not callable(fn):
            raise UsageError(f"A plain agent must be callable, and this is a {type(fn).__name__}. Pass the function.")
        super().__init__(name or getattr(fn, "__name__", type(fn).__name__))
        self._agent = fn
        self._blocking = not is_async(fn)
        try:
            parameters = list(inspect.signature(fn).parameters.values())
        except (TypeError, ValueError):  # some built-ins have no signature
            parameters = []
        self._takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self._takes = {p.name for p in parameters[1:] if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}
        self.conversational = "history" in self._takes

    def fingerprint(self) -> Mapping[str, Any]:
        return {"code": self._agent}

    async def _invoke(self, input_text: Any, /, **kwargs: Any) -> Trace:
        builder = self._create_builder()
        if kwargs and not self._takes_any:
            kwargs = {name: value for name, value in kwargs.items() if name in self._takes}
        if self.conversational:
            kwargs["history"] = [*kwargs.get("history", ()), *builder.conversation.history]
        if self._blocking:
            result = await run_in_thread(self._agent, input_text, **kwargs)
        else:
            result = self._agent(input_text, **kwargs)
            if type(result) is CoroutineType:
                result = await result
        while type(result) is not str and inspect.isawaitable(result):
            result = await result
        if type(result) is not str and (inspect.isgenerator(result) or inspect.isasyncgen(result)):
            result = await _drain(result, builder)
        return _as_run(result, builder)


async def _drain(generator: Any, builder: TraceBuilder) -> Any:
    """A generator's text, joined; or, if it yields anything else, the list of all that it yields."""
    pieces: list[Any] = []

    def take(piece: Any) -> None:
        pieces.append(piece)
        if isinstance(piece, str):
            builder.emit_text(piece)

    if inspect.isasyncgen(generator):
        async for piece in generator:
            take(piece)
    else:
        await run_in_thread(lambda: [*map(take, generator)])
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


class ProtocolAdapter(BaseAdapter):
    """An object with ``async run(input)``, and perhaps ``run_stream``."""

    runs_tools = is_plain = True

    def __init__(self, agent: Any, *, name: str | None = None) -> None:
        own_name = getattr(agent, "name", None)
        super().__init__(name or (own_name if isinstance(own_name, str) else type(agent).__name__))
        self._agent = agent
        self.isolated = getattr(agent, "isolated", False) is True

    def fingerprint(self) -> Mapping[str, Any]:
        return {"code": self._agent}

    async def _invoke(self, input_text: Any, /, **kwargs: Any) -> Trace:
        builder = self._create_builder()
        input = AgentInput(input_text, kwargs)
        if not hasattr(self._agent, "run_stream"):
            return _as_run(await self._agent.run(input), builder)
        result, text = None, []
        events = self._agent.run_stream(input)
        async for event in await events if inspect.isawaitable(events) else events:
            if event.type == "text_delta":
                text.append(event.data)
                builder.emit_text(event.data)
            elif event.type == "run_end":
                result = event.data
            elif event.type == "error":
                builder.error = AgentRun(error=event.data).error or RunError(type="Error")
            elif isinstance(event.data, LLMCall | ToolCall | Message):
                builder.add(event.data)
        if isinstance(result, AgentRun) and result.events:
            cast(TurnBuilder, builder).discard_events()  # the run that it returns holds what it streamed
        if isinstance(result, AgentRun) and builder.error and not result.error:
            result = result.model_copy(update={"error": builder.error})
        if result is None and not text and builder.error is None:
            raise UsageError(f"{self.name}.run_stream ended with no text and no run_end event. Yield the run last.")
        return _as_run("".join(text) if result is None else result, builder)


def has_async_run(agent: object) -> bool:
    return inspect.iscoroutinefunction(inspect.unwrap(getattr(agent, "run", None) or object))


def from_custom(fn: Any, *, name: str | None = None) -> BaseAdapter:
    """Bind a plain callable, or an object with ``async run``.

    Args:
        fn: A function, which is treated as in ``wrap``, or an object whose ``run`` takes an ``AgentInput``.
        name: The agent's name in the results. By default it is that of ``fn``.

    Returns:
        The bound agent, to give to a suite or to call.

    Raises:
        UsageError: ``fn`` is neither.
    """
    return ProtocolAdapter(fn, name=name) if has_async_run(fn) else GenericAdapter(fn, name=name)


@overload
def wrap(fn: Callable[..., Any], *, name: str | None = None) -> GenericAdapter: ...
@overload
def wrap(*, name: str | None = None) -> Callable[[Callable[..., Any]], GenericAdapter]: ...
def wrap(fn: Callable[..., Any] | None = None, *, name: str | None = None) -> Any:
    """Bind a plain callable: ``wrap(fn)``, ``@wrap`` or ``@wrap(name="bot")``.

    Sync functions run in threads, an awaitable result is awaited, a generator's text is joined, and a returned
    ``AgentRun`` is kept. A case's context goes to ``**kwargs``, or to the parameters that it names. A parameter called
    ``history`` gets a conversation's earlier messages.

    Args:
        fn: The function. It is given the input first.
        name: The agent's name in the results. By default it is the function's.

    Returns:
        The bound agent, whose calls give an ``AgentRun``. Without ``fn``, a decorator that gives it.

    Raises:
        UsageError: ``fn`` cannot be called.

    Example:
        >>> wrap(str.upper)("hi").output
        'HI'
    """
    return (lambda later: GenericAdapter(later, name=name)) if fn is None else GenericAdapter(fn, name=name)
