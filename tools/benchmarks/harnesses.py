"""Time one harness on one workload, in this process, and print the figures as JSON. Started by tools/benchmark.py.

Each harness first runs 20 trials unmeasured, so that no figure includes imports.
"""

import asyncio
import gc
import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

INPUTS = [f"case {number}" for number in range(20)]
CONCURRENCY = 64
Agent = Callable[[str], Any]


def make_agent(kind: str, wait: float) -> Agent:
    async def awaited(text: str) -> str:
        if wait:
            await asyncio.sleep(wait)
        return text

    def blocking(text: str) -> str:
        if wait:
            time.sleep(wait)
        return text

    def traced(text: str) -> str:
        from entropy import LLMCall, current_trial, record

        record(LLMCall(model="m", input_text=f"{current_trial().seed:020}" * 500, input_tokens=2500, output_tokens=5))
        return text

    agents: dict[str, Agent] = {"async": awaited, "sync": blocking, "traced": traced}
    return agents[kind]


def bare(agent: Agent, repeats: int) -> float:
    async def main() -> float:
        jobs, loop = iter(INPUTS * repeats), asyncio.get_running_loop()
        passed: list[bool] = []

        async def work() -> None:
            for text in jobs:
                call = agent(text) if iscoroutinefunction(agent) else loop.run_in_executor(pool, agent, text)
                passed.append(await call == text)

        with ThreadPoolExecutor(CONCURRENCY) as pool:
            await asyncio.gather(*(work() for _ in range(CONCURRENCY)))
        return sum(passed)

    return asyncio.run(main())


def entropy(agent: Agent, repeats: int, log: Path | None = None) -> float:
    from entropy import Case, Suite

    cases = [Case(text, expected=text) for text in INPUTS]
    results = Suite(concurrency=CONCURRENCY).run(agent, cases, repeats, log=log, progress=False)
    passed: int = dict(results)["passed"]  # dict() works out every figure
    return passed


def entropy_logged(agent: Agent, repeats: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return entropy(agent, repeats, Path(folder, "run.jsonl"))


def pydantic_evals(agent: Agent, repeats: int) -> float:
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    cases = [Case(name=text, inputs=text, expected_output=text) for text in INPUTS]
    dataset = Dataset(name="benchmark", cases=cases, evaluators=[EqualsExpected()])
    report = dataset.evaluate_sync(agent, max_concurrency=CONCURRENCY, repeat=repeats, progress=False)
    return float(report.averages().assertions * len(report.cases))


def inspect(agent: Agent, repeats: int) -> float:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput
    from inspect_ai.scorer import match
    from inspect_ai.solver import solver

    async def solve(state: Any, generate: Any) -> Any:
        text = state.input_text
        answer = await (agent(text) if iscoroutinefunction(agent) else asyncio.to_thread(agent, text))
        state.output = ModelOutput.from_content("none", answer)
        return state

    samples = [Sample(input=text, target=text) for text in INPUTS]
    task = Task(dataset=samples, solver=solver(name="agent")(lambda: solve)(), scorer=match(), epochs=repeats)
    with tempfile.TemporaryDirectory() as folder:
        (log,) = eval(task, model="mockllm/model", max_samples=CONCURRENCY, display="none", log_dir=folder)
    return float(log.results.scores[0].metrics["accuracy"].value * log.results.completed_samples)


def main(name: str, kind: str, wait: str, trials: str) -> None:
    harness: Callable[[Agent, int], float] = globals()[name]
    agent = make_agent(kind, float(wait))
    harness(agent, 1)
    gc.collect()  # or the pass over what was imported falls in one harness's time and not in another's
    cpu, wall = time.process_time(), time.perf_counter()
    passed = harness(agent, int(trials) // len(INPUTS))
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    assert round(passed) == int(trials), f"{name} passed {passed} of {trials} trials"
    print(json.dumps({"cpu": cpu, "wall": wall, "mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}))


if __name__ == "__main__":
    main(*sys.argv[1:])
