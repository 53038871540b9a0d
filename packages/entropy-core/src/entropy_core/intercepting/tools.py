"""Run a tool through the interceptors."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from types import FunctionType
from typing import Any

from .interceptors import Interceptor, ToolRequest
from .waiting import Awaiting

_signature = lru_cache(maxsize=256)(inspect.signature)


async def answer_instead(interceptors: tuple[Interceptor, ...], request: ToolRequest, waits: Awaiting) -> Any:
    """The first ``ToolResult`` that an interceptor gives in place of the tool, or ``None``."""
    for interceptor in interceptors:
        if (given := await waits.resolve(interceptor.before_tool(request))) is not None:
            return given
    return None


async def change_result(
    interceptors: tuple[Interceptor, ...], request: ToolRequest, result: Any, waits: Awaiting
) -> Any:
    for interceptor in reversed(interceptors):
        if (given := await waits.resolve(interceptor.after_tool(request, result))) is not None:
            result = given.value
    return result


def wrong_arguments(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str | None:
    """Why a tool's function cannot take these arguments, or ``None`` if it may.

    Where a framework checks no arguments, record such a call with this as its error, and leave it to fail by itself.
    It then does not meet a case's ``expected_tools``, as a tool that ran and raised would.

    Args:
        function: The tool's own function.
        *args: What it is about to be given.
        **kwargs: The same, by name.

    Example:
        >>> wrong_arguments(lambda city: "sunny", "Oslo", "Rome")
        'not run: too many positional arguments'
    """
    try:
        signature = inspect.signature(function, follow_wrapped=False)  # a decorator may fill in some of them
    except (TypeError, ValueError):  # it has none, like many built-ins
        return None
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        return f"not run: {error}"
    return None


def named_arguments(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call, by the names of the function's parameters."""
    try:
        signature = _signature(function) if isinstance(function, FunctionType) else inspect.signature(function)
        bound = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):  # the call itself is about to fail, and say why
        return {"args": args, **kwargs}
    named = {name: value for name, value in bound.items() if name not in ("self", "cls")}
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            named |= named.pop(parameter.name, {})
    return named
