"""What a run did, reduced to keys that are equal when it did the same thing."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

from ..grading.reasoning import without_reasoning
from ..records.order import Action, actions, step_name
from ..records.run import AgentRun
from ..text.values import by_value, digest, plain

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


def _path_and_arguments(taken: list[Action]) -> tuple[tuple[str, ...], str]:
    if not taken:
        return (), ""
    return tuple(map(step_name, taken)), digest(by_value([getattr(action, "arguments", None) for action in taken]))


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
    return Signature((), "", *canonical_answer(without_reasoning(text)))


def sign(run: AgentRun, define: Callable[[AgentRun], Any] | None = None) -> Signature:
    output = run.output
    if type(output) is str and len(output) < 200 and not run.events and run.error is None and define is None:
        return _bare_answer(output)
    path, arguments = _path_and_arguments(actions(run.events)) if run.events else ((), "")
    if run.error is None:
        answer, prose = canonical_answer(without_reasoning(output))
    elif run.error.kind in _NOT_THE_AGENTS:
        return Signature(path, arguments, None, False)
    else:
        answer, prose = f"!{'timeout' if run.error.kind == 'timeout' else run.error.type}", False
    return Signature(path, arguments, answer, prose, None if define is None else digest(by_value(define(run))))
