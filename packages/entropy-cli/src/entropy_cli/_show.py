"""``entropy show``."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from entropy import AgentRun, LLMCall, Redactor, Results, ToolCall, Trial, UsageError, as_text, printable
from entropy.sdk import Event

from ._codes import FINE
from ._options import FILE, import_options
from ._streams import reserved_stdout

_BEHAVIORS = 20
_TRACES = 6
_WIDTH = 200


@click.command(short_help="Show all of a run's figures, or one case's traces.")
@click.argument("log", type=FILE)
@click.argument("case", required=False)
@click.option("--trial", "indexes", type=int, multiple=True, metavar="N", help="Show this trial in full. Repeatable.")
@import_options
def show(log: Path, case: str | None, indexes: tuple[int, ...], **reading: Any) -> int:
    """Show the behaviours of CASE in the run log LOG, and a trace of each.

    With no CASE, give the full summary and list the cases.
    """
    with reserved_stdout() as stdout:
        results = Results.load(log, **reading)
        if case is None and indexes:
            raise UsageError("--trial needs a case: entropy show LOG CASE --trial N.")
        if case is None:
            lines: Iterable[str] = [results.summary(full=True), "", *_case_list(results)]
        else:
            name = _find_case(results, case, log)
            lines = _chosen_trials(results, name, indexes) if indexes else _overview(results, name)
        click.echo("\n".join(map(Redactor(), lines)), stdout)
        return FINE


def _find_case(results: Results, given: str, log: Path) -> str:
    """The case with this id, or the only one whose id, as printed, starts with it."""
    ids = list(results.case_info)
    found = [given] if given in ids else [name for name in ids if printable(name).startswith(given)]
    if len(found) != 1:
        near = found or get_close_matches(given, ids[:10_000], 5) or ids
        problem = f"has {len(found):,} cases that start with" if found else "has no case"
        raise UsageError(
            f"{log} {problem} {given!r}. Name one, such as {', '.join(printable(name, 60) for name in near[:5])}; "
            "with no case, this command lists them all."
        )
    if found[0] not in results.cases:
        raise UsageError(f"Case {found[0]!r} has no trials in {log}: {results.stop_reason}. Resume the run.")
    return found[0]


def _case_list(results: Results) -> Iterator[str]:
    cases = sorted(results.cases.items(), key=lambda item: item[1]["success_rate"])
    width = min(40, max(map(len, ["Case", *results.case_info])))
    yield f"{'Case':<{width}}  Trials passed  Input"
    for name, case in cases:
        info, score = results.case_info[name], f"{case['passed']}/{case['total']}"
        yield f"{printable(name):<{width}}  {score:>13}  {'(ungraded) ' * (not info.graded)}{printable(info.input, 60)}"
    yield from (
        f"{printable(name):<{width}}  {'not run':>13}" for name in results.case_info if name not in results.cases
    )


def _overview(results: Results, name: str) -> Iterator[str]:
    info, case, behaviors = results.case_info[name], results.cases[name], results.behaviors(name)
    yield f"Case {printable(name)}"
    yield f"Input: {printable(info.input, _WIDTH)}"
    if info.expected is not None:
        yield f"Expected: {printable(info.expected, _WIDTH)}"
    # Only the headline: a finding must come from the whole run, which corrects for every case that was searched.
    yield from ("", case.summary(full=True).partition("\n\n")[0])
    if not info.graded:
        yield "This case is ungraded: with no criterion, a trial passes if it runs without error."
    if modes := case.failure_modes():
        yield from ("", "Why it fails, the costliest first:")
    yield from (f"  {len(mode.trials)}/{case['total']} trials  {mode}" for mode in modes[:_BEHAVIORS])
    if failures := results.failures(name):
        yield from ("", "Failures, the most frequent first:")
    for failure in failures[:_BEHAVIORS]:
        yield f"  {len(failure.trials)}/{case['total']}  {printable(failure.sentence, 2 * _WIDTH)}"
    if len(failures) > _BEHAVIORS:
        yield f"  ... and {len(failures) - _BEHAVIORS:,} more"
    yield from (f"\n{found}" for found in results.explain(unconfirmed=True) if found.case_id == name)

    yield from ("", f"Behaviours ({len(behaviors):,}), the most frequent first:")
    for behavior in behaviors[:_BEHAVIORS]:
        path = " > ".join(behavior.path) or "(no tools)"
        yield f"  {behavior.passed}/{len(behavior.trials)} passed  {printable(path, _WIDTH)}"
        yield f"      ends with: {printable(behavior.outcome, _WIDTH)}"
        yield f"      trials: {_numbers(behavior.trials)}"
    if len(behaviors) > _BEHAVIORS:
        yield f"  ... and {len(behaviors) - _BEHAVIORS:,} more"
    placed = {trial.index for behavior in behaviors for trial in behavior.trials}
    others = [trial for trial in case.trials if trial.index not in placed]
    if others:
        kinds = ", ".join(f"{n} {status}" for status, n in Counter(map(_status, others)).items())
        yield f"  In no behaviour ({kinds}), trials: {_numbers(others)}"

    groups = [*(behavior.trials for behavior in behaviors), *([others] if others else [])]
    examples = [next((trial for trial in group if not trial.passed), group[0]) for group in groups]
    failing, passing = ([trial for trial in examples if trial.passed == wanted] for wanted in (False, True))
    for trial in (failing[: _TRACES - bool(passing)] + passing)[:_TRACES]:
        yield from ("", *trace_lines(trial, _WIDTH))
    yield from ("", "These traces are shortened examples. Add --trial N to see any trial in full.")


def _numbers(trials: Sequence[Trial]) -> str:
    return ", ".join(str(trial.index) for trial in trials[:15]) + f" and {len(trials) - 15:,} more" * (len(trials) > 15)


def _chosen_trials(results: Results, name: str, indexes: Sequence[int]) -> Iterator[str]:
    trials = {trial.index: trial for trial in results.cases[name].trials}
    for position, index in enumerate(indexes):
        if index not in trials:
            raise UsageError(f"Case {name!r} has no trial {index}. Its trials are {_numbers(list(trials.values()))}.")
        yield from [""] * bool(position)
        yield from trace_lines(trials[index], None)


def _status(trial: Trial) -> str:
    return "provider error" if trial.provider_error else trial.status.replace("_", " ")


def trace_lines(trial: Trial, limit: int | None = None) -> Iterator[str]:
    """Give a trial's timeline as lines that are safe to print, with its secrets masked.

    Args:
        trial: The trial.
        limit: The most characters to show of each value. By default, values are shown in full.
    """
    redact = Redactor()

    def field(label: str, value: Any) -> Iterator[str]:
        text = redact(as_text(value))
        # A bar starts each further line, so that no text can pass for a line of ours.
        for number, line in enumerate([text] if limit else text.split("\n")):
            yield f"  {'|' if number else label:>9} {printable(line, limit)}"

    run = trial.run
    yield f"Trial {trial.index}: {_status(trial)}" + f", {printable(redact(trial.reason), limit)}" * bool(trial.reason)
    if trial.scores:
        yield from field("scores", ", ".join(f"{name} {value:g}" for name, value in trial.scores.items()))
    for event in _timeline(run):
        if isinstance(event, tuple):
            yield from field(*event)
        elif isinstance(event, LLMCall):
            known = event.input_tokens is not None and event.output_tokens is not None
            tokens = f"({event.input_tokens} tokens in, {event.output_tokens} out)" * known
            yield from field("model", " ".join(filter(None, [event.model, tokens])))
            yield from field("prompt", event.input_text) if event.input_text and not limit else ()
            yield from field("says", event.output_text) if event.output_text else ()
            yield from field("error", event.error) if event.error else ()
        elif isinstance(event, ToolCall):
            yield from field("tool", f"{event.name} {as_text(event.arguments)}")
            yield from field("error", event.error) if event.error else field("returns", event.result)
        else:
            yield from field(event.kind, f"{event.sender} to {event.recipient}: {event.text}".removesuffix(": "))
    if run.error is None or run.output is not None:
        yield from field("answer", run.output)
    if run.error is not None:
        yield from field("raised" if run.output is None else "after", str(run.error))
        yield from field("traceback", run.error.traceback.rstrip()) if run.error.traceback and not limit else ()
    if run.metadata.get("max_turns_reached"):
        yield from field("stopped", "at max_turns, before the user had ended the conversation")


def _timeline(run: AgentRun) -> Iterator[Event | tuple[str, Any]]:
    """The events, with labelled lines among them: each turn's input and answer, and the faults that were injected."""
    disturbed = run.metadata.get("disturbed")
    entries = disturbed if isinstance(disturbed, list) else []
    faults = [entry for entry in entries if isinstance(entry, dict) and {"turn", "time", "detail"} <= entry.keys()]
    turns = len(run.turn_outputs)
    talk = turns > 0 and isinstance(run.input, list) and len(run.input) >= turns
    for turn in range(turns if talk else 1):
        yield "input", run.input[turn] if talk else run.input
        waiting = [fault for fault in faults if not talk or fault["turn"] == turn]
        for event in (event for event in run.events if not talk or event.turn == turn):
            while waiting and event.started_at is not None and waiting[0]["time"] < event.started_at:
                yield "disturbed", waiting.pop(0)["detail"]
            yield event
        yield from (("disturbed", fault["detail"]) for fault in waiting)
        if talk and turn < turns - 1:
            yield "answer", run.turn_outputs[turn]
