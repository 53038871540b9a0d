"""How well failure modes find planted bugs and real ones, how often they blame a tool wrongly, and how fast.

For tau-bench, set TAU_BENCH to one of its result files, such as historical_trajectories/gpt-4o-airline.json.
"""

import json
import os
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from entropy import AgentRun, Case, FailureMode, Results, Suite, ToolCall, compare, current_trial, record

from .agents import Tables

BUGS = {
    "cents": ("argument", "refund", "dollars"),
    "spelling": ("argument", "ship", "city"),
    "unverified": ("skips", "verify", None),
    "closes": ("adds", "close_account", None),
    "early": ("order", "ship", None),
}
HARMLESS = {"think": 0.5, "search": 0.3, "read_policy": 0.9, "get_time": 0.97, "translate": 0.03}
"""The chance that a trial calls each, somewhere in its path."""
_WRITES = ("book_", "cancel_", "update_", "send_", "modify_", "exchange_", "return_")  # only to score the claims


def right_calls(case: int) -> list[tuple[str, dict[str, Any]]]:
    order = {"order": f"A{case}"}
    return [
        ("find_order", order),
        ("verify", order),
        ("refund", order | {"dollars": 10 + case}),
        ("ship", order | {"city": ("New York", "San Jose", "Le Havre")[case % 3]}),
    ]


def calls_with(bugs: Sequence[str], case: int, rng: random.Random, rare: int) -> list[ToolCall]:
    find, verify, refund, ship = ((name, dict(arguments)) for name, arguments in right_calls(case))
    refund[1]["dollars"] *= 100 if "cents" in bugs else 1
    refund[1]["note"] = f"Refund {rng.getrandbits(32)}"
    ship[1]["speed"] = "standard" if rng.random() < 0.9 else "fast"
    if "spelling" in bugs:
        ship[1]["city"] = ship[1]["city"].lower().replace(" ", "_")
    calls = [find, *[verify] * ("unverified" not in bugs), *((ship, refund) if "early" in bugs else (refund, ship))]
    calls += [("close_account", {})] * ("closes" in bugs)
    for name, chance in (HARMLESS | {f"rare_{number}": 0.1 for number in range(rare)}).items():
        if rng.random() < chance:
            calls.insert(rng.randint(0, len(calls)), (name, {"text": rng.choice("abc")}))
    return [ToolCall(name=name, arguments=arguments) for name, arguments in calls]


def simulate(
    seed: int,
    cases: int,
    trials: int,
    *,
    bug: float,
    unrelated: float,
    expected: bool,
    rare: int = 0,
    log: Path | None = None,
) -> tuple[Results, dict[tuple[str, int], list[str]]]:
    """A run, and each trial's bugs. Each comes with the chance ``bug``, and a wrong answer with ``unrelated``.

    ``rare`` adds that many harmless tools, each of which a trial calls with a chance of 10%.
    """
    planted: dict[tuple[str, int], list[str]] = {}

    async def agent(case: int) -> str:
        trial = current_trial()
        bugs = planted[trial.case_id, trial.index] = [name for name in BUGS if trial.rng.random() < bug]
        for call in calls_with(bugs, case, trial.rng, rare):
            record(call)
        return "sorry" if trial.rng.random() < unrelated else "done"

    async def state_is_right(run: AgentRun) -> bool:
        return not planted[current_trial().case_id, current_trial().index]

    dataset = [
        Case(
            case, "done", id=str(case), check_run=state_is_right, expected_tools=right_calls(case) if expected else None
        )
        for case in range(cases)
    ]
    return Suite(seed, concurrency=1).run(agent, dataset, trials, log=log, progress=False), planted


def recalls(modes: Sequence[FailureMode], planted: Mapping[tuple[str, int], list[str]]) -> list[float]:
    """For each bug that occurred, the share of its trials that are in the one mode which best matches it."""
    shares = []
    for bug, key in BUGS.items():
        if trials := {place for place, bugs in planted.items() if bug in bugs}:
            own = [mode for mode in modes if (mode.kind, mode.tool, mode.argument) == key]
            found = [trials & {(trial.case_id, trial.index) for trial in mode.trials} for mode in own]
            shares.append(max(map(len, found), default=0) / len(trials))
    return shares


def is_harmless(mode: FailureMode) -> bool:
    return any(name in str(mode) for name in (*HARMLESS, "note", "speed"))


def blamed_share(results: Results) -> float:
    blamed = {trial for mode in results.failure_modes() if mode.tool for trial in mode.trials}
    return len(blamed) / max(results["failed"], 1)


def _planted(expected: bool, bug: float, runs: int = 100) -> list[object]:
    shares, harmless, comparable = [], [], []
    for seed in range(runs):
        results, planted = simulate(seed, 30, 4, bug=bug, unrelated=0, expected=expected)
        shares.append(recalls(results.failure_modes(), planted))
        with_sibling = {place: bugs for place, bugs in planted.items() if results.cases[place[0]]["passed"]}
        comparable.append(min(recalls(results.failure_modes(), planted if expected else with_sibling)) >= 0.9)
        harmless.append(any(map(is_harmless, results.failure_modes()[:5])))
    found = fmean(share for run in shares for share in run)
    all_five = fmean(min(run) >= 0.9 for run in shares)
    return ["yes" if expected else "no", bug, found, all_five, fmean(comparable), fmean(harmless)]


