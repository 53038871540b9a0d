"""What a run did, reduced to keys that are equal when it did the same thing."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import normalize

from .._records.events import Message, ToolCall, action_groups
from .._records.run import AgentRun
from .._records.values import by_value, digest, plain

if TYPE_CHECKING:
    from .trial import Trial

PROSE_LENGTH = 40
_CLOSING = " .!?,;:…。！？"
_NOT_THE_AGENTS = ("provider", "access", "setup")


class Signature(NamedTuple):
    """Small enough to keep for every trial, so that no figure needs the traces."""

    path: tuple[str, ...]
    arguments: str
    answer: str | None  # None if what happened was not the agent's doing
    prose: bool
    custom: str | None = None


@dataclass(frozen=True)
class Behavior:
    """The ``trials`` of one case that behaved alike. ``path`` and ``outcome`` describe the first of them."""

    trials: tuple[Trial, ...]

    @property
    def path(self) -> tuple[str, ...]:
        return self.trials[0].path

    @property
    def outcome(self) -> str:
        run = self.trials[0].run
        return run.output_text if run.error is None else run.error.type

    @property
    def passed(self) -> int:
        return sum(trial.passed for trial in self.trials)


def step_name(action: ToolCall | Message) -> str:
    return action.name if isinstance(action, ToolCall) else f"{action.kind} to {action.recipient}"


def actions(run: AgentRun) -> list[ToolCall | Message]:
    """The tool calls and handoffs behind the path, with the calls of one step in a fixed order."""

    def order(action: ToolCall | Message) -> tuple[str, str]:
        return step_name(action), by_value(getattr(action, "arguments", None))

    return [a for group in action_groups(run.events) for a in (sorted(group, key=order) if len(group) > 1 else group)]


def canonical_answer(output: Any) -> tuple[str, bool]:
    """A key for an answer, and whether it is prose."""
    if type(output) is not str:
        data = plain(output)
        if not isinstance(data, str):
            return digest("" if output is None else by_value(output)), False
        output = data
    text = " ".join(normalize("NFC", output.casefold()).split())
    text = text.rstrip(_CLOSING) or text
    return digest(text), len(text) > PROSE_LENGTH


@lru_cache(maxsize=4096)
def _bare_answer(text: str) -> Signature:
    """Short answers repeat, so their trials can share one signature."""
    return Signature((), "", *canonical_answer(text))


def sign(run: AgentRun, define: Callable[[AgentRun], Any] | None = None) -> Signature:
    output = run.output
    if type(output) is str and len(output) < 200 and not run.events and run.error is None and define is None:
        return _bare_answer(output)
    path: tuple[str, ...] = ()
    arguments = ""
    if run.events and (taken := actions(run)):
        path = tuple(map(step_name, taken))
        arguments = digest(by_value([getattr(action, "arguments", None) for action in taken]))
    if run.error is None:
        answer, prose = canonical_answer(run.output)
    elif run.error.kind in _NOT_THE_AGENTS:
        return Signature(path, arguments, None, False)
    else:
        answer, prose = f"!{'timeout' if run.error.kind == 'timeout' else run.error.type}", False
    return Signature(path, arguments, answer, prose, None if define is None else digest(by_value(define(run))))


def behavior_key(trial: Trial, graded: bool, groups: Mapping[str, str]) -> Hashable | None:
    """Equal for trials of one case that behaved alike; ``None`` if the trial says nothing of the agent."""
    path, _, answer, prose, custom = trial._signature
    if answer is None or custom is not None:
        return custom
    if answer in groups:
        return path, groups[answer]
    if prose and graded:
        return None if trial.status == "check_error" else (path, trial.status)
    return path, answer
