"""Draft cases from traces."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from entropy import AgentRun, Case, Dataset, Redactor, Results, Trial, UsageError

Call = tuple[str, dict[str, Any]]

# An adapter records a handoff or a final answer as such, so a case that expected it as a call could never pass.
_TOOL = re.compile(r"(?!transfer_to_|handoff\b|final_answer$)[^\W\d][\w.:/ -]*")


def draft_cases(results: Results) -> Dataset:
    """Draft a case for each distinct input or conversation in some traces. Review them: they say what the agent did.

    A case expects the calls that all of its traces made, in order, with the arguments that never varied. Traces that
    failed and calls that failed are passed over. Secrets are masked in an input, and left out of the arguments.

    Args:
        results: The traces, from ``Results.load``. Those whose input was not recorded make no case.

    Returns:
        The cases, each with the tag ``draft``. They have the ids of ``results``, so ``rescore`` takes them.

    Raises:
        UsageError: No trace holds its input.

    Example:
        >>> trace = {"case_id": "refund", "passed": True, "input": "Refund order 7", "tools": ["refund"]}
        >>> draft_cases(Results.from_records([trace]))[0].expected_tools
        ('refund',)
    """
    cases, redactor = [], Redactor()
    for id, case in results.cases.items():
        if (run := next((trial.run for trial in case.trials if trial.run.input not in (None, "")), None)) is None:
            continue
        text = json.dumps(run.input, ensure_ascii=False, default=str)
        asked = json.loads(masked := redactor(text))
        tags = ["draft", *results.case_info[id].tags, *["masked"] * (masked != text)]
        turns = asked if _is_conversation(run) else ()
        calls = _agreed([_replies(trial.run, len(turns) or 1) for trial in evidence(case.trials)], redactor)
        tools = [(name, arguments) if arguments else name for name, arguments in calls] or None
        cases.append(
            Case(None if turns else asked, turns=turns, expected_tools=tools, id=id, tags=[*dict.fromkeys(tags)])
        )
    if not cases:
        raise UsageError("No trace holds its input, so there is no case to draft. Turn on the capture of content.")
    return Dataset(cases)


def evidence(trials: Sequence[Trial]) -> list[Trial]:
    """The trials from whose calls a case is drafted."""
    return [
        trial for trial in trials if trial.passed and trial.run.input is not None and "tools" not in trial.facts.lossy
    ]


def _is_conversation(run: AgentRun) -> bool:
    is_texts = isinstance(run.input, list) and all(isinstance(item, str) for item in run.input)
    return bool(run.turn_outputs) or (is_texts and any(event.turn for event in run.events))


def _replies(run: AgentRun, turns: int) -> list[list[Call]]:
    """The calls that worked, in the turns that the case will send, by the reply that asked for them."""
    replies: dict[object, list[Call]] = {}
    for call in run.tool_calls:
        reply = replies.setdefault(id(call) if call.step is None else call.step, [])
        if call.error is None and call.turn < turns and _TOOL.fullmatch(call.name):
            reply.append((call.name, call.arguments))
    return list(replies.values())


def _agreed(traces: list[list[list[Call]]], redactor: Redactor) -> list[Call]:
    first = [call for reply in traces[0] for call in reply] if traces else []
    calls = reduce(_common, traces, first)
    return [(name, dict(_public(arguments, redactor))) for name, arguments in calls]


def _public(arguments: dict[str, Any], redactor: Redactor) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        if redactor(text := json.dumps({name: value}, ensure_ascii=False)) == text:
            yield name, value


def _common(draft: list[Call], replies: list[list[Call]]) -> list[Call]:
    """The longest sequence of calls that both have, and of those the one that keeps most arguments."""
    free = dict(enumerate(draft))

    def place(call: Call) -> int:
        fits = {at: len(_shared(given, call[1])) for at, (name, given) in free.items() if name == call[0]}
        best = max(fits, key=fits.__getitem__, default=len(draft))
        free.pop(best, None)
        return best

    # The calls of one reply have no order, so they take the draft's.
    return _aligned(draft, [call for reply in replies for call in sorted(reply, key=place)])


def _aligned(draft: list[Call], calls: list[Call]) -> list[Call]:
    # For each start of ``calls``: how many calls and arguments it has in common with the draft so far, and those calls.
    row: list[tuple[int, int, list[Call]]] = [(0, 0, [])] * (len(calls) + 1)
    for name, arguments in draft:
        above, row = row, row[:1]
        for column, (other, given) in enumerate(calls):
            options = [row[column], above[column + 1]]
            if name == other:
                (length, kept, found), shared = above[column], _shared(arguments, given)
                options.append((length + 1, kept + len(shared), [*found, (name, shared)]))
            row.append(max(options, key=lambda option: option[:2]))
    return row[-1][2]


def _shared(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """The keys, at any depth, whose values are equal and can be written as JSON."""
    shared = {}
    for key, value in one.items():
        if isinstance(value, dict) and isinstance(other.get(key), dict) and (inner := _shared(value, other[key])):
            shared[key] = inner
        elif key in other and value == other[key]:
            with suppress(TypeError, ValueError):
                if len({json.dumps(side, sort_keys=True, allow_nan=False) for side in (value, other[key])}) == 1:
                    shared[key] = value
    return shared
