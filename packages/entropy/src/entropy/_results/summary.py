"""Results as a screenful of plain text."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from textwrap import wrap
from typing import TYPE_CHECKING

from .._errors import LogError
from .._records.values import printable
from .divergence import Divergence
from .explain import Explainer, strength
from .figures import CaseTally
from .wording import count, dollars, duration, percent

if TYPE_CHECKING:
    from .gate import Verdict
    from .results import Results

_MAX_CASES = 10
_MAX_NOTES = 4
_MAX_CANDIDATES = 3
_MAX_TRACES = 3000  # a summary must be quick, and a logged trace is read from disk
_WIDTH = 120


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
        cost = "unknown" if results["cost"] is None else dollars(results["cost"])
        spent += [f"Tokens {results['input_tokens']:,} in, {results['output_tokens']:,} out", f"Cost {cost}"]
    if results["latency_p50_ms"] is not None:
        spent.append(f"Latency p50 {duration(results['latency_p50_ms'])}, p95 {duration(results['latency_p95_ms'])}")
    if results["retries"]:
        spent.append(f"Retries {results['retries']:,}")
    return lines + ["   ".join(parts) for parts in (outlook, spent) if parts]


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
    worst, explainer = _worst_cases(results), Explainer(results)
    # Cases that never pass must leave room for the flaky ones, which are the ones that can be explained.
    never = [case for case in worst if not case[1].statuses["passed"]]
    room = _MAX_CASES - min(len(explainer.flaky), _MAX_CASES // 2)
    shown = [*never[:room], *worst[len(never) :], *never[room:]][:_MAX_CASES]
    shown.sort(key=lambda case: case[1].statuses["passed"] > 0)
    found = _divergences(explainer, [name for name, _ in shown if name in explainer.flaky])
    heads = [(printable(name, 40), f"{tally.statuses['passed']}/{len(tally.trials)}") for name, tally in shown]
    names, scores = (max((len(head[column]) for head in heads), default=0) for column in (0, 1))
    starts = {name: f"{n:<{names}}   {s:>{scores}}   " for (name, _), (n, s) in zip(shown, heads, strict=True)}

    def row(name: str, text: str) -> list[str]:
        return wrap(text, _WIDTH, initial_indent=starts[name], subsequent_indent=" " * len(starts[name]), max_lines=2)

    lines = []
    for name, tally in shown:
        remark = printable(_remark(tally), _WIDTH - len(starts[name]))
        if name in found and found[name].confirmed:
            lines += row(name, found[name].sentence)
            lines += [" " * len(starts[name]) + remark] * (remark != "recorded as failed")
        else:
            lines.append(starts[name] + remark)
    if len(worst) > _MAX_CASES:
        lines.append(f"... and {len(worst) - _MAX_CASES:,} more that fail or vary")
    if candidates := sorted(filter(_promising, found.values()), key=strength)[:_MAX_CANDIDATES]:
        lines += ["", "Unconfirmed, and perhaps chance; more trials would tell:"]
        lines += [line for candidate in candidates for line in row(candidate.case_id, candidate.sentence)]
    return lines


def _divergences(explainer: Explainer, names: list[str]) -> dict[str, Divergence]:
    found = {}
    with suppress(LogError):  # the figures need no traces, and stand without them
        for name in names:
            if divergence := explainer.quickly(name, _MAX_TRACES // len(names)):
                found[name] = divergence
    return found


def _promising(found: Divergence) -> bool:
    """A step that parts passes from failures cleanly. Short of that, an unconfirmed one is mostly noise."""
    clean = found.good_passed == found.good_total and found.bad_passed == 0
    return clean and not found.confirmed and found.kind not in ("answer", "unexplained", "timeout", "error")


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
