"""Run a tool of an MCP server many times. This file is also the server, and no model is called."""

import asyncio
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from entropy import Case, Suite, from_mcp


def serve():
    try:
        from mcp.server.mcpserver import MCPServer
    except ImportError:  # mcp 1.x
        from mcp.server.fastmcp import FastMCP as MCPServer

    server = MCPServer("atlas", log_level="CRITICAL")

    @server.tool()
    def capital(country: str) -> str:
        """Name the capital of a country."""
        return {"France": "Paris", "Norway": "Oslo"}[country]

    server.run()


async def main():
    cases = [Case("France", expected="Paris"), Case({"country": "Norway"}, expected="Oslo")]
    command = StdioServerParameters(command=sys.executable, args=[__file__, "serve"])
    async with stdio_client(command) as (read, write), ClientSession(read, write) as session:
        await session.initialize()
        results = Suite(seed=42).run(from_mcp(session, tool="capital"), cases, trials=10)
    print(results)
    assert results["passed"] == 20


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve()
    else:
        asyncio.run(main())
