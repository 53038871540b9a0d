"""Time loading, comparing, explaining and reporting a logged run of a given size. Started by tools/benchmark.py."""

import gc
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from entropy import Case, Results, Suite, ToolCall, compare, current_trial, record
from entropy_report import write_report


async def agent(text: str) -> str:
    """Flaky in every case, by one of its tools, so that there is something to explain everywhere."""
    rng = current_trial().rng
    tools = ["lookup", rng.choice(["refund", "refund", "faq"]), *rng.sample(["mail", "note", "wait"], rng.randrange(3))]
    for name in tools:
        record(ToolCall(name=name, arguments={"order": rng.randrange(3)}, result="ok"))
    return text if rng.random() < (0.95 if "refund" in tools else 0.1) else "sorry"


def timed(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def measure(folder: Path, trials: int) -> dict[str, float]:
    cases = [Case(f"case {number}", expected=f"case {number}") for number in range(20)]
    logs = [folder / f"{trials}-{seed}.jsonl" for seed in (1, 2)]
    for seed, log in enumerate(logs):
        Suite(seed, concurrency=64).run(agent, cases, trials // len(cases), log=log, progress=False)
    gc.collect()
    load = timed(lambda: dict(Results.load(logs[0])))  # first, or the collector's passes over the other runs count too
    baseline, candidate, unexplained = map(Results.load, [*logs, logs[0]])
    return {
        "load": load,
        "compare": timed(lambda: str(compare(baseline, candidate))),
        "explain": timed(baseline.explain),
        "report": timed(lambda: write_report(unexplained, folder / "report.html")),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), 200)
        print(json.dumps(measure(Path(scratch), int(sys.argv[1]))))
