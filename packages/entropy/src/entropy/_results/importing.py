"""Trials from records that another tool made."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from pydantic import ValidationError

from .._errors import UsageError
from .._records.builder import tool_arguments
from .._records.events import Event, LLMCall, ToolCall
from .._records.run import AgentRun
from .._records.values import as_text, brief
from .about import CaseInfo
from .trial import Trial


def import_records(records: Iterable[Mapping[str, Any]]) -> tuple[list[Trial], list[CaseInfo]]:
    if isinstance(records, str | Mapping) or not isinstance(records, Iterable):
        raise UsageError("from_records takes a list of dicts, one for each trial.")
    trials: list[Trial] = []
    cases: dict[str, CaseInfo] = {}
    seen: Counter[str] = Counter()
    for position, record in enumerate(records):
        try:
            case_id, passed = _required(record)
            run = _run(record)
        except (UsageError, ValidationError) as error:
            raise UsageError(f"Record {position}: {error}") from None
        except (AttributeError, KeyError, TypeError) as error:
            raise UsageError(
                f'Record {position}: "tools" must be a list of names and "messages" in OpenAI chat format ({error!r}).'
            ) from None
        reason = "" if passed else as_text(record.get("reason")) or "recorded as failed"
        trials.append(Trial(case_id, seen[case_id], "passed" if passed else "failed", reason, run))
        cases.setdefault(case_id, CaseInfo(case_id, run.input_text[:500]))
        seen[case_id] += 1
    if not trials:
        raise UsageError("There are no records. from_records needs at least one trial.")
    return trials, list(cases.values())


def _required(record: Any) -> tuple[str, bool]:
    if not isinstance(record, Mapping):
        raise UsageError(f"it is a {type(record).__name__}, and must be a dict.")
    for key in ("case_id", "passed"):
        value = record.get(key)
        if value is None or (isinstance(value, float) and math.isnan(value)):
            raise UsageError(f'it has no "{key}" (found: {", ".join(map(str, record))}).')
    passed = record["passed"]
    passed = passed.item() if hasattr(passed, "item") else passed
    if not isinstance(passed, Real) or passed not in (0, 1):
        raise UsageError(f'"passed" must be true or false, not {brief(passed)}. Turn a score into a pass first.')
    return str(record["case_id"]), bool(passed)


def _run(record: Mapping[str, Any]) -> AgentRun:
    messages = record.get("messages") or []
    if isinstance(record.get("tools"), str):
        raise UsageError('"tools" must be a list of names.')
    events = _chat_events(messages) if messages else []
    if not any(isinstance(event, ToolCall) for event in events):
        events += map(_tool, record.get("tools") or [])
    said = {role: [_text(m) for m in messages if m["role"] == role and _text(m)] for role in ("user", "assistant")}
    return AgentRun(
        input=record.get("input", next(iter(said["user"]), None)),
        output=record.get("output", next(reversed(said["assistant"]), None)),
        events=tuple(events),
        latency_ms=None if record.get("latency_ms") != record.get("latency_ms") else record.get("latency_ms"),
    )


def _tool(given: Any) -> ToolCall:
    if isinstance(given, str):
        return ToolCall(name=given)
    name, arguments = (given["name"], given.get("arguments")) if isinstance(given, Mapping) else given
    return ToolCall(name=name, arguments=tool_arguments(arguments))


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list) and all(isinstance(part, Mapping) and "type" in part for part in content):
        return "".join(part.get("text") or "" for part in content)
    return as_text(content)


def _chat_events(messages: Sequence[Mapping[str, Any]]) -> list[Event]:
    events: list[Event] = []
    unanswered: list[tuple[str | None, int]] = []
    turn = step = 0
    prompt: list[str] = []
    for message in messages:
        role, text = message["role"], _text(message)
        if role == "assistant":
            events.append(LLMCall(input_text="\n".join(prompt), output_text=text, turn=turn))
            prompt, unanswered = [], []
            for call in message.get("tool_calls") or []:
                name, arguments = call["function"]["name"], tool_arguments(call["function"].get("arguments"))
                unanswered.append((call.get("id"), len(events)))
                events.append(ToolCall(name=name, arguments=arguments, id=call.get("id"), step=step, turn=turn))
            step += 1
        elif role == "tool":
            prompt.append(text)
            if asked := next((a for a in unanswered if message.get("tool_call_id") in (a[0], None)), None):
                unanswered.remove(asked)
                # The format has no place for a tool's failure; by convention its text says so.
                outcome = "error" if text[:6].lower() == "error:" else "result"
                events[asked[1]] = events[asked[1]].model_copy(update={outcome: text})
        elif role == "user":
            turn += bool(events) and events[-1].turn == turn
            prompt.append(text)
    return events
