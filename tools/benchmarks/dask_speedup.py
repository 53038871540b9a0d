"""Time a CPU-bound agent in one process and on two Dask workers. Run it on a quiet machine with two free cores."""

import argparse
import os
import platform
from statistics import median
from time import perf_counter

from entropy import Case, Suite, current_trial
from entropy_dask import DaskExecutor

WORKERS = 2


def agent(steps: int) -> int:
    """Pure Python arithmetic, which holds the GIL, so that threads cannot help."""
    state = current_trial().seed
    for _ in range(steps):
        state = (state * 48271 + 1) % 2147483647
    return state


def timed(executor: DaskExecutor | None, steps: int, trials: int) -> tuple[float, list[int]]:
    began = perf_counter()
    results = Suite(seed=0, concurrency=1, executor=executor).run(agent, [Case(steps)], trials=trials, progress=False)
    seconds = perf_counter() - began
    if results["passed"] != trials:
        raise SystemExit(f"Not every trial ran to its end:\n{results}")
    return seconds, [trial.run.output for trial in results.trials]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=80)
    parser.add_argument("--steps", type=int, default=3_000_000, help="the work in one trial")
    parser.add_argument("--repeats", type=int, default=3, help="the median is printed")
    options = parser.parse_args()
    size = options.steps, options.trials

    timed(None, 1, 1)  # loads what the first run of a process loads
    alone = [timed(None, *size) for _ in range(options.repeats)]
    cold = [timed(DaskExecutor(workers=WORKERS), *size) for _ in range(options.repeats)]

    from distributed import LocalCluster

    with LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        running = DaskExecutor(cluster, workers=WORKERS)
        timed(running, 1, 2 * WORKERS)
        warm = [timed(running, *size) for _ in range(options.repeats)]

    if any(outputs != alone[0][1] for _, outputs in alone + cold + warm):
        raise SystemExit("The workers' answers differ from those of one process.")
    base = median(seconds for seconds, _ in alone)
    print(f"{options.trials} trials of {1000 * base / options.trials:.0f} ms, median of {options.repeats} runs")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    for label, runs in [
        ("one process", alone),
        ("two workers, cluster already running", warm),
        ("two workers, with cluster start-up and shutdown", cold),
    ]:
        seconds = median(seconds for seconds, _ in runs)
        print(f"{label:<50}{seconds:7.2f} s{base / seconds:7.2f}x")


if __name__ == "__main__":
    main()
