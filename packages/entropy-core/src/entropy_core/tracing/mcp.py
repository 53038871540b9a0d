"""Interceptors on an MCP tool, whose exceptions never reach the agent as exceptions."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from .builder import TraceBuilder


async def call_mcp_tool(
    builder: TraceBuilder,
    name: str,
    arguments: Any,
    run: Callable[[], Awaitable[Any]],
    report_failure: Callable[[str], Any],
) -> Any:
    """The same as ``builder.acall_tool``, for a tool on an MCP server.

    A server turns its tool's exception into a result with ``isError``, so that is done with an interceptor's too, in
    the words of the installed ``mcp`` package's own server.

    Args:
        builder: The turn's builder.
        name: The tool's name.
        arguments: What the tool is given, as a mapping or JSON text.
        run: Calls the server. What it raises is passed on.
        report_failure: Given the text of an ``isError`` result, returns or raises what the framework makes of one.

    Returns:
        The result that the agent should get.
    """
    real: list[Exception] = []

    async def really() -> Any:
        try:
            return await run()
        except Exception as error:
            real.append(error)
            raise

    try:
        return await builder.acall_tool(name, arguments, really)
    except Exception as error:
        if real:
            raise
        return report_failure(f"Error executing tool {name}" + (f": {error}" if _servers_give_reasons() else ""))


@cache
def _servers_give_reasons() -> bool:
    from importlib_metadata import version

    return version("mcp").startswith("1.")
