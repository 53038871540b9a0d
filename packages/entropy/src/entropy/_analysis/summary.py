"""Results as a screenful of plain text."""

from __future__ import annotations

import shlex
from contextlib import suppress
from textwrap import wrap

from entropy_core.errors import LogError
from entropy_core.text.values import printable

from .._results.data import ResultsData
from .._results.failures import NO_REASON
from .._results.figures import CaseTally
from .._results.scores import score_lines
from .._results.verdict import Verdict
from .._results.wording import count, dollars, duration, percent, span
from .across import quickly_across
from .divergence import Divergence
from .explain import Explainer, strength
from .wording import Wording

_MAX_CASES = 10
_MAX_NOTES = 4
_MAX_TAGS = 5
_MAX_CANDIDATES = 3
# A summary must be quick, and a logged trace is read from disk.
_MAX_TRACES = 3000
_MAX_TRACES_ACROSS = 1000
_WIDTH = 120


def summarize(results: ResultsData, agent: str = "AGENT", cases: str = "CASES") -> str:
    lines = []
    if not results.complete:
        lines.append(
            f"INCOMPLETE: {results['total']:,} of {results.planned:,} trials; {printable(results.stop_reason or '')}"
        )
    if not results.trials:
        return "\n".join(lines) or "No trials."
    if results.verdict is not None:
        lines.append(f"Gate {results.verdict.status.upper()}: {printable(results.verdict.reason)}")
    words, explainer = Wording(results), Explainer(results)
    lines += _headline(results, words)
    lines += score_lines(results.scores, results["total"])
    for block in (
        _tag_lines(results),
        _case_lines(results, words, explainer, (agent, cases)),
        _across_lines(explainer),
        _notes(results, words),
    ):
        if block:
            lines += ["", *block]
    return "\n".join(lines)


def _headline(results: ResultsData, words: Wording) -> list[str]:
    tallies = [tally for tally in results.tallies.values() if tally.trials]
    rows = [
        (f"{words.title} {words.rate_with_doubts} (95% CI {span(results['success_rate_ci'])})", words.outcomes),
        (words.variation.capitalize(), words.spread),
    ]
    width = max(len(left) for left, _ in rows)
    lines = [f"Run {words.label}"] if words.label else []
    lines += [f"{left:<{width}}   {right}" for left, right in rows]

    outlook = []
    if len(tallies) > 1:
        outlook.append(f"On new cases like these: {span(results['success_rate_ci_new_cases'])}%")
    if (k := min(5, *(len(tally.trials) for tally in tallies))) > 1:
        chance = f"{percent(results.pass_hat_k(k))}% ({span(results.pass_hat_k_ci(k))})"
        outlook.append(f"All of {k} tries pass (pass^{k}): {chance}")
    spent = []
    if results["input_tokens"] is not None and results["output_tokens"] is not None:
        cost = "unknown" if results["cost"] is None else dollars(results["cost"])
        spent += [f"Tokens {results['input_tokens']:,} in, {results['output_tokens']:,} out", f"Cost {cost}"]
    if results["latency_p50_ms"] is not None:
        spent.append(f"Latency p50 {duration(results['latency_p50_ms'])}, p95 {duration(results['latency_p95_ms'])}")
    if results["retries"]:
        spent.append(f"Retries {results['retries']:,}")
    return lines + ["   ".join(parts) for parts in (outlook, spent) if parts]


def _tag_lines(results: ResultsData) -> list[str]:
    """The tags, the lowest rate first."""
    tags = sorted(results.by_tag().items(), key=lambda item: item[1]["success_rate"])
    rows = [
        (
            printable(tag, 40),
            f"{Wording(part).rate} (95% CI {span(part['success_rate_ci'])})",
            f"{part['passed']:,}/{part['total']:,} passed in {count(len(part.figures.counts), 'case')}",
        )
        for tag, part in tags[:_MAX_TAGS]
    ]
    names, rates = (max((len(row[column]) for row in rows), default=0) for column in (0, 1))
    lines = [f"Tag {name:<{names}}   {rate:<{rates}}   {basis}" for name, rate, basis in rows]
    if len(tags) > _MAX_TAGS:
        lines.append(f"... and {len(tags) - _MAX_TAGS:,} more in results.by_tag()")
    return lines


def _worst_cases(results: ResultsData) -> list[tuple[str, CaseTally]]:
    """The cases that did not always pass, lowest rate first, then those that passed in more than one way."""
    found = [
        (name, tally)
        for name, tally in results.tallies.items()
        if tally.statuses["passed"] < len(tally.trials) or len(tally.behaviors) > 1
    ]
    return sorted(found, key=lambda item: (item[1].statuses["passed"] / len(item[1].trials), -len(item[1].behaviors)))


def _case_lines(results: ResultsData, words: Wording, explainer: Explainer, sources: tuple[str, str]) -> list[str]:
    worst = _worst_cases(results)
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
        return wrap(text, _WIDTH, initial_indent=starts[name], subsequent_indent=" " * len(starts[name]), max_lines=3)

    lines, pointed = [], False
    for name, tally in shown:
        if name in found and found[name].confirmed:
            remark = printable(words.remark(name), _WIDTH - len(starts[name]))
            lines += row(name, found[name].sentence)
            lines += [" " * len(starts[name]) + remark] * (remark != NO_REASON)
        else:
            lines += row(name, words.remark(name))
        if name in explainer.flaky and not pointed and (command := _why_command(name, tally, sources)):
            lines.append(f"{' ' * len(starts[name])}To find the cause: {command}")
            pointed = True
    if len(worst) > _MAX_CASES:
        lines.append(f"... and {len(worst) - _MAX_CASES:,} more that fail or vary")
    if candidates := sorted(filter(_promising, found.values()), key=strength)[:_MAX_CANDIDATES]:
        lines += ["", "Unconfirmed, and perhaps chance; more trials would tell:"]
        lines += [line for candidate in candidates for line in row(candidate.case_id, candidate.sentence)]
    return lines


def _why_command(case_id: str, tally: CaseTally, sources: tuple[str, str]) -> str | None:
    """The command that forks a failing trial, if the log holds the model replies of one."""
    for trial in tally.trials:
        log = trial.log_path
        if log is not None and not (trial.passed or trial.undecided) and trial.exchanges:
            paths = [f"./{path}" if path.startswith("-") else path for path in (str(log), *sources)]
            case = [f"--case={case_id}"] if case_id.startswith("-") else ["--case", case_id]
            command = shlex.join(["entropy", "why", *paths, *case])
            return command if command.isprintable() else None  # escaped, it would name something else
    return None


def _across_lines(explainer: Explainer) -> list[str]:
    found = []
    with suppress(LogError):
        found = [finding for finding in quickly_across(explainer, _MAX_TRACES_ACROSS) if finding.confirmed]
    lines = []
    for finding in found[:_MAX_CANDIDATES]:
        lines += wrap(f"Across cases, {finding.sentence}", _WIDTH, subsequent_indent="    ", max_lines=2)
    if len(found) > _MAX_CANDIDATES:
        lines.append(f"... and {len(found) - _MAX_CANDIDATES:,} more in results.explain(across_cases=True)")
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


def _notes(results: ResultsData, words: Wording) -> list[str]:
    notes = words.cautions
    notes += [printable(note, 400) for note in results.notes[:_MAX_NOTES]]
    if len(results.notes) > _MAX_NOTES:
        notes.append(f"... and {len(results.notes) - _MAX_NOTES} more in results.notes")
    return notes


def failure_message(results: ResultsData, verdict: Verdict) -> str:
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
