"""EntroPy's adapter for a tool on an MCP server."""

from ._adapter import MCPAdapter

__all__ = ["MCPAdapter"]
