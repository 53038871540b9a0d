"""One question to a deployed agent, which the scripted server plays."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from entropy import BaseAdapter, from_http

NEEDS_ENTERING = True
clients: dict[BaseAdapter, httpx.AsyncClient] = {}


@asynccontextmanager
async def build(url: str) -> AsyncIterator[BaseAdapter]:
    agent = from_http(f"{url}/v1", model="support-agent")
    async with httpx.AsyncClient(base_url=f"{url}/v1") as clients[agent]:
        yield agent


async def direct(agent: BaseAdapter, text: str) -> str:
    body = {"model": "support-agent", "messages": [{"role": "user", "content": text}]}
    reply = await clients[agent].post("/chat/completions", json=body)
    return str(reply.json()["choices"][0]["message"]["content"])
