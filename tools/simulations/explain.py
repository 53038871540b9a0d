"""How often ``explain`` finds a planted split, and how often it finds one in noise."""

import random
from collections.abc import Callable
from statistics import fmean

from entropy import AgentRun, Divergence, Message, Results, ToolCall, Trial

from .agents import Tables

Events = list[ToolCall | Message]
Plant = Callable[[bool], Events]
"""The steps of a good or a bad trial."""

PLANTS: dict[str, tuple[Plant, str]] = {
    "tool": (lambda good: [ToolCall(name="issue_refund" if good else "search_faq")], "issue_refund"),
    "argument": (lambda good: [ToolCall(name="pay", arguments={"unit": "USD" if good else "cents"})], "USD"),
    "tool_error": (lambda good: [ToolCall(name="pay", error=None if good else "declined")], "no error"),
    "handoff": (
        lambda good: [Message(sender="triage", recipient="billing" if good else "sales", kind="handoff")],
        "billing",
    ),
    "stop": (lambda good: [ToolCall(name="issue_refund")] * good, "issue_refund"),
}


def _wandering(rng: random.Random) -> Events:
    """Up to three calls that have no bearing on success, with fresh ids, varied arguments and errors."""
    return [
        ToolCall(
            name=rng.choice(("think", "search", "read")),
            arguments={"id": rng.getrandbits(64), "page": rng.randrange(3)},
            error="busy" if rng.random() < 0.1 else None,
        )
        for _ in range(rng.randrange(4))
    ]


def case(rng: random.Random, name: str, trials: int, plant: Plant | None, wander: bool) -> list[Trial]:
    """Trials that pass at 95% after the good step and 5% after the bad, or with no plant, at 50% whatever they do."""
    found = []
    for index in range(trials):
        good = rng.random() < 0.5
        events = [*(_wandering(rng) if wander else ()), ToolCall(name="lookup_order")]
        events += (plant or PLANTS["tool"][0])(good)
        passed = rng.random() < ((0.95 if good else 0.05) if plant else 0.5)
        run = AgentRun(output=passed, events=tuple(events))
        found.append(Trial(name, index, "passed" if passed else "failed", "", run))
    return found


def found_share(kind: str, trials: int, runs: int, wander: bool = False, others: int = 0) -> float:
    """How often the planted step is the finding, among ``others`` flaky cases of noise."""
    rng, (plant, good_step) = random.Random(kind), PLANTS[kind]
    noise = [trial for other in range(others) for trial in case(rng, str(other), trials, None, False)]

    def is_planted(found: Divergence) -> bool:
        return found.case_id == "planted" and good_step in found.good_step

    found = (Results(case(rng, "planted", trials, plant, wander) + noise).explain() for _ in range(runs))
    return sum(any(map(is_planted, findings)) for findings in found) / runs


def false_share(cases: int, trials: int, runs: int, wander: bool) -> float:
    """How often noise yields any finding."""
    rng = random.Random(1)
    suites = ([t for name in range(cases) for t in case(rng, str(name), trials, None, wander)] for _ in range(runs))
    return sum(bool(Results(suite).explain()) for suite in suites) / runs


def tables() -> Tables:
    runs = 200
    yield (
        f"A planted split is found ({runs * len(PLANTS):,} runs a row, {runs} for each kind of step)",
        ["Case", "Found"],
        (
            (name, fmean(found_share(kind, trials, runs, wander, others) for kind in PLANTS))
            for name, trials, wander, others in (
                ("30 trials", 30, False, 0),
                ("30 trials, with random calls before the split", 30, True, 0),
                ("The same, beside 4 flaky cases of noise", 30, True, 4),
                ("10 trials", 10, False, 0),
            )
        ),
    )
    runs = 1000
    yield (
        f"Noise yields a finding ({runs:,} runs a row)",
        ["Suite", "Any finding"],
        (
            (name, false_share(cases, trials, runs, wander))
            for name, cases, trials, wander in (
                ("1 case, 30 trials, one fork", 1, 30, False),
                ("1 case, 200 trials, one fork", 1, 200, False),
                ("1 case, 30 trials, random calls and a fork", 1, 30, True),
                ("10 cases, 15 trials, random calls and a fork", 10, 15, True),
            )
        ),
    )
