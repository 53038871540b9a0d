"""Results as a screenful of plain text."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from .._records.values import printable
from .figures import CaseTally

if TYPE_CHECKING:
    from .gate import Verdict
    from .results import Results

_MAX_CASES = 10
_MAX_NOTES = 4
_WIDTH = 120


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """One decimal, or as many more as keep it from reading as all or none when it is not."""
    digits = next((d for d in range(1, 7) if round(share * 100, d) not in (0, 100)), 1)
    return f"{share * 100:.{digits}f}"


def _span(interval: list[float]) -> str:
    return "-".join(f"{bound * 100:.1f}" if not 0.9995 <= interval[0] < 1 else percent(bound) for bound in interval)


def summarize(results: Results) -> str:
    lines = []
    if not results.complete:
        lines.append(
            f"INCOMPLETE: {results['total']:,} of {results.planned:,} trials; {printable(results.stop_reason or '')}"
        )
    if not results.trials:
        return "\n".join(lines) or "No trials."
    if results.verdict is not None:
        lines.append(f"Gate {results.verdict.status.upper()}: {printable(results.verdict.reason)}")
    lines += _headline(results)
    if worst := _case_lines(results):
        lines += ["", *worst]
    if notes := _notes(results):
        lines += ["", *notes]
    return "\n".join(lines)


def _headline(results: Results) -> list[str]:
    tallies = [tally for tally in results._tallies.values() if tally.trials]
    outcomes = [f"{results['passed']:,}/{results['total']:,} passed"]
    outcomes += [f"{results['failed']:,} failed"] * (results["failed"] > 0)
    outcomes += [
        count(number, noun)
        for number, noun in [
            (results["errors"] - results["provider_errors"], "error"),
            (results["provider_errors"], "provider error"),
            (results["timeouts"], "timeout"),
            (results["check_errors"], "check error"),
        ]
        if number
    ]
    kinds = Counter(map(_kind, tallies))
    spread = [count(kinds["stable"], "stable case")]
    spread += [f"{kinds[kind]:,} {kind}" for kind in ("flaky", "always failing", "undecided") if kinds[kind]]
    bits = results["behavioral_entropy"]
    entropy = "unknown" if bits is None else f"{'at least ' * results.entropy_at_ceiling}{bits:.2f} bits"
    rows = [
        (
            f"Success {percent(results['success_rate'])}% (95% CI {_span(results['success_rate_ci'])})",
            ", ".join(outcomes),
        ),
        (f"Entropy {entropy}", ", ".join(spread)),
    ]
    width = max(len(left) for left, _ in rows)
    lines = [f"{left:<{width}}   {right}" for left, right in rows]

    outlook = []
    if len(tallies) > 1:
        outlook.append(f"On new cases like these: {_span(results['success_rate_ci_new_cases'])}%")
    if (k := min(5, *(len(tally.trials) for tally in tallies))) > 1:
        outlook.append(f"All of {k} tries pass (pass^{k}): {percent(results.pass_hat_k(k))}%")
    spent = []
    if results["input_tokens"] is not None and results["output_tokens"] is not None:
        cost = "unknown" if results["cost"] is None else f"${results['cost']:,.2f}"
        cost = f"${results['cost']:.2g}" if cost == "$0.00" and results["cost"] >= 1e-4 else cost
        cost = "under $0.0001" if cost == "$0.00" and results["cost"] else cost
        spent += [f"Tokens {results['input_tokens']:,} in, {results['output_tokens']:,} out", f"Cost {cost}"]
    if results["latency_p50_ms"] is not None:
        spent.append(f"Latency p50 {_duration(results['latency_p50_ms'])}, p95 {_duration(results['latency_p95_ms'])}")
    if results["retries"]:
        spent.append(f"Retries {results['retries']:,}")
    return lines + ["   ".join(parts) for parts in (outlook, spent) if parts]


def _duration(ms: float) -> str:
    return f"{ms / 1000:,.1f} s" if ms >= 1000 else f"{ms:.0f} ms" if ms >= 10 else f"{ms:.2g} ms"


def _kind(tally: CaseTally) -> str:
    """An outage does not make a case flaky."""
    outcomes = {trial.passed for trial in tally.trials if not trial.undecided}
    if len(outcomes) == 1:
        return "stable" if True in outcomes else "always failing"
    return "flaky" if outcomes else "undecided"


def _worst_cases(results: Results) -> list[tuple[str, CaseTally]]:
    """The cases that did not always pass, lowest rate first, then those that passed in more than one way."""
    found = [
        (name, tally)
        for name, tally in results._tallies.items()
        if tally.statuses["passed"] < len(tally.trials) or len(tally.behaviors) > 1
    ]
    return sorted(found, key=lambda item: (item[1].statuses["passed"] / len(item[1].trials), -len(item[1].behaviors)))


def _case_lines(results: Results) -> list[str]:
    worst = _worst_cases(results)
    rows = [
        (printable(name, 40), f"{tally.statuses['passed']}/{len(tally.trials)}", _remark(tally))
        for name, tally in worst[:_MAX_CASES]
    ]
    names, scores = (max((len(row[column]) for row in rows), default=0) for column in (0, 1))
    lines = [f"{n:<{names}}   {s:>{scores}}   {printable(r, _WIDTH - names - scores - 6)}" for n, s, r in rows]
    if len(worst) > _MAX_CASES:
        lines.append(f"... and {len(worst) - _MAX_CASES:,} more that fail or vary")
    return lines


def _remark(tally: CaseTally) -> str:
    reasons = Counter(trial.reason or trial.status for trial in tally.trials if not trial.passed)
    if not reasons:
        return f"passes in {len(tally.behaviors)} different ways"
    reason, times = reasons.most_common(1)[0]
    return reason if times == reasons.total() else f"{times} of {reasons.total()}: {reason}"


def _notes(results: Results) -> list[str]:
    notes = []
    if ungraded := results["ungraded_cases"]:
        which = "1 case is" if ungraded == 1 else f"{ungraded:,} cases are"
        notes.append(f"{which} ungraded: with no criterion, a trial passes if it runs without error.")
    if ceiling := sum(tally.at_ceiling for tally in results._tallies.values()):
        notes.append(
            f"No behaviour repeated in {count(ceiling, 'case')}, so entropy is at its ceiling there. "
            "Run more trials, add a criterion, or group answers with equivalent=."
        )
    notes += [printable(note, 400) for note in results.notes[:_MAX_NOTES]]
    if len(results.notes) > _MAX_NOTES:
        notes.append(f"... and {len(results.notes) - _MAX_NOTES} more in results.notes")
    return notes


def failure_message(results: Results, verdict: Verdict) -> str:
    lines = [f"Gate {verdict.status.upper()}: {printable(verdict.reason)}", "", summarize(results)]
    if worst := _worst_cases(results):
        name, tally = worst[0]
        seed = "" if results.seed is None else f"seed={results.seed}"
        lines += [
            "",
            f"To run the worst case again: Suite({seed}).run(agent, "
            f"[case for case in Dataset(cases) if case.id == {name!r}], trials={len(tally.trials)})",
        ]
    return "\n".join(lines)
