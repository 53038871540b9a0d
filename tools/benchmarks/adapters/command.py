"""The weather agent as a Node program."""

import asyncio
import os
from pathlib import Path

from entropy import BaseAdapter, from_command

PROGRAM = ["node", str(Path(__file__).parents[3] / "docs/examples/command_agent.mjs")]
variables = {"OPENAI_API_KEY": "dummy"}


def build(url: str) -> BaseAdapter:
    variables["OPENAI_BASE_URL"] = f"{url}/v1"
    return from_command([*PROGRAM, "{input}"], env=variables)


async def direct(agent: BaseAdapter, text: str) -> str:
    env = os.environ | variables
    process = await asyncio.create_subprocess_exec(*PROGRAM, text, env=env, stdout=asyncio.subprocess.PIPE)
    return (await process.communicate())[0].decode().strip()