def _unrelated(cases: int, trials: int, rare: int, runs: int = 100) -> list[object]:
    def share(expected: bool) -> float:
        found = [
            simulate(seed, cases, trials, bug=0, unrelated=0.3, expected=expected, rare=rare)[0] for seed in range(runs)
        ]
        return fmean(map(blamed_share, found), [results["failed"] for results in found])

    return [f"{cases} × {trials}", str(len(HARMLESS) + rare), share(True), share(False)]


def _changes(bug: float, runs: int = 100) -> list[object]:
    """How often a comparison confirms a changed mode, where the baseline has each bug in 5% of its trials."""
    found = []
    for seed in range(runs):
        baseline, _ = simulate(seed, 30, 4, bug=0.05, unrelated=0.05, expected=True)
        candidate, _ = simulate(runs + seed, 30, 4, bug=bug, unrelated=0.05, expected=True)
        found.append(any(change.confirmed for change in compare(baseline, candidate).mode_changes or ()))
    return [bug, fmean(found)]


def _seconds(cases: int, trials: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "run.jsonl")
        simulate(0, cases, trials, bug=0.1, unrelated=0.05, expected=True, log=log)
        began = time.process_time()
        results = Results.load(log)
        loaded = time.process_time()
        results.failure_modes()
        found = time.process_time()
        results.summary()
        return [f"{cases:,} × {trials}", f"{found - loaded:.1f} s", f"{time.process_time() - began:.1f} s"]


def _differences_in_writes(calls: Sequence[ToolCall], actions: Sequence[Any]) -> set[tuple[str, str]]:
    made: dict[str, set[str]] = defaultdict(set)
    wanted: dict[str, set[str]] = defaultdict(set)
    for call in calls:
        if call.error is None:
            made[call.name].add(json.dumps(call.arguments, sort_keys=True))
    for action in actions:
        wanted[action["name"]].add(json.dumps(action["kwargs"], sort_keys=True))
    found = set()
    for tool in [tool for tool in made | wanted if tool.startswith(_WRITES)]:
        extra, lacking = len(made[tool] - wanted[tool]), len(wanted[tool] - made[tool])
        kinds = {"argument": extra and lacking, "adds": extra > lacking, "skips": extra < lacking}
        found |= {(kind, tool) for kind, holds in kinds.items() if holds}
    return found


def on_tau_bench(path: Path, with_actions: bool) -> Counter[str]:
    """Count the failures, those explained by a call, the claims about a trial's calls, and those that are right."""
    runs = json.loads(path.read_bytes())
    actions = {str(run["task_id"]): run["info"]["task"]["actions"] for run in runs}
    records = [{"case_id": run["task_id"], "passed": run["reward"], "messages": run["traj"]} for run in runs]
    results = Results.load(path) if with_actions else Results.from_records(records)
    claims = {(trial, mode.kind, mode.tool) for mode in results.failure_modes() if mode.tool for trial in mode.trials}
    return Counter(
        failures=sum(case["failed"] for case in results.cases.values() if with_actions or case["passed"]),
        explained=len({trial for trial, _, _ in claims}),
        claims=len(claims),
        right=sum(
            (kind, tool) in _differences_in_writes(trial.run.tool_calls, actions[trial.case_id])
            for trial, kind, tool in claims
        ),
    )


def _tau_rows(path: Path) -> Iterator[list[object]]:
    for title, with_actions in (("the task's actions", True), ("passing trials alone", False)):
        n = on_tau_bench(path, with_actions)
        yield [title, f"{n['explained']} of {n['failures']}", f"{n['right']} of {n['claims']}"]


def tables() -> Tables:
    if path := os.environ.get("TAU_BENCH"):
        yield (
            "Failure modes on tau-bench",
            ["Held against", "Failures explained", "Claims right"],
            _tau_rows(Path(path)),
        )
    yield (
        "Five planted bugs in 30 cases of 4 trials",
        [
            "expected_tools",
            "Chance of each bug",
            "Its trials found",
            "All five at 90%",
            "The same, of trials that have a reference",
            "Harmless in the top five",
        ],
        (_planted(expected, bug) for expected in (True, False) for bug in (0.05, 0.1)),
    )
    yield (
        "Failures that have nothing to do with the tools, and are blamed on one",
        ["Cases × trials", "Harmless tools", "With expected_tools", "Without"],
        (_unrelated(*size) for size in ((30, 4, 0), (30, 4, 15), (5, 4, 0), (5, 4, 15), (3, 20, 0))),
    )
    yield "A changed mode is confirmed", ["Chance of each bug, from 5%", "Runs"], map(_changes, (0.05, 0.2))
    sizes = (250, 4), (2500, 4), (10_000, 4), (20, 500)
    yield (
        "CPU time on a log",
        ["Cases × trials", "failure_modes()", "With loading and the summary"],
        (_seconds(*size) for size in sizes),
    )
