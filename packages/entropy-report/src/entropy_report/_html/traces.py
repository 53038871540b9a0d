"""Trials' timelines as compact data, in which each distinct text is stored once."""

import json
from collections.abc import Callable
from typing import Any

from entropy import AgentRun, LLMCall, Message, ToolCall, Trial, as_text

from .._text import dollars, duration, label, shorten, tokens

_MOST_EVENTS = 300
_TRACE_CHARACTERS = 150_000


def dump(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def weight(value: Any) -> int:
    """The bytes that a value adds to the page."""
    return len(dump(value).encode()) + 1


class Timelines:
    """``size`` is the weight of all that has been given out, ``texts`` included."""

    def __init__(self, text_limit: int, redact: Callable[[str], str]) -> None:
        self.texts: dict[str, int] = {"": 0}
        self.size = 0
        self._text_limit, self._redact = text_limit, redact

    def add(self, trial: Trial) -> dict[str, Any]:
        """A trial's reason, figures and rows. A row is a kind, a title, figures, then pairs of a name and a text."""
        run = trial.run
        events, left_out = run.events, max(0, len(run.events) - _MOST_EVENTS)
        limit = min(self._text_limit, _TRACE_CHARACTERS // (3 * (len(events) - left_out) + 5))

        def row(kind: str, title: str, figures: str, *fields: tuple[str, Any]) -> list[int]:
            given = [(name, text) for name, value in fields if (text := as_text(value))]
            parts = [part for name, text in given for part in (name, shorten(self._redact(text), limit))]
            return [self._number(text) for text in (kind, label(title, 100), figures, *parts)]

        rows = [row("input", "Input", "", ("", run.input))]
        for position, event in enumerate(events):
            if _MOST_EVENTS // 2 <= position < _MOST_EVENTS // 2 + left_out:
                if position == _MOST_EVENTS // 2:
                    rows.append(row("gap", f"{left_out:,} events are left out", ""))
                continue
            if event.turn and (position == 0 or event.turn != events[position - 1].turn):
                rows.append(row("input", f"Turn {event.turn + 1}", "", ("", _turn_input(run, event))))
            rows.append(row(*_describe(event)))
        if run.error is None:
            rows.append(row("answer", "Answer", "", ("", run.output_text or "(empty)")))
        else:
            rows.append(row("error", run.error.type, "", ("", run.error.message), ("traceback", run.error.traceback)))
        figures = _figures(trial.latency_ms, trial.input_tokens, trial.output_tokens)
        figures += [dollars(trial.cost)] * (trial.cost is not None) + [f"retried {trial.retries}×"] * (
            trial.retries > 0
        )
        reason = shorten(self._redact(trial.reason), limit)
        timeline = {"reason": self._number(reason), "figures": self._number(" · ".join(figures)), "rows": rows}
        self.size += weight(timeline) + 10
        return timeline

    def _number(self, text: str) -> int:
        if text not in self.texts:
            self.texts[text] = len(self.texts)
            self.size += weight(text)
        return self.texts[text]


def _turn_input(run: AgentRun, first: LLMCall | ToolCall | Message) -> Any:
    """What began a turn. An imported conversation has it only as the prompt of the turn's first call."""
    if run.turn_outputs and isinstance(run.input, list) and first.turn < len(run.input):
        return run.input[first.turn]
    return first.input_text if isinstance(first, LLMCall) else None


def _figures(ms: float | None, tokens_in: int | None = None, tokens_out: int | None = None) -> list[str]:
    counted = tokens_in is not None or tokens_out is not None
    return [duration(ms)] * (ms is not None) + [f"{tokens(tokens_in)} tokens in, {tokens(tokens_out)} out"] * counted


def _describe(event: LLMCall | ToolCall | Message) -> tuple[Any, ...]:
    if isinstance(event, Message):
        return event.kind, f"{event.sender} → {event.recipient}", "", ("", event.text)
    by = [label(event.agent, 60)] if event.agent else []
    if isinstance(event, ToolCall):
        fields = ("arguments", event.arguments or None), ("result", event.result), ("error", event.error)
        return "tool", event.name, " · ".join(by + _figures(event.latency_ms)), *fields
    figures = " · ".join(by + _figures(event.latency_ms, event.input_tokens, event.output_tokens))
    return "model", event.model, figures, ("prompt", event.input_text), ("", event.output_text), ("error", event.error)
