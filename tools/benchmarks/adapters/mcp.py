"""The weather tool on a stdio MCP server, which is this file. No model is called."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from entropy_testing import get_weather

NEEDS_ENTERING = True


@asynccontextmanager
async def build(url: str) -> AsyncIterator[ClientSession]:
    # Without -P, this file would hide the mcp package.
    command = StdioServerParameters(command=sys.executable, args=["-P", __file__])
    async with stdio_client(command) as (read, write), ClientSession(read, write) as session:
        await session.initialize()
        yield session


async def direct(agent: ClientSession, text: str) -> str:
    (block,) = (await agent.call_tool("run", {"city": text})).content
    return block.text if block.type == "text" else ""


if __name__ == "__main__":
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("weather", log_level="CRITICAL")
    server.tool("run")(get_weather)
    server.run()
