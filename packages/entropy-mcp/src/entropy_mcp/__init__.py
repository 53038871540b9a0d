"""EntroPy adapter for a tool on an MCP server."""
