"""The CPU of a trial through an adapter, and of calling its framework directly. Started by tools/benchmark.py.

The scripted server runs in another process, so that its CPU is in neither figure.
"""

import asyncio
import json
import logging
import multiprocessing
import os
import resource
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
from entropy_testing import ModelServer, weather_script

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


def serve(pipe: Connection, script: Any) -> None:
    with ModelServer(script=script) as server:
        pipe.send(server.url)
        pipe.recv()


def cpu_so_far() -> float:
    """With that of the programs that have ended, which are the command adapter's."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def cpu_per_call(work: Callable[[], Awaitable[None]]) -> float:
    began = cpu_so_far()
    await work()
    return (cpu_so_far() - began) / CALLS


async def measure(framework: dict[str, Any], url: str) -> dict[str, float]:
    """``framework`` has ``build(url)``, which may give a context manager, and ``direct(agent, text)``.

    It may also have a ``script`` for the server.
    """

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
    found = runpy.run_path(str(Path(__file__).with_name("adapters") / f"{sys.argv[1]}.py"))
    ours, theirs = multiprocessing.Pipe()
    served = theirs, found.get("script", weather_script)
    multiprocessing.get_context("fork").Process(target=serve, args=served, daemon=True).start()
    print(json.dumps(asyncio.run(measure(found, ours.recv()))))
