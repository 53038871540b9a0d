"""Ways to hold a session with one of the tests' stdio servers."""

import asyncio
import concurrent.futures
import sys
import threading
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

MCP_2 = not version("mcp").startswith("1.")


def parameters(server="paged", *args):
    script = Path(__file__).with_name(f"mcp_{server}_server.py")
    return StdioServerParameters(command=sys.executable, args=[str(script), *args])


@asynccontextmanager
async def connected(server="paged", *args, **options):
    transport = stdio_client(parameters(server, *args), errlog=sys.__stderr__)
    async with transport as (read, write), ClientSession(read, write, **options) as session:
        await session.initialize()
        yield session


async def hold(opened, server="paged"):
    """Keep a session open in a task of its own, as it must be closed in the task that opened it."""
    close = asyncio.Event()
    async with connected(server) as session:
        opened.set_result((session, asyncio.get_running_loop(), close))
        await close.wait()


@contextmanager
def in_another_thread(server="paged", run=asyncio.run):
    opened = concurrent.futures.Future()
    thread = threading.Thread(target=lambda: run(hold(opened, server)), daemon=True)
    thread.start()
    session, loop, close = opened.result(120)
    try:
        yield session
    finally:
        loop.call_soon_threadsafe(close.set)
        thread.join(30)


@contextmanager
def on_an_idle_loop():
    loop = asyncio.new_event_loop()
    opened = loop.create_future()
    holder = loop.create_task(hold(opened))
    session, _, close = loop.run_until_complete(opened)
    try:
        yield session, loop
    finally:
        close.set()
        loop.run_until_complete(holder)
        loop.close()
