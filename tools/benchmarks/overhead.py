"""The CPU of a trial through an adapter, and of calling its framework directly. Started by tools/benchmark.py.

The scripted server runs in another process, so that its CPU is in neither figure.
"""

import asyncio
import json
import logging
import multiprocessing
import os
import runpy
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from entropy import Case, Suite, find_adapter
from entropy_testing import ModelServer

QUESTION = "What is the weather in Paris?"
CALLS, ROUNDS = 25, 15
QUIET = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "NO_GCE_CHECK": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
}


def serve(pipe: Connection) -> None:
    with ModelServer() as server:
        pipe.send(server.url)
        pipe.recv()


async def cpu_per_call(work: Callable[[], Awaitable[None]]) -> float:
    began = time.process_time()
    await work()
    return (time.process_time() - began) / CALLS


async def measure(framework: dict[str, Any], url: str) -> dict[str, float]:
    """``framework`` has ``build(url)``, which may give a context manager, and ``direct(agent, text)``."""

    def built() -> AbstractAsyncContextManager[Any]:
        agent = framework["build"](url)
        return agent if framework.get("NEEDS_ENTERING") else nullcontext(agent)

    async with built() as plain, built() as other:
        bound = find_adapter(other)()
        answer = await framework["direct"](plain, QUESTION)

        async def direct() -> None:
            for _ in range(CALLS):
                await framework["direct"](plain, QUESTION)

        async def adapted() -> None:
            results = await Suite(concurrency=1).arun(bound, [Case(QUESTION, expected=answer)], CALLS, progress=False)
            assert results["passed"] == CALLS, results

        # They take turns, so that a busy moment falls on both; the first round warms up.
        rounds = [(await cpu_per_call(direct), await cpu_per_call(adapted)) for _ in range(ROUNDS + 1)][1:]
    return {
        "direct": statistics.median(pair[0] for pair in rounds),
        **dict(zip(("low", "ratio", "high"), statistics.quantiles([b / a for a, b in rounds]), strict=True)),
    }


if __name__ == "__main__":
    os.environ.update(QUIET)
    logging.disable(logging.WARNING)  # CrewAI warns on every call
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    found = runpy.run_path(str(Path(__file__).with_name("adapters") / f"{sys.argv[1]}.py"))
    print(json.dumps(asyncio.run(measure(found, ours.recv()))))
