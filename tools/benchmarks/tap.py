"""The CPU of a raw client's calls in a trial, with the wire on and off. Started by tools/benchmark.py."""

import itertools
import json
import multiprocessing
import statistics
import sys
import time
from multiprocessing.connection import Connection
from typing import Any

import openai

from entropy import Case, Suite
from entropy_testing import Conversation, ModelServer, Reply, Usage

ROUNDS = 21
NUMBERS = itertools.count()


def serve(pipe: Connection, repeats: bool) -> None:
    """Unless its token counts are to repeat, no two replies have the same, so that each must be priced anew."""

    def script(talk: Conversation) -> Reply:
        return Reply("A short answer. " * 10, usage=Usage(500 + (0 if repeats else next(NUMBERS)), 40))

    with ModelServer(script=script) as server:
        pipe.send(server.url)
        pipe.recv()


def message() -> dict[str, str]:
    """A kilobyte of prose with a time and an id in it. No two are alike, so nothing is remembered between trials."""
    opening = f"Order {next(NUMBERS)} left the depot at 2026-01-05 10:15:00 as parcel {'7c9e6679' * 4}. "
    return {"role": "user", "content": (opening + "It should reach the customer within a few days. " * 20)[:1000]}


def measure(url: str, kilobytes: int) -> dict[str, float]:
    """A trial is one call of 2 KB, or a conversation of ten calls that grows from 90 to 100 KB."""
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy-key")
    earlier, calls, trials = (1, 1, 40) if kilobytes == 2 else (kilobytes - 10, 10, 2)

    def agent(text: str) -> str | None:
        messages: list[Any] = [message() for _ in range(earlier)]
        for _ in range(calls):
            messages.append(message())
            answer = client.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message.content
        return answer

    def cpu(wire: bool) -> float:
        began = time.process_time()
        results = Suite(concurrency=1, wire=wire).run(agent, [Case("go")], trials, progress=False)
        assert results["passed"] == trials and (results["input_tokens"] is not None) == wire
        return (time.process_time() - began) / trials / calls

    rounds = [(cpu(False), cpu(True)) for _ in range(ROUNDS + 1)][1:]
    ratios = statistics.quantiles([tapped / plain for plain, tapped in rounds])
    return {
        "direct": statistics.median(pair[0] for pair in rounds),
        "low": ratios[0],
        "ratio": ratios[1],
        "high": ratios[2],
    }


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs, sys.argv[2] == "same"), daemon=True).start()
    print(json.dumps(measure(ours.recv(), int(sys.argv[1]))))
