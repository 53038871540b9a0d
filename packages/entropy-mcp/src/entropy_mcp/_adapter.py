"""Input in, answer out: one trial is one call of one tool."""

from collections.abc import Mapping
from typing import Any, Literal

from entropy import BaseAdapter, EntropyError, Trace, UsageError, as_text

from ._connection import Connection, error_code, is_client
from ._payloads import answer_of, arguments_for, content_of

_URL_ELICITATION_REQUIRED = -32042
_NOBODY_TO_ASK = "Elicitation not supported"  # the SDK's reply when the session has no elicitation_callback


class ToolError(EntropyError):
    """The tool's result has ``isError``."""


class MCPAdapter(BaseAdapter):
    """One tool of a connected ``ClientSession`` or ``Client``. Trials share the server, so they run one at a time."""

    def __init__(self, session: Any, *, tool: str = "run", name: str | None = None) -> None:
        if not is_client(session):
            raise UsageError(f"MCPAdapter takes a connected mcp ClientSession or Client, not {type(session).__name__}.")
        if not isinstance(tool, str) or not tool:
            raise UsageError('tool= takes the name of a tool on the server, such as tool="run".')
        super().__init__(name or f"mcp:{tool}")
        self._agent, self._tool = session, tool
        self._connection = Connection(session)
        self._schema: Mapping[str, Any] | None = None
        self._use_loop(self._connection.loop)

    async def _invoke(self, input_text: Any, /, **context: Any) -> Trace:
        builder = self._create_builder()
        arguments = arguments_for(self._tool, await self._input_schema(), input_text, context)
        call = builder.start_tool_call(self._tool, arguments)
        try:
            result = await self._connection.call(self._tool, arguments)
            if result.get("isError"):
                raise ToolError(as_text(content_of(result) or result.get("structuredContent")) or "no reason given")
            if "content" not in result:
                raise _more_input_needed(result)
        except Exception as error:
            call.fail(error)
            if error_code(error) != _URL_ELICITATION_REQUIRED and _NOBODY_TO_ASK not in str(error):
                raise
            builder.stop_for_approval(f"the tool {self._tool} asks the user for input ({error})")
        else:
            builder.output = answer_of(result)
            call.finish(builder.output)
        return builder.build()

    async def _input_schema(self) -> Mapping[str, Any]:
        if self._schema is None:
            tools = await self._connection.tools()
            if self._tool not in tools:
                raise UsageError(
                    f"The MCP server has no tool {self._tool!r} (its tools: {', '.join(tools) or 'none'}). "
                    "Name one with from_mcp(session, tool=...)."
                )
            self._schema = tools[self._tool]
        return self._schema

    def classify_error(self, exc: BaseException) -> Literal["agent"]:
        """The server is the thing under test, so no failure of it is a provider's outage, and none is retried."""
        return "agent"

    def fingerprint(self) -> Mapping[str, Any]:
        return {"tool": self._tool, "server": self._connection.server}


def _more_input_needed(result: Mapping[str, Any]) -> ToolError:
    """In 2.x a tool may end with questions for the client, which a bare session does not answer."""
    asked = {request["method"] for request in (result.get("inputRequests") or {}).values()}
    reason = _NOBODY_TO_ASK if "elicitation/create" in asked else "The tool needs another round"
    return ToolError(f"{reason} on a bare ClientSession. Use an mcp.Client with callbacks for it.")
