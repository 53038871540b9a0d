"""EntroPy's adapter for a tool on an MCP server."""

from entropy_core.sdk import declare_adapter

from ._adapter import MCPAdapter
from ._connection import is_client

__all__ = ["MCPAdapter"]
entropy_adapters = declare_adapter("mcp", is_client, MCPAdapter, priority=-1)
